"""LangGraph's prebuilt tool-calling agent, with a model that streams. Nothing here knows of foldgraph."""

import json
import warnings
from collections.abc import Iterator
from typing import Annotated, Any, Self

from langchain_core.language_models.chat_models import BaseChatModel, generate_from_stream
from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.tools import tool
from langgraph.prebuilt import InjectedState, create_react_agent


class Model(BaseChatModel):
    """Looks up each order that a question names, and otherwise answers with what it was told last."""

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Any, **options: Any) -> Self:
        return self

    def _generate(self, messages: list[BaseMessage], *_: Any, **options: Any) -> ChatResult:
        return generate_from_stream(self._stream(messages))

    def _stream(self, messages: list[BaseMessage], *_: Any, **options: Any) -> Iterator[ChatGenerationChunk]:
        words = messages[-1].text.split()
        orders = [word for word in words if word.startswith("#") and messages[-1].type == "human"]
        for index, order in enumerate(orders):
            arguments = json.dumps({"order": order})
            call: Any = {"name": "lookup", "args": arguments, "id": f"call{len(messages)}-{index}", "index": index}
            yield ChatGenerationChunk(message=AIMessageChunk(content="", tool_call_chunks=[call]))
        for word in [] if orders else ["Noted:", *words]:
            yield ChatGenerationChunk(message=AIMessageChunk(content=word + " "))
        usage: Any = {"input_tokens": len(messages), "output_tokens": 1, "total_tokens": len(messages) + 1}
        yield ChatGenerationChunk(message=AIMessageChunk(content="", usage_metadata=usage))


@tool
def lookup(order: str, state: Annotated[dict[str, Any], InjectedState]) -> str:
    """Finds an order."""
    return f"{order} has shipped, says {type(state['messages'][0]).__name__}"


with warnings.catch_warnings(action="ignore"):  # it is deprecated, and still widely used
    graph = create_react_agent(Model(), [lookup])
