"""Keeps whatever a protocol's object has beyond evolve's plain form of it, so no field need be known."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any, TypeVar

from msgspec import structs

from evolve.events import Block, Dialect, Extra, Framework, Message, Opaque, Text, Thinking

Wire = dict[str, Any]
_Kept = TypeVar("_Kept", bound=Block | Message)

OURS = "evolve:"
"""Opens the keys of an `extra` that say how to write the object, and are not written."""
_ABSENT = f"{OURS}absent"


def extra_of(plain: Wire, given: Mapping[str, Any]) -> Wire:
    extra = {
        key: extra_of(plain[key], value) if type(plain.get(key)) is type(value) is dict else value
        for key, value in given.items()
        if key not in plain or plain[key] != value
    }
    absent = [key for key in plain if key not in given]
    return extra | {_ABSENT: absent} if absent else extra


def with_extra(plain: Wire, extra: Extra) -> Wire:
    """Changes `plain`."""
    if extra:
        for key, value in extra.items():
            if type(plain.get(key)) is type(value) is dict:
                with_extra(plain[key], value)
            elif not key.startswith(OURS):
                plain[key] = value if isinstance(value, str) else deepcopy(value)
        for key in extra.get(_ABSENT, ()):
            plain.pop(key, None)
    return plain


def kept(decoded: _Kept, given: Any, encode: Callable[[_Kept], Wire]) -> _Kept:
    """With the `extra` by which `encode` gives that back. The type goes first: the form may follow it."""
    if not isinstance(given, dict) or isinstance(decoded, Opaque):
        return decoded
    if "type" in given and given["type"] != encode(decoded).get("type"):
        decoded = marked(decoded, {"type": given["type"]})
    return marked(decoded, extra_of(encode(decoded), given))


def marked(decoded: _Kept, more: Wire) -> _Kept:
    return structs.replace(decoded, extra=(decoded.extra or {}) | more) if more else decoded


def noted(decoded: Block | Message, key: str) -> Any:
    return decoded.extra.get(key) if decoded.extra else None


def without(given: Wire, *keys: str) -> Wire:
    return {key: value for key, value in given.items() if key not in keys}


def without_nulls(given: Wire) -> Wire:
    """`model_dump()` fills an object's unset fields with null, which providers refuse as input."""
    return {key: value for key, value in given.items() if value is not None}


def in_dialect(message: Message, dialect: Dialect | Framework) -> Message:
    """Less what only another protocol would take."""
    own = message.form.dialect if message.form else "openai"
    if own == dialect:
        return message
    blocks: list[Block] = []
    for block in message.blocks:
        if isinstance(block, Opaque):
            blocks += (
                [] if message.role == "assistant" else [Text("[an attachment that cannot be shown here]")]
            )
        elif not isinstance(block, Thinking):
            blocks.append(structs.replace(block, extra=None) if block.extra else block)
        elif {own, dialect} == {"openai", "anthropic"}:
            blocks.append(block)
    form = message.form and structs.replace(message.form, listed=False)
    return structs.replace(message, blocks=tuple(blocks), extra=None, form=form)
