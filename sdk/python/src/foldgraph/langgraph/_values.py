"""Python values as JSON, and back. A message is known by its form, and any other object by its place's annotation."""

import functools
import itertools
import types
import typing
from collections.abc import Iterable, Mapping, MutableMapping, MutableSequence, Sequence
from decimal import Decimal
from typing import Annotated, Any, Literal, NotRequired, Required, get_args, get_origin

from langchain_core import messages
from langchain_core.documents import Document
from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python
from typing_extensions import is_typeddict

from .. import _json
from .._connection import log
from .._errors import TaskError

_MESSAGE_CLASSES: dict[str, type[messages.BaseMessage]] = {
    "human": messages.HumanMessage,
    "ai": messages.AIMessage,
    "system": messages.SystemMessage,
    "tool": messages.ToolMessage,
    "function": messages.FunctionMessage,
    "chat": messages.ChatMessage,
    "AIMessageChunk": messages.AIMessageChunk,
}
_UNIONS = (typing.Union, types.UnionType)
_JSON_TYPES = (Any, object, str, int, float, bool, list, dict, type(None))


@functools.cache
def warn_once(text: str) -> None:
    log.warning("%s", text)


def dump(value: Any, hint: Any, place: str) -> Any:
    """Returns a value as JSON. It fails the task if an object in it would not come back as that object."""
    converted: list[object] = []
    data = _dump(value, converted)
    if not converted:
        return data
    try:
        stored = _json.decode(_json.encode(data, place))
    except _json.NotJSONError:  # for the worker to refuse
        return data
    if lost := _lost(value, load(stored, hint)):
        raise TaskError(
            f"{place} holds an object of the class {lost}, which would not come back from JSON as it is; "
            "name its class in the annotation, or convert it to a dict, list, string or number",
            retry=False,
        )
    return data


def _lost(value: Any, back: Any) -> str | None:
    """The class of the first object in a value that has come back as something else.

    A plain tuple may come back as a list, as it does from LangGraph's own checkpoints.
    """
    if value is None or type(value) in (str, int, float, bool):
        return None
    parts: Iterable[tuple[Any, Any]]
    if isinstance(value, messages.BaseMessage) and isinstance(back, messages.BaseMessage):
        parts = [(getattr(value, "artifact", None), getattr(back, "artifact", None))]
    elif isinstance(value, Mapping) and isinstance(back, Mapping):
        if missing := value.keys() - back.keys():
            return f"dict[{type(missing.pop()).__name__}, ...]"
        parts = [(item, back[key]) for key, item in value.items()]
    elif isinstance(value, list | tuple) and type(value) in (list, tuple, type(back)):
        parts = zip(value, back, strict=False)
    elif type(value) is dict:  # the annotation has made it a model
        return None
    else:
        has_no_equality = not any("__eq__" in vars(base) for base in type(value).__mro__[:-1])
        is_same = type(back) is type(value) and (has_no_equality or back == value)
        return None if is_same or isinstance(value, float) else type(value).__name__
    return next(filter(None, itertools.starmap(_lost, parts)), None)


def to_json(value: Any) -> Any:
    """Returns a value that only leaves Python as JSON. What has no such form stays, for the worker to refuse."""
    return _dump(value, [])


def _dump(value: Any, converted: list[object]) -> Any:
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, Decimal | tuple) or getattr(value, "artifact", None) is not None:  # a tool's message has one
        converted.append(value)
    if isinstance(value, Decimal):
        return value
    if isinstance(value, list | tuple):
        return [_dump(item, converted) for item in value]
    if isinstance(value, Mapping):
        return {_dump_key(key, converted): _dump(item, converted) for key, item in value.items()}
    if isinstance(value, messages.BaseMessage):
        return _dump(value.model_dump(), [])
    try:
        data = to_jsonable_python(value, serialize_as_any=True)
    except ValueError:
        return value
    converted.append(value)
    return data


