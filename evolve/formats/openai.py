"""OpenAI chat messages to and from the log's messages."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import msgspec

from evolve.errors import InvalidInput
from evolve.events import Block, Image, Message, Opaque, Origin, Role, Text, Thinking, ToolCall, Usage
from evolve.formats.content import block_of
from evolve.formats.fields import arguments_text, scrub, table

Chat = dict[str, Any]

_ROLES: dict[str, tuple[Role, Origin]] = {
    "system": ("system", "harness"),
    "developer": ("system", "harness"),
    "user": ("user", "human"),
    "assistant": ("assistant", "model"),
    "tool": ("tool", "tool"),
    "function": ("tool", "tool"),
}
_READ = {"role", "content", "tool_calls", "function_call", "tool_call_id", "is_error", "exit_code"}


def _block(part: Any) -> Block:
    """A part of another protocol's is handed back as it came."""
    is_ours = isinstance(part, str) or table(part).get("type") in ("text", "image_url", "thinking")
    return block_of(part) if is_ours else Opaque(part)


def _call(call: Any) -> ToolCall:
    match call:
        case {"function": {"name": str(name), **rest}}:
            return ToolCall(str(call.get("id") or ""), name, arguments_text(rest.get("arguments")))
        case {"custom": {"name": str(name), **rest}}:
            return ToolCall(str(call.get("id") or ""), name, arguments_text(rest.get("input")))
    raise InvalidInput("each of a message's tool_calls needs a function with a name")


def from_chat(
    chat: Mapping[str, Any], *, id: str = "", after: str | None = None, at: int | None = None
) -> Message:
    if not isinstance(chat, Mapping):
        raise InvalidInput(f"a message is a dict with a role and content, not {type(chat).__name__}")
    named = chat.get("role")
    if not isinstance(named, str) or named not in _ROLES:
        raise InvalidInput(f"a message's role is system, developer, user, assistant or tool, not {named!r}")
    role, origin = _ROLES[named]
    content, calls = chat.get("content"), chat.get("tool_calls") or []
    if not isinstance(content, str | list | None):
        raise InvalidInput(f"a message's content is text or a list of parts, not {type(content).__name__}")
    if not isinstance(calls, list) or (calls and role != "assistant"):
        raise InvalidInput("tool_calls is a list, and only an assistant message has it")
    if isinstance(legacy := chat.get("function_call"), Mapping):
        calls = [*calls, {"id": legacy.get("name"), "function": legacy}]
    call_id = chat.get("name" if named == "function" else "tool_call_id")
    if role == "tool" and call_id is None:
        raise InvalidInput("a tool message needs the tool_call_id of the call that it answers")

    extra = {key: value for key, value in chat.items() if key not in _READ and value is not None}
    blocks: list[Block] = []
    if isinstance(extra.get("reasoning_content"), str):
        blocks.append(Thinking(extra.pop("reasoning_content")))
    blocks += map(_block, [content] if isinstance(content, str) else content or [])
    blocks += map(_call, calls)
    if named == "developer":
        extra["role"] = named
    return Message(
        id=id,
        at=at,
        after=after,
        role=role,
        origin=origin,
        blocks=tuple(blocks),
        call_id=str(call_id) if role == "tool" else None,
        is_error=chat.get("is_error"),
        exit_code=chat.get("exit_code"),
        extra=extra or None,
    )


class _Cached(msgspec.Struct):
    cached_tokens: int | None = None


class _Reported(msgspec.Struct):
    """The fields of OpenAI's, DeepSeek's and Anthropic's `usage`."""

    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _Cached | None = None
    prompt_cache_hit_tokens: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None


def usage_of(reported: Any, estimate: int | None) -> Usage:
    try:
        usage = msgspec.convert(scrub(reported), _Reported)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"bad usage: {error}") from None
    if usage.prompt_tokens is None and usage.input_tokens is None:
        raise InvalidInput("usage needs prompt_tokens or input_tokens")
    cached = (usage.prompt_tokens_details or _Cached()).cached_tokens or usage.prompt_cache_hit_tokens
    read, written = cached or usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
    return Usage(
        id="",
        # Anthropic's input_tokens leaves out the cached part.
        input_tokens=usage.prompt_tokens or (usage.input_tokens or 0) + read + written,
        output_tokens=usage.completion_tokens or usage.output_tokens or 0,
        cache_read_tokens=read,
        cache_write_tokens=written,
        estimate=estimate,
    )


def _parts(message: Message) -> list[Any]:
    parts: list[Any] = []
    for block in message.blocks:
        if isinstance(block, Text):
            parts.append({"type": "text", "text": block.text})
        elif isinstance(block, Image):
            detail = {"detail": block.detail} if block.detail else {}
            parts.append({"type": "image_url", "image_url": {"url": block.url, **detail}})
        elif isinstance(block, Opaque):
            parts.append(deepcopy(block.data))
    return parts


def _reasoning(message: Message, whole: bool) -> Chat:
    signed = [
        {"type": "thinking", "thinking": block.text, "signature": block.signature}
        for block in message.blocks
        if isinstance(block, Thinking) and block.signature and (block.text or whole)
    ]
    fields = {"reasoning_content": message.thinking, "thinking_blocks": signed}
    return {name: value for name, value in fields.items() if value}


def to_chat(message: Message, *, whole: bool = False) -> Chat:
    """`whole` adds what a provider would not take: encrypted reasoning, and how a call ended."""
    texts, calls, thinks, plain = [], [], False, True
    for block in message.blocks:  # one pass, since each request converts the whole context
        if isinstance(block, Text):
            texts.append(block.text)
        elif isinstance(block, ToolCall):
            function = {"name": block.tool, "arguments": block.arguments}
            calls.append({"id": block.call_id, "type": "function", "function": function})
        elif isinstance(block, Thinking):
            thinks = True
        else:
            plain = False
    text = "\n".join(texts) if texts or not calls else None
    chat: Chat = {"role": message.role, "content": text if plain else _parts(message)}
    if thinks:
        chat |= _reasoning(message, whole)
    if calls:
        chat["tool_calls"] = calls
    if message.role == "tool":
        chat["tool_call_id"] = message.call_id
    if whole:
        chat |= {"is_error": True} if message.is_error else {}
        chat |= {} if message.exit_code is None else {"exit_code": message.exit_code}
    return chat | deepcopy(message.extra) if message.extra else chat
