"""Runs one node and its routers, in a LangGraph graph that has no other node.

LangGraph then does what it always does around a node: it builds the input, injects the arguments, streams tokens,
and shows the routers the node's own writes. Only the Commands' and the routers' targets are kept from it.
"""

import copy
import dataclasses
from contextvars import ContextVar
from typing import Any, TypedDict

from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.runnables import RunnableConfig
from langgraph.constants import END, START
from langgraph.errors import ParentCommand
from langgraph.graph.state import CompiledStateGraph, StateGraph
from langgraph.store.base import BaseStore
from langgraph.types import Command, Send

from .._task import Task, Usage
from ._program import Program
from ._refusals import NO_PARENT
from ._values import to_json, warn_once


@dataclasses.dataclass
class Attempt:
    """What one run of a node is given, and what it has produced."""

    task: Task
    send: Send | None
    updates: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    goto: list[str | Send] = dataclasses.field(default_factory=list)
    questions: list[Any] = dataclasses.field(default_factory=list)
    usage: Usage = dataclasses.field(default_factory=Usage)


_attempt: ContextVar[Attempt] = ContextVar("attempt")


class Node:
    """A node of the graph file. That of START or of a subgraph has only routers."""

    def __init__(self, program: Program, source: str) -> None:
        self.program = program
        self.source = source
        self.routers = program.builder.branches.get(source, {})
        self.spec = None if source in program.router_nodes else program.nodes[source]
        self._name = "route" if source == START else source
        self._graphs: dict[bool, CompiledStateGraph[Any, Any, Any, Any]] = {}

    async def run(
        self, attempt: Attempt, state: dict[str, Any], config: RunnableConfig, context: Any, store: BaseStore
    ) -> None:
        """Fills in the attempt, and emits its chunks on the way."""
        sent = attempt.send is not None
        if sent not in self._graphs:
            self._graphs[sent] = self._compile(sent)
        graph = copy.copy(self._graphs[sent])
        graph.store = store
        _attempt.set(attempt)
        parts: Any = graph.astream(
            state, config, context=context, stream_mode=["updates", "messages", "custom"], subgraphs=True
        )
        async for namespace, mode, data in parts:
            if mode == "custom":
                attempt.task.emit(to_json(data))
            elif mode == "messages":
                _hear(attempt, data[0])
            elif not namespace:  # the others are of a graph that the node itself invokes
                attempt.questions += [interrupt.value for interrupt in data.get("__interrupt__", ())]
                written = data.get(self._name) or []
                attempt.updates += written if isinstance(written, list) else [written]

    def _compile(self, sent: bool) -> CompiledStateGraph[Any, Any, Any, Any]:
        original = self.program.builder
        every_field = TypedDict("every_field", dict.fromkeys(original.channels, Any))  # type: ignore[misc]
        builder: StateGraph[Any, Any, Any, Any] = StateGraph(every_field, original.context_schema)
        builder.channels.update(original.channels)
        builder.managed.update(original.managed)
        builder.schemas.update(original.schemas)
        spec = original.nodes.get(self.source)
        builder.add_node(
            self._name,
            self._call,
            input_schema=spec.input_schema if spec else original.state_schema,
            metadata=spec.metadata if spec else None,
            timeout=spec.timeout if spec else None,
            trace_policy=spec.trace_policy if spec else None,
        )
        if sent:
            builder.add_conditional_edges(START, _send)
        else:
            builder.add_edge(START, self._name)
        for name, router in self.routers.items():
            builder.add_conditional_edges(self._name, _recording(name, router))
            added = builder.branches[self._name]
            added[name] = added[name]._replace(input_schema=router.input_schema)
        # The program's recursion limit is the engine's max_steps, and may be too low for this graph.
        config: Any = {k: v for k, v in (self.program.compiled.config or {}).items() if k != "recursion_limit"}
        return builder.compile(name=self.program.name).with_config(config)

    async def _call(self, state: Any, config: RunnableConfig) -> Any:
        _supply_answers(config, _attempt.get().task.answers)
        if self.spec is None:
            return None
        runnable: Any = self.spec.runnable
        try:
            result = await runnable.ainvoke(state, config)
        except ParentCommand as raised:  # from a graph that the node itself invokes
            result = dataclasses.replace(raised.args[0], graph=None)
        if isinstance(result, list | tuple):
            return [self._without_targets(item) for item in result]
        return self._without_targets(result)

    def _without_targets(self, result: Any) -> Any:
        if isinstance(result, Send):
            result = Command(goto=result)
        update = result.update if isinstance(result, Command) else result
        builder = self.program.builder
        if isinstance(update, dict):
            for key in update.keys() - builder.channels.keys() - builder.managed.keys():
                warn_once(f"the node {self.source!r} writes {key!r}, which the state lacks, so it is dropped")
        if not isinstance(result, Command):
            return result
        if result.graph == Command.PARENT:
            raise ValueError(NO_PARENT)
        _lead_to([result.goto] if isinstance(result.goto, str | Send) else result.goto)
        return Command(update=update)


async def _send(_: Any) -> Any:
    return [_attempt.get().send]


def _recording(name: str, router: Any) -> Any:
    """Returns a router that notes where the given one leads, and itself leads nowhere."""

    async def route(state: Any, config: RunnableConfig) -> Any:
        result = await router.path.ainvoke(state, config)
        for choice in result if isinstance(result, list | tuple) else [result]:
            if isinstance(choice, Send) or isinstance(choice, str) and not router.ends:
                _lead_to([choice])
            elif router.ends and choice in router.ends:
                _lead_to([router.ends[choice]])
            else:
                wanted = f"one of {list(router.ends)}" if router.ends else "a node's name"
                raise ValueError(f"the router {name} returned {choice!r:.80}; return {wanted}, or a Send")
        return []

    route.__name__ = name
    return route


def _lead_to(targets: Any) -> None:
    _attempt.get().goto.extend(target for target in targets if target != END)


def _supply_answers(config: RunnableConfig, answers: list[Any]) -> None:
    """Makes each `interrupt()` return the next answer, also in a graph that the node invokes.

    This is the one private name that we use. `Command(resume=...)` takes one answer at a time, and would run the
    node once more for each. LangGraph reads None as no answer, so that question is asked again.
    """
    remaining = (answer for answer in answers if answer is not None)
    scratchpad = config["configurable"]["__pregel_scratchpad"]
    object.__setattr__(scratchpad, "get_null_resume", lambda consume=False: next(remaining, None) if consume else None)


def _hear(attempt: Attempt, message: Any) -> None:
    """Emits a model's token, and counts what its reply has cost."""
    if isinstance(message, AIMessageChunk):
        attempt.task.emit(to_json(message))
    if not isinstance(message, AIMessage):
        return
    usage, about = attempt.usage, message.response_metadata
    if message.usage_metadata:
        usage["input_tokens"] = usage.get("input_tokens", 0) + message.usage_metadata["input_tokens"]
        usage["output_tokens"] = usage.get("output_tokens", 0) + message.usage_metadata["output_tokens"]
    if about.get("model_name"):
        usage["model"] = about["model_name"]
    if about.get("finish_reason"):
        usage["finish_reason"] = about["finish_reason"]
