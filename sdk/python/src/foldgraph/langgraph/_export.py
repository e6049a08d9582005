"""Writes a program's graph file."""

import inspect
import operator
import re
from collections.abc import Mapping, Sequence
from types import UnionType
from typing import Any, get_origin

from langgraph.channels import BinaryOperatorAggregate
from langgraph.constants import END, START
from langgraph.graph.message import add_messages

from .. import _json
from .._errors import Error
from ._program import Program
from ._refusals import hidden_fields, refusals
from ._retry import retry_option
from ._values import bare, to_json

BUILTIN_REDUCERS = ("append", "union", "sum", "max", "min", "merge", "messages", "last")
_UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def export(program: Program, reducers: Mapping[str, str] | None = None, *, all_fields: bool = False) -> str:
    """Returns the graph file. `reducers` gives a built-in's name or a script for each field that needs one.

    `all_fields` accepts that callers read and write the fields which the input and output schemas leave out.
    """
    reducers = reducers or {}
    faults = [*refusals(program), *_reducer_faults(program, reducers), *([] if all_fields else hidden_fields(program))]
    if faults:
        raise Error("wrong_call", "the graph cannot be exported:\n  " + "\n  ".join(faults))
    lines = ["# Written by python -m foldgraph export. Each key tells the worker which program this was."]
    return "\n".join(lines + _yaml(_definition(program, reducers))) + "\n"


def _reducer_faults(program: Program, reducers: Mapping[str, str]) -> list[str]:
    faults = []
    for field, text in reducers.items():
        if not any(graph.reducer(field) for graph in program.walk()):
            faults.append(f"--reducer {field}: the state has no field of that name with a reducer")
        elif text.isidentifier() and text not in (*BUILTIN_REDUCERS, "old", "new"):
            faults.append(f"--reducer {field}: {text!r} is no script, and none of {', '.join(BUILTIN_REDUCERS)}")
        elif re.match(r"(lambda|def)\b", text):
            faults.append(f"--reducer {field}: a script is a Starlark expression of old and new, such as 'old + new'")
    for graph in program.walk():
        for field in graph.fields:
            function = graph.reducer(field)
            if function and field not in reducers and _known_reducer(graph, field) is None:
                name = getattr(function, "__name__", function)
                faults.append(
                    f"{graph.name}: the field {field!r} has the Python reducer {name}, "
                    f"which a replay cannot run; add --reducer {field}=NAME, with one of "
                    f"{', '.join(BUILTIN_REDUCERS)}, or a Starlark script, as in --reducer '{field}=old + new'"
                )
    return faults


def _known_reducer(program: Program, field: str) -> str | None:
    function = program.reducer(field)
    if function is add_messages:
        return "messages"
    if function not in (operator.add, operator.iadd, operator.concat):
        return None
    hint = bare(program.fields[field].ValueType)
    kind = get_origin(hint) or hint
    if kind in (int, float):
        return "sum"
    if inspect.isclass(kind) and issubclass(kind, Sequence) and kind not in (str, bytes):
        return "append"
    # The JSON of a Decimal, a timedelta or a Counter does not add up as they do.
    return None if inspect.isclass(kind) and kind not in (str, Any, object, UnionType) else "old + new"


def _definition(program: Program, reducers: Mapping[str, str]) -> dict[str, Any]:
    compiled = program.compiled
    nodes = {node: _node(program, node, reducers) for node in program.nodes}
    nodes |= {node: _queue_node(program, source) for source, node in program.router_nodes.items()}
    ends = {START: "START", END: "END"}
    edges: list[dict[str, Any]] = [
        {"from": sources if len(sources) > 1 else ends.get(sources[0], sources[0]), "to": ends.get(target, target)}
        for sources, target in program.edges()
    ]
    edges += _drawn_routers(program)
    optional = {
        "max_steps": (compiled.config or {}).get("recursion_limit"),
        "interrupt_before": _breakpoints(program, compiled.interrupt_before_nodes),
        "interrupt_after": [program.last_node(node) for node in _breakpoints(program, compiled.interrupt_after_nodes)],
    }
    state = {field: _field(program, field, reducers) for field in program.fields}
    return {"name": program.name, **_given(optional), "state": state, "nodes": nodes, "edges": edges}


def _drawn_routers(program: Program) -> list[dict[str, Any]]:
    """Edges that lead nowhere, for drawings. The worker runs the routers, but a goto to every node hides their ends."""
    edges = []
    for source, routers in sorted(program.builder.branches.items()):
        if not routers or source in program.router_nodes or program.nodes[source].ends:
            continue
        lists = [router.ends.values() if router.ends else [*program.nodes, END] for router in routers.values()]
        targets = sorted({"END" if target == END else target for each in lists for target in each})
        edges.append({"from": source, "to": targets, "route": "[]"})
    return edges


def _breakpoints(program: Program, nodes: Sequence[str]) -> list[str]:
    return list(program.nodes if nodes == "*" else nodes)


def _field(program: Program, field: str, reducers: Mapping[str, str]) -> dict[str, Any]:
    channel = program.fields[field]
    if not isinstance(channel, BinaryOperatorAggregate):
        return {}
    text = reducers.get(field) or _known_reducer(program, field)
    options: dict[str, Any] = {"reducer": text if text in BUILTIN_REDUCERS else {"script": text}}
    if channel.is_available():
        options["default"] = to_json(channel.get())
    return options


def _node(program: Program, node: str, reducers: Mapping[str, str]) -> dict[str, Any]:
    spec = program.nodes[node]
    options = _given({"defer": spec.defer, "retry": retry_option(spec.retry_policy)})
    subgraph = program.subgraphs.get(node)
    if subgraph is None:
        return _queue_node(program, node) | options
    inner = subgraph.builder
    shared = program.fields.keys() & subgraph.fields.keys()
    reads = shared & inner.schemas[inner.input_schema].keys() & program.builder.schemas[spec.input_schema].keys()
    writes = shared & inner.schemas[inner.output_schema].keys()
    options |= {key: sorted(fields) for key, fields in (("reads", reads), ("writes", writes)) if fields != shared}
    return options | {"graph": _definition(subgraph, reducers)}


def _queue_node(program: Program, source: str) -> dict[str, Any]:
    return _given({"queue": program.queue, "key": f"'{program.key_prefix}' + task.id", "goto": program.targets(source)})


def _given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in options.items() if value}


def _yaml(members: Mapping[str, Any], indent: str = "") -> list[str]:
    """Writes values as JSON. PyYAML writes YAML 1.1, in which some strings would be read back as numbers."""
    lines = []
    for key, value in members.items():
        is_plain = key.isidentifier() and key.lower() not in ("null", "true", "false")
        label = f"{indent}{key if is_plain else _text(key)}:"
        if isinstance(value, dict) and value:
            lines += [label, *_yaml(value, indent + "  ")]
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            lines += [label, *(f"{indent}  - {_text(item)}" for item in value)]
        else:
            lines.append(f"{label} {_text(value)}")
    return lines


def _text(value: object) -> str:
    text = _json.encode(value, "a value").decode()
    return _UNSAFE_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
