"""OpenAI chat messages to and from the log's messages."""

from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from itertools import groupby
from typing import Any, cast

from msgspec import structs

from evolve.errors import InvalidInput
from evolve.events import Block, Form, Image, Message, Opaque, Origin, Role, Text, Thinking, ToolCall
from evolve.formats.content import block_of, json_arguments
from evolve.formats.extras import Wire, extra_of, in_dialect, kept, noted, with_extra, without
from evolve.formats.fields import arguments_text, table
from evolve.formats.thinking import thinking_part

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
_PARSED = "parsed", "parsed_arguments"
"""The SDK's readings of the content and of a call's arguments. They are no fields of the API."""
_LISTED = Form(listed=True)


def _block(part: Any) -> Block:
    """A part of another protocol's is handed back as it came."""
    is_ours = isinstance(part, str) or table(part).get("type") in ("text", "image_url", "thinking")
    return kept(block_of(part), part, _part) if is_ours else Opaque(part)


def _call(call: Any) -> Block:
    for kind, key in (("function", "arguments"), ("custom", "input")):
        if isinstance(name := (body := table(table(call).get(kind))).get("name"), str):
            made = ToolCall(str(call.get("id") or ""), name, arguments_text(body.get(key)))
            body = without(body, *_PARSED) | {key: made.arguments}
            return kept(made, call | {"id": made.call_id, "type": kind, kind: body}, _part)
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

    extra = {key: value for key, value in chat.items() if key not in _READ and key not in _PARSED}
    extra |= {key: None for key in ("tool_calls", "function_call") if chat.get(key, "") is None and not calls}
    if calls and "content" not in chat:
        extra |= extra_of({"content": None}, {})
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
        form=_LISTED if isinstance(content, list) else None,
    )


def _part(block: Block) -> Wire:
    match block:
        case Text():
            plain: Wire = {"type": "text", "text": block.text}
        case Image():
            plain = {
                "type": "image_url",
                "image_url": {"url": block.url} | ({"detail": block.detail} if block.detail else {}),
            }
        case ToolCall() if noted(block, "type") == "custom":
            plain = {"id": block.call_id, "custom": {"name": block.tool, "input": block.arguments}}
        case ToolCall():
            plain = {
                "id": block.call_id,
                "type": "function",
                "function": {"name": block.tool, "arguments": block.arguments},
            }
        case Thinking():
            return thinking_part(block)
        case Opaque():
            return cast(Wire, deepcopy(block.data))
    return with_extra(plain, block.extra)


def _reasoning(message: Message, whole: bool) -> Chat:
    """A host's signature with no text may be any provider's."""
    thoughts = [block for block in message.blocks if isinstance(block, Thinking)]
    signed = [
        thinking_part(block)
        for block in thoughts
        if block.signature and (block.text or message.form or whole)
    ]
    said = message.thinking or not all(block.signature for block in thoughts)
    return ({"reasoning_content": message.thinking} if said else {}) | (
        {"thinking_blocks": signed} if signed else {}
    )


def to_chat(message: Message, *, whole: bool = False) -> Chat:
    """`whole` adds what a provider would not take: other protocols' parts, and how a call ended."""
    if whole and message.form and message.form.dialect != "openai":
        plain = tuple(
            block if noted(block, "type") == "redacted_thinking" else structs.replace(block, extra=None)
            for block in message.blocks
        )
        message = structs.replace(message, blocks=plain, extra=None, form=None)
    elif message.form:
        message = in_dialect(message, "openai")
    texts, calls, thinks, listed = [], [], False, bool(message.form and message.form.listed)
    for block in message.blocks:  # one pass, since each request converts the whole context
        if isinstance(block, Text):
            texts.append(block.text)
        elif isinstance(block, ToolCall):
            calls.append(_part(block))
        elif isinstance(block, Thinking):
            thinks = True
        else:
            listed = True
    parts = [_part(b) for b in message.blocks if not isinstance(b, ToolCall | Thinking)] if listed else None
    chat: Chat = {
        "role": message.role,
        "content": parts or ("\n".join(texts) if texts or not calls else None),
    }
    if thinks:
        chat |= _reasoning(message, whole)
    if calls:
        chat["tool_calls"] = calls
    if message.role == "tool":
        chat["tool_call_id"] = message.call_id
    if whole:
        chat |= {"is_error": True} if message.is_error else {}
        chat |= {} if message.exit_code is None else {"exit_code": message.exit_code}
    return with_extra(chat, message.extra)


def to_messages(messages: Iterable[Message]) -> Iterator[Chat]:
    """Those of a request. A result holds only text here, so another protocol's images follow the results."""
    for are_results, run in groupby(messages, lambda message: message.role == "tool"):
        images: list[Block] = []
        for message in run:
            if are_results and message.form and message.form.dialect != "openai":
                message = in_dialect(message, "openai")
                images += [block for block in message.blocks if isinstance(block, Image)]
                message = structs.replace(message, blocks=(Text(message.text),))
            chat = to_chat(message)
            for call in chat.get("tool_calls") or ():
                if function := call.get("function"):
                    function["arguments"] = json_arguments(function["arguments"])
            yield chat
        if images:
            yield {"role": "user", "content": list(map(_part, images))}
