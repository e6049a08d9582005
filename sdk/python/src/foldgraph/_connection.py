"""A NATS connection on a thread of its own, where a user's code cannot hold it up."""

import asyncio
import concurrent.futures
import logging
import re
import threading
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

import nats.errors
import nats.js.errors
from nats.aio.client import Client as NATS

from ._errors import Error
from ._settings import Options, connect_arguments, resolve

T = TypeVar("T")

RETRY_PAUSE = 0.25
REQUEST_TIMEOUT = 5.0
HEADER_ROOM = 2048

# The errors of an outage or an election.
TRANSIENT = (
    TimeoutError,
    nats.errors.NoRespondersError,
    nats.errors.OutboundBufferLimitError,
    nats.js.errors.NoStreamResponseError,
    nats.js.errors.ServiceUnavailableError,
)

log = logging.getLogger("foldgraph")


class Connection:
    """Its thread starts with the first `submit`, and its coroutines run only there."""

    def __init__(self, options: Options) -> None:
        unknown = options.keys() - Options.__optional_keys__
        if unknown:
            raise TypeError(f"unknown option {min(unknown)!r}; there are {', '.join(Options.__annotations__)}")
        self._options = options
        self._starting = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._opening = asyncio.Lock()
        self.nats = NATS()
        self.js = self.nats.jetstream()
        self.namespace = ""
        self.api_prefix = ""
        self._opened = False

    def submit(self, coroutine: Coroutine[Any, Any, T]) -> concurrent.futures.Future[T]:
        """Runs a coroutine on the connection's thread. Any thread may call it."""
        with self._starting:
            if self._loop is None:
                self._loop, self._opening = asyncio.new_event_loop(), asyncio.Lock()
                threading.Thread(target=_run_loop, args=[self._loop], name="foldgraph", daemon=True).start()
            return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def close(self) -> None:
        """Sends what is buffered, and ends the thread. Call it from another."""
        with self._starting:
            loop, self._loop = self._loop, None
        if loop is not None:
            asyncio.run_coroutine_threadsafe(self._close(), loop).result()
            loop.call_soon_threadsafe(loop.stop)

    async def _close(self) -> None:
        try:
            async with asyncio.timeout(REQUEST_TIMEOUT):
                if self.nats.is_connected:
                    await self.nats.flush()
                if self._opened:
                    await self.nats.close()
        except (OSError, nats.errors.Error) as error:
            log.debug("closing the connection: %r", error)
        self._opened = False
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        if others:
            await asyncio.wait(others, timeout=REQUEST_TIMEOUT)

    async def open(self) -> None:
        """Connects, unless it has. The first connection must succeed; a lost one is made again for ever."""
        async with self._opening:
            if self._opened and not self.nats.is_closed:
                return
            settings = resolve(self._options)
            self.nats = await _connect(connect_arguments(settings))
            domain = settings.get("jetstream_domain")
            self.api_prefix = f"$JS.{domain}.API" if domain else "$JS.API"
            self.js = self.nats.jetstream(prefix=self.api_prefix, timeout=REQUEST_TIMEOUT)
            self.namespace = settings["namespace"]
            self._opened = True

    def max_message(self) -> int:
        """Returns how many bytes a message's body may have."""
        payload = min(self.nats.max_payload, 1 << 20)
        if self.api_prefix != "$JS.API":  # a stored message crosses a leaf node's link in base64
            payload = payload // 4 * 3
        return payload - HEADER_ROOM

    def stream(self, name: str) -> str:
        """Returns the full name of a stream or a bucket, such as FG_TASKS."""
        return f"{self.namespace.upper()}_{name}"


def _run_loop(loop: asyncio.AbstractEventLoop) -> None:
    loop.run_forever()
    loop.close()


async def _connect(arguments: dict[str, Any]) -> NATS:
    client, connected, failures = NATS(), False, 0

    async def on_error(error: Exception) -> None:
        nonlocal failures
        failures += 1
        if not connected and failures >= len(arguments["servers"]):
            raise error  # the client would go on for ever, as it does after a loss
        if connected and not isinstance(error, OSError | nats.errors.UnexpectedEOF):
            log.warning("%s", error)

    async def on_disconnect() -> None:
        if not client.is_closed:
            log.warning("lost the connection to NATS; connecting again")

    async def on_reconnect() -> None:
        log.warning("connected to NATS again")

    try:
        await client.connect(
            **arguments,
            name="foldgraph-python",
            max_reconnect_attempts=-1,
            reconnect_time_wait=1,
            connect_timeout=int(REQUEST_TIMEOUT),
            flush_timeout=REQUEST_TIMEOUT,
            ping_interval=10,
            error_cb=on_error,
            disconnected_cb=on_disconnect,
            reconnected_cb=on_reconnect,
        )
    except (OSError, nats.errors.Error) as error:
        urls = ", ".join(re.sub(r"^(\w+://)?.*@", r"\1", url) for url in arguments["servers"])
        cause = str(error) or "no answer"
        raise Error(
            "unavailable",
            f"cannot connect to NATS at {urls}: {cause}; check NATS_URL, and NATS_TOKEN or other credentials",
        ) from None
    connected = True
    return client


async def persist(operation: Callable[[], Awaitable[T]]) -> T:
    """Repeats an operation through an outage, which is cheaper than doing its task again."""
    warned = False
    while True:
        try:
            return await operation()
        except TRANSIENT as error:
            if not warned:
                log.warning("waiting for the store: %r", error)
            warned = True
        await asyncio.sleep(RETRY_PAUSE)
