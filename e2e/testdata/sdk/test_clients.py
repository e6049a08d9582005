"""Drives a server with LangGraph's Python clients. e2e/clients_test.go starts the server, and scripts the model."""

import operator
import os
import unittest
from typing import Annotated, Any, TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.pregel.remote import RemoteGraph
from langgraph.types import Command
from langgraph_sdk import get_client, get_sync_client
from langgraph_sdk.errors import NotFoundError, UnprocessableEntityError

SERVER = {"url": os.environ["FOLDGRAPH_URL"], "api_key": os.environ["FOLDGRAPH_TOKEN"]}
COUNTED = {"log": ["first", "second"], "n": 1, "user": None}
APPROVE = {"resume": {"decisions": [{"type": "approve"}]}}


def saying(text: str) -> dict[str, Any]:
    return {"messages": [{"role": "user", "content": text}]}


class Sync(unittest.TestCase):
    def setUp(self) -> None:
        self.client = self.enterContext(get_sync_client(**SERVER))
        self.threads, self.runs = self.client.threads, self.client.runs
        self.thread = self.threads.create()["thread_id"]

    def test_assistants(self) -> None:
        assistants = self.client.assistants
        self.assertEqual(assistants.count(), len(assistants.search()))
        self.assertEqual(assistants.get("count")["graph_id"], "count")
        self.assertEqual(assistants.get_schemas("count")["state_schema"]["properties"]["log"]["type"], "array")
        self.assertEqual(assistants.get_subgraphs("outer")["inner"]["graph_id"], "ask")
        self.assertEqual(list(assistants.get_subgraphs("outer", "inner", recurse=True)), ["inner"])
        self.assertIn("inner", [node["id"] for node in assistants.get_graph("outer")["nodes"]])
        self.assertIn("inner:approve", [node["id"] for node in assistants.get_graph("outer", xray=True)["nodes"]])

    def test_threads(self) -> None:
        self.runs.wait(self.thread, "count", input={"n": 41})
        renamed = self.threads.update(self.thread, metadata={"title": "Oil"})
        self.assertEqual(renamed["metadata"]["title"], "Oil")
        copy = self.threads.copy(self.thread)["thread_id"]
        wanted = {"metadata": {"title": "Oil"}, "values": {"n": {"$gt": 41}}}
        self.assertCountEqual([t["thread_id"] for t in self.threads.search(**wanted)], [self.thread, copy])
        self.assertEqual(self.threads.count(**wanted), 2)
        self.assertEqual(self.threads.prune([copy, "unknown"]), {"pruned_count": 1})
        self.threads.delete(self.thread)
        for thread in (self.thread, copy):
            self.assertRaises(NotFoundError, self.threads.get, thread)

    def test_wait_and_join(self) -> None:
        self.assertEqual(self.runs.wait(None, "count", input={}, config={"tags": ["a"]}), COUNTED)
        self.assertRaisesRegex(Exception, "n is negative", self.runs.wait, None, "count", input={"n": -5})
        run = self.runs.create(self.thread, "count", input={}, after_seconds=0.1)["run_id"]
        self.assertEqual(self.runs.join(self.thread, run), COUNTED)
        self.assertEqual(self.runs.get(self.thread, run)["status"], "success")
        values = [part.data for part in self.runs.join_stream(self.thread, run) if part.event == "values"]
        self.assertEqual(values[-1], COUNTED)
        self.assertEqual({state["metadata"]["run_id"] for state in self.threads.get_history(self.thread)}, {run})

    def test_interrupt_and_state(self) -> None:
        paused = self.runs.wait(self.thread, "ask", input={})
        self.assertEqual((paused["draft"], paused["__interrupt__"][0]["value"]), ("v1", {"question": "Publish?"}))
        self.threads.update_state(self.thread, {"draft": "v2"})
        self.assertEqual(self.threads.get_state(self.thread)["next"], ["approve"])
        self.runs.wait(self.thread, "ask")
        self.assertEqual(self.runs.wait(self.thread, "ask", command={"resume": True})["seen"], "v2")
        self.assertIn("__interrupt__", self.runs.wait(self.thread, "ask", command={"goto": "approve"}))

    def test_cancel(self) -> None:
        runs = [self.runs.create(self.thread, "hold", input={})["run_id"] for _ in range(4)]
        self.runs.cancel(self.thread, runs[3], wait=True)
        self.runs.cancel_many(thread_id=self.thread, run_ids=[runs[2]])
        statuses = [run["status"] for run in self.runs.list(self.thread)]
        self.assertEqual(statuses, ["interrupted", "interrupted", "pending", "running"])
        self.runs.cancel_many(status="all")
        self.assertEqual({run["status"] for run in self.runs.list(self.thread)}, {"interrupted"})

    def test_an_agents_messages(self) -> None:
        def said(**request: Any) -> list[str]:
            parts = self.runs.stream(self.thread, "support", stream_mode="messages-tuple", **request)
            return [part.data[0]["content"] for part in parts if part.event == "messages" and part.data[0]["content"]]

        self.assertEqual(said(input=saying("refund")), [])
        rest = said(command={**APPROVE, "update": {"messages": []}}, context={"page": 2})
        self.assertEqual(rest, ["found 7", "refunded 7", "All ", "done"])

    def test_debug(self) -> None:
        parts = self.runs.stream(self.thread, "count", input={}, stream_mode="debug")
        kinds = [part.data["type"] for part in parts if part.event == "debug"]
        self.assertEqual(kinds, ["checkpoint"] + 2 * ["task", "task_result", "checkpoint"])

    def test_store(self) -> None:
        store = self.client.store
        store.put_item(["users", "ann"], "drink", {"text": "green tea"}, ttl=60)
        first = store.get_item(["users", "ann"], "drink", refresh_ttl=True)
        [found] = store.search_items(["users"], query="tea", refresh_ttl=True)["items"]
        last = store.get_item(["users", "ann"], "drink")
        self.assertEqual([item["revision"] for item in (first, found, last)], [1, 2, 3])
        self.assertEqual(last["value"], first["value"])
        self.assertGreater(last["expires_at"], first["expires_at"])
        self.assertEqual(store.list_namespaces()["namespaces"], [["users", "ann"]])
        store.delete_item(["users", "ann"], "drink")

    def test_what_is_refused_is_named(self) -> None:
        with self.assertRaisesRegex(UnprocessableEntityError, "keep_latest"):
            self.threads.prune([self.thread], strategy="keep_latest")


