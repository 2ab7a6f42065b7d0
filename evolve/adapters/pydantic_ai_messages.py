"""pydantic-ai's messages to and from the log's, by way of their JSON form."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeGuard

import msgspec
from pydantic_ai.messages import (
    BinaryContent,
    ImageUrl,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    RetryFeedbackPart,
    SystemPromptPart,
    TextContent,
    ToolReturnPart,
    UserPromptPart,
)

from evolve.adapters.relay import reported
from evolve.events import Block, Form, Image, Message, Opaque, Origin, Role, Text, Thinking, ToolCall
from evolve.folds.actions import parse_arguments
from evolve.formats import content
from evolve.formats.dialects import Given, by_author
from evolve.formats.extras import OURS, Wire, in_dialect, marked, noted, with_extra, without, without_nulls
from evolve.formats.fields import scrub

Spoken = SystemPromptPart | UserPromptPart | RetryFeedbackPart | ToolReturnPart
"""The parts of a request that are conversation. The others are the framework's state."""

_RESPONSE, _PART = f"{OURS}response", f"{OURS}part"
"""On a response's last block, its own fields; on a text, the part of which it is the wording."""
_OF_RESPONSE = "model_name", "provider_name", "provider_url", "provider_details"
"""Without its id, from which a provider would go on in place of the context."""


def items_of(history: Iterable[ModelMessage]) -> list[Spoken | ModelResponse]:
    """Each is one message of the log's."""
    items: list[Spoken | ModelResponse] = []
    for message in history:
        items += (
            [message] if isinstance(message, ModelResponse) else [p for p in message.parts if is_spoken(p)]
        )
    return items


def is_spoken(part: object) -> TypeGuard[Spoken]:
    return isinstance(part, Spoken) and getattr(part, "scope", None) != "request"


def read(item: Spoken | ModelResponse) -> Given:
    match item:
        case ModelResponse():
            return _from_response(item)
        case UserPromptPart():
            listed = not isinstance(item.content, str)
            blocks = _blocks(item.content if listed else [item.content])
            return Given(by_author(_message("user", "human", blocks, listed=listed)))
        case SystemPromptPart():
            own = {_PART: without(_dumped(item), "content", "metadata", "timestamp")}
            return Given([_message("system", "harness", [Text(scrub(item.content), own)])])
        case RetryFeedbackPart():
            own = {_PART: without(_dumped(item), "timestamp")}
            return Given([_message("user", "harness", [Text(scrub(item.model_response()), own)])])
    return Given([_from_return(item)])


def _message(role: Role, origin: Origin, blocks: Iterable[Block], **form: Any) -> Message:
    return Message(id="", role=role, origin=origin, blocks=tuple(blocks), form=Form("pydantic-ai", **form))


def _dump(message: ModelMessage) -> Wire:
    dumped: Wire = scrub(ModelMessagesTypeAdapter.dump_python([message], mode="json")[0])
    return dumped


def _dumped(part: ModelRequestPart) -> Wire:
    return without_nulls(_dump(ModelRequest([part]))["parts"][0])


def _blocks(items: Iterable[Any]) -> Iterator[Block]:
    for item in items:
        if isinstance(item, str | TextContent):
            yield Text(scrub(item if isinstance(item, str) else item.content))
            continue
        dumped = without_nulls(_dumped(UserPromptPart([item]))["content"][0])
        if isinstance(item, ImageUrl):
            yield Image(item.url, extra=without(dumped, "url"))
        elif isinstance(item, BinaryContent) and item.is_image:
            yield Image(item.data_uri, extra=without(dumped, "data"))
        else:
            yield Opaque(dumped)


def _from_return(part: ToolReturnPart) -> Message:
    """As the model is shown it. Its `metadata` is the application's."""
    shown = part.content_items(mode="str", wrap_if_error=False) if part.files else None
    plain = ToolReturnPart(part.tool_name, "", outcome=part.outcome, retry=part.retry)
    extra = without(_dumped(plain), "part_kind", "tool_name", "tool_call_id", "content", "timestamp")
    extra = without_nulls(extra | {"tool_kind": part.tool_kind})
    return msgspec.structs.replace(
        _message("tool", "tool", _blocks(shown or [part.model_response_str(wrap_if_error=False)])),
        call_id=part.tool_call_id,
        is_error=part.outcome in ("failed", "retried") or None,
        extra=None if extra == {"outcome": "success"} else extra,
    )


