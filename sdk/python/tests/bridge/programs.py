"""LangGraph programs, each with a few of the features that the generated ones lack."""

import dataclasses
import datetime
import decimal
import enum
import operator
from collections import Counter
from typing import Annotated, Any, Literal, TypedDict

import chat
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_model_call
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, RemoveMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langgraph.config import get_store, get_stream_writer
from langgraph.func import task
from langgraph.graph import END, START, MessagesState, StateGraph, add_messages
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.runtime import Runtime
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, Overwrite, RetryPolicy, Send, interrupt
from pydantic import BaseModel


def line(schema: Any, *nodes: Any, **options: Any) -> Any:
    """Returns a builder whose nodes run one after the other. A node is a function, or a name with a graph."""
    builder: Any = StateGraph(schema, **options).add_sequence(nodes)
    return builder.add_edge(START, next(iter(builder.nodes)))


class Size(enum.Enum):
    SMALL = "small"


class Section(BaseModel):
    title: str
    due: datetime.date
    size: Size = Size.SMALL


class Report(BaseModel):
    topic: str
    tone: str = "dry"
    sections: list[Section] = []
    done: Annotated[list[str], operator.add] = []
    longest: Annotated[int, lambda old, new: max(old, new)] = 0
    tags: Annotated[set[str], lambda old, new: old | new] = set()


class Assignment(TypedDict):
    section: Section


def with_pydantic() -> Any:
    def plan(state: Report) -> Any:
        return {"sections": [Section(title=state.topic * n, due=datetime.date(2030, 1, n)) for n in (1, 2)]}

    def assign(state: Report) -> Any:
        return [Send("write", {"section": state.sections[0]}), Send("check", state.sections[1])]

    def write(state: Assignment) -> Any:
        return {"done": [state["section"].due.strftime("%d")], "longest": -1, "tags": {"a"}, "unknown": 1}

    def check(state: Section) -> Any:
        return Command(update={"done": [state.size.name]}, goto="finish")

    def finish(state: Report) -> Any:
        return {"tone": f"{state.tone} {state.tags - {'b'}}", "done": Overwrite(state.done[::-1])}

    builder = line(Report, plan).add_node(write).add_node(check).add_node(finish)
    return builder.add_conditional_edges("plan", assign)


@dataclasses.dataclass
class Account:
    owner: str
    rate: float = 2.0
    note: str = ""
    history: Annotated[list[Any], operator.add] = dataclasses.field(default_factory=list)


@dataclasses.dataclass
class Settings:
    greeting: str = "hi"


def with_dataclass() -> Any:
    def greet(state: Account, runtime: Runtime[Settings], config: RunnableConfig) -> Account:
        note = f"{runtime.context.greeting} {state.owner} on {config['configurable']['thread_id']}"
        return Account(owner=state.owner, note=note, history=[HumanMessage("x", id="1")])

    async def read(state: Account) -> Any:
        return {"note": f"{state.note} {state.rate!r} {state.history[0].text}"}

    return line(Account, greet, read, context_schema=Settings)


class Desk(MessagesState):
    calls: Annotated[int, operator.add]


@tool
def note(runtime: ToolRuntime[Any, Any]) -> Any:
    """Counts a call."""
    reply = ToolMessage(f"saw {len(runtime.state['messages'])}", tool_call_id=runtime.tool_call_id)
    return Command(update={"calls": 1, "messages": [reply]})


def with_tools() -> Any:
    """Tools that return Commands, called from an edge and then by a Send of bare calls."""

    def ask(state: Desk) -> Any:
        calls = [{"name": "note", "args": {}, "id": f"c{n}"} for n in (1, 2)]
        return {"messages": [RemoveMessage(state["messages"][0].id or ""), AIMessage("", tool_calls=calls)]}

    def again(state: Any) -> Any:
        return Command(update={"messages": ("ai", "more")}, goto=Send("sent", state["messages"][1].tool_calls[:1]))

    return line(Desk, ask, ("tools", ToolNode([note])), again).add_node("sent", ToolNode([note]))


def with_messages_elsewhere() -> Any:
    """Messages under a reducer of the program's own, under operator.add, and in a Send."""

    class State(TypedDict):
        messages: Annotated[list[AnyMessage], lambda old, new: add_messages(old, new)]
        drafts: Annotated[list[AnyMessage], operator.add]

    def draft(state: State) -> Any:
        return {"drafts": [AIMessage(state["messages"][0].text, id="d")]}

    def post(state: State) -> Any:
        return {"messages": ("ai", f"{state['drafts'][0].text} {state['messages'][0].type}")}

    return line(State, draft).add_node(post).add_conditional_edges("draft", lambda state: Send("post", state))


