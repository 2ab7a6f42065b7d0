"""The three protocols of the Python API: telling them apart, and going from any of them to any other."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from msgspec import structs

from evolve.errors import InvalidInput
from evolve.events import Block, Dialect, Message, Origin, Text
from evolve.formats import anthropic, breakpoints, content, fields, openai, response_items
from evolve.formats.authors import split_by_author
from evolve.formats.extras import Wire

_ONLY_ANTHROPIC = {"tool_use", "tool_result", "thinking", "redacted_thinking", "image", "server_tool_use"}
_ONLY_CHAT = {"tool_calls", "tool_call_id", "function_call", "reasoning_content", "thinking_blocks"}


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
                [piece for message in _decoded(given, dialect) for piece in _by_author(message, origin)]
            )
        case _:
            raise InvalidInput(f"a message is a dict with a role and content, not {type(given).__name__}")
    model = fields.text(given.get("model"))
    return Given([content.formed(piece, model=model) for piece in pieces], given.get("usage"), model)


def _decoded(given: Wire, dialect: Dialect) -> list[Message]:
    kinds = {str(fields.table(part).get("type")) for part in fields.items(given.get("content"))}
    is_item = "type" in given and ("role" not in given or given["type"] == "message")
    if given.keys() & _ONLY_CHAT or (
        given.get("role") not in ("user", "assistant", "system", "developer") and not is_item
    ):
        return [openai.from_chat(given)]
    if kinds & _ONLY_ANTHROPIC:
        return anthropic.from_message(given)
    if "text" not in kinds and (
        is_item or kinds & {"input_text", "output_text", "input_image", "input_file"}
    ):
        return [response_items.from_item(given)]
    if dialect == "anthropic" and "image_url" not in kinds and given["role"] != "developer":
        return anthropic.from_message(given)
    if dialect == "responses" and not kinds:
        return [response_items.from_item(given)]
    return [openai.from_chat(given)]


def _by_author(message: Message, origin: Origin | None) -> Iterator[Message]:
    """In pieces where a harness put its text into the user's message, unless the caller names the origin."""
    if message.origin != "human" or origin or not message.blocks:
        yield structs.replace(message, origin=origin) if origin and message.role == "user" else message
        return
    parts: list[tuple[Origin, Block, bool]] = []
    for block in message.blocks:
        split = list(split_by_author(block, "human"))
        parts += [
            (who, structs.replace(part, extra=block.extra), n > 0) for n, (who, part) in enumerate(split)
        ]
    for index, (who, group) in enumerate(groupby(parts, lambda part: part[0])):
        run, blocks = list(group), list[Block]()
        for _, block, goes_on in run:
            blocks = _joined(blocks, [block], goes_on)
        piece = structs.replace(message, origin=who, blocks=tuple(blocks))
        yield (
            content.formed(piece, joins="text" if run[0][2] else "message")
            if index
            else content.formed(piece)
            if len(run) < len(parts)
            else piece
        )


def _joined(blocks: Sequence[Block], more: Sequence[Block], in_text: bool) -> list[Block]:
    if (
        in_text
        and blocks
        and more
        and isinstance(last := blocks[-1], Text)
        and isinstance(first := more[0], Text)
    ):
        return [*blocks[:-1], structs.replace(last, text=last.text + first.text), *more[1:]]
    return [*blocks, *more]


def rejoined(messages: Iterable[Message]) -> list[Message]:
    """With the pieces of a user's message as one again."""
    whole: list[Message] = []
    for message in messages:
        joins = message.form and message.role == "user" and message.form.joins
        if joins and whole and whole[-1].form and whole[-1].role == "user":
            blocks = _joined(whole[-1].blocks, message.blocks, joins == "text")
            whole[-1] = structs.replace(whole[-1], blocks=tuple(blocks))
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
