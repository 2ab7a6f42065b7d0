"""Items of OpenAI's Responses API to and from the log's messages, so that each comes back as it was.

The items of one response are joined into one message, so there each block carries its item's own fields.
"""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from functools import partial
from typing import Any, cast

import msgspec
from msgspec import structs

from evolve.errors import InvalidInput
from evolve.events import Block, Form, Image, Message, Opaque, Origin, Role, Text, Thinking, ToolCall
from evolve.formats import content, fields
from evolve.formats.extras import (
    OURS,
    Wire,
    extra_of,
    in_dialect,
    kept,
    marked,
    noted,
    with_extra,
    without,
    without_nulls,
)

_OPENS, _BARE, _WHOLE = f"{OURS}item", f"{OURS}bare", f"{OURS}whole"
"""A block opens a message item with these fields; its content was a string; it is an item by itself."""
_ROLES: dict[Any, tuple[Role, Origin]] = {
    "system": ("system", "harness"),
    "developer": ("system", "harness"),
    "user": ("user", "human"),
}
_ARGUMENTS = {
    "computer_call": "action",
    "local_shell_call": "action",
    "shell_call": "action",
    "apply_patch_call": "operation",
}
"""The provider's own kinds of call that the caller runs, and where each has its arguments."""
_OUTPUTS = {f"{kind}_output" for kind in ("function_call", "custom_tool_call", *_ARGUMENTS)}
_LINKED = "msg_", "fc_", "ctc_"
"""How the ids begin by which OpenAI ties an item to its reasoning, and which an item can do without."""


def from_item(item: Wire) -> Message:
    kind, role, body = item.get("type", "message"), item.get("role"), item.get("content")
    if not isinstance(kind, str):
        raise InvalidInput(f"an item's type is text, not {kind!r:.40}")
    if kind in _OUTPUTS:
        return _result(item)
    if kind != "message":
        made = not kind.endswith(("_response", "_output"))
        return Message(
            id="",
            role="assistant" if made else "user",
            origin="model" if made else "harness",
            blocks=(_block(item),),
            form=Form("responses"),
        )
    if not isinstance(body, str | list) or role not in (*_ROLES, "assistant"):
        raise InvalidInput(
            "a message has the role system, developer, user or assistant, and text or parts as content"
        )
    first, *rest = _decoded(body or "", role == "assistant")
    others = {key: value for key, value in item.items() if key != "content"}
    if role == "assistant":
        first = marked(first, {_OPENS: extra_of({"role": role}, others), _BARE: isinstance(body, str)})
        return Message(id="", role="assistant", origin="model", blocks=(first, *rest), form=Form("responses"))
    ours, origin = _ROLES[role]
    form, extra = Form("responses", listed=isinstance(body, list)), extra_of({"role": ours}, others)
    return Message(id="", role=ours, origin=origin, blocks=(first, *rest), extra=extra or None, form=form)


def _decoded(body: Any, is_output: bool = False) -> list[Block]:
    def block_of(part: Any) -> Block:
        match part:
            case {"stdout": str(text), "outcome": outcome}:
                return Text(text, {"outcome": outcome})
            case {"type": "computer_screenshot", "image_url": str(url)}:
                return Image(url)
        return content.block_of(part)

    parts = body if isinstance(body, list) else [body]
    parts = [without(part, "parsed") if isinstance(part, dict) else part for part in parts]  # the SDK's own
    return [kept(block_of(part), part, partial(_part, is_output=is_output)) for part in parts]


def _block(item: Wire) -> Block:
    """Of an item that is no message."""
    match item:
        case {"type": "reasoning"}:
            parts = [*fields.items(item.get("summary")), *fields.items(item.get("content"))]
            text = "\n\n".join(filter(None, (fields.text(fields.table(part).get("text")) for part in parts)))
            return kept(Thinking(text, fields.text(item.get("encrypted_content")) or ""), item, _item)
        case {
            "type": "function_call" | "custom_tool_call" as kind,
            "call_id": str(call_id),
            "name": str(tool),
        }:
            key = "arguments" if kind == "function_call" else "input"
            call = content.call(call_id, tool, item.get(key))
            return kept(call, without(item, "parsed_arguments") | {key: call.arguments}, _item)
        case {"type": "function_call" | "custom_tool_call" as kind}:
            raise InvalidInput(f"a {kind} needs a call_id and a name")
        case {"type": str(kind), "call_id": str(call_id)} if kind in _ARGUMENTS:
            return kept(
                content.call(call_id, kind.removesuffix("_call"), item.get(_ARGUMENTS[kind])), item, _item
            )
    return Opaque(item, {_WHOLE: True})


def _result(item: Wire) -> Message:
    body, result = item.get("output"), content.result(item.get("call_id") or item.get("id"), None)
    blocks = tuple(_decoded(body)) if body else ()
    result = structs.replace(result, blocks=blocks, form=Form("responses", listed=isinstance(body, list)))
    result = marked(result, {_BARE: True} if isinstance(body, dict) else {})
    return kept(result, item | ({"output": _output(result)["output"]} if body else {}), _output)


