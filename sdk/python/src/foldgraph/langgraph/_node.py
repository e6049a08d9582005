"""Runs one node and its routers, in a LangGraph graph that has no other node.

LangGraph then does what it always does around a node: it builds the input, injects the arguments, streams tokens,
and shows the routers the node's own writes. Only the Commands' and the routers' targets are kept from it.
"""

import asyncio
import copy
import dataclasses
import functools
import traceback
from contextvars import ContextVar
from typing import Any, TypedDict

from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.runnables import RunnableConfig
from langgraph.constants import END, START
from langgraph.errors import ParentCommand
from langgraph.graph.state import CompiledStateGraph, StateGraph
from langgraph.store.base import BaseStore
from langgraph.types import Command, Send

from .._errors import TaskError
from .._task import Task, Usage
from ._program import Program
from ._refusals import NO_PARENT
from ._values import to_json, warn_once


@dataclasses.dataclass
class Attempt:
    """What one run of a node is given, and what it has produced."""

    task: Task
    answers: list[Any]
    answered: int = 0  # how many of them it has taken
    send: Send | None = None
    updates: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    goto: list[str | Send] = dataclasses.field(default_factory=list)
    questions: list[Any] = dataclasses.field(default_factory=list)
    finished: list[str] = dataclasses.field(default_factory=list)  # each @task, and each node of a graph it invokes
    met_breakpoint: bool = False  # in a graph that it invokes
    usage: Usage = dataclasses.field(default_factory=Usage)
    blocking: bool = False  # the node is run by invoke, and not by ainvoke


_attempt: ContextVar[Attempt] = ContextVar("attempt")


class Node:
    """A node of the graph file. That of START or of a subgraph has only routers."""

    def __init__(self, program: Program, source: str) -> None:
        self.program = program
        self.source = source
        self.routers = program.builder.branches.get(source, {})
        self.spec = None if source in program.router_nodes else program.nodes[source]
        self._name = "route" if source == START else source
        self._blocking = False
        self._graphs: dict[object, CompiledStateGraph[Any, Any, Any, Any]] = {}

    def reads_state(self, send: Send) -> bool:
        """Reports whether a Send's task needs the state too. Routers do, and so do a ToolNode's tools."""
        calls = send.arg if isinstance(send.arg, list) else []
        has_calls = any(isinstance(call, dict) and call.get("type") == "tool_call" for call in calls)
        return bool(self.routers) or has_calls or _is_agents_call(send.arg)

    async def run(
        self, attempt: Attempt, state: dict[str, Any], config: RunnableConfig, context: Any, store: BaseStore
    ) -> None:
        """Fills in the attempt, and emits its chunks on the way."""
        entry = attempt.send and (_send_with_state if _is_agents_call(attempt.send.arg) else _send)
        if entry not in self._graphs:
            self._graphs[entry] = self._compile(entry)
        graph = copy.copy(self._graphs[entry])
        graph.store = store
        attempt.blocking = self._blocking
        _attempt.set(attempt)
        stream = functools.partial(
            graph.astream, state, config, context=context, stream_mode=["updates", "messages", "custom"], subgraphs=True
        )
        try:
            await self._collect(attempt, stream())
        except NotImplementedError as error:
            if attempt.blocking or not _is_from_middleware(error):
                raise
            attempt.blocking = self._blocking = True
            await self._collect(attempt, stream())
        _check_resumable(attempt)

    async def _collect(self, attempt: Attempt, parts: Any) -> None:
        async for namespace, mode, data in parts:
            if mode == "custom":
                attempt.task.emit(to_json(data))
            elif mode == "messages":
                _hear(attempt, data[0])
            elif "__interrupt__" in data:
                if not namespace:  # that of a graph which the node itself invokes comes again without one
                    attempt.questions += [interrupt.value for interrupt in data["__interrupt__"]]
                attempt.met_breakpoint |= not data["__interrupt__"]
            elif namespace or self._name not in data:
                attempt.finished += data
            else:
                written = data[self._name] or []
                attempt.updates += written if isinstance(written, list) else [written]

    def _compile(self, entry: Any) -> CompiledStateGraph[Any, Any, Any, Any]:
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
        if entry:
            _add_router(builder, START, entry, original.state_schema if entry is _send_with_state else None)
        else:
            builder.add_edge(START, self._name)
        for name, router in self.routers.items():
            _add_router(builder, self._name, _recording(name, router), router.input_schema)
        # The program's recursion limit is the engine's max_steps, and may be too low for this graph.
        config: Any = {k: v for k, v in (self.program.compiled.config or {}).items() if k != "recursion_limit"}
        return builder.compile(name=self.program.name).with_config(config)

    async def _call(self, state: Any, config: RunnableConfig) -> Any:
        _supply_answers(config, _attempt.get())
        if self.spec is None:
            return None
        runnable: Any = self.spec.runnable
        try:
            if _attempt.get().blocking:
                result = await asyncio.to_thread(runnable.invoke, state, config)
            else:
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


