"""A program's state, updates and Sends, between LangGraph's form and the protocol's."""

import copy
import functools
from collections.abc import Mapping
from typing import Any

from langgraph.types import Overwrite, Send

from .. import _task
from .._errors import TaskError
from ._program import AGENTS_REPLY, Program
from ._values import dump, dump_messages, hints_of, is_list, load, load_messages, to_json, warn_once

# A task does not say whether its state is a Send's input, so that input is wrapped in one of these keys.
SENT_VALUE = "__send__"
SENT_INSTANCE = "__send_instance__"  # of the node's own input class


def load_state(program: Program, values: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the input that gives a fresh LangGraph run exactly these values."""
    state = {}
    for field, channel in program.fields.items():
        if field in values:
            value = load_messages(values[field]) if field in program.chats else load(values[field], channel.ValueType)
            state[field] = Overwrite(value) if channel.is_available() else value
    return state


def snapshot(program: Program, state: Mapping[str, Any]) -> dict[str, Any]:
    """Returns what tells whether a node has changed a field in place. A chat is long, so it has only its IDs."""
    values = {field: value.value if isinstance(value, Overwrite) else value for field, value in state.items()}
    return {
        field: [getattr(message, "id", None) for message in value] if field in program.chats else to_json(value)
        for field, value in values.items()
    }


def check_unchanged(program: Program, unwritten: Mapping[str, Any], before: Mapping[str, Any]) -> None:
    """Fails the task if it has changed one of these fields in place. That lasts in LangGraph, and would be lost."""
    for field, after in snapshot(program, unwritten).items():
        if after != before[field]:
            problem = f"the field {field!r} was changed in place, and only what a node returns is stored"
            raise TaskError(f"{problem}; return the change, or make it to a copy", retry=False)


def dump_update(program: Program, state: Mapping[str, Any], updates: list[dict[str, Any]]) -> dict[str, Any]:
    """Returns a task's updates as one. A node has several if it returns a list of Commands."""
    fields = [field for field in program.fields if any(field in update for update in updates)]
    return {
        field: _dump_writes(program, field, state, [update[field] for update in updates if field in update])
        for field in fields
    }


def _dump_writes(program: Program, field: str, state: Mapping[str, Any], writes: list[Any]) -> Any:
    reducer, hint, place = program.reducer(field), program.fields[field].ValueType, f"the field {field!r}"
    for write in writes:
        if isinstance(write, dict) and write.keys() == {"__overwrite__"}:
            write = Overwrite(write["__overwrite__"])
        if isinstance(write, Overwrite):
            value = dump_messages(write.value, place) if field in program.chats else dump(write.value, hint, place)
            return {"__overwrite__": value}
    if field in program.chats:
        return [message for write in writes for message in dump_messages(write, place)]
    if field == AGENTS_REPLY:
        return to_json(writes[-1])
    if len(writes) == 1 and reducer and is_list(hint) and not isinstance(writes[0], list | tuple | set):
        return dump(writes, hint, place)[0]  # its reducer takes one item at a time
    if len(writes) == 1:
        return dump(writes[0], hint, place)

    def fold(values: list[Any]) -> Any:
        return functools.reduce(reducer, copy.deepcopy(values))

    old = [state[field].value if isinstance(state[field], Overwrite) else state[field]] if field in state else []
    if fold([*old, fold(writes)]) != fold([*old, *writes]):
        raise ValueError(f"the node writes {field!r} {len(writes)} times, and its reducer cannot make one of them")
    return dump(fold(writes), hint, place)


def dump_send(program: Program, send: Send) -> _task.Send:
    """Returns a Send as the engine takes it."""
    place = f"a Send to {send.node!r}"
    if send.timeout:
        raise ValueError(f"{place} has a timeout, which has no counterpart; give it to the node")
    if send.node not in program.nodes:
        return _task.Send(send.node, {})  # for the engine to refuse
    if send.node in program.subgraphs:
        return _task.Send(send.node, _subgraph_input(program.subgraphs[send.node], send.arg, place))
    schema = program.nodes[send.node].input_schema
    if type(send.arg) is schema:
        return _task.Send(send.node, {SENT_INSTANCE: dump(send.arg, schema, place)})
    return _task.Send(send.node, {SENT_VALUE: dump(send.arg, _send_hints(program, send.node), place)})


def is_sent(state: Any) -> bool:
    """Reports whether a task's state is a Send's input."""
    return SENT_VALUE in state or SENT_INSTANCE in state


def load_send(program: Program, node: str, state: Mapping[str, Any]) -> Send:
    """Returns the Send that a task stands for."""
    if SENT_INSTANCE in state:
        return Send(node, load(state[SENT_INSTANCE], program.nodes[node].input_schema))
    return Send(node, load(state[SENT_VALUE], _send_hints(program, node)))


def _send_hints(program: Program, node: str) -> dict[str, Any]:
    fields = {field: channel.ValueType for field, channel in program.fields.items()}
    return fields | hints_of(program.nodes[node].input_schema)


def _subgraph_input(subgraph: Program, given: Any, place: str) -> dict[str, Any]:
    values = given if isinstance(given, dict) else vars(given)
    declared = subgraph.builder.schemas[subgraph.builder.input_schema]
    for key in values.keys() - declared.keys():
        warn_once(f"{place} has the key {key!r}, which the subgraph's input lacks, so it is dropped")
    return dump_update(subgraph, {}, [{key: value for key, value in values.items() if key in declared}])