class Log(TypedDict, total=False):
    log: Annotated[list[Any], operator.add]
    n: int


runs: Counter[str] = Counter()


def with_questions() -> Any:
    def inner(state: Log) -> Any:
        return {"n": interrupt("inner")}

    called = line(Log, inner).compile()

    def twice(state: Log, config: RunnableConfig) -> Any:
        runs[config["configurable"]["thread_id"]] += 1
        return {"log": [interrupt("one"), interrupt({"two": 2})]}

    def calls_a_graph(state: Log) -> Any:
        return called.invoke({})

    return line(Log, twice, calls_a_graph)


class Number(TypedDict):
    n: int


def with_typed_answers() -> Any:
    class Answer(BaseModel):
        n: int

    def ask(state: Log) -> Any:
        return {"log": [interrupt(question, response_schema=Answer).n for question in ("one", "two")]}

    return line(Log, ask)


def with_a_router() -> Any:
    builder = StateGraph(Number)
    for name in "abc":
        builder.add_node(name, lambda state: {"n": state["n"] + 1})
    builder.add_conditional_edges("a", lambda state: state["n"] < 3, {True: "b", False: "c"})
    return builder.add_edge(START, "a").add_edge("b", "a").add_edge("c", END)


def with_routed_subgraph() -> Any:
    def double(state: Number) -> Any:
        return {"n": state["n"] * 2}

    def more(state: Log) -> Literal["inner", "report"]:
        return "inner" if state["n"] < 10 else "report"

    def report(state: Log) -> Any:
        return {"log": [state["n"]]}

    builder = line(Log, ("inner", line(Number, double).compile())).add_node(report)
    return builder.add_conditional_edges("inner", more)


def with_sent_subgraph() -> Any:
    class Item(TypedDict):
        item: int

    class Inner(Item):
        log: Annotated[list[Any], operator.add]

    def square(state: Inner) -> Any:
        return {"log": [state["item"] ** 2]}

    builder: Any = StateGraph(Log).add_node("each", line(Inner, square, input_schema=Item).compile())
    return builder.add_conditional_edges(START, lambda state: [Send("each", {"item": n, "x": 1}) for n in range(12)])


def with_subgraph_schemas() -> Any:
    """The subgraph gets n but not the log, and writes n twice."""

    def step(state: Log) -> Any:
        return {"n": state["n"] + 1, "log": [len(state["log"])]}

    inner = line(Log, ("a", step), ("b", step), input_schema=Number)
    return line(Log, ("inner", inner.compile()))


def with_store() -> Any:
    def put(state: Log) -> Any:
        get_stream_writer()({"progress": 1})
        for owner in ("ann", "bob"):
            get_store().put(("notes", owner, "fruit"), "k", {"likes": owner + " pears"})
        get_store().put(("notes", "ann"), "gone", {})
        get_store().delete(("notes", "ann"), "gone")

    async def get(state: Log) -> Any:
        store = get_store()
        item, found = await store.aget(("notes", "ann", "fruit"), "k"), await store.asearch(("notes", "bob"))
        names = await store.alist_namespaces(prefix=("notes", "*"), suffix=("fruit",), max_depth=2)
        gone = await store.aget(("notes", "ann"), "gone")
        return {"log": [item and item.value, [list(each.namespace) for each in found], str(names), gone]}

    return line(Log, put, get)


def with_a_plain_store() -> Any:
    def recall(state: Log) -> Any:
        get_store().put(("likes",), "k", {"food": "pizza"})
        return {"log": [item.key for item in get_store().search(("likes",), query="I am hungry")]}

    return line(Log, recall).compile(store=InMemoryStore())


def with_retries() -> Any:
    def flaky(state: Number, config: RunnableConfig) -> Any:
        thread = config["configurable"]["thread_id"]
        runs[thread] += 1
        if state["n"] < 0:
            raise ValueError("no such account")
        if runs[thread] <= state["n"]:
            raise ConnectionError("down")
        return {"n": object() if state["n"] == 0 else runs[thread]}

    builder: Any = StateGraph(Number).add_node(flaky, retry_policy=RetryPolicy(initial_interval=0.001))
    return builder.add_edge(START, "flaky").add_edge("flaky", END)


