"""LangChain's messages to and from the log's. Their content may be in any provider's spelling."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

import msgspec
from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
)
from msgspec import structs

from evolve.adapters.relay import reported
from evolve.events import Block, Form, Image, Message, Opaque, Text, Thinking, ToolCall
from evolve.formats import breakpoints, content, fields
from evolve.formats.dialects import Given, by_author
from evolve.formats.extras import OURS, Wire, in_dialect, kept, marked, noted, with_extra, without
from evolve.formats.fields import scrub
from evolve.formats.thinking import thinking_part

_OWN, _BESIDE = f"{OURS}message", f"{OURS}beside"
"""On a message's last block, its own fields; a block stood beside the content."""
_OF_RESPONSE = "model_provider", "output_version", "container"
"""What models read of an earlier response's metadata, less its id, from which a provider would go on."""
_CALLS = {
    "tool_use": ("id", "input"),
    "tool_call": ("id", "args"),
    "function_call": ("call_id", "arguments"),
    "custom_tool_call": ("call_id", "input"),
}
"""The blocks that repeat one of a message's `tool_calls`, with the keys of its id and its arguments."""
_MARKS = 2
"""Of Anthropic's four, the others are left to the prompt, the tools and caching middleware."""


def read(given: BaseMessage) -> Given:
    if isinstance(given, AIMessage):
        return _from_reply(given)
    blocks = _with_own([_block(part) for part in content.parts_of(scrub(given.content))], given, {})
    form = Form("langchain", listed=isinstance(given.content, list))
    message = Message(id="", role="user", origin="human", blocks=blocks, form=form)
    if isinstance(given, ToolMessage):
        failed = given.status == "error" or None
        message = structs.replace(
            message, role="tool", origin="tool", call_id=given.tool_call_id, is_error=failed
        )
    elif isinstance(given, SystemMessage):
        message = structs.replace(message, role="system", origin="harness")
    return Given(by_author(message))


def _from_reply(reply: AIMessage) -> Given:
    made = scrub([*reply.tool_calls, *reply.invalid_tool_calls])
    calls = [content.call(call["id"], call["name"] or "", call["args"]) for call in made]
    thought = reply.additional_kwargs.get("reasoning_content")
    blocks: list[Block] = (
        [Thinking(scrub(thought), extra={_BESIDE: True})] if isinstance(thought, str) else []
    )
    for part in content.parts_of(scrub(reply.content)):
        id_key, key = _CALLS.get(str(fields.table(part).get("type")), ("", ""))
        if call := next((call for call in calls if id_key and call.call_id == part.get(id_key)), None):
            calls.remove(call)
            blocks.append(marked(call, without(part, id_key, key, "name", "partial_json")))
        else:
            blocks.append(_block(part))
    about, used = reply.response_metadata, fields.table(reply.usage_metadata)
    model, cached = about.get("model_name") or about.get("model"), used.get("input_token_details") or {}
    own = {"response_metadata": {key: about[key] for key in _OF_RESPONSE if about.get(key)}}
    form = Form("langchain", listed=isinstance(reply.content, list), model=model)
    whole = _with_own([*blocks, *calls], reply, own)
    written = cached.get("cache_creation") or sum(n or 0 for k, n in cached.items() if "ephemeral" in k)
    usage = reported(
        used.get("input_tokens", 0), used.get("output_tokens", 0), cached.get("cache_read"), written
    )
    return Given([Message(id="", role="assistant", origin="model", blocks=whole, form=form)], usage, model)


def _with_own(blocks: list[Block], given: BaseMessage, own: Wire) -> tuple[Block, ...]:
    """Less the keywords that repeat its reasoning, calls or text."""
    keywords = without(given.additional_kwargs, "reasoning_content", "tool_calls", "function_call", "parsed")
    own = scrub({k: v for k, v in (own | {"additional_kwargs": keywords, "name": given.name}).items() if v})
    return (*blocks[:-1], *(marked(block, {_OWN: own} if own else {}) for block in blocks[-1:]))


def _block(part: Any) -> Block:
    """Only Claude's signature is the block's own, since only that expires."""
    match part:
        case {"type": "image", "base64": str(data), "mime_type": str(kind)}:
            return Image(f"data:{kind};base64,{data}")
        case {"type": "image", "url": str(url)} | {"type": "image_url", "image_url": str(url)}:
            return Image(url)
        case {"type": "reasoning", "summary": list(summary)}:
            text = "\n\n".join(str(fields.table(item).get("text") or "") for item in summary)
            return Thinking(text, extra=part)
        case {"type": "reasoning"}:
            signature = fields.table(part.get("extras")).get("signature") or ""
            return kept(Thinking(part.get("reasoning") or "", signature), part, _part)
    block = content.block_of(part)
    if isinstance(block, ToolCall):  # it is none of the message's calls
        return Opaque(part)
    return block if isinstance(block, Image) else kept(block, part, _part)


def to_request(shown: Iterable[Message]) -> list[AnyMessage]:
    own = [in_dialect(message, "langchain") for message in shown]
    written = [_fields(message) for message in own]
    breakpoints.keep_latest(written, _MARKS)
    kinds = {"system": SystemMessage, "user": HumanMessage, "assistant": AIMessage, "tool": ToolMessage}
    return [kinds[message.role](**given) for message, given in zip(own, written, strict=True)]


def _fields(message: Message) -> Wire:
    blocks = [
        b for b in message.blocks if not noted(b, _BESIDE) and (noted(b, "type") or b not in message.calls)
    ]
    bare = all(isinstance(b, Text) for b in blocks) and not (blocks and message.form and message.form.listed)
    written: Wire = deepcopy(noted(message.blocks[-1], _OWN) or {}) if message.blocks else {}
    written["content"] = message.text if bare else list(map(_part, blocks))
    if any(noted(block, _BESIDE) for block in message.blocks):
        written.setdefault("additional_kwargs", {})["reasoning_content"] = message.thinking
    if message.calls:
        written["tool_calls"] = [{"id": c.call_id, "name": c.tool, "args": _args(c)} for c in message.calls]
    if message.role == "tool":
        written |= {"tool_call_id": message.call_id, "status": "error" if message.is_error else "success"}
    return written


def _args(call: ToolCall) -> Any:
    return msgspec.json.decode(content.json_arguments(call.arguments))


def _part(block: Block) -> Any:
    match block:
        case Text():
            plain: Wire = {"type": "text", "text": block.text}
        case Image():
            detail = {"detail": block.detail} if block.detail else {}
            plain = {"type": "image_url", "image_url": {"url": block.url} | detail}
        case Thinking() if noted(block, "type") != "reasoning":
            return thinking_part(block)
        case Thinking() if "summary" in (block.extra or {}):
            plain = {}
        case Thinking():
            plain = {"reasoning": block.text}
        case ToolCall():
            kind, arguments = noted(block, "type"), _args(block)
            if kind == "function_call":
                arguments = content.json_arguments(block.arguments)
            elif kind == "custom_tool_call":
                arguments = arguments.get("__arg1", block.arguments)
            id_key, key = _CALLS[kind]
            plain = {id_key: block.call_id, "name": block.tool, key: arguments}
        case Opaque():
            return deepcopy(block.data)
    return with_extra(plain, block.extra)
