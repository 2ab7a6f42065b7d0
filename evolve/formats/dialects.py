"""The three protocols of the Python API: telling them apart, and going from any of them to any other."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from msgspec import structs

from evolve import regex
from evolve.errors import InvalidInput
from evolve.events import Block, Dialect, Message, Origin, Text
from evolve.formats import anthropic, breakpoints, content, fields, openai, response_items
from evolve.formats.authors import split_by_author
from evolve.formats.extras import Wire

_ONLY_ANTHROPIC = {"tool_use", "tool_result", "thinking", "redacted_thinking", "image", "server_tool_use"}
_ONLY_RESPONSES = {"input_text", "output_text", "input_image", "input_file"}
_ONLY_CHAT = {"tool_calls", "tool_call_id", "function_call", "reasoning_content", "thinking_blocks"}
_NO_ITEM = regex.lazy(
    r"text|human|ai|system|tool|(?:input|output)_\w+|(?:response\.|message_|content_block_).+"
)
"""Types of blocks, of LangChain's messages and of a stream's events, which would pass for unknown items."""


class Given(NamedTuple):
    """What a caller appended."""

    pieces: list[Message]
    usage: Any = None
    """If it was a provider's whole response, as also the model."""
    model: str | None = None


def read(given: Any, dialect: Dialect, origin: Origin | None = None) -> Given:
    """A message, an item, a list of them or a whole response. `dialect` decides where its form does not."""
    match given:
        case list():
            return Given([piece for item in given for piece in read(item, dialect, origin).pieces])
        case {"choices": [{"message": {**message}}, *_]}:
            pieces = [openai.from_chat(fields.table(message))]
        case {"output": list(items)} if "type" not in given and "role" not in given:
            pieces = [response_items.from_item(fields.table(item)) for item in items]
        case {"role": "assistant", "content": body} if given.keys() >= {"model", "usage"}:
            pieces = [anthropic.from_assistant(body)]
        case dict():
            return Given(
                [piece for message in _decoded(given, dialect) for piece in by_author(message, origin)]
            )
        case _:
            raise InvalidInput(f"a message is a dict with a role and content, not {type(given).__name__}")
    model = fields.text(given.get("model"))
    return Given([content.formed(piece, model=model) for piece in pieces], given.get("usage"), model)


def _decoded(given: Wire, dialect: Dialect) -> list[Message]:
    kind, role = str(given.get("type")), given.get("role")
    if "role" not in given and (kind in _ONLY_ANTHROPIC or _NO_ITEM.fullmatch(kind)):
        raise InvalidInput(f"a {kind!r:.40} is no message: give one with a role, or the whole response")
    kinds = {str(fields.table(part).get("type")) for part in fields.items(given.get("content"))}
    is_item = "type" in given and ("role" not in given or kind == "message")
    if given.keys() & _ONLY_CHAT or not (is_item or role in ("user", "assistant", "system", "developer")):
        return [openai.from_chat(given)]
    if kinds & _ONLY_ANTHROPIC:
        return anthropic.from_message(given)
    if "text" not in kinds and (is_item or kinds & _ONLY_RESPONSES):
        return [response_items.from_item(given)]
    if dialect == "anthropic" and "image_url" not in kinds and role != "developer":
        return anthropic.from_message(given)
    if dialect == "responses" and not kinds:
        return [response_items.from_item(given)]
    return [openai.from_chat(given)]


def by_author(message: Message, origin: Origin | None = None) -> list[Message]:
    """In pieces where a harness put its text into the user's message, unless the caller names the origin."""
    if origin and message.role == "user":
        return [structs.replace(message, origin=origin)]
    if message.origin != "human" or not message.blocks:
        return [message]
    pieces: list[Message] = []
    for block in message.blocks:
        for index, (who, part) in enumerate(split_by_author(block, "human")):
            blocks, in_text = (structs.replace(part, extra=block.extra),), index > 0
            if not pieces:
                pieces.append(structs.replace(message, origin=who, blocks=blocks))
            elif pieces[-1].origin == who:
                pieces[-1] = _joined(pieces[-1], blocks, in_text)
            else:
                pieces[0] = content.formed(pieces[0])
                piece = structs.replace(message, origin=who, blocks=blocks)
                pieces.append(content.formed(piece, joins="text" if in_text else "message"))
    return pieces


def _joined(message: Message, more: Sequence[Block], in_text: bool) -> Message:
    blocks = (*message.blocks, *more)
    match message.blocks, more:
        case [*before, Text() as last], [Text() as first, *after] if in_text:
            blocks = (*before, structs.replace(last, text=last.text + first.text), *after)
    return structs.replace(message, blocks=blocks)


def rejoined(messages: Iterable[Message]) -> list[Message]:
    """With the pieces of a user's message as one again."""
    whole: list[Message] = []
    for message in messages:
        joins = message.form and message.role == "user" and message.form.joins
        if joins and whole and whole[-1].form and whole[-1].role == "user":
            whole[-1] = _joined(whole[-1], message.blocks, joins == "text")
        else:
            whole.append(message)
    return whole


def request(messages: Iterable[Message], dialect: Dialect) -> Wire:
    """Its `messages`, and for Anthropic its `system`."""
    whole = rejoined(messages)
    if dialect == "anthropic":
        breakpoints.mark(found := anthropic.to_request(whole))
        return found
    return {
        "messages": list(openai.to_messages(whole) if dialect == "openai" else response_items.to_items(whole))
    }


def tools(schemas: list[Wire], dialect: Dialect) -> list[Wire]:
    if dialect == "openai":
        return schemas
    return anthropic.to_tools(schemas) if dialect == "anthropic" else response_items.to_tools(schemas)
