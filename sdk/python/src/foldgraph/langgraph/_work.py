"""Does a program's tasks."""

import asyncio
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from types import TracebackType
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.errors import is_invalid_resume
from langgraph.store.memory import InMemoryStore
from langgraph.types import Send

from .._client import Client
from .._connection import log
from .._errors import Error, Judged, TaskError
from .._task import Command, Task
from .._worker import Worker
from ._node import Attempt, Node
from ._program import KEY_PREFIX, Program
from ._refusals import refusals
from ._retry import retry_after
from ._state import check_unchanged, dump_send, dump_update, is_sent, load_send, load_state, snapshot
from ._store import Store
from ._values import hints_of, to_json

# A traceback starts at its first frame outside these packages.
_LIBRARIES = ("foldgraph", "langgraph", "langchain_core", "asyncio", "concurrent", "contextlib")
_SUBGRAPH_SUFFIX = re.compile(r"(/[^/]+:[0-9a-f]{24}-\d+)+$")
_SPARE_THREADS = 32  # for the tools and store calls that tasks make in parallel


def register(
    worker: Worker, programs: Sequence[Program], *, concurrency: int = 16, client: Client | None = None
) -> None:
    """Makes a worker do the programs' tasks, `concurrency` at a time from each queue.

    `client` reads the state for the routers and the tools of a node that a Send has started, and a subgraph's router.
    """
    faults = [fault for program in programs for fault in refusals(program)]
    if faults:
        raise Error("wrong_call", "the graph cannot be run:\n  " + "\n  ".join(faults))
    queues = {program.queue for program in programs}
    tasks = _Tasks(programs, client or Client(), concurrency * len(queues) + _SPARE_THREADS)
    for queue in sorted(queues):
        worker.task(queue, concurrency=concurrency)(tasks.do)


class _Tasks:
    def __init__(self, programs: Sequence[Program], client: Client, threads: int) -> None:
        self._client = client
        self._threads = ThreadPoolExecutor(threads, "foldgraph-node")
        self._nodes: dict[tuple[str, str], tuple[Program, Node]] = {}
        for root in programs:
            for graph in root.walk():
                sources = [node for node in graph.nodes if node not in graph.subgraphs] + list(graph.router_nodes)
                self._nodes |= {(graph.name, graph.last_node(each)): (root, Node(graph, each)) for each in sources}

    async def do(self, task: Task) -> Command:
        # LangGraph runs plain functions on the default executor, whose few threads would cap the concurrency.
        asyncio.get_running_loop().set_default_executor(self._threads)
        root, node = self._find(task)
        try:
            return await self._run_with_answers(root, node, task)
        except Exception as error:
            error.__traceback__ = _from_users_code(error.__traceback__)
            if isinstance(error, TaskError):
                raise
            wait = retry_after(node.spec.retry_policy if node.spec else None, error, task.attempt)
            raise Judged(str(error), retry=wait is not None, retry_after=wait or 0) from error

    def _find(self, task: Task) -> tuple[Program, Node]:
        root, node = self._nodes.get((task.graph, task.node), (None, None))
        if root is None or node is None:
            difference = f"it has no node {task.node!r} there"
        elif task.key.startswith(KEY_PREFIX) and not task.key.startswith(node.program.key_prefix):
            difference = "its fields, nodes or edges have changed since the export"
        else:
            return root, node
        raise TaskError(
            f"this worker's program does not match the graph {task.graph!r}, version {task.version[:12]}: "
            f"{difference}. Export and deploy it again and migrate the thread, or start the earlier program; "
            "then resume the thread",
            retry=False,
        )

    async def _run_with_answers(self, root: Program, node: Node, task: Task) -> Command:
        """LangGraph forgets an answer that is None, or that does not fit its `response_schema`, and asks again.

        The log keeps every answer, so the node starts again without each one that it refuses.
        """
        answers = [answer for answer in task.answers if answer is not None]
        while True:
            attempt = Attempt(task, answers)
            try:
                return await self._run(root, node, attempt)
            except ValueError as error:
                if not is_invalid_resume(error):
                    raise
                if attempt.answered == len(answers):
                    log.warning("the node %r asks again on the thread %r: %s", task.node, task.thread, error)
                del answers[attempt.answered - 1]

    async def _run(self, root: Program, node: Node, attempt: Attempt) -> Command:
        task = attempt.task
        program, values = node.program, task.state
        if node.source in program.subgraphs:
            await self._check_ran_alone(node.source, task)
        if is_sent(task.state):
            attempt.send = load_send(program, node.source, task.state)
            values = await self._read_state(task) if node.reads_state(attempt.send) else {}
        state, store = load_state(program, values), root.compiled.store
        if store is None or isinstance(store, InMemoryStore):
            store = Store(task.memory, ignores_queries=store is not None)
        before = snapshot(program, state)
        await node.run(attempt, state, _config(task), _context(program, task), store)
        while attempt.questions:
            task.interrupt(to_json(attempt.questions[0]))  # it returns each earlier answer, and then ends the task
        update = dump_update(program, state, attempt.updates)
        check_unchanged(program, {field: state[field] for field in state.keys() - update.keys()}, before)
        return Command(
            update=update,
            goto=[dump_send(program, target) if isinstance(target, Send) else target for target in attempt.goto],
            usage=attempt.usage,
        )

    async def _check_ran_alone(self, subgraph: str, task: Task) -> None:
        """A subgraph's router takes a step of its own. That changes the result, unless the subgraph ran alone."""
        began = (await self._client.ahistory(task.thread, step=max(task.step - 2, 0), limit=1))[0]["next"]
        if subgraph in began and len(began) > 1:
            raise TaskError(
                f"the subgraph {subgraph!r} has a router, and ran beside other tasks, whose writes the router would "
                "see; add a plain node after the subgraph, and route from that",
                retry=False,
            )

    async def _read_state(self, task: Task) -> dict[str, Any]:
        """The state that a task's superstep began with. A Send's task carries only its own input."""
        latest = await self._client.astate(task.thread)
        if latest["step"] == task.step - 1:
            return latest["values"]
        return (await self._client.ahistory(task.thread, step=task.step - 1, limit=1))[0]["values"]


def _config(task: Task) -> RunnableConfig:
    given = {key: value for key, value in task.context.items() if not key.startswith(("checkpoint_", "__"))}
    return {"configurable": given | {"thread_id": _SUBGRAPH_SUFFIX.sub("", task.thread)}}


def _context(program: Program, task: Task) -> dict[str, Any] | None:
    """The run's context also holds `configurable`, whose keys a context's class may not take."""
    schema = program.builder.context_schema
    declared = hints_of(schema) if schema else None
    return {key: value for key, value in task.context.items() if not declared or key in declared} or None


def _from_users_code(frames: TracebackType | None) -> TracebackType | None:
    while frames and frames.tb_frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        frames = frames.tb_next
    return frames
