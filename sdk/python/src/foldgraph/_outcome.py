"""Turns what a function has returned or raised into a write."""

import traceback
from collections.abc import Callable, Mapping
from typing import Any

from . import _json
from ._connection import log
from ._errors import Judged, TaskError
from ._task import Command, Send, Task

MAX_MESSAGE_BYTES = 16 << 10  # of an error's message, its traceback included

# A write's members, each as JSON, so that a large update can be stored apart.
Write = dict[str, bytes]


def write_of(task: Task, function: Callable[..., object], result: object, error: BaseException | None) -> Write:
    """Never raises: a value that does not fit is the task's failure."""
    try:
        if task._question is not None:  # also if the function caught Interrupted
            return {key: _json.encode(value, key) for key, value in task._question.items()}
        if error is not None:
            return _raised(task, error)
        if task.call and not isinstance(result, Command | Mapping):
            return {"result": _json.encode(result, "result")}
        return _returned(result if isinstance(result, Command) else Command(update=_as_update(result)))
    except Exception as problem:
        return failure(task, "bad_value", f"{_describe(function)} gave a bad value: {problem}")


def failure(task: Task, code: str, message: str, **details: Any) -> Write:
    """Logs a failure, and returns its write."""
    if not task.cancelled.is_set():  # nobody waits for this one
        log.error("the node %s failed on the thread %r: %s", task.node, task.thread, message)
    data = message.encode(errors="backslashreplace")
    if len(data) > MAX_MESSAGE_BYTES:
        data = data[: MAX_MESSAGE_BYTES // 2] + b"\n...\n" + data[-MAX_MESSAGE_BYTES // 2 :]
    return {"error": _json.encode_object({"code": code, "message": data.decode(errors="ignore"), **details})}


def _raised(task: Task, error: BaseException) -> Write:
    shown, frames = error, error.__traceback__ and error.__traceback__.tb_next  # the first is the worker's
    if isinstance(error, Judged) and error.__cause__:
        shown, frames = error.__cause__, error.__cause__.__traceback__
    message = f"{type(shown).__name__}: {shown}"
    trace = "".join(traceback.format_exception(type(shown), shown, frames)).rstrip()
    if frames or shown.__cause__:
        message += "\n\n" + trace
    if not isinstance(error, TaskError):
        return failure(task, "node_error", message)
    details = {"retry": error.retry, "retry_after_ms": error.retry_after_ms, "status": error.status, "body": error.body}
    return failure(task, "node_error", message, **details)


def _returned(command: Command) -> Write:
    write = {"update": _json.encode(_as_update(command.update), "update")}
    targets = [command.goto] if isinstance(command.goto, str | Send) else command.goto
    if targets:
        write["goto"] = b"[%b]" % b",".join(map(_target, targets))
    if command.usage:
        usage = command.usage
        texts = {key: str(usage.get(key) or "") for key in ("model", "finish_reason")}
        counts = {"input_tokens": usage.get("input_tokens"), "output_tokens": usage.get("output_tokens")}
        write["usage"] = _json.encode_object(texts | {key: int(count or 0) for key, count in counts.items()})
    return write


def _as_update(value: object) -> Mapping[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise TypeError(f"the update is of type {type(value).__name__}; return a dict of the fields to write, or None")
    return value


def _target(target: object) -> bytes:
    if isinstance(target, str):
        return _json.encode(target, "goto")
    if isinstance(target, Send) and isinstance(target.node, str):
        return _json.encode_object({"node": target.node, "input": target.input})
    raise TypeError(f"goto has {target!r:.80}; give a node's name, or Send(name, input)")


def _describe(function: Callable[..., object]) -> str:
    code = getattr(function, "__code__", None)
    if code is None or str(function.__module__).startswith(f"{__package__}."):  # ours runs a LangGraph node
        return "the function"
    return f"{code.co_name} ({code.co_filename}, line {code.co_firstlineno})"