def with_breakpoints() -> Any:
    nodes = [(name, lambda state, name=name: {"log": [name]}) for name in "abc"]
    return line(Log, *nodes).compile(interrupt_before=["b"], interrupt_after=["b"])


def with_odd_names() -> Any:
    names = ["my node", "é😀", "1", "null", "a.b*>", "${HOME}", "<<", "#x", "a\u2028b"]
    return line(Log, *[(name, lambda state, name=name: {"log": [name]}) for name in names])


@tool
def transfer() -> Any:
    """Hands over to another agent."""
    return Command(goto="other", update={"messages": [ToolMessage("over", tool_call_id="c")]}, graph=Command.PARENT)


def handing_over() -> Any:
    def ask(state: MessagesState) -> Any:
        return {"messages": AIMessage("", tool_calls=[{"name": "transfer", "args": {}, "id": "c"}])}

    return line(MessagesState, ask, ("tools", ToolNode([transfer]))).compile()


def with_a_handover() -> Any:
    """What the refusal of Command.PARENT advises."""
    subgraph = handing_over()
    builder = line(MessagesState, ("first", lambda state: subgraph.invoke(state)))
    return builder.add_node("other", lambda state: {"messages": ("ai", "taken")})


def with_objects() -> Any:
    """Objects that come back: a tool's Documents, what an annotation names, and an item for a reducer."""

    class State(MessagesState):
        price: decimal.Decimal
        seen: list[tuple[int, int]]
        sizes: Annotated[list[Size], lambda old, new: [*old, new]]
        structured_response: Any
        loose: dict[str, Any]
        rate: float
        pages: dict[int, str]
        text: str

    def write(state: State) -> Any:
        found = ToolMessage("found", tool_call_id="c", artifact=[Document("tides")])
        update = {"messages": found, "price": decimal.Decimal(3), "seen": [(1, 2)], "sizes": Size.SMALL}
        update |= {"rate": 3, "pages": {1: "one"}}
        reply = Section(title="t", due=datetime.date(2030, 1, 1))
        return update | {"structured_response": reply, "loose": {"whole": 2.0, "said": ("user", "hi")}}

    def read(state: Any) -> Any:
        text = f"{state['messages'][0].artifact!r} {state['price']!r} {state['seen']} {state['sizes']}"
        return {"text": f"{text} {state['loose']['whole']} {state['rate']} {state['pages']}", "price": None}

    return line(State, write, read)


def with_differences() -> Any:
    """Each value of `do` would give another result than LangGraph's, so it must fail."""

    class State(MessagesState):
        do: str
        log: Annotated[list[Any], operator.add]

    def plain(state: Any) -> Any:
        return {}

    def ask(state: Any) -> Any:
        return {"log": [interrupt("sure?")]}

    @task
    def charge() -> int:
        return 1

    actions: dict[str, Any] = {
        "date": lambda state: {"log": [datetime.date(2030, 1, 1)]},
        "tuple": lambda state: {"log": [{"at": (datetime.date(2030, 1, 1).isocalendar(), 2)}]},
        "key": lambda state: {"log": [{1: "one"}]},
        "decimal": lambda state: {"log": [decimal.Decimal("0.10")]},
        "artifact": lambda state: {"messages": ToolMessage("", tool_call_id="c", artifact=Size.SMALL)},
        "in place": lambda state: state["log"].append(1),
        "chat in place": lambda state: state["messages"].append(AIMessage("")),
        "late question": lambda state: line(Log, plain, ask).compile().invoke({}),
        "task": lambda state: (charge().result(), interrupt("sure?")),
        "questions": lambda state: line(Log, ask).add_node("too", ask).add_edge(START, "too").compile().invoke({}),
        "breakpoint": lambda state: line(Log, plain).compile(interrupt_before=["plain"]).invoke({}),
        "beside": lambda state: Command(goto=["inner", "plain"]),
        "sent": lambda state: Command(goto=[Send("inner", {}), Send("inner", {})]),
    }
    builder = line(State, ("act", lambda state: actions[state["do"]](state))).add_node(plain)
    return builder.add_node("inner", line(Log, plain).compile()).add_conditional_edges("inner", lambda state: END)


def with_middleware() -> Any:
    @wrap_model_call
    def only_blocking(request: Any, handler: Any) -> Any:
        return handler(request)

    middleware: Any = [only_blocking, HumanInTheLoopMiddleware({"lookup": True})]
    return create_agent(chat.Model(), [chat.lookup], middleware=middleware)
