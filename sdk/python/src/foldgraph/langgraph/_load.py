"""Imports the user's graph."""

import importlib
import sys
from pathlib import Path

from .._errors import Error
from ._program import Program, own_name


def load(target: str, name: str | None = None) -> Program:
    """Imports `module:attribute` or `file.py:attribute`. What the module itself raises passes through."""
    source, _, attribute = target.rpartition(":")
    if not source or not attribute or source.startswith(".") and not source.endswith(".py"):
        raise Error("wrong_call", f"name the module and its graph, such as app:graph, not {target!r}")
    module_name = source
    if source.endswith(".py"):
        sys.path.insert(0, str(Path(source).resolve().parent))
        module_name = Path(source).stem
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise
        raise Error("wrong_call", f"there is no module {source!r}; run this in its directory") from None
    if not hasattr(module, attribute):
        raise Error("wrong_call", f"{source} has no {attribute!r}; name the variable that holds the graph")
    graph = getattr(module, attribute)
    return Program(graph, name or own_name(graph) or module_name)
