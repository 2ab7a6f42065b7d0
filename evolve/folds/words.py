"""The words of a text, for search and for matching lessons alike."""

from functools import cache, lru_cache
from itertools import pairwise
from typing import Any
from unicodedata import normalize

from evolve import regex
from evolve.tokens import CJK, SHAPES

_WORDS = regex.lazy(rf"([{CJK}]+)|([^\W_{CJK}]+)")
_HUMP = regex.lazy(r"A(?:(?<=[a0].)|(?=Aaa))")
"""In a text's shape, where it is found far sooner than any of 26 capitals."""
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
    names, end, shape = dict[str, None](), 0, text.encode("ascii", "replace").translate(SHAPES).decode()
    while hump := _HUMP.search(shape, end):
        at = hump.start()
        start = max(shape.rfind(" ", max(at - 40, end), at) + 1, at - 40, end)
        end = space if (space := shape.find(" ", at, at + 60)) >= 0 else at + 60
        names[text[start:end]] = None
    parts = (_PARTS.findall(name) for name in names)
    return " ".join(" ".join(words) for words in parts if len(words) <= 8)  # more is base64


def unaccented(text: str) -> str:
    return text if text.isascii() else normalize("NFC", _ACCENT.sub("", normalize("NFKD", text)))
