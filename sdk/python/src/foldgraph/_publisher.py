"""Stores writes. Those that are ready together share one atomic batch, and so one sync of the server's disk."""

import asyncio
import json
import secrets
from collections import deque
from dataclasses import dataclass

import nats.errors

from ._connection import REQUEST_TIMEOUT, Connection, log, persist

MIN_BATCH = 12
MAX_BATCH = 1000
MAX_BATCH_BYTES = 8 << 20


@dataclass
class _Waiting:
    subject: str
    data: bytes
    stored: asyncio.Future[bool]


class Publisher:
    """Has one send in flight for each value of the tasks' `batch`. Writes that come meanwhile make the next."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._waiting: dict[str, deque[_Waiting]] = {}
        self._senders: set[asyncio.Task[None]] = set()

    async def publish(self, subject: str, data: bytes, batch: str | None) -> None:
        """Returns once the write is stored."""
        if batch and await self._enqueue(subject, data, batch):
            return
        await persist(lambda: self._connection.js.publish(subject, data))

    def _enqueue(self, subject: str, data: bytes, batch: str) -> asyncio.Future[bool]:
        if batch not in self._waiting:
            self._waiting[batch] = deque()
            sender = asyncio.create_task(self._send_all(batch))
            self._senders.add(sender)
            sender.add_done_callback(self._senders.discard)
        write = _Waiting(subject, data, asyncio.get_running_loop().create_future())
        self._waiting[batch].append(write)
        return write.stored

    async def _send_all(self, batch: str) -> None:
        waiting = self._waiting[batch]
        while waiting:
            writes: list[_Waiting] = []
            size = 0
            while waiting and len(writes) < MAX_BATCH and size + len(waiting[0].data) <= MAX_BATCH_BYTES:
                size += len(waiting[0].data)
                writes.append(waiting.popleft())
            stored = await self._send(writes)
            for write in writes:
                if not write.stored.done():
                    write.stored.set_result(stored)
        del self._waiting[batch]

    async def _send(self, writes: list[_Waiting]) -> bool:
        """Reports whether all are known to be stored."""
        try:
            if len(writes) >= MIN_BATCH:
                return await self._send_atomic(writes)
            await asyncio.gather(*(self._connection.js.publish(write.subject, write.data) for write in writes))
        except (OSError, ValueError, nats.errors.Error) as error:
            log.debug("writes are sent again, each by itself: %r", error)
            return False
        return True

    async def _send_atomic(self, writes: list[_Waiting]) -> bool:
        client, identifier = self._connection.nats, secrets.token_hex(6)
        for sequence, write in enumerate(writes[:-1], start=1):
            headers = {"Nats-Batch-Id": identifier, "Nats-Batch-Sequence": str(sequence)}
            await client.publish(write.subject, write.data, headers=headers)
        headers = {"Nats-Batch-Id": identifier, "Nats-Batch-Sequence": str(len(writes)), "Nats-Batch-Commit": "1"}
        reply = await client.request(writes[-1].subject, writes[-1].data, REQUEST_TIMEOUT, headers=headers)
        ack = json.loads(reply.data)
        return "error" not in ack and ack.get("count") == len(writes)
