"""A StateGraph, laid out as the nodes and edges of a graph file."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.channels import BinaryOperatorAggregate, EphemeralValue
from langgraph.constants import END, START
from langgraph.graph.state import CompiledStateGraph, StateGraph

from .._errors import Error

# Starts each task's key, which is how a worker learns what its task's graph was exported from.
KEY_PREFIX = "langgraph-"
# The prebuilt agents' last word, for their caller. Its annotation names no class, so it is stored as plain JSON.
AGENTS_REPLY = "structured_response"


def own_name(graph: object) -> str | None:
    """The name that a graph was compiled with."""
    return graph.name if isinstance(graph, CompiledStateGraph) and graph.name != "LangGraph" else None


def _makes_messages(reducer: Any) -> bool:
    """Reports whether a reducer is `add_messages`, or is built on it."""
    try:
        return isinstance(reducer([], ["text"])[0], BaseMessage)
    except Exception:  # it takes no such lists
        return False


class Program:
    """A StateGraph, compiled or not, with the name and the queue that it has in foldgraph."""

    def __init__(self, graph: object, name: str, queue: str | None = None) -> None:
        if isinstance(graph, StateGraph):
            graph = graph.compile()
        if not isinstance(graph, CompiledStateGraph):
            raise Error("wrong_call", f"{name}: want a StateGraph, compiled or not, and got a {type(graph).__name__}")
        self.name = name
        self.queue = queue or re.sub(r"[^\w-]", "_", name, flags=re.ASCII)
        self.compiled: CompiledStateGraph[Any, Any, Any, Any] = graph
        self.builder = graph.builder
        self.nodes = self.builder.nodes
        # Only the routers of its writer read the jump_to of LangChain's agents, so it is not stored.
        self.fields = {
            field: channel
            for field, channel in self.builder.channels.items()
            if not (field == "jump_to" and isinstance(channel, EphemeralValue))
        }
        self.chats = {field for field in self.fields if _makes_messages(self.reducer(field))}
        self.subgraphs = {
            node: Program(spec.runnable, f"{name}:{node}", self.queue)
            for node, spec in self.nodes.items()
            if isinstance(spec.runnable, CompiledStateGraph)
        }
        # No worker runs START or a subgraph, so their routers get a node. LangGraph's names have no colon.
        self.router_nodes = {
            source: f"{'START' if source == START else source}:route"
            for source in [START, *self.subgraphs]
            if self.builder.branches.get(source)
        }
        self.key_prefix = f"{KEY_PREFIX}{self._fingerprint()}-"

    def walk(self) -> Iterator["Program"]:
        """Yields this graph, and its subgraphs at every depth."""
        yield self
        for subgraph in self.subgraphs.values():
            yield from subgraph.walk()

    def reducer(self, field: str) -> Any:
        """A field's Python reducer, or None."""
        channel = self.fields.get(field)
        return channel.operator if isinstance(channel, BinaryOperatorAggregate) else None

    def last_node(self, source: str) -> str:
        """The node of the graph file that a source's edges leave from."""
        return self.router_nodes.get(source, source)

    def edges(self) -> list[tuple[list[str], str]]:
        """The plain edges and the joins, each with its sources and its target."""
        written = [((source,), target) for source, target in self.builder.edges] + list(self.builder.waiting_edges)
        edges = [(sorted({self.last_node(source) for source in sources}), target) for sources, target in written]
        return sorted(edges + [([source], node) for source, node in self.router_nodes.items()])

    def targets(self, source: str) -> list[str]:
        """The nodes that a source's Commands and routers may name. Any function may return a Command."""
        declared = [branch.ends and branch.ends.values() for branch in self.builder.branches.get(source, {}).values()]
        lists = [list(ends or self.nodes) for ends in declared]
        if source not in self.router_nodes:
            lists.append(list(self.nodes[source].ends or self.nodes))
        return sorted({target for targets in lists for target in targets} - {END})

    def _fingerprint(self) -> str:
        """Covers what the worker and the graph file must agree on. A node's code may change freely."""
        routing = [source for source in self.nodes if source not in self.subgraphs] + list(self.router_nodes)
        shape = {
            "fields": {field: getattr(self.reducer(field), "__name__", "") for field in self.fields},
            "deferred": {node: spec.defer for node, spec in self.nodes.items()},
            "edges": self.edges(),
            "targets": {source: self.targets(source) for source in routing},
        }
        return hashlib.sha256(json.dumps(shape, sort_keys=True).encode()).hexdigest()[:8]
