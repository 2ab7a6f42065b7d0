"""The one decoder of blocks, in any protocol's or host's spelling, and messages that have no id yet."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby
from typing import Any

import msgspec
from msgspec import structs

from evolve.errors import InvalidInput
from evolve.events import Block, Form, Image, Message, Opaque, Origin, Role, Sender, Text, Thinking, ToolCall
from evolve.formats import fields
from evolve.formats.authors import split_by_author
from evolve.formats.fields import arguments_text

_NO_THOUGHT = Thinking()
_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])


def blocks_of(content: Any) -> tuple[Block, ...]:
    return tuple([block for part in parts_of(content) if (block := block_of(part)) != _NO_THOUGHT])


def parts_of(content: Any) -> list[Any]:
    return content if isinstance(content, list) else [] if content in (None, "") else [content]


def block_of(part: Any) -> Block:
    if type(part) is dict and part.get("type") == "text" and type(text := part.get("text")) is str:
        return Text(text)  # most are, and a pattern takes much longer to say so
    match part:
        case str():
            return Text(part)
        case {"type": "text" | "input_text" | "output_text", "text": str(text)}:
            return Text(text)
        case {"type": "tool_use" | "toolCall" | "tool-call", "name": str(tool)}:
            return call(part.get("id"), tool, part.get("input", part.get("arguments")))
        case {"type": "thinking", "thinking": str(text)} | {"type": "reasoning", "text": str(text)}:
            return Thinking(text, fields.text(part.get("signature") or part.get("thinkingSignature")) or "")
        case {"type": "redacted_thinking", "data": str(data)}:
            return Thinking("", data)
        case {"type": "image_url", "image_url": {"url": str(url), **rest}}:
            return Image(url, str(rest.get("detail") or ""))
        case {"type": "image", "source": {"data": str(data), "media_type": str(mime)}}:
            return Image(f"data:{mime};base64,{data}")
        case {"type": "image", "data": str(data), "mimeType": str(mime)}:
            return Image(f"data:{mime};base64,{data}")
        case {"type": "image", "source": {"url": str(url)}} | {"type": "input_image", "image_url": str(url)}:
            return Image(url, fields.text(part.get("detail")) or "")
    return Opaque(part)


def call(call_id: Any, tool: str, arguments: Any) -> ToolCall:
    return ToolCall(fields.name(call_id) or "", tool, arguments_text(arguments))


def thinking(text: str, signature: Any = None) -> Thinking | None:
    signature = fields.text(signature) or ""
    return Thinking(text, signature) if text or signature else None


def prompt(blocks: Iterable[Block], origin: Origin = "human", sender: Sender | None = None) -> list[Message]:
    """A user's message, split where the harness put its own text into it."""
    spoken = [part for block in blocks for part in split_by_author(block, origin)]
    return [
        Message(
            id="",
            role="user",
            origin=who,
            sender=sender if who == "human" else None,
            blocks=tuple([block for _, block in run]),
        )
        for who, run in groupby(spoken, lambda part: part[0])
    ]


def reply(blocks: tuple[Block, ...], response: str | None = None, *, aside: bool = False) -> list[Message]:
    message = Message(id="", role="assistant", origin="model", blocks=blocks, response=response, aside=aside)
    return [message] if blocks else []


def result(
    call_id: Any, content: Any, is_error: Any = None, exit_code: Any = None, *, aside: bool = False
) -> Message:
    if (call_id := fields.name(call_id)) is None:
        raise InvalidInput("a tool's result does not name its call")
    return Message(
        id="",
        role="tool",
        origin="tool",
        blocks=blocks_of(content),
        call_id=call_id,
        is_error=fields.flag(is_error),
        exit_code=fields.integer(exit_code),
        aside=aside,
    )


def notice(role: Role, content: Any, *, aside: bool = False) -> list[Message]:
    """What the harness wrote."""
    blocks = blocks_of(content)
    return [Message(id="", role=role, origin="harness", blocks=blocks, aside=aside)] if blocks else []


def nested(call_id: Any, tool: Any, arguments: Any, content: Any, is_error: Any) -> list[Message]:
    """A call that another call made. The model saw only the outer one."""
    made = call(call_id, fields.text(tool) or "", arguments)
    return [*reply((made,), aside=True), result(call_id, content, is_error, aside=True)]


def json_arguments(text: str) -> str:
    """Providers refuse a call whose arguments are no JSON object, as when the output limit cut them off."""
    with suppress(msgspec.DecodeError, RecursionError):
        _OBJECT.decode(text)
        return text
    return arguments_text({"invalid_json": text} if text.strip() else {})


def formed(message: Message, **changes: Any) -> Message:
    return structs.replace(message, form=structs.replace(message.form or Form(), **changes))
