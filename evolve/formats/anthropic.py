"""Anthropic's Messages API to and from the log's messages."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from itertools import groupby
from typing import Any

import msgspec
from msgspec import structs

from evolve import regex
from evolve.errors import InvalidInput
from evolve.events import Block, Form, Image, Message, Opaque, Origin, Text, Thinking, ToolCall
from evolve.formats import content, fields
from evolve.formats.extras import Wire, in_dialect, kept, noted, with_extra, without, without_nulls
from evolve.formats.thinking import thinking_part

BLOCK_TYPES = ("tool_use", "tool_result", "thinking", "redacted_thinking", "image", "document")
"""Those that OpenAI's chat does not have."""
_ORIGINS: dict[Any, Origin] = {"system": "harness", "user": "human", "assistant": "model"}
_UNFIT = regex.lazy(r"[^A-Za-z0-9_-]")


def from_user(body: Any, origin: Origin = "human", *, unflagged: bool | None = None) -> list[Message]:
    """A user's message, in which tools' results are blocks. `unflagged` is a missing `is_error`'s meaning."""
    pieces: list[Message] = []
    parts = content.parts_of(body)
    for is_result, run in groupby(parts, _is_result):
        if is_result:
            pieces += [
                content.result(p.get("tool_use_id"), p.get("content"), p.get("is_error", unflagged))
                for p in run
            ]
        else:
            pieces += content.prompt(content.blocks_of(list(run)), origin)
    return pieces


def from_assistant(body: Any) -> Message:
    return from_message({"role": "assistant", "content": body})[0]


def from_message(given: Wire) -> list[Message]:
    """So that `to_request` gives it back. Each result is a message of its own."""
    role, body = given.get("role", ""), given.get("content")
    if role not in _ORIGINS or not isinstance(body, str | list):
        raise InvalidInput(
            "an Anthropic message has the role user or assistant, and text or blocks as content"
        )
    pieces: list[Message] = []
    extra = without(given, "role", "content") or None
    for are_results, run in groupby(content.parts_of(body) or [""], _is_result):
        if are_results:
            pieces += map(_result, run)
        else:
            form = Form("anthropic", listed=isinstance(body, list))
            pieces.append(
                Message(id="", role=role, origin=_ORIGINS[role], blocks=_decoded(run), extra=extra, form=form)
            )
    return [pieces[0], *(content.formed(piece, joins="message") for piece in pieces[1:])]


def _is_result(part: Any) -> bool:
    return fields.table(part).get("type") == "tool_result"


def _decoded(parts: Iterable[Any]) -> tuple[Block, ...]:
    return tuple(map(_block, parts))


def _block(part: Any) -> Block:
    block = content.block_of(part)
    if isinstance(block, ToolCall):
        part = part | {"id": _id(block.call_id)}
    elif isinstance(block, Text) and isinstance(part, dict):
        part = without(part, "parsed_output")  # the SDK's reading of the text, which the API refuses
    return kept(block, part, _part)


def _result(part: Wire) -> Message:
    body = part.get("content")
    result = content.result(part.get("tool_use_id"), None, part.get("is_error"))
    result = structs.replace(
        result, blocks=_decoded(content.parts_of(body)), form=Form("anthropic", listed=isinstance(body, list))
    )
    written = _result_part(result)
    return kept(
        result,
        part | {"tool_use_id": written["tool_use_id"]} | ({"content": written["content"]} if body else {}),
        _result_part,
    )


def to_request(messages: Sequence[Message]) -> Wire:
    """Its `system` and `messages`."""
    system = [in_dialect(message, "anthropic") for message in messages if message.role == "system"]
    sent: list[Wire] = []
    previous: Message | None = None
    for message in (message for message in messages if message.role != "system"):
        own = _own(message)
        body = [_result_part(own)] if message.role == "tool" else _content(own)
        if previous and previous.role == "tool" and _joins(previous, message):
            sent[-1]["content"] += _listed(body)
        elif _listed(body):
            role = "assistant" if message.role == "assistant" else "user"
            sent.append(
                with_extra({"role": role, "content": body}, None if message.role == "tool" else own.extra)
            )
        previous = message
    texts = [part for message in system for part in _listed(_content(message))]
    return {"system": _content(system[0]) if len(system) == 1 else texts or "", "messages": sent}


def _own(message: Message) -> Message:
    """A gateway's chat message has the signed thinking beside its content."""
    signed = _decoded(fields.items(noted(message, "thinking_blocks")))
    own = in_dialect(message, "anthropic")
    return structs.replace(own, blocks=signed + own.blocks) if signed else own


def _joins(result: Message, message: Message) -> bool:
    """The results of one response are one message, unless the caller gave them apart."""
    forms = [form for form in (result.form, message.form) if form and form.dialect == "anthropic"]
    return bool(message.form and message.form.joins) or (message.role == "tool" and len(forms) < 2)


def _listed(body: str | list[Wire]) -> list[Wire]:
    return body if isinstance(body, list) else [{"type": "text", "text": body}] if body.strip() else []


def _content(message: Message) -> str | list[Wire]:
    """Less what is refused: blank text, and thinking without a signature."""
    blocks = [
        block
        for block in message.blocks
        if (
            block.text.strip()
            if isinstance(block, Text)
            else not isinstance(block, Thinking) or block.signature
        )
    ]
    bare = len(blocks) == 1 and isinstance(blocks[0], Text) and not (message.form and message.form.listed)
    return message.text if bare or not blocks else list(map(_part, blocks))


def _result_part(result: Message) -> Wire:
    part = {"type": "tool_result", "tool_use_id": _id(result.call_id), "content": _content(result)}
    return with_extra(part | ({"is_error": True} if result.is_error else {}), result.extra)


def _part(block: Block) -> Any:
    match block:
        case Text():
            plain: Wire = {"type": "text", "text": block.text}
        case Image() if block.url.startswith("data:"):
            mime, _, data = block.url.removeprefix("data:").partition(";base64,")
            plain = {"type": "image", "source": {"type": "base64", "media_type": mime, "data": data}}
        case Image():
            plain = {"type": "image", "source": {"type": "url", "url": block.url}}
        case ToolCall():
            given = msgspec.json.decode(content.json_arguments(block.arguments))
            plain = {"type": "tool_use", "id": _id(block.call_id), "name": block.tool, "input": given}
        case Thinking():
            return thinking_part(block)
        case Opaque():
            if not isinstance(block.data, dict):
                return block.data
            plain = deepcopy(block.data)
    return without_nulls(with_extra(plain, block.extra))


def _id(call_id: str | None) -> str:
    """Other providers' ids have characters that this one refuses."""
    return _UNFIT.sub(lambda found: f"_{ord(found[0]):x}", call_id or "")


def to_tools(tools: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """From OpenAI's `tools`."""
    functions = (tool["function"] for tool in tools)
    return [
        {"name": f["name"], "description": f["description"], "input_schema": f["parameters"]}
        for f in functions
    ]