class Async(unittest.IsolatedAsyncioTestCase):
    async def test_runs(self) -> None:
        async with get_client(**SERVER) as client:
            self.assertEqual(await client.runs.wait(None, "count", input={}), COUNTED)
            thread = (await client.threads.create())["thread_id"]
            parts = [part async for part in client.runs.stream(thread, "ask", input={})]
            self.assertEqual(set(parts[-2].data), {"draft", "__interrupt__"})
            run = (await client.runs.create(thread, "ask", command={"resume": 1}))["run_id"]
            joined = [part async for part in client.runs.join_stream(thread, run)]
            self.assertEqual(joined[-2].data, await client.runs.join(thread, run))
            self.assertEqual((await client.threads.get_state(thread))["values"]["answer"], 1)

    async def test_a_remote_graph_streams_through_its_parent(self) -> None:
        parent = StateGraph(MessagesState).add_node("remote", RemoteGraph("support", **SERVER))
        graph = parent.add_edge(START, "remote").compile()
        parts = [part async for _, part in graph.astream(saying("async"), stream_mode="messages", subgraphs=True)]
        tokens = [message["content"] for message, _ in parts if isinstance(message, dict)]
        self.assertEqual("".join(tokens), "Reply 1 to async")


class Counted(TypedDict):
    log: Annotated[list[str], operator.add]
    user: str


class Drafted(TypedDict):
    draft: str
    answer: str


class Remote(unittest.TestCase):
    def test_as_a_node(self) -> None:
        parent = StateGraph(Counted).add_node("remote", RemoteGraph("count", **SERVER)).add_edge(START, "remote")
        config = {"configurable": {"thread_id": "parent", "user": "ann"}, "tags": ["a"], "metadata": {"team": "b"}}
        result = parent.compile(checkpointer=InMemorySaver()).invoke({"log": []}, config)
        self.assertEqual(result, {"log": ["first", "second"], "user": "ann"})
        with get_sync_client(**SERVER) as client:
            self.assertEqual(client.runs.list("parent")[0]["metadata"]["team"], "b")
            self.assertEqual(client.threads.get("parent")["context"], {"user": "ann"})

    def test_a_resume_of_the_parent_answers_it(self) -> None:
        parent = StateGraph(Drafted).add_node("remote", RemoteGraph("ask", **SERVER)).add_edge(START, "remote")
        graph = parent.compile(checkpointer=InMemorySaver())
        config = {"configurable": {"thread_id": "asking parent"}}
        [asked] = graph.invoke({"draft": "v2"}, config)["__interrupt__"]
        [again] = graph.invoke(Command(resume="lost"), config)["__interrupt__"]  # a bare answer is never sent on
        self.assertEqual(again.id, asked.id)
        self.assertEqual(graph.invoke(Command(resume={asked.id: "yes"}), config), {"draft": "v2", "answer": "yes"})

    def test_by_itself(self) -> None:
        graph, config = RemoteGraph("ask", **SERVER), {"configurable": {"thread_id": "remote"}}
        self.assertIn("__interrupt__", graph.invoke({"draft": "v2"}, config))
        self.assertEqual(graph.get_state(config).interrupts[0].value, {"question": "Publish?"})
        self.assertEqual(graph.invoke(Command(resume="yes"), config), {"draft": "v2", "seen": "v2", "answer": "yes"})
        self.assertEqual(len(list(graph.get_state_history(config))), 2)
        self.assertIn("approve", graph.get_graph().nodes)


if __name__ == "__main__":
    unittest.main()
