"""A worker: functions for queues, and how it starts and stops."""

import asyncio
import re
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import TypeVar, Unpack

from ._connection import Connection, log
from ._publisher import Publisher
from ._queue import Puller
from ._runner import Function, Runner
from ._settings import Options

F = TypeVar("F", bound=Function)


class Worker:
    """Does the tasks of queues. A task is acknowledged only after its write is stored, so it runs at least once.

    `drain` is how many seconds running tasks have to finish once the worker stops. Then they are cancelled, and go
    back to their queue. The default is within the 30 that supervisors commonly give.
    """

    def __init__(self, *, drain: float = 25, **options: Unpack[Options]) -> None:
        self._drain = drain
        self._connection = Connection(options)
        self._functions: dict[str, tuple[Function, int]] = {}
        self._stopping: Future[None] = Future()
        self._stopping.set_running_or_notify_cancel()

    def task(self, queue: str, *, concurrency: int = 1) -> Callable[[F], F]:
        """Makes a function, plain or async, do a queue's tasks, at most `concurrency` of them at once."""
        if not isinstance(queue, str) or not re.fullmatch(r"[\w-]+", queue, re.ASCII):
            raise ValueError(f'a queue\'s name is letters, digits, - and _, as in @worker.task("pricing"): {queue!r}')
        if not isinstance(concurrency, int) or concurrency < 1:
            raise ValueError(f"the concurrency of the queue {queue!r} must be 1 or more, not {concurrency!r}")

        def register(function: F) -> F:
            if queue in self._functions:
                raise ValueError(f"the queue {queue!r} has a function already")
            self._functions[queue] = (function, concurrency)
            return function

        return register

    def run(self) -> None:
        """Works until SIGINT, SIGTERM or `stop`, then drains and returns. A second signal ends the process."""
        signals = [signal.SIGINT, signal.SIGTERM] if threading.current_thread() is threading.main_thread() else []

        def on_signal(*_: object) -> None:
            for number in signals:
                signal.signal(number, signal.SIG_DFL)
            self.stop()

        earlier = {number: signal.signal(number, on_signal) for number in signals}
        try:
            asyncio.run(self.arun())
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)

    async def arun(self) -> None:
        """Works until `stop` or its cancellation, then drains. Async functions run on the caller's event loop."""
        if not self._functions:
            raise ValueError('the worker has no tasks; put @worker.task("QUEUE") on a function before it runs')
        working = asyncio.wrap_future(self._connection.submit(self._work(asyncio.get_running_loop())))
        try:
            await asyncio.wait([working])
        finally:
            self.stop()
            try:
                await working
            finally:
                await asyncio.to_thread(self._connection.close)

    def stop(self) -> None:
        """Makes the worker take no more tasks, for good. Any thread may call it."""
        with suppress(InvalidStateError):
            self._stopping.set_result(None)

    async def _work(self, user_loop: asyncio.AbstractEventLoop) -> None:
        await self._connection.open()
        publisher = Publisher(self._connection)
        pullers = [
            Puller(queue, concurrency, Runner(function, user_loop), self._connection, publisher)
            for queue, (function, concurrency) in self._functions.items()
        ]
        log.info("serving %s", ", ".join(self._functions))
        pulling = [asyncio.create_task(puller.pull_all()) for puller in pullers]
        await asyncio.wait([*pulling, asyncio.wrap_future(self._stopping)], return_when=asyncio.FIRST_COMPLETED)
        for task in pulling:
            task.cancel()
        outcomes = await asyncio.gather(*pulling, return_exceptions=True)
        errors = [outcome for outcome in outcomes if isinstance(outcome, Exception)]
        patience = 0 if errors else self._drain  # nothing could store their writes
        await asyncio.gather(*(puller.drain(patience) for puller in pullers))
        if errors:
            raise errors[0]
