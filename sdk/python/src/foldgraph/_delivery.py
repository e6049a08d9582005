"""One task, from its arrival to its acknowledgement. It runs on the connection's thread."""

import asyncio
import contextlib
import time
import uuid
from collections.abc import Awaitable
from typing import Any

import nats.errors
from nats.aio.msg import Msg
from nats.js.errors import DigestMismatchError, NotFoundError

from . import _blobs, _json
from ._connection import Connection, log, persist
from ._memory import Memory
from ._outcome import Write, failure
from ._publisher import Publisher
from ._runner import Runner
from ._task import Task

STOP_GRACE = 3.0  # for a cancelled function to clean up
RETURN_DELAY = 2.0  # keeps a fault of this worker from using up a task's deliveries at once
MAX_UPDATE_BYTES = 16 << 20


class UnusableError(Exception):
    """A task that no worker could do."""


class Delivery:
    def __init__(self, message: Msg, connection: Connection, publisher: Publisher, runner: Runner) -> None:
        self._message = message
        self._connection = connection
        self._publisher = publisher
        self._runner = runner
        self._loop = asyncio.get_running_loop()
        self._sent: dict[str, Any] = {}
        self._running: asyncio.Future[Write] | None = None

    async def serve(self, heartbeat: float) -> None:
        """Does the task, and returns once its function has ended. If it is cancelled, it gives the task back."""
        beating = asyncio.create_task(self._beat(heartbeat))
        try:
            await self._finish()
        except asyncio.CancelledError:
            log.warning("the worker is stopping, so a task of the thread %r goes back", self._sent.get("thread"))
            beating.cancel()
            await _send(self._message.nak())
            raise
        except UnusableError as error:
            log.warning("dropped a task; a fold service sends it again if it is still open: %s", error)
            await _send(self._message.term())
        except Exception:
            log.exception("a task of the thread %r goes back to its queue", self._sent.get("thread"))
            await _send(self._message.nak(delay=RETURN_DELAY))
        else:
            await _send(self._message.ack())
        finally:
            beating.cancel()
        if self._running is not None:  # a function that outlasts its deadline still counts against the concurrency
            await self._running

    async def _beat(self, every: float) -> None:
        while True:
            await asyncio.sleep(every)
            await _send(self._message.in_progress())

    async def _finish(self) -> None:
        task = await self._read()
        began = time.monotonic()
        write = await self._run(task)
        write["ms"] = b"%d" % ((time.monotonic() - began) * 1000)
        data = await self._encode(task, write)
        await self._publisher.publish(self._sent["publish_to"], data, self._sent.get("batch"))

    async def _read(self) -> Task:
        try:
            sent = self._sent = dict(_json.decode(self._message.data))
            if not (sent["ticket"] and sent["publish_to"]):
                raise ValueError('it lacks "ticket" or "publish_to"')
            if "state_ref" in sent:
                sent["state"] = _json.decode(await persist(lambda: _blobs.get(self._connection, sent["state_ref"])))
            memory = Memory(self._connection, {key: sent[key] for key in ("thread", "task", "user") if key in sent})
            return Task(sent, memory, self._emit)
        except (ValueError, TypeError, KeyError, NotFoundError, DigestMismatchError) as error:
            raise UnusableError(repr(error)) from error

    async def _run(self, task: Task) -> Write:
        left = None if task.deadline is None else task.deadline.timestamp() - time.time()
        if left is None or left > 0:
            running = self._running = asyncio.wrap_future(self._runner.start(task))
            try:
                await asyncio.wait([running], timeout=left)
            except asyncio.CancelledError:
                self._runner.cancel(task)
                await asyncio.wait([running], timeout=STOP_GRACE)
                raise
            if running.done():
                return running.result()
        write = failure(task, "timeout", f"the task was not done by its deadline, {self._sent['deadline']}")
        self._runner.cancel(task)
        return write

    def _emit(self, chunk: bytes) -> None:
        """Any thread may call it. Chunks and the write pass through one queue, which keeps their order."""
        if len(chunk) > self._connection.max_message():
            log.warning("dropped a chunk of %d bytes, which fits no message", len(chunk))
        elif self._connection.nats.is_connected:
            publishing = self._connection.nats.publish(self._sent["stream_to"], chunk)
            asyncio.run_coroutine_threadsafe(_send(publishing), self._loop)

    async def _encode(self, task: Task, write: Write) -> bytes:
        """Returns a write as one message, with a large update stored as a blob."""
        envelope = {"ticket": _json.encode(self._sent["ticket"], "ticket"), "node": _json.encode(task.node, "node")}
        data, limit = _json.join(envelope | write), self._connection.max_message()
        if len(data) <= limit:
            return data
        update = write.pop("update", b"")
        # With the thread's key in its name, the blob is erased with its thread even if the write is never stored.
        name = f"update/{self._sent['publish_to'].rpartition('.')[2]}/{uuid.uuid4().hex}"
        data = _json.join(envelope | write | {"update_ref": _json.encode(name, "update_ref")})
        if len(update) > MAX_UPDATE_BYTES:
            problem = f"the update has {len(update)} bytes, and the limit is 16 MiB; store it elsewhere"
        elif len(data) > limit:
            problem = f"the write has {len(data)} bytes besides its update, and the limit is {limit}"
        else:
            await persist(lambda: _blobs.put(self._connection, name, update))
            return data
        return _json.join(envelope | failure(task, "too_large", problem))


async def _send(publishing: Awaitable[None]) -> None:
    """For acks and chunks, which the protocol allows to be lost."""
    with contextlib.suppress(nats.errors.Error):
        await publishing
