"""The one ruler: a CJK character is a token, any other a quarter, plus four a message."""

from evolve import regex

PER_MESSAGE = 4
PER_IMAGE = 1000
"""Providers bill an image by its area, not its bytes. This is about a screenshot's price."""

CJK = "\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff00-\uffef\U00020000-\U0003134f"
_CJK_RUNS = regex.lazy(f"[{CJK}]+")


def quarters(text: str) -> int:
    """Length in quarter tokens, which adds up exactly over the pieces of a text."""
    if text.isascii():
        return len(text)
    return len(text) + 3 * sum(map(len, _CJK_RUNS.findall(text)))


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
