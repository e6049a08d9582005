"""A thin client of the NATS API."""

import asyncio
import math
import time
import uuid
from collections.abc import Mapping
from typing import Any, Literal, NotRequired, Self, TypedDict, Unpack, cast

from ._api import Caller, blocking
from ._connection import Connection
from ._memory import Memory
from ._settings import Options

# A long wait is many short ones, since nothing tells a caller that its service has died.
WAIT_SLICE = 5.0

_NO_ANSWER: Any = object()


class Checkpoint(TypedDict):
    """A thread's state after a step."""

    step: int
    values: dict[str, Any]
    next: list[str]


class Result(Checkpoint):
    """Where a thread stands. A run that fails is a result, with an `error`."""

    thread: str
    graph: str
    run: str
    version: str
    head: str
    status: Literal["running", "interrupted", "done", "failed", "cancelled"]
    interrupts: NotRequired[list[dict[str, Any]]]
    waiting: NotRequired[list[dict[str, Any]]]
    queued: NotRequired[list[str]]
    error: NotRequired[dict[str, Any]]
    warnings: NotRequired[list[str]]


class CallOptions(TypedDict, total=False):
    actor: str
    reason: str
    request_id: str  # by default a new one, so that the client's own repeats change nothing
    trace: Mapping[str, str]  # a W3C trace context, such as task.trace


class WaitOptions(CallOptions, total=False):
    wait: bool
    timeout: float | None  # seconds, after which the thread is returned as it stands


class RunOptions(WaitOptions, total=False):
    thread: str
    context: Mapping[str, Any]
    if_busy: Literal["enqueue", "reject"]


class ResumeOptions(WaitOptions, total=False):
    interrupt: str
    signature: str
    override: bool


class CancelOptions(CallOptions, total=False):
    run: str
    no_undo: bool


class Client(Caller):
    """Calls a fold service. Threads and event loops may share one. Async code awaits the methods that start with an a.

    A call waits up to 30 seconds through an outage. One that fails raises `Error`.
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        super().__init__(Connection(options))
        self.memory = Memory(self._connection)

    async def arun(self, graph: str, input: Mapping[str, Any] | None = None, **options: Unpack[RunOptions]) -> Result:
        """Starts a run of a deployed graph, and waits until it stops."""
        return await self._change("run", {"graph": graph, "input": input, "wait": True, **options})

    async def aresume(self, thread: str, value: Any = _NO_ANSWER, **options: Unpack[ResumeOptions]) -> Result:
        """Goes on with a thread, with the answer to its question if one is given, and waits until it stops."""
        answer = {} if value is _NO_ANSWER else {"value": value}
        return await self._change("resume", {"thread": thread, **answer, "wait": True, **options})

    async def asignal(self, thread: str, name: str, value: Any = None, **options: Unpack[WaitOptions]) -> Result:
        """Delivers a signal, and returns once it is in the log."""
        return await self._change("signal", {"thread": thread, "name": name, "value": value, **options})

    async def acancel(self, thread: str, **options: Unpack[CancelOptions]) -> Result:
        """Cancels a thread's run, and returns once that is in the log."""
        return await self._change("cancel", {"thread": thread, **options})

    async def astate(self, thread: str) -> Result:
        """Returns where a thread stands."""
        return cast(Result, await self._call("state", {"thread": thread}))

    async def ahistory(self, thread: str, *, step: int | None = None, limit: int | None = None) -> list[Checkpoint]:
        """Returns a thread's checkpoints, from a step on."""
        return cast(list[Checkpoint], await self._call("history", {"thread": thread, "step": step, "limit": limit}))

    run = blocking(arun)
    resume = blocking(aresume)
    signal = blocking(asignal)
    cancel = blocking(acancel)
    state = blocking(astate)
    history = blocking(ahistory)

    async def _change(self, name: str, body: dict[str, Any]) -> Result:
        body["request_id"] = body.get("request_id") or uuid.uuid4().hex
        trace, timeout = body.pop("trace", None), body.pop("timeout", None)
        if not body.get("wait"):
            return cast(Result, await self._call(name, body, trace))
        end = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            body["timeout"] = max(0.001, round(min(WAIT_SLICE, end - time.monotonic()), 3))
            result = await self._call(name, body, trace)
            unfinished = result.pop("call", None)
            if not unfinished or time.monotonic() >= end:
                return cast(Result, result)
            name, body = "wait", {"thread": result["thread"], "call": unfinished}

    def close(self) -> None:
        """Closes the connection."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)
