"""JSON that keeps a number's digits, and that says where a value does not fit."""

import json
import math
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

MAX_DEPTH = 200  # the engine's limit

_quote = json.JSONEncoder(ensure_ascii=False).encode


class NotJSONError(ValueError):
    """A value that JSON cannot hold."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.place = ""

    def __str__(self) -> str:
        return f"{self.place:.200} {self.args[0]}"


def decode(data: bytes) -> Any:
    """Parses JSON. A number that a float would change becomes a Decimal."""
    return json.loads(data, parse_float=_parse_float)


def _parse_float(text: str) -> float | Decimal:
    number = float(text)
    if repr(number) == text or Decimal(repr(number)) == Decimal(text):
        return number
    return Decimal(text)


def encode(value: object, name: str) -> bytes:
    """Returns a value as JSON. An error calls it by the name."""
    try:
        return _encode(value, MAX_DEPTH)
    except NotJSONError as error:
        error.place = name + error.place
        raise error.with_traceback(None) from None


def encode_object(members: Mapping[str, object]) -> bytes:
    """Returns a message whose members are each a value of their own, with its own name and depth."""
    return join({key: encode(value, key) for key, value in members.items()})


def join(members: Mapping[str, bytes]) -> bytes:
    """Returns an object of members that are JSON already."""
    return b"{%b}" % b",".join(_text(key) + b":" + value for key, value in members.items())


def _encode(value: object, depth: int) -> bytes:
    match value:
        case str():
            return _text(value)
        case None:
            return b"null"
        case bool():
            return b"true" if value else b"false"
        case int():
            return b"%d" % value
        case float() if math.isfinite(value):
            return repr(float(value)).encode()
        case Decimal() if value.is_finite():
            return str(value).lower().encode()  # an exponent as a float has it
        case float() | Decimal():
            raise NotJSONError(f"is {value}, which JSON cannot hold; use None or a string")
        case list() | tuple():
            return b"[%b]" % b",".join([_member(index, item, depth) for index, item in enumerate(value)])
        case Mapping():
            return b"{%b}" % b",".join([_key(key) + b":" + _member(key, item, depth) for key, item in value.items()])
    raise NotJSONError(
        f"is of type {type(value).__name__}, which JSON cannot hold; convert it to a dict, list, string or number"
    )


def _member(key: object, value: object, depth: int) -> bytes:
    try:
        if depth == 1 and isinstance(value, list | tuple | Mapping):
            raise NotJSONError(f"holds itself, or is nested more than {MAX_DEPTH} deep")
        return _encode(value, depth - 1)
    except NotJSONError as error:
        error.place = f"[{key!r}]{error.place}"
        raise


def _key(key: object) -> bytes:
    if not isinstance(key, str):
        raise NotJSONError(f"has the key {key!r:.40}, and JSON's keys are strings; convert it with str()")
    return _text(key)


def _text(text: str) -> bytes:
    try:
        return _quote(text).encode()
    except UnicodeEncodeError:
        raise NotJSONError("has a lone surrogate, which UTF-8 cannot hold") from None
