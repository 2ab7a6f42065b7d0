"""The words of a text, for search and for matching lessons alike."""

from functools import cache, lru_cache
from itertools import pairwise
from typing import Any
from unicodedata import normalize

from evolve import regex
from evolve.tokens import CJK

_WORDS = regex.lazy(rf"([{CJK}]+)|([^\W_{CJK}]+)")
_HUMP = regex.lazy(r"[A-Z](?:(?<=[a-z0-9].)|(?=[A-Z][a-z]{2}))")
_WORD_END = regex.lazy(r"[A-Za-z0-9]{0,60}")
_PARTS = regex.lazy(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_ACCENT = regex.lazy("[\u0300-\u036f]")
STOP_WORDS = """
a about after again all also am an and any are as at be because been before being but by can could
d did do does doing don for from had has have he her here him his how i if in into is it its just let
ll m me more my of on or our out please re s she should so some t than that the their them then there
these they this those to too up us ve very was we were what when where which while who why will with
would you your
"""


def words_in(text: str) -> list[str]:
    """In lower case and in order. Chinese has no spaces, so its words are pairs of characters."""
    words = []
    for run, word in _WORDS.findall(text.lower()):
        parts = "".join(character if character.isalnum() else " " for character in run).split()
        words += [word] if word else [a + b for part in parts for a, b in pairwise(part)]
        words += [part for part in parts if len(part) == 1]
    return words


@lru_cache(maxsize=2**14)
def stem(word: str) -> str:
    """By Snowball's rules for English."""
    return str(_stemmer().stemWord(word)) if word.isascii() else word


@cache
def _stemmer() -> Any:
    from Stemmer import Stemmer

    return Stemmer("english", 0)


def humps(text: str) -> str:
    """The parts of its camelCase names. They go behind the text, where they break up no phrase."""
    names, end = dict[str, None](), 0
    while hump := _HUMP.search(text, end):
        at = hump.start()
        before, after = _WORD_END.match(text[max(at - 40, end) : at][::-1]), _WORD_END.match(text, at)
        assert before and after
        end = after.end()
        names[text[at - before.end() : end]] = None
    parts = (_PARTS.findall(name) for name in names)
    return " ".join(" ".join(words) for words in parts if len(words) <= 8)  # more is base64


def unaccented(text: str) -> str:
    return text if text.isascii() else normalize("NFC", _ACCENT.sub("", normalize("NFKD", text)))
