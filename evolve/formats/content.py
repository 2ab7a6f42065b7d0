"""The content of a message, in any host's spelling, as blocks and as messages that have no id yet."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from evolve.errors import InvalidInput
from evolve.events import Block, Image, Message, Opaque, Origin, Role, Text, Thinking, ToolCall
from evolve.formats import fields
from evolve.formats.authors import voices
from evolve.formats.fields import arguments_text


def blocks_of(content: Any) -> tuple[Block, ...]:
    return tuple([block for part in _parts(content) if (block := _block(part)) is not None])


def _parts(content: Any) -> list[Any]:
    return content if isinstance(content, list) else [] if content in (None, "") else [content]


def _block(part: Any) -> Block | None:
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
            return thinking(text, part.get("signature") or part.get("thinkingSignature"))
        case {"type": "redacted_thinking", "data": str(data)}:
            return thinking("", data)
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


def prompt(blocks: Iterable[Block], origin: Origin = "human") -> list[Message]:
    """A user's message, split where the harness put its own text into it."""
    spoken = [voice for block in blocks for voice in voices(block, origin)]
    return [
        Message(id="", role="user", origin=who, blocks=tuple([block for _, block in run]))
        for who, run in groupby(spoken, lambda voice: voice[0])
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


def anthropic_user(content: Any, origin: Origin = "human", *, unflagged: bool | None = None) -> list[Message]:
    """A user's message in Anthropic's format, where tools' results are blocks of it."""
    pieces: list[Message] = []
    parts = _parts(content)
    for is_result, run in groupby(parts, lambda part: fields.table(part).get("type") == "tool_result"):
        if is_result:
            pieces += [
                result(p.get("tool_use_id"), p.get("content"), p.get("is_error", unflagged)) for p in run
            ]
        else:
            pieces += prompt(blocks_of(list(run)), origin)
    return pieces
