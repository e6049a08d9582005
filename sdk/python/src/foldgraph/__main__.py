"""The commands `python -m foldgraph export` and `work`."""

import argparse
import contextlib
import importlib.util
import logging
import sys

from ._connection import log
from ._errors import Error
from ._worker import Worker


def parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument(
        "graph", metavar="MODULE:NAME", help="a StateGraph, compiled or not: app:graph, src/app.py:graph"
    )
    shared.add_argument("--name", help="the graph's name; by default its own, or the module's")
    top = argparse.ArgumentParser(prog="python -m foldgraph", description="Runs a LangGraph program on foldgraph.")
    commands = top.add_subparsers(dest="command", required=True)
    export = commands.add_parser("export", parents=[shared], help="print the program's graph file")
    export.add_argument(
        "--reducer",
        action="append",
        default=[],
        type=assignment,
        metavar="FIELD=REDUCER",
        help="what stands for a Python reducer: a built-in such as union, or a Starlark script of old and new",
    )
    export.add_argument(
        "--all-fields",
        action="store_true",
        help="let callers read and write the fields that the graph's input and output schemas leave out",
    )
    work = commands.add_parser("work", parents=[shared], help="run the program's nodes, until SIGINT or SIGTERM")
    work.add_argument("--concurrency", type=count, default=16, help="how many tasks run at once (default 16)")
    return top


def assignment(text: str) -> tuple[str, str]:
    field, _, reducer = text.partition("=")
    if not field or not reducer.strip():
        raise argparse.ArgumentTypeError(f"write FIELD=REDUCER, such as tags=union, not {text!r}")
    return field, reducer.strip()


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def run(arguments: argparse.Namespace) -> None:
    if importlib.util.find_spec("langgraph") is None:
        raise Error("wrong_call", "LangGraph is not installed; install this package with its extra [langgraph]")
    from .langgraph import export, load, register

    if arguments.command == "export":
        with contextlib.redirect_stdout(sys.stderr):  # what the program prints is no part of the file
            program = load(arguments.graph, arguments.name)
            text = export(program, dict(arguments.reducer), all_fields=arguments.all_fields)
        sys.stdout.buffer.write(text.encode())
        return
    program = load(arguments.graph, arguments.name)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)
    worker = Worker()
    register(worker, [program], concurrency=arguments.concurrency)
    worker.run()


if __name__ == "__main__":
    try:
        run(parser().parse_args())
    except Error as error:
        print(f"foldgraph: {error}", file=sys.stderr)
        sys.exit(2 if error.code == "wrong_call" else 1)
