"""LangGraph's store, on foldgraph's memory."""

import asyncio
from collections.abc import Iterable
from typing import Any

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    get_text_at_path,
)

from .._memory import Memory, PutOptions
from ._values import to_json

PAGE = 500


class Store(BaseStore):
    """What `get_store()` returns in a task."""

    supports_ttl = True

    def __init__(self, memory: Memory, *, ignores_queries: bool) -> None:
        self._memory = memory
        self._ignores_queries = ignores_queries  # as an InMemoryStore without an index does

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return [self._do(op) for op in ops]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, ops)

    def _do(self, op: Op) -> Result:
        match op:
            case GetOp():
                item = self._memory.get(op.namespace, op.key)
                return Item(**_attributes(item)) if item else None
            case SearchOp():
                query = None if self._ignores_queries else op.query
                found = self._memory.search(
                    op.namespace_prefix, query, filter=op.filter, limit=op.limit, offset=op.offset
                )
                return [SearchItem(**_attributes(item), score=item.get("score")) for item in found]
            case ListNamespacesOp():
                return self._namespaces(op)
            case PutOp():
                self._put(op)
                return None

    def _put(self, op: PutOp) -> None:
        if op.value is None:
            self._memory.delete(op.namespace, op.key)
            return
        value = to_json(op.value)
        options: PutOptions = {"ttl": op.ttl and op.ttl * 60}  # LangGraph counts minutes
        if op.index:
            options["text"] = "\n".join(text for path in op.index for text in get_text_at_path(value, path))
        self._memory.put(op.namespace, op.key, value, **options)

    def _namespaces(self, op: ListNamespacesOp) -> list[tuple[str, ...]]:
        """The NATS API lists no namespaces, so this reads the items under the prefix."""
        conditions = op.match_conditions or ()
        prefix = next((tuple(condition.path) for condition in conditions if condition.match_type == "prefix"), ())
        prefix = prefix[: prefix.index("*")] if "*" in prefix else prefix
        names: list[tuple[str, ...]] = []
        while page := self._memory.search(prefix, limit=PAGE, offset=len(names)):
            names += [tuple(item["namespace"]) for item in page]
        matching = {name[: op.max_depth] for name in names if all(_meets(name, each) for each in conditions)}
        return sorted(matching)[op.offset : op.offset + op.limit]


def _meets(name: tuple[str, ...], condition: MatchCondition) -> bool:
    path = condition.path
    part = name[: len(path)] if condition.match_type == "prefix" else name[len(name) - len(path) :]
    return len(name) >= len(path) and all(want in ("*", got) for want, got in zip(path, part, strict=True))


def _attributes(item: Any) -> dict[str, Any]:
    attributes = {name: item[name] for name in ("key", "value", "created_at", "updated_at")}
    return attributes | {"namespace": tuple(item["namespace"])}
