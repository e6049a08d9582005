"""Compares LangGraph with foldgraph. Run it beside `engine serve`, with the engine's path in ENGINE."""

import asyncio
import datetime
import gc
import json
import operator
import os
import subprocess
import threading
import unittest
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, TypedDict

import chat
import generated
import programs
from foldgraph import Client, Error, Result, Worker
from foldgraph.langgraph import Program, export, register
from langgraph.channels import Topic
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.managed import RemainingSteps
from langgraph.store.memory import InMemoryStore
from langgraph.types import CachePolicy, Command, Send
from pydantic_core import to_jsonable_python

SEEDS = range(int(os.environ.get("SEEDS", 200)))

features: dict[int, set[str]] = {seed: set() for seed in SEEDS}
graphs = {f"seed{seed}": generated.Generator(str(seed), features[seed]).build() for seed in SEEDS}
graphs |= {name: make() for name, make in vars(programs).items() if name.startswith("with_")}
reducers = {f"seed{seed}": generated.REDUCERS for seed in SEEDS}
reducers["with_pydantic"] = {"longest": "max(old, new)", "tags": "union"}
reducers["with_messages_elsewhere"] = {"messages": "messages"}
reducers["with_objects"] = {"sizes": "old + [new]"}
client = Client()


def engine(*arguments: str) -> str:
    done = subprocess.run([os.environ["ENGINE"], *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def save(program: Program) -> str:
    path = Path(program.name + ".yaml")
    path.write_text(export(program, reducers.get(program.name)))
    return str(path)


def setUpModule() -> None:
    served = [Program(graph, name, "checks") for name, graph in graphs.items()]
    engine("deploy", *map(save, served))
    gc.freeze()  # or collections of the graphs take much of the time
    worker = Worker()
    register(worker, served, concurrency=32, client=client)
    working = threading.Thread(target=worker.run)
    working.start()
    unittest.addModuleCleanup(working.join)
    unittest.addModuleCleanup(worker.stop)


def answer(question: Any) -> int:
    return generated.digest(question) + 1


async def in_langgraph(name: str, given: Any, context: Any = None) -> Any:
    graph = graphs[name].compile(checkpointer=InMemorySaver(), store=InMemoryStore())
    config = {"configurable": {"thread_id": name}}
    values = await graph.ainvoke(given, config, context=context)
    while "__interrupt__" in values:
        answers = {asked.id: answer(asked.value) for asked in values["__interrupt__"]}
        values = await graph.ainvoke(Command(resume=answers), config, context=context)
    return to_jsonable_python(values)


async def in_foldgraph(name: str, given: Any, context: Any = None) -> tuple[Result, int]:
    """Also returns how often it was resumed."""
    result, resumes = await client.arun(name, given, thread=name, context=context), 0
    while result["status"] == "interrupted":
        result = await client.aresume(name, {asked["id"]: answer(asked["value"]) for asked in result["interrupts"]})
        resumes += 1
    return result, resumes


def plain_messages(messages: list[Any]) -> list[Any]:
    """Leaves out the random IDs, and the empty fields that a client's message lacks."""
    return [{key: value for key, value in each.items() if value and key != "id"} for each in messages]


class Checks(unittest.TestCase):
    maxDiff = None

    def same(self, name: str, given: Any, context: Any = None) -> None:
        result, _ = asyncio.run(in_foldgraph(name, given, context))
        self.assertEqual(result["status"], "done", result.get("error"))
        got, want = result["values"], asyncio.run(in_langgraph(name, given, context))
        for values in (got, want):
            values["messages"] = plain_messages(values.get("messages", []))
        self.assertEqual(got, want)

    def test_generated_graphs(self) -> None:
        room = asyncio.Semaphore(32)

        async def compare(seed: int) -> None:
            given = {"seen": [str(seed)]}
            async with room:
                result, resumes = await in_foldgraph(f"seed{seed}", given)
                want = await in_langgraph(f"seed{seed}", given)
            features[seed].update(["interrupt"] if resumes else [])
            with self.subTest(seed=seed):
                self.assertEqual(result["status"], "done", result.get("error"))
                self.assertEqual(result["values"], want)

        async def compare_all() -> None:
            await asyncio.gather(*map(compare, SEEDS))

        asyncio.run(compare_all())
        counts = Counter(feature for found in features.values() for feature in found)
        print(dict(counts))
        for feature in ("loop", "Send", "join", "Command", "interrupt", "subgraph", "defer"):
            self.assertGreaterEqual(counts[feature], len(SEEDS) // 10, feature)

    def test_the_prebuilt_agent(self) -> None:
        """The graph is deployed and served by the commands, in another process."""
        given: Any = {"messages": [{"type": "human", "content": "Where are #1 and #2"}]}
        options = ["--thread", "chat", "--stream", "--input", json.dumps(given)]
        *lines, result = map(json.loads, engine("run", "chat", *options).splitlines())
        messages = result["values"]["messages"]
        want = to_jsonable_python(chat.graph.invoke(given))["messages"]
        self.assertEqual(plain_messages(messages), plain_messages(want))
        chunks = [line["chunk"] for line in lines if line["type"] == "chunk"]
        self.assertEqual({chunk["type"] for chunk in chunks}, {"AIMessageChunk"})
        tokens = [chunk["content"] for chunk in chunks if chunk["id"] == messages[-1]["id"] and chunk["content"]]
        self.assertEqual(tokens, ["Noted: ", "#2 ", "has ", "shipped, ", "says ", "HumanMessage "])

    def test_an_agent_with_middleware(self) -> None:
        given, decided = {"messages": ["#1 #2"]}, {"decisions": [{"type": "approve"}, {"type": "reject"}]}
        graph = graphs["with_middleware"].builder.compile(checkpointer=InMemorySaver())
        config = {"configurable": {"thread_id": "agent"}}
        asked = client.run("with_middleware", given, thread="agent")["interrupts"][0]
        self.assertEqual(asked["value"], graph.invoke(given, config)["__interrupt__"][0].value)
        want = to_jsonable_python(graph.invoke(Command(resume=decided), config))["messages"]
        self.assertEqual(plain_messages(client.resume("agent", decided)["values"]["messages"]), plain_messages(want))

    def test_pydantic_state(self) -> None:
        with self.assertLogs("foldgraph") as logs:
            self.same("with_pydantic", {"topic": "tides"})
        self.assertEqual(len(logs.output), 1, logs.output)
        self.assertIn("'write' writes 'unknown'", logs.output[0])

    def test_dataclass_state_and_context(self) -> None:
        self.same("with_dataclass", {"owner": "ann"}, {"greeting": "hello"})

    def test_tools_that_return_commands(self) -> None:
        self.same("with_tools", {"messages": ["old", {"type": "human", "content": "new"}]})

    def test_messages_come_back_as_objects(self) -> None:
        self.same("with_messages_elsewhere", {"messages": [{"type": "human", "content": "hi"}]})

    def test_objects_come_back(self) -> None:
        self.same("with_objects", {})

    def test_what_would_differ_fails(self) -> None:
        for action, want in {
            "date": "the field 'log' holds an object of the class date",
            "tuple": "the field 'log' holds an object of the class IsoCalendarDate",
            "key": "the field 'log' holds an object of the class dict[int, ...]",
            "decimal": "the field 'log' holds an object of the class Decimal",
            "artifact": "the field 'messages' holds an object of the class Size",
            "in place": "'log' was changed in place",
            "chat in place": "'messages' was changed in place",
            "late question": "'act' is interrupted after 'plain' has finished",
            "task": "'act' is interrupted after 'charge' has finished",
            "questions": "several questions",
            "breakpoint": "has a breakpoint",
            "beside": "'inner' has a router, and ran beside",
            "sent": "'inner' has a router, and ran beside",
        }.items():
            with self.subTest(action):
                message = self.failure("with_differences", {"do": action}, "differs: " + action)
                self.assertEqual(message.count(want), 1, message)

    def test_fields_that_a_schema_hides(self) -> None:
        for side in ("input", "output"):
            builder = programs.line(programs.Log, ("a", lambda state: {}), **{side + "_schema": programs.Number})
            with self.assertRaisesRegex(Error, f"its {side} schema leaves out 'log'.*--all-fields"):
                export(Program(builder, "hiding"))
            self.assertIn("log:", export(Program(builder, "hiding"), all_fields=True))
        builder = programs.line(programs.Number, ("a", lambda state: {}))
        builder.add_node("sent", lambda state: {}, input_schema=programs.Assignment)
        builder.add_conditional_edges("a", lambda state: [Send("sent", {"section": n}) for n in range(2)])
        export(Program(builder, "sending"))
        builder.add_node("private", lambda state: {}, input_schema=programs.Log).add_edge("a", "private")
        with self.assertRaisesRegex(Error, "leaves out 'log', but here a result"):
            export(Program(builder, "private"))

    def test_odd_names(self) -> None:
        self.same("with_odd_names", {})

    def test_a_node_runs_once_for_each_resume(self) -> None:
        self.same("with_questions", {})
        self.assertEqual(programs.runs["with_questions"], 3 + 3)  # here, and in LangGraph

    def test_an_answer_that_does_not_fit_is_asked_for_again(self) -> None:
        stops = [client.run("with_typed_answers", thread="typed")]
        with self.assertLogs("foldgraph") as logs:
            stops += [client.resume("typed", given) for given in ({"n": "x"}, {"n": "1"}, "y", {"n": 2})]
        self.assertEqual([stop["interrupts"][0]["value"] for stop in stops[:-1]], ["one", "one", "two", "two"])
        self.assertEqual(stops[-1]["values"]["log"], [1, 2])
        self.assertEqual(len(logs.output), 2, logs.output)

    def test_a_drawing_has_the_edges_of_the_program(self) -> None:
        self.same("with_a_router", {"n": 0})
        arrows = [line.strip() for line in engine("draw", "with_a_router.yaml").splitlines() if "->" in line]
        want = ["graph_start --> n1", "n1 -.-> n2", "n1 -.-> n3", "n2 --> n1", "n3 --> graph_end"]
        self.assertCountEqual(arrows, want)

    def test_subgraphs(self) -> None:
        self.same("with_routed_subgraph", {"n": 3})
        self.same("with_sent_subgraph", {})
        self.same("with_subgraph_schemas", {"n": 3, "log": ["outer"]})
        self.same("with_a_handover", {})

    def test_the_store_and_the_writer(self) -> None:
        self.same("with_store", {})
        self.assertIsNotNone(client.memory.get("notes/ann/fruit", "k"))
        lines = map(json.loads, engine("run", "with_store", "--stream").splitlines())
        self.assertEqual([line["chunk"] for line in lines if "chunk" in line], [{"progress": 1}])

    def test_a_store_without_an_index_ignores_a_query(self) -> None:
        want = graphs["with_a_plain_store"].invoke({})
        self.assertEqual((client.run("with_a_plain_store")["values"], want), ({"log": ["k"]}, {"log": ["k"]}))

    def test_breakpoints(self) -> None:
        stops = [client.run("with_breakpoints", thread="b"), client.resume("b"), client.resume("b")]
        self.assertEqual([stop["next"] for stop in stops], [["b"], ["c"], []])

    def failure(self, name: str, given: Any, thread: str) -> str:
        with self.assertLogs("foldgraph", "ERROR"):
            return str(client.run(name, given, thread=thread)["error"]["message"])

    def test_retries_and_errors(self) -> None:
        self.assertEqual(client.run("with_retries", {"n": 2})["values"], {"n": 3})
        self.assertIn("ConnectionError: down", self.failure("with_retries", {"n": 3}, "down"))
        message = self.failure("with_retries", {"n": -1}, "wrong")
        self.assertRegex(message, r'ValueError: no such account\n\nTraceback.*\n  File ".*programs.py", .* in flaky')
        self.assertEqual((programs.runs["down"], programs.runs["wrong"]), (3, 1))
        self.assertIn("update['n'] is of type object", self.failure("with_retries", {"n": 0}, "no JSON"))

    def test_a_program_that_has_changed(self) -> None:
        earlier = programs.with_dataclass().add_edge("read", "greet")
        self.addCleanup(engine, "deploy", "with_dataclass.yaml")
        Path("earlier.yaml").write_text(export(Program(earlier, "with_dataclass", "checks")))
        engine("deploy", "earlier.yaml")
        self.assertIn("does not match the graph 'with_dataclass'", self.failure("with_dataclass", {}, "changed"))

    def test_refusals(self) -> None:
        class State(TypedDict):
            news: Annotated[list[str], Topic(str)]
            seen: Annotated[list[str], generated.union]
            spent: Annotated[datetime.timedelta, operator.add]
            left: RemainingSteps

        def leave(state: Any) -> Any:
            return Command(goto="cached", graph=Command.PARENT)

        builder: Any = StateGraph(State)
        builder.add_node("cached", leave, cache_policy=CachePolicy()).add_edge(START, "cached")
        builder.add_node("inner", programs.line(programs.Log, leave).compile(checkpointer=True))
        builder.add_node("agent", programs.handing_over()).add_conditional_edges("agent", lambda state: state["left"])
        remembering = programs.line(programs.Log, leave).compile(checkpointer=True)

        def invokes(state: Any) -> Any:
            return remembering.invoke(state)

        store = InMemoryStore(index={"dims": 1, "embed": lambda texts: [[1.0] for _ in texts]})
        store.put(("notes",), "k", {"text": "seeded"})
        with self.assertRaises(Error) as refused:
            export(Program(builder.add_node(invokes).compile(store=store), "odd"), {"typo": "union", "log": "unoin"})
        names = ["'news' is a Topic", "seen=NAME", "cache_policy", "checkpointer", "typo", "'unoin'", "value 'left'"]
        names += [f"{node!r}, whose Command(graph=Command.PARENT)" for node in ("leave", "tools")]
        names += ["'invokes' invokes a graph with checkpointer=True", "holds items", "has an index", "spent=NAME"]
        for name in names:
            self.assertIn(name, str(refused.exception))


if __name__ == "__main__":
    unittest.main()
