"""Workers and a client for foldgraph."""

from ._client import Client, Result
from ._errors import Error, TaskError
from ._memory import Item, Memory
from ._settings import Options
from ._task import Command, Interrupted, Send, Task, Usage
from ._worker import Worker

__all__ = [
    "Client",
    "Command",
    "Error",
    "Interrupted",
    "Item",
    "Memory",
    "Options",
    "Result",
    "Send",
    "Task",
    "TaskError",
    "Usage",
    "Worker",
]