def _check_resumable(attempt: Attempt) -> None:
    """A resume runs the whole task again, and gives it the answers in order.

    LangGraph would keep what has finished inside the node, and match each answer with its question. Here a side
    effect would be repeated, and an approval could go to something that nobody has seen.
    """
    if attempt.met_breakpoint:
        problem = "invokes a graph that has a breakpoint"
    elif attempt.questions and attempt.finished:
        problem = f"is interrupted after {attempt.finished[-1]!r} has finished inside it, which a resume would repeat"
    elif len(attempt.questions) > 1:
        problem = "invokes a graph that asks several questions at once"
    else:
        return
    fix = "make the graph or @task that it calls a node of its own, with add_node"
    raise TaskError(f"the node {attempt.task.node!r} {problem}; {fix}", retry=False)


def _is_from_middleware(error: NotImplementedError) -> bool:
    """LangChain raises this for an agent's middleware that has no async form, before the model or tool is called."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return str(frame.f_globals.get("__name__")).startswith("langchain.agents.middleware")


def _add_router(builder: StateGraph[Any, Any, Any, Any], source: str, router: Any, input_schema: Any) -> None:
    builder.add_conditional_edges(source, router)
    added = builder.branches[source]
    added[router.__name__] = added[router.__name__]._replace(input_schema=input_schema)


async def _send(_: Any) -> Any:
    return [_attempt.get().send]


async def _send_with_state(state: Any) -> Any:
    send: Any = _attempt.get().send
    return [Send(send.node, {"state": state} | send.arg)]


def _is_agents_call(sent: Any) -> bool:
    """LangGraph's prebuilt agent sends each tool call with the whole state."""
    return isinstance(sent, dict) and sent.get("__type") == "tool_call_with_context"


def _without_state(choice: str | Send, state: Any) -> str | Send:
    """Keeps a copy of the whole chat for each tool call out of the log. The call's task reads the state instead."""
    if isinstance(choice, Send) and _is_agents_call(choice.arg) and choice.arg.get("state") is state:
        return Send(choice.node, {key: value for key, value in choice.arg.items() if key != "state"})
    return choice


def _recording(name: str, router: Any) -> Any:
    """Returns a router that notes where the given one leads, and itself leads nowhere."""

    async def route(state: Any, config: RunnableConfig) -> Any:
        result = await router.path.ainvoke(state, config)
        for choice in result if isinstance(result, list | tuple) else [result]:
            if isinstance(choice, Send) or isinstance(choice, str) and not router.ends:
                _lead_to([_without_state(choice, state)])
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


def _supply_answers(config: RunnableConfig, attempt: Attempt) -> None:
    """Makes each `interrupt()` return the next answer, also in a graph that the node invokes.

    The scratchpad is private, which is why pyproject.toml allows one release line of LangGraph. The public way,
    `Command(resume=...)`, takes one answer at a time, so it would repeat the node's side effects for each.
    """

    def next_answer(consume: bool = False) -> Any:
        if not consume or attempt.answered == len(attempt.answers):
            return None
        attempt.answered += 1
        return attempt.answers[attempt.answered - 1]

    attempt.answered = 0
    scratchpad = config["configurable"]["__pregel_scratchpad"]
    object.__setattr__(scratchpad, "get_null_resume", next_answer)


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
