"""Times one chat of chat.py through foldgraph and with LangGraph's SQLite saver, and measures what each has stored.

    python sdk/python/tests/bridge/compare.py ENGINE [TURNS]

The two take their turns alternately. Every fifth turn calls a tool.
"""

import contextlib
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import chat
from foldgraph import Client
from langgraph.checkpoint.sqlite import SqliteSaver


@contextlib.contextmanager
def running(*command: str) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.terminate()


def size(directory: str) -> int:
    return sum(path.stat().st_size for path in Path(directory).rglob("*") if path.is_file())


def chat_in_both(client: Client, saver: SqliteSaver, turns: int) -> dict[str, list[float]]:
    graph: Any = chat.graph.builder.compile(checkpointer=saver)
    sides: dict[str, Callable[[Any, str], Any]] = {
        "foldgraph": lambda given, thread: client.run("chat", given, thread=thread)["values"],
        "sqlite": lambda given, thread: graph.invoke(given, {"configurable": {"thread_id": thread}}),
    }
    for say in sides.values():
        say({"messages": ["#0"]}, "warm-up")
    times: dict[str, list[float]] = {name: [] for name in sides}
    for turn in range(turns):
        text = f"Where is #{turn}" if turn % 5 == 0 else f"This is turn {turn} of a long chat about nothing much"
        replies = set()
        for name, say in sides.items():
            began = time.perf_counter()
            messages = say({"messages": [text]}, "long")["messages"]
            times[name].append(time.perf_counter() - began)
            replies.add((len(messages), dict(messages[-1])["content"]))
        assert len(replies) == 1, replies
    return times


def main(engine: str, turns: int) -> None:
    command, target = [sys.executable, "-m", "foldgraph"], f"{chat.__file__}:graph"
    Path("chat.yaml").write_bytes(subprocess.check_output([*command, "export", target]))
    os.mkdir("sqlite")
    with running(engine, "serve", "chat.yaml") as service:
        assert service.stdout and service.stdout.readline()
        database = sqlite3.connect("sqlite/chat.db", check_same_thread=False)
        with running(*command, "work", target), Client() as client, contextlib.closing(database):
            times = chat_in_both(client, SqliteSaver(database), turns)
            sizes = {"foldgraph running": size(".foldgraph")}
    sizes |= {"foldgraph": size(".foldgraph"), "sqlite": size("sqlite")}
    for name, seconds in times.items():
        last = seconds[-max(1, turns // 10) :]
        print(f"{name}: {sum(seconds):.1f} s, {sum(last) / len(last) * 1000:.0f} ms a turn in the last tenth")
    for name, count in sizes.items():
        print(f"{name}: {count:,} bytes")


if __name__ == "__main__":
    path = os.path.abspath(sys.argv[1])
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        main(path, int(sys.argv[2]) if len(sys.argv) > 2 else 1000)