def _from_response(response: ModelResponse) -> Given:
    dumped, model, used = _dump(replace(response, metadata=None)), response.model_name, response.usage
    of_claude = response.provider_name == "anthropic" or "claude" in (model or "")
    blocks = [_from_part(without_nulls(part), of_claude) for part in dumped["parts"]]
    own = {_RESPONSE: without_nulls({key: dumped[key] for key in _OF_RESPONSE})}
    blocks[-1:] = [marked(block, own) for block in blocks[-1:]]
    usage = reported(used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens)
    return Given([_message("assistant", "model", blocks, model=model)], usage, model)


def _from_part(part: Wire, of_claude: bool) -> Block:
    """Only Claude's signature is the block's own, since only that expires."""
    rest = without(part, "part_kind", "content", "tool_name", "tool_call_id", "args")
    match part["part_kind"]:
        case "text":
            return Text(part["content"], rest or None)
        case "thinking":
            signature = rest.pop("signature", "") if of_claude else ""
            return Thinking(part["content"], signature, rest or None)
        case "tool-call":
            return marked(content.call(part["tool_call_id"], part["tool_name"], part.get("args")), rest)
    return Opaque(part)


def to_request(opening: Sequence[Any], shown: Iterable[Message]) -> list[ModelMessage]:
    written: list[Wire] = [{"kind": "request", "parts": list(map(_dumped, opening))}] if opening else []
    tools: dict[str | None, str] = {}
    for message in (in_dialect(message, "pydantic-ai") for message in shown):
        if message.role == "assistant":
            tools |= {call.call_id: call.tool for call in message.calls}
            fields = noted(message.blocks[-1], _RESPONSE) or {}
            written.append(fields | {"kind": "response", "parts": list(map(_response_part, message.blocks))})
        elif written and written[-1]["kind"] == "request":
            written[-1]["parts"].append(_request_part(message, tools))
        else:
            written.append({"kind": "request", "parts": [_request_part(message, tools)]})
    return ModelMessagesTypeAdapter.validate_json(msgspec.json.encode(written))


def _request_part(message: Message, tools: dict[str | None, str]) -> Wire:
    if message.blocks and (own := noted(message.blocks[0], _PART)):
        return {"content": message.text, **own}
    bare = all(isinstance(b, Text) for b in message.blocks) and not (message.form and message.form.listed)
    body: Any = message.text if bare else list(map(_content, message.blocks))
    if message.role != "tool":
        return {"part_kind": f"{message.role}-prompt", "content": body}
    extra = message.extra or {"outcome": "failed" if message.is_error else "success"}
    if "tool_kind" in extra and (typed := parse_arguments(message.text)):  # the framework reads these back
        body = typed
    else:
        extra = without(extra, "tool_kind")
    call = {"tool_name": tools[message.call_id], "tool_call_id": message.call_id}
    return with_extra({"part_kind": "tool-return", "content": body} | call, extra)


def _content(block: Block) -> Any:
    match block:
        case Image() if block.url.startswith("data:") and noted(block, "kind") != "image-url":
            kind, _, data = block.url.removeprefix("data:").partition(";base64,")
            return with_extra({"kind": "binary", "media_type": kind, "data": data}, block.extra)
        case Image():
            return with_extra({"kind": "image-url", "url": block.url}, block.extra)
        case Opaque():
            return block.data
    return getattr(block, "text", "")


def _response_part(block: Block) -> Any:
    match block:
        case Text():
            plain: Wire = {"part_kind": "text", "content": block.text}
        case Thinking():
            plain = {"part_kind": "thinking", "content": block.text, "signature": block.signature or None}
        case ToolCall():
            call = {"tool_name": block.tool, "tool_call_id": block.call_id}
            plain = {"part_kind": "tool-call", "args": content.json_arguments(block.arguments)} | call
        case Image():
            return {"part_kind": "file", "content": _content(block)}
        case Opaque():
            return block.data
    return with_extra(plain, block.extra)
