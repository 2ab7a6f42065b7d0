"""Anthropic's Messages API to and from the log's messages."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from evolve.events import Message, Origin
from evolve.folds.actions import parse_arguments
from evolve.formats import content, fields

BLOCK_TYPES = ("tool_use", "tool_result", "thinking", "redacted_thinking", "image", "document")
"""Those that OpenAI's chat does not have."""


def from_user(body: Any, origin: Origin = "human", *, unflagged: bool | None = None) -> list[Message]:
    """A user's message, in which tools' results are blocks. `unflagged` is a missing `is_error`'s meaning."""
    pieces: list[Message] = []
    parts = content.parts_of(body)
    for is_result, run in groupby(parts, lambda part: fields.table(part).get("type") == "tool_result"):
        if is_result:
            pieces += [
                content.result(p.get("tool_use_id"), p.get("content"), p.get("is_error", unflagged))
                for p in run
            ]
        else:
            pieces += content.prompt(content.blocks_of(list(run)), origin)
    return pieces


def from_assistant(body: Any) -> Message:
    return Message(id="", role="assistant", origin="model", blocks=content.blocks_of(body))


def to_request(messages: Sequence[Message]) -> dict[str, Any]:
    """Its `system` and `messages`, with their text, calls and results."""
    spoken = [message for message in messages if message.role != "system"]
    sides = groupby(spoken, lambda message: "assistant" if message.role == "assistant" else "user")
    return {
        "system": "\n\n".join(message.text for message in messages if message.role == "system"),
        "messages": [{"role": role, "content": [b for m in run for b in _blocks(m)]} for role, run in sides],
    }


def to_tools(tools: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """From OpenAI's `tools`."""
    functions = (tool["function"] for tool in tools)
    return [
        {"name": f["name"], "description": f["description"], "input_schema": f["parameters"]}
        for f in functions
    ]


def _blocks(message: Message) -> Iterator[dict[str, Any]]:
    if message.role == "tool":
        yield {"type": "tool_result", "tool_use_id": message.call_id, "content": message.text}
    elif message.text.strip():
        yield {"type": "text", "text": message.text}
    for call in message.calls:
        yield {
            "type": "tool_use",
            "id": call.call_id,
            "name": call.tool,
            "input": parse_arguments(call.arguments),
        }
