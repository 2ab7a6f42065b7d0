"""The one ruler: a CJK character is a token, any other a quarter, plus four a message."""

from typing import Any

import msgspec

from evolve import regex
from evolve.events import Image, Message, Text, Thinking, ToolCall

PER_MESSAGE = 4
PER_IMAGE = 1000
"""Providers bill an image by its area, not its bytes. This is about a screenshot's price."""

CJK = "\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff00-\uffef\U00020000-\U0003134f"
_CJK_RUNS = regex.lazy(f"[{CJK}]+")
SHAPES = bytes(
    ord("0" if c.isdigit() else "a" if c.islower() else "A" if c.isupper() else " ")
    for c in map(bytes, zip(range(256), strict=True))
)
"""Translates each byte to `0`, `a`, `A` or a space."""
_ASCII = bytes(range(128))
_MARKS = b'"{}[]()<>;:|&^%$@!~'
"""Not those that draw a rule, since a run of one of them is a single token."""


def quarters(text: str) -> int:
    """Length in quarter tokens, which adds up exactly over the pieces of a text."""
    if text.isascii():
        return len(text)
    # Mostly a few arrows or quotes, and the pattern would take ten times as long to pass over the rest.
    rare = text.encode(errors="replace").translate(None, _ASCII).decode()
    return len(text) + 3 * sum(map(len, _CJK_RUNS.findall(rare)))


def tokens(text: str) -> int:
    return (quarters(text) + 3) // 4


def head(text: str, limit: int) -> str:
    """The start of `text`, as much as fits in `limit` tokens."""
    text = text[: 4 * max(limit, 0)]
    while text and (excess := quarters(text) - 4 * limit) > 0:
        text = text[: -((excess + 3) // 4)]
    return text


def tail(text: str, limit: int) -> str:
    """The end of `text`, as much as fits in `limit` tokens."""
    return head(text[-4 * limit :][::-1], limit)[::-1]


def shorten(text: str, limit: int) -> str:
    """`text` on one line of at most `limit` tokens."""
    line = " ".join(text[: 16 * limit].split())
    return line if tokens(line) <= limit and len(text) <= 16 * limit else head(line, limit - 1) + "…"


def size(message: Message) -> int:
    """The message's tokens by the ruler, counting all that is sent with it."""
    total = 0
    for block in message.blocks:
        if isinstance(block, (Text, Thinking)):  # a union would be built anew for each block
            total += quarters(block.text) + 1  # and the newline that joins it to the next
        elif isinstance(block, ToolCall):
            total += quarters(block.tool) + quarters(block.arguments) + 2
        elif isinstance(block, Image) or (isinstance(block.data, dict) and block.data.get("type") == "image"):
            total += 4 * PER_IMAGE
        else:
            total += quarters(_as_text(block.data))
    if message.extra:
        total += sum(quarters(_as_text(value)) for value in message.extra.values())
    return PER_MESSAGE + (total + 2) // 4


def _as_text(data: Any) -> str:
    return data if isinstance(data, str) else msgspec.json.encode({} if data is None else data).decode()


def surplus(text: str) -> int:
    """How many more tokens than the ruler's a provider may count. Ordinary prose and code have none.

    Tokenisers part a text wherever digits begin or case changes, as all through numbers, hex and base64.
    """
    data = text.encode(errors="replace")
    kinds, length = data.translate(SHAPES), quarters(text)
    numbers = kinds.count(b"0") / 8 + 1.7 * (kinds.count(b"a0") + kinds.count(b"A0") + kinds.count(b" 0"))
    rare = (len(data) - len(text) - (length - len(text)) * 2 // 3) / 4  # other scripts, and symbols
    rare += 2 * data.count(0xF0)  # emoji
    marks = max(len(data) - len(data.translate(None, _MARKS)) - length / 6, 0)  # beyond what code has
    return max(int(numbers + 2 * kinds.count(b"aA") + rare + 1.5 * marks - length / 16), 0)
