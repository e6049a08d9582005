"""What a program may have that cannot be carried over."""

import inspect
from collections.abc import Iterator
from types import CodeType
from typing import Any

from langgraph.channels import BinaryOperatorAggregate, LastValue
from langgraph.store.memory import InMemoryStore

from ._program import AGENTS_REPLY, Program

NO_PARENT = (
    "Command(graph=Command.PARENT) has no counterpart; write a field and route on it in the parent, "
    "or run the subgraph as one task, with add_node(NAME, lambda state: subgraph.invoke(state))"
)
# The prebuilt agents hide these, but write them before they read them, and they hold nothing that a caller lacks.
_HARMLESS = {AGENTS_REPLY, "hitl_edited_tool_calls", "llm_input_messages"}


def refusals(program: Program) -> list[str]:
    """Names each such thing, and what to do about it."""
    faults = [f"{graph.name}: {fault}" for graph in program.walk() for fault in _faults(graph)]
    return faults + [f"{program.name}: {fault}" for fault in _store_faults(program.compiled.store)]


def hidden_fields(program: Program) -> Iterator[str]:
    """Names the fields that LangGraph keeps from a caller, and foldgraph does not."""
    builder = program.builder
    fields = program.fields.keys() - _keys_of_sends(program) - _HARMLESS
    for schema, effect in (
        (builder.input_schema, "its input schema leaves out {}, but here an input may write any field"),
        (builder.output_schema, "its output schema leaves out {}, but here a result shows every field"),
    ):
        if hidden := sorted(fields - builder.schemas[schema].keys()):
            names = ", ".join(map(repr, hidden))
            yield f"{program.name}: {effect.format(names)}; add --all-fields if its callers may have them"


def _keys_of_sends(program: Program) -> set[str]:
    """LangGraph makes fields of the input of a node that only Sends reach, though the state never holds them."""
    if not any("Send" in _words(runnable) for runnable in _runnables(program)):
        return set()
    builder = program.builder
    schemas = [builder.state_schema, builder.input_schema, builder.output_schema]
    schemas += [program.nodes[target].input_schema for _, target in program.edges() if target in program.nodes]
    return program.fields.keys() - {field for schema in schemas for field in builder.schemas[schema]}


def _store_faults(store: object) -> Iterator[str]:
    if not isinstance(store, InMemoryStore):
        return
    if store.search((), limit=1):
        yield "its InMemoryStore holds items, and foldgraph's memory replaces it; put them there, and leave it empty"
    if store.index_config:
        yield "its InMemoryStore has an index, which would not be used; compile without it, and serve with --embed-url"


def _faults(program: Program) -> Iterator[str]:
    for field, channel in program.fields.items():
        if field == "__root__":
            yield "the state has no named fields; make it a TypedDict, a dataclass or a pydantic model"
        elif not isinstance(channel, LastValue | BinaryOperatorAggregate):
            yield f"the field {field!r} is a {type(channel).__name__} channel; make it plain, or give it a reducer"
    for node, spec in program.nodes.items():
        if node in ("START", "END"):
            yield f"the node {node!r} has a name that a graph file reserves; rename it"
        if spec.cache_policy:
            yield f"the node {node!r} has a cache_policy, which has no counterpart; remove it"
        if spec.error_handler_node:
            yield f"the node {node!r} has an error_handler; catch the error in the node"
    for node, invoked in program.compiled.get_subgraphs():
        if node not in program.subgraphs and getattr(invoked, "checkpointer", None) is True:
            yield f"the node {node!r} invokes a graph with checkpointer=True, which would forget; use a field"
    for field in program.builder.managed:
        if any(field in _words(runnable) for runnable in _runnables(program)):
            yield f"the managed value {field!r} is read, but a worker does not know it; count the steps in a field"
    for node, subgraph in program.subgraphs.items():
        yield from (f"the subgraph {node!r} {fault}" for fault in _subgraph_faults(program, node, subgraph))


def _subgraph_faults(parent: Program, node: str, subgraph: Program) -> Iterator[str]:
    if subgraph.compiled.checkpointer is True:
        yield "has checkpointer=True, but each of its runs starts afresh; keep that state in the parent"
    if parent.nodes[node].retry_policy or parent.nodes[node].timeout:
        yield "has a retry_policy or a timeout; give it to the subgraph's nodes"
    for name, spec in subgraph.nodes.items():
        if {"Command", "PARENT"} <= _words(spec.runnable):
            yield f"has the node {name!r}, whose {NO_PARENT}"
    builder = subgraph.builder
    visible = builder.schemas[builder.input_schema].keys() | builder.schemas[builder.output_schema].keys()
    for field in sorted(subgraph.fields.keys() & parent.fields.keys()):
        if field not in visible:
            yield f"keeps {field!r} private, but a field of the parent's name is shared; rename one"
        elif subgraph.reducer(field) and not parent.reducer(field):
            yield f"has a reducer for {field!r}, and its writes reach a parent that has none; give the parent the same"


def _runnables(program: Program) -> list[Any]:
    routers = [router.path for routers in program.builder.branches.values() for router in routers.values()]
    return [spec.runnable for spec in program.nodes.values()] + routers


def _words(runnable: Any) -> set[str]:
    """The names and strings in the user's function of a node or a router, or in those of a ToolNode's tools."""
    words: set[str] = set()
    for each in [runnable, *getattr(runnable, "tools_by_name", {}).values()]:
        for attribute in ("func", "afunc", "coroutine"):
            function: Any = getattr(each, attribute, None)
            code = getattr(inspect.unwrap(function), "__code__", None)
            if code and not str(function.__module__).startswith("langgraph."):
                words.update(_words_of_code(code))
    return words


def _words_of_code(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, str):
            yield constant
        elif isinstance(constant, CodeType):  # a comprehension, or an inner function
            yield from _words_of_code(constant)
