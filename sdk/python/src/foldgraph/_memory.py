"""The items that threads share."""

import uuid
from collections.abc import Mapping, Sequence
from typing import Any, NotRequired, TypedDict, Unpack, cast

from ._api import Caller, blocking
from ._connection import Connection
from ._errors import Error

Namespace = str | Sequence[str]  # "users/alice", or ["users", "alice"]


class Item(TypedDict):
    """One revision of an item."""

    namespace: list[str]
    key: str
    value: Any
    revision: int
    created_at: str
    updated_at: str
    writer: NotRequired[dict[str, str]]
    score: NotRequired[float]


class PutOptions(TypedDict, total=False):
    text: str
    vector: Sequence[float]
    model: str
    ttl: float | str | None  # seconds, or a duration such as "720h"
    if_revision: int


class SearchOptions(TypedDict, total=False):
    filter: Mapping[str, Any] | None
    vector: Sequence[float]
    model: str
    limit: int
    offset: int


class Memory(Caller):
    """`task.memory` and `client.memory`. Async code awaits the methods that start with an a."""

    def __init__(self, connection: Connection, task: Mapping[str, str] | None = None) -> None:
        super().__init__(connection)
        self._task = task

    async def _memory(self, name: str, **body: Any) -> Any:
        who = self._task or {"request_id": uuid.uuid4().hex}
        return await self._call("memory." + name, {**body, **who})

    async def aput(self, namespace: Namespace, key: str, value: Any, **options: Unpack[PutOptions]) -> Item:
        """Stores a value as an item's next revision."""
        return cast(Item, await self._memory("put", namespace=namespace, key=key, value=value, **options))

    async def aget(self, namespace: Namespace, key: str) -> Item | None:
        """Returns an item, or None."""
        try:
            return cast(Item, await self._memory("get", namespace=namespace, key=key))
        except Error as error:
            if error.code != "unknown_item":
                raise
            return None

    async def asearch(
        self, namespace: Namespace, query: str | None = None, **options: Unpack[SearchOptions]
    ) -> list[Item]:
        """Returns the items under a prefix: the most relevant first, or without a query by name."""
        return cast(list[Item], await self._memory("search", namespace=namespace, query=query, **options))

    async def adelete(self, namespace: Namespace, key: str, *, if_revision: int | None = None) -> bool:
        """Erases an item, and reports whether there was one."""
        reply = await self._memory("delete", namespace=namespace, key=key, if_revision=if_revision)
        return bool(reply["deleted"])

    put = blocking(aput)
    get = blocking(aget)
    search = blocking(asearch)
    delete = blocking(adelete)