def to_items(messages: Iterable[Message]) -> Iterator[Wire]:
    kinds: dict[str | None, str] = {}
    for message in (in_dialect(message, "responses") for message in messages):
        if message.role == "assistant":
            for item in map(_as_input, _response(message)):
                if item.get("type") == "function_call":
                    item["arguments"] = content.json_arguments(item["arguments"])
                kinds[item.get("call_id")] = item.get("type", "")
                yield item
        elif message.role == "tool":
            kind = f"{kinds.get(message.call_id, 'function_call')}_output"
            own = (noted(message, "type") or "function_call_output") == kind
            yield (
                _output(message)
                if own
                else {"type": kind, "call_id": message.call_id, "output": message.text}
            )
        elif message.blocks and noted(message.blocks[0], _WHOLE):
            yield _part(message.blocks[0])
        else:
            yield with_extra({"role": message.role, "content": _content(message)}, message.extra)


def _as_input(item: Wire) -> Wire:
    """Less what only an output may have. The provider's own tools have fields that must be null."""
    if item.get("type", "message") not in ("message", "reasoning", "function_call", "custom_tool_call"):
        return without(item, "created_by")
    if isinstance(item.get("content"), list):
        item["content"] = [without_nulls(p) if isinstance(p, dict) else p for p in item["content"]]
    return without_nulls(without(item, "created_by"))


def unlinked(reply: Message) -> Message:
    """For one that was shortened. Reasoning and the items that it led to are taken only as they were."""

    def anonymous(extra: Wire) -> Wire:
        extra = without(extra, "id") if str(extra.get("id")).startswith(_LINKED) else extra
        return extra | {_OPENS: anonymous(extra[_OPENS])} if _OPENS in extra else extra

    blocks = [
        structs.replace(block, extra=block.extra and anonymous(block.extra))
        for block in reply.blocks
        if not str(noted(block, "id")).startswith("rs_")
    ]
    return structs.replace(reply, blocks=tuple(blocks))


def _response(message: Message) -> list[Wire]:
    items: list[Wire] = []
    for block in message.blocks:
        if isinstance(block, Thinking | ToolCall) or noted(block, _WHOLE):
            items.append(_item(block))
        elif (own := noted(block, _OPENS)) is not None or not (
            items and isinstance(items[-1].get("content"), list) and "role" in items[-1]
        ):
            bare = isinstance(block, Text) and noted(block, _BARE) is not False
            body = cast(Text, block).text if bare else [_part(block, is_output=True)]
            items.append(with_extra({"role": "assistant", "content": body}, own))
        else:
            items[-1]["content"].append(_part(block, is_output=True))
    while items and items[-1].get("type") == "reasoning":  # it is refused without the item that it led to
        items.pop()
    return items


def _item(block: Block) -> Wire:
    kind = noted(block, "type")
    match block:
        case Thinking():
            summary = [{"type": "summary_text", "text": block.text}] if block.text else []
            plain: Wire = {"type": "reasoning", "summary": summary}
            plain |= {"encrypted_content": block.signature} if block.signature else {}
        case ToolCall() if kind in _ARGUMENTS and not block.arguments.startswith('{"shortened"'):
            plain = {
                "call_id": block.call_id,
                _ARGUMENTS[kind]: msgspec.json.decode(content.json_arguments(block.arguments)),
            }
        case ToolCall():
            key = "input" if kind == "custom_tool_call" else "arguments"
            plain = {
                "type": "function_call",
                "call_id": block.call_id,
                "name": block.tool,
                key: block.arguments,
            }
            if kind in _ARGUMENTS:  # shortened, which only a function's call can be
                return plain
        case _:
            return _part(block)
    return with_extra(plain, block.extra)


def _output(result: Message) -> Wire:
    body = _content(result)
    output = body[0] if noted(result, _BARE) and isinstance(body, list) else body
    return with_extra(
        {"type": "function_call_output", "call_id": result.call_id, "output": output}, result.extra
    )


def _content(message: Message) -> str | list[Wire]:
    bare = all(isinstance(block, Text) for block in message.blocks) and not (
        message.form and message.form.listed
    )
    return message.text if bare or not message.blocks else list(map(_part, message.blocks))


def _part(block: Block, *, is_output: bool = False) -> Wire:
    match block:
        case Text() if noted(block, "outcome"):
            plain: Wire = {"stdout": block.text}
        case Text():
            plain = {"type": "output_text" if is_output else "input_text", "text": block.text}
        case Image():
            plain = {"type": "input_image", "image_url": block.url, "detail": block.detail or "auto"}
        case Opaque():
            return cast(Wire, deepcopy(block.data))
        case _:
            raise InvalidInput("a call or reasoning is an item of its own, and no part of a message")
    return with_extra(plain, block.extra)


def to_tools(tools: Iterable[Wire]) -> list[Wire]:
    """From chat's `tools`. Unless told otherwise, this API makes every parameter required."""
    return [{"type": "function", **tool["function"], "strict": False} for tool in tools]
