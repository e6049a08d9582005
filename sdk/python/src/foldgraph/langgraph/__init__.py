"""Runs a LangGraph program unchanged. It needs the package's extra `langgraph`."""

from ._export import export
from ._load import load
from ._program import Program
from ._work import register

__all__ = ["Program", "export", "load", "register"]
