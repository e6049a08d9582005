"""Pulls a queue's tasks. It runs on the connection's thread."""

import asyncio
import contextlib
import json

import nats.errors
from nats.aio.msg import Msg
from nats.js.api import ConsumerConfig, ConsumerInfo

from ._connection import RETRY_PAUSE, Connection, log
from ._delivery import STOP_GRACE, Delivery
from ._errors import Error
from ._publisher import Publisher
from ._runner import Runner

PULL_EXPIRY = 2.0  # bounds how long a pull that a restart has lost goes unnoticed
PULL_GRACE = 1.0  # lets tasks that are on their way arrive
MAX_HEARTBEAT = 1 / 3  # the ack wait may be lowered, down to a second, and no worker is told


class Puller:
    def __init__(
        self, name: str, concurrency: int, runner: Runner, connection: Connection, publisher: Publisher
    ) -> None:
        self._name = name
        self._concurrency = concurrency
        self._runner = runner
        self._connection = connection
        self._publisher = publisher
        self._serving: set[asyncio.Task[None]] = set()
        self._freed = asyncio.Event()

    async def pull_all(self) -> None:
        """Pulls until it is cancelled. It fails only if the server ends the connection for good."""
        config, pulling = None, asyncio.current_task()
        while pulling and not pulling.cancelling():  # the library swallows a cancellation that meets a full buffer
            config = config or await self._await_queue()
            while len(self._serving) >= self._concurrency:
                self._freed.clear()
                await self._freed.wait()
            try:
                if not await self._pull(config):
                    config = None  # silence may mean that it is gone, or has been made anew
            except nats.errors.Error as error:
                log.debug("a pull failed: %r", error)
                config = None
                await asyncio.sleep(RETRY_PAUSE)

    async def drain(self, patience: float) -> None:
        """Lets the running tasks finish, and after some seconds gives back those that have not."""
        if self._serving:
            await asyncio.wait(self._serving, timeout=patience)
        for serving in self._serving:
            serving.cancel()
        if self._serving:
            await asyncio.wait(self._serving, timeout=2 * STOP_GRACE)
        self._runner.close()

    async def _await_queue(self) -> ConsumerConfig:
        stream, warned = self._connection.stream("TASKS"), False
        while True:
            client = self._connection.nats
            if client.is_closed:
                raise Error("unavailable", f"the NATS server has closed the connection: {client.last_error}")
            try:
                if client.is_connected:
                    info: ConsumerInfo = await self._connection.js.consumer_info(stream, self._name)
                    return info.config
            except nats.errors.Error as error:
                if not warned:
                    hint = "a fold service makes it for a graph that names it"
                    log.warning("waiting for the queue %r; %s (%s)", self._name, hint, error)
                warned = True
            await asyncio.sleep(RETRY_PAUSE)

    async def _pull(self, config: ConsumerConfig) -> bool:
        """Asks for as many tasks as can start now, and reports whether they all came.

        The library's fetch would hold the first task back until the last has come.
        """
        wanted = self._concurrency - len(self._serving)
        heartbeat = min((config.ack_wait or 1) / 3, MAX_HEARTBEAT)
        over, status = asyncio.Event(), None

        async def receive(message: Msg) -> None:
            nonlocal wanted, status
            if message.reply:
                wanted -= 1
                self._start(message, heartbeat)
            else:
                status = (message.headers or {}).get("Status")
            if wanted == 0 or not message.reply:
                over.set()

        client = self._connection.nats
        subject = f"{self._connection.api_prefix}.CONSUMER.MSG.NEXT.{self._connection.stream('TASKS')}.{self._name}"
        request = json.dumps({"batch": wanted, "expires": int(PULL_EXPIRY * 1e9)}).encode()
        inbox = await client.subscribe(client.new_inbox(), cb=receive)
        try:
            await client.publish(subject, request, reply=inbox.subject)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(PULL_EXPIRY + PULL_GRACE):
                    await over.wait()
        finally:
            with contextlib.suppress(TimeoutError, nats.errors.Error):
                async with asyncio.timeout(PULL_GRACE):
                    await (inbox.unsubscribe() if over.is_set() else inbox.drain())  # type: ignore[no-untyped-call]
        if status not in (None, "408"):
            raise nats.errors.Error(f"the status {status}")
        return wanted == 0

    def _start(self, message: Msg, heartbeat: float) -> None:
        delivery = Delivery(message, self._connection, self._publisher, self._runner)
        serving = asyncio.create_task(delivery.serve(heartbeat))
        self._serving.add(serving)
        serving.add_done_callback(self._free)

    def _free(self, serving: asyncio.Task[None]) -> None:
        self._serving.discard(serving)
        self._freed.set()
