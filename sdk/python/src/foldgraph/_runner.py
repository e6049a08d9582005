"""Runs a user's function, away from the connection's thread."""

import asyncio
import contextvars
import inspect
import queue
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any

from ._outcome import Write, write_of
from ._task import Task

# It returns an update, a Command or None, or as a tool any JSON value; or an awaitable of that.
Function = Callable[[Task], object]


class Runner:
    """Runs an async function on the user's event loop, and any other on threads.

    The threads are daemons, unlike a ThreadPoolExecutor's, so that a stuck task cannot keep the process from exiting.
    """

    def __init__(self, function: Function, loop: asyncio.AbstractEventLoop) -> None:
        self._function = function
        self._loop = loop
        self._awaited: dict[Task, asyncio.Task[None]] = {}  # used on that loop only
        self._jobs: queue.SimpleQueue[tuple[Task, Future[Write]] | None] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._threads = 0

    def start(self, task: Task) -> Future[Write]:
        """Returns the task's write, which comes when its function has really ended."""
        done: Future[Write] = Future()
        done.set_running_or_notify_cancel()
        if inspect.iscoroutinefunction(self._function):
            self._loop.call_soon_threadsafe(self._start_async, task, done, None)
            return done
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._work, name="foldgraph-task", daemon=True).start()
            self._threads += 1
        self._jobs.put((task, done))
        return done

    def cancel(self, task: Task) -> None:
        """Asks a task's function to stop."""
        task.cancelled.set()
        self._loop.call_soon_threadsafe(self._cancel_async, task)

    def close(self) -> None:
        """Ends each thread once it is idle."""
        for _ in range(self._threads):
            self._jobs.put(None)

    def _work(self) -> None:
        while job := self._jobs.get():
            contextvars.Context().run(self._call, *job)
            del job  # an idle thread must not keep a large state
            self._idle.release()

    def _call(self, task: Task, done: Future[Write]) -> None:
        try:
            result = self._function(task)
        except BaseException as error:
            done.set_result(write_of(task, self._function, None, error))
            return
        if inspect.isawaitable(result):  # an async function behind a decorator or a lambda
            self._loop.call_soon_threadsafe(self._start_async, task, done, result)
        else:
            done.set_result(write_of(task, self._function, result, None))

    def _start_async(self, task: Task, done: Future[Write], begun: Awaitable[object] | None) -> None:
        self._awaited[task] = self._loop.create_task(self._await(task, done, begun))

    def _cancel_async(self, task: Task) -> None:
        if task in self._awaited:
            self._loop.call_soon(self._awaited[task].cancel)  # after its first step, or it would give no write

    async def _await(self, task: Task, done: Future[Write], begun: Awaitable[object] | None) -> None:
        try:
            pending: Any = begun or self._function(task)
            result = await pending
        except BaseException as error:
            done.set_result(write_of(task, self._function, None, error))
        else:
            done.set_result(write_of(task, self._function, result, None))
        finally:
            del self._awaited[task]
