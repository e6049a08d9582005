"""The errors that users see and raise."""

from typing import Any


class Error(Exception):
    """A call has failed. `code` is one of the NATS API's, such as "unknown_thread" or "unavailable"."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class TaskError(Exception):
    """Fails a task, and tells the node's `retry` and `on_error` more than another exception can.

    `retry=False` means that another attempt cannot help. `retry_after` is the least wait before one, in seconds.
    """

    def __init__(
        self, message: str, *, retry: bool = True, retry_after: float = 0, status: int = 0, body: Any = None
    ) -> None:
        super().__init__(message)
        self.retry = bool(retry)
        self.retry_after_ms = round(float(retry_after) * 1000)
        self.status = int(status)
        self.body = body


class Judged(TaskError):
    """Says whether to retry the exception that it is raised from. Only that exception is shown."""
