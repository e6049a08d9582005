"""Calls of the NATS API, from any thread or event loop."""

import asyncio
import functools
import time
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, Concatenate, ParamSpec, TypeVar

import nats.errors

from . import _blobs, _json
from ._connection import REQUEST_TIMEOUT, RETRY_PAUSE, TRANSIENT, Connection
from ._errors import Error

PATIENCE = 30.0  # for a restart or an election


class Caller:
    """What a client and its memory have in common. Each call is written once, as a coroutine."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def _call(self, name: str, body: Mapping[str, Any], trace: Mapping[str, str] | None = None) -> Any:
        """Leaves out the keys that are None, but for "value", where None is a value."""
        data = _json.encode_object({key: value for key, value in body.items() if value is not None or key == "value"})
        limit = 2 * REQUEST_TIMEOUT + body.get("timeout", 0)
        return await asyncio.wrap_future(self._connection.submit(self._ask(name, data, trace, limit)))

    async def _ask(self, name: str, data: bytes, trace: Mapping[str, str] | None, limit: float) -> Any:
        await self._connection.open()
        if len(data) > self._connection.max_message():
            raise Error("too_large", f"the call has {len(data)} bytes, and fits no NATS message; use the HTTP API")
        subject, give_up = f"{self._connection.namespace}.api.{name}", time.monotonic() + PATIENCE
        while True:
            try:
                return await self._ask_once(subject, data, trace, limit)
            except TRANSIENT:
                failure = Error("unavailable", f"no fold service answers on {subject}; is `engine serve` running?")
            except nats.errors.Error as error:
                raise Error("unavailable", f"{subject}: {error}") from error
            except Error as error:
                failure = error
            if failure.code != "unavailable" or time.monotonic() > give_up:
                raise failure
            await asyncio.sleep(RETRY_PAUSE)

    async def _ask_once(self, subject: str, data: bytes, trace: Mapping[str, str] | None, limit: float) -> Any:
        if self._connection.nats.is_reconnecting:  # the call would be buffered, and sent after we have given up
            raise Error("unavailable", "the connection to NATS is lost, and has not come back")
        message = await self._connection.nats.request(subject, data, limit, headers=dict(trace) if trace else None)
        reply = _json.decode(message.data)
        if message.headers and "Nats-Service-Error-Code" in message.headers:
            raise Error(reply["error"]["code"], reply["error"]["message"])
        if isinstance(reply, dict) and "reply_ref" in reply:
            return _json.decode(await _blobs.get(self._connection, reply["reply_ref"]))
        return reply


C = TypeVar("C", bound=Caller)
P = ParamSpec("P")
T = TypeVar("T")


def blocking(method: Callable[Concatenate[C, P], Coroutine[Any, Any, T]]) -> Callable[Concatenate[C, P], T]:
    """Returns the form of a method that waits for its result."""

    @functools.wraps(method)
    def call(self: C, /, *args: P.args, **kwargs: P.kwargs) -> T:
        future = self._connection.submit(method(self, *args, **kwargs))
        try:
            return future.result()
        except (Error, _json.NotJSONError) as error:
            raise error.with_traceback(None) from error.__cause__  # the frames of two threads would bury the caller's
        finally:
            future.cancel()  # after Ctrl-C

    return call
