"""Prints the cases of cases.jsonl, with what LangGraph's add_messages gives in Python. See README.md."""

import json
import random
from collections.abc import Iterator
from typing import Any

from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, AIMessageChunk, ChatMessage, HumanMessage, RemoveMessage, ToolMessage
from langgraph.graph.message import add_messages

Json = Any
KEYS = ("type", "content", "id", "name", "tool_call_id", "tool_calls")
CALL = {"name": "rate", "args": {"of": "EUR"}, "id": "c1", "type": "tool_call"}
OPENAI_CALL = {"id": "c1", "type": "function", "function": {"name": "rate", "arguments": '{"of": "EUR"}'}}


def serialized(name: str, /, **kwargs: Json) -> Json:
    """A message as JSON.stringify writes it."""
    return {"lc": 1, "type": "constructor", "id": ["langchain_core", "messages", name], "kwargs": kwargs}


def said(identifier: str, content: str = "x") -> Json:
    return {"role": "user", "content": content, "id": identifier}


def removal(identifier: str) -> Json:
    return {"type": "remove", "id": identifier, "content": ""}


NAMED: dict[str, list[Json]] = {
    "serialized turns": [[serialized("HumanMessage", content=text)] for text in ("one", "two", "three")],
    "dumped by Python": [
        [
            dumpd(m)
            for m in (
                HumanMessage("q", id="m1"),
                AIMessage("", tool_calls=[CALL]),
                ToolMessage("1.1", tool_call_id="c1"),
            )
        ]
    ],
    "a chunk dumped by Python": [[dumpd(AIMessageChunk("piece"))]],
    "a removal dumped by Python": [[said("m1")], [dumpd(RemoveMessage("m1"))]],
    "a text": ["a", "b"],
    "a pair": [[["user", "a"], ["assistant", "b"], ["system", "c"], ["developer", "d"]]],
    "two texts are not a pair": [["user", "a"]],
    "a lone object": [{"role": "assistant", "content": "a"}, serialized("AIMessage", content="b")],
    "role wins over type": [[{"role": "assistant", "type": "message", "content": "a"}]],
    "OpenAI's tool call": [
        [
            {"role": "assistant", "content": "", "tool_calls": [OPENAI_CALL]},
            {"role": "tool", "content": "1.1", "tool_call_id": "c1"},
        ]
    ],
    "content that is null": [[{"role": "assistant", "content": None, "tool_calls": [OPENAI_CALL]}]],
    "remove all": [[said("m1"), said("m2")], ["lost", removal("__remove_all__"), {"role": "system", "content": "s"}]],
    "remove all of nothing": [[removal("__remove_all__")]],
    "remove all twice": [[said("m1")], [removal("__remove_all__"), "a", removal("__remove_all__"), "b"]],
    "remove and give again": [[said("m1"), said("m2")], [removal("m1"), said("m1", "y")]],
    "remove an unknown id": [[said("m1")], [removal("m2")]],
    "remove without content": [[said("m1")], [{"type": "remove", "id": "m1"}]],
    "remove by role": [[said("m1")], [{"role": "remove", "id": "m1", "content": ""}]],
    "remove by class": [[said("m1")], [serialized("RemoveMessage", id="m1", content=[])]],
    "an unknown class": [[dumpd(ChatMessage("a", role="critic"))]],
    "an unknown role in a pair": [[["critic", "a"]]],
    "a number": [[1]],
    "null": [None],
    "a list of three": [[["user", "a", "b"]]],
    "an object that is no message": [[{"id": "m1", "text": "a"}]],
    "an empty id": [[said("", "a")], [said("", "b")]],
    "one id twice after remove all": [[removal("__remove_all__"), said("m1", "a"), said("m1", "b")]],
    "a removal after remove all": [[said("m1")], [removal("__remove_all__"), removal("m1")]],
}


def generated_message(dice: random.Random, identifier: str) -> Json:
    text = dice.choice(["a", "", "é 🙂", "two\nlines"])
    fields: dict[str, Json] = {"content": dice.choice([text, text, [{"type": "text", "text": text}]])}
    if dice.random() < 0.7:
        fields["id"] = identifier
    if dice.random() < 0.15:
        fields["name"] = "ada"
    role = dice.choice(["user", "human", "assistant", "ai", "system", "developer"])
    name = dice.choice(["HumanMessage", "AIMessage", "SystemMessage", "HumanMessageChunk", "AIMessageChunk"])
    calls = {"tool_calls": [dice.choice([CALL, OPENAI_CALL])]}
    return dice.choice(
        [
            text,
            [role, text],
            {"role": role, **fields},
            {"type": role, **fields},
            serialized(name, **fields),
            {"role": "assistant", **calls, **fields},
            serialized("AIMessage", **calls, **fields),
            {"role": "tool", "tool_call_id": "c1", **fields},
            serialized("ToolMessage", tool_call_id="c1", **fields),
        ]
    )


def generated_write(dice: random.Random, turn: int) -> Json:
    identifiers = dice.sample(["m1", "m2", "m3"], 3)
    write = [generated_message(dice, identifier) for identifier in identifiers[: dice.randint(0, 3)]]
    roll = dice.random()
    if roll < 0.4 and turn > 0:
        gone = "__remove_all__" if roll < 0.15 else dice.choice(identifiers)
        marker = dice.choice([removal(gone), serialized("RemoveMessage", id=gone, content="")])
        write.insert(dice.randint(0, len(write)), marker)
    return write[0] if len(write) == 1 and dice.random() < 0.5 else write


def cases() -> Iterator[tuple[str, list[Json]]]:
    yield from NAMED.items()
    for seed in range(200):
        dice = random.Random(seed)
        yield f"seed {seed}", [generated_write(dice, turn) for turn in range(dice.randint(1, 4))]


def result(writes: list[Json]) -> Json:
    state: Json = []
    try:
        for write in json.loads(json.dumps(writes)):
            state = add_messages(state, write)
    except Exception:
        return "refused"
    described = []
    for message in state:
        fields = {key: getattr(message, key, None) for key in KEYS}
        fields["id"] = "new" if len(message.id) > 30 else message.id
        fields["openai_role"] = message.additional_kwargs.get("__openai_role__")
        described.append({key: value for key, value in fields.items() if value not in (None, [])})
    return described


for case_name, case_writes in cases():
    print(json.dumps({"name": case_name, "writes": case_writes, "python": result(case_writes)}))