def _dump_key(key: Any, converted: list[object]) -> Any:
    if type(key) is not int:
        return key
    converted.append(key)
    return str(key)


def dump_messages(write: Any, place: str) -> list[Any]:
    """Returns a write to `add_messages` as a list in LangChain's form."""
    written = messages.convert_to_messages(write if isinstance(write, list) else [write])
    return [dump(messages.message_chunk_to_message(message), Any, place) for message in written]


def load_messages(data: list[Any]) -> list[messages.BaseMessage]:
    """Returns the value of a `messages` field, to which clients may have written any form."""
    return [_whole_message(item) or messages.convert_to_messages([item])[0] for item in data]


def _whole_message(data: dict[str, Any]) -> messages.BaseMessage | None:
    kind = data.get("type")
    if isinstance(kind, str) and kind in _MESSAGE_CLASSES and "content" in data and "response_metadata" in data:
        artifact = {"artifact": load(data["artifact"])} if data.get("artifact") else {}
        return _MESSAGE_CLASSES[kind](**data | artifact)
    return None


def bare(hint: Any) -> Any:
    """Returns an annotation without Annotated, Required, NotRequired and Optional."""
    arguments = [argument for argument in get_args(hint) if argument is not type(None)]
    if get_origin(hint) in (Annotated, Required, NotRequired) or get_origin(hint) in _UNIONS and len(arguments) == 1:
        return bare(arguments[0])
    return hint


def is_list(hint: Any) -> bool:
    """Reports whether an annotation is that of a list."""
    return (get_origin(bare(hint)) or bare(hint)) in (list, Sequence, MutableSequence)


def load(data: Any, hint: Any = Any) -> Any:
    """Returns JSON as what its annotation says. LangGraph checks no TypedDict, so what does not fit stays as it is.

    A hint that is a dict gives the annotation of each key.
    """
    hint = bare(hint)
    if is_typeddict(hint):
        hint = hints_of(hint)
    if data is None:
        return None
    if hint is float and type(data) is Decimal:
        return float(data)
    kind, arguments = get_origin(hint) or hint, get_args(hint)
    if isinstance(data, list):
        item_hint = arguments[0] if is_list(hint) and arguments else Any
        data = [load(item, item_hint) for item in data]
    elif isinstance(data, dict):
        data = _load_object(data, hint)
    if isinstance(data, messages.BaseMessage | Document):
        return data
    if isinstance(hint, dict) or kind in (*_JSON_TYPES, Literal, Sequence, MutableSequence, Mapping, MutableMapping):
        return data
    return _validated(data, hint)


def _load_object(data: dict[str, Any], hint: Any) -> Any:
    if isinstance(hint, dict):
        return {key: load(item, hint.get(key, Any)) for key, item in data.items()}
    if (get_origin(hint) or hint) in (dict, Mapping, MutableMapping):
        keys, values = get_args(hint) if len(get_args(hint)) == 2 else (Any, Any)
        return {_validated(key, int) if keys is int else key: load(item, values) for key, item in data.items()}
    if data.keys() == {"id", "metadata", "page_content", "type"} and data["type"] == "Document":
        return Document(**data)
    return _whole_message(data) or {key: load(item) for key, item in data.items()}


def hints_of(schema: Any) -> dict[str, Any]:
    """The annotation of each field of a TypedDict, a dataclass or a pydantic model."""
    return _hints_of(schema)


@functools.cache
def _hints_of(schema: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(schema)
    except NameError:  # a name that is imported only for type checkers
        return {}


def _validated(data: Any, hint: Any) -> Any:
    adapter = _adapter(hint)
    try:
        return adapter.validate_python(data) if adapter else data
    except (ValidationError, PydanticUserError):
        return data


@functools.cache
def _adapter(hint: Any) -> TypeAdapter[Any] | None:
    try:
        return TypeAdapter(hint)
    except PydanticUserError:  # a class that pydantic cannot build
        return None
