"""Seeded StateGraphs. Each node writes a digest of all that it sees, so any change of order or timing shows."""

import hashlib
import json
import operator
import random
from typing import Annotated, Any, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt

REDUCERS = {"seen": "union"}


def union(old: list[str], new: list[str]) -> list[str]:
    return list(dict.fromkeys(old + new))


def digest(*values: object) -> int:
    return int(hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:6], 16)


class Generator:
    """Makes one graph. It leaves out the differences that docs/langgraph.md lists.

    So it has Sends or deferred nodes but not both, and a subgraph has no router and shares only a union.
    """

    def __init__(self, seed: str, features: set[str], depth: int = 0) -> None:
        self.random = random.Random(seed)
        self.seed = seed
        self.features = features
        self.depth = depth
        self.names = [f"n{i}" for i in range(self.random.randint(2, 2 if depth else 4))]
        self.sends = self.chance(0.7)
        self.trail, self.count, self.text, self.first = (f"{f}{depth}" for f in ("trail", "count", "text", "first"))
        nested = [name for name in self.names[1:] if depth < 2 and self.chance(0.1)]
        self.subgraphs = set(nested)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def build(self) -> Any:
        fields = {
            self.trail: Annotated[list[str], operator.add],
            self.count: Annotated[int, operator.add],
            self.text: Annotated[str, operator.add],
            self.first: int,
            "seen": Annotated[list[str], union],
        }
        builder: Any = StateGraph(TypedDict("State", fields))  # type: ignore[operator]
        for name in self.names:
            self.add_node(builder, name)
        builder.add_edge(START, "n0")
        if self.chance(0.2):
            self.add_router(builder, START)
        for index, name in enumerate(self.names[1:], 1):
            if index > 1 and self.chance(0.3):
                self.features.add("join")
                builder.add_edge(self.random.sample(self.names[:index], 2), name)
            else:
                builder.add_edge(self.random.choice(self.names[:index]), name)
        for name in self.names:
            if name not in self.subgraphs and self.chance(0.35):
                self.add_router(builder, name)
        return builder

    def add_node(self, builder: Any, name: str) -> None:
        defer = not self.sends and self.chance(0.4)
        if defer:
            self.features.add("defer")
        if name in self.subgraphs:
            self.features.add("subgraph")
            inner = Generator(f"{self.seed}/{name}", self.features, self.depth + 1)
            builder.add_node(name, inner.build().compile(), defer=defer)
            return
        questions = self.random.choice([0] * 14 + [1, 2])
        choices = self.choices() if self.chance(0.25) else None

        def node(state: Any) -> Any:
            answers = [interrupt([name, number, digest(state)]) for number in range(questions)]
            mark = digest(name, state, answers)
            update: dict[str, Any] = {self.trail: [f"{name}:{mark}"], self.count: 1, self.text: name[1]}
            update["seen"] = [str(mark % 50)]
            if name == "n0" and "sent" not in state:
                update[self.first] = mark
            if choices is None:
                return update
            self.features.add("Command")
            return Command(update=update, goto=self.pick(choices, state, name))

        async def async_node(state: Any) -> Any:
            return node(state)

        builder.add_node(name, async_node if self.chance(0.7) else node, defer=defer)

    def choices(self) -> list[str]:
        return self.random.sample(self.names, 2)

    def add_router(self, builder: Any, source: str) -> None:
        choices = self.choices()

        async def route(state: Any) -> Any:
            # LangGraph shows the router from a subgraph's START its parent's fields too.
            own = {key: state[key] for key in (self.trail, self.count, "seen")}
            return self.pick(choices, own, source)

        builder.add_conditional_edges(source, route, self.random.choice([None, [*choices, END]]))

    def pick(self, choices: list[str], state: Any, source: str) -> list[str | Send]:
        """May lead backwards, until the count has run out. A Send's input has no count."""
        mark = digest(source, state)
        if state.get(self.count, 99) > 2 or mark % 5 == 0:
            return [END]
        target = choices[mark % 2]
        if self.sends and mark % 3 and target not in self.subgraphs:
            self.features.add("Send")
            return [Send(target, {"sent": mark + number}) for number in range(mark % 3)]
        if source != START and target <= source:
            self.features.add("loop")
        return [target]
