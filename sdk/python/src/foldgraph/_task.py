"""What a task's function is given, and what it may return."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, TypedDict

from . import _json
from ._connection import log
from ._memory import Memory


@dataclass(frozen=True)
class Send:
    """Runs a node with an input of its own."""

    node: str
    input: Any


class Usage(TypedDict, total=False):
    """What a model's reply cost."""

    model: str
    finish_reason: str
    input_tokens: int
    output_tokens: int


@dataclass(frozen=True, kw_only=True)
class Command:
    """An update, with nodes to run next besides the node's edges."""

    update: Mapping[str, Any] | None = None
    goto: str | Send | Sequence[str | Send] = ()
    usage: Usage | None = None


class Interrupted(BaseException):
    """Ends a function that has asked a question. It is no Exception, so that `except Exception` lets it pass."""


class Task:
    """One attempt at running a node. The attributes are those of the worker protocol."""

    def __init__(self, message: Mapping[str, Any], memory: Memory, emit: Callable[[bytes], None]) -> None:
        self.id: str = message["task"]
        self.key: str = message["key"]
        self.attempt: int = message["attempt"]
        self.thread: str = message["thread"]
        self.user: str = message.get("user", "")
        self.graph: str = message["graph"]
        self.version: str = message["version"]
        self.node: str = message["node"]
        self.step: int = message["step"]
        self.time = datetime.fromisoformat(message["time"])
        self.deadline = datetime.fromisoformat(message["deadline"]) if "deadline" in message else None
        self.state: Any = message.get("state")
        self.context: dict[str, Any] = message.get("context") or {}
        self.call: dict[str, str] | None = message.get("call")
        """Set if a model has called the node as a tool. The function may then return any JSON value."""
        self.answers: list[Any] = message.get("answers") or []
        self.answerers: list[str] = message.get("answerers") or []
        self.answered_by: str = message.get("answered_by", "")
        self.trace: dict[str, str] = {key: message[key] for key in ("traceparent", "tracestate") if key in message}
        """The run's W3C trace context, as HTTP headers and as a carrier for OpenTelemetry."""
        self.cancelled = threading.Event()
        """Set at the deadline, or when the worker has drained too long. An async function is cancelled too."""
        self.memory = memory
        self._emit = emit
        self._answered = 0
        self._question: dict[str, Any] | None = None

    def emit(self, chunk: Any) -> None:
        """Sends a value to whoever watches the thread now. It never waits. A bad value is logged and dropped."""
        try:
            self._emit(_json.encode(chunk, "chunk"))
        except _json.NotJSONError as error:
            log.warning("dropped a chunk: %s", error, stack_info=True, stacklevel=2)

    def interrupt(self, question: Any, *, timeout: float | None = None, default: Any = None) -> Any:
        """Asks a question, and returns its answer.

        At first there is none, and the function ends here. After a resume it runs again from its top, and the
        call returns. Several calls are answered in order. After `timeout` seconds, `default` is the answer.
        """
        if self._answered < len(self.answers):
            self._answered += 1
            return self.answers[self._answered - 1]
        asked = {"interrupt": question}
        if timeout is not None:
            expires = datetime.now(UTC) + timedelta(seconds=timeout)
            asked |= {"expires": expires.isoformat(timespec="milliseconds"), "default": default}
        self._question = self._question or asked
        raise Interrupted
