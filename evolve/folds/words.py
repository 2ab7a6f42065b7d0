"""The words of a text, for search and for matching lessons alike."""

from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

from evolve import regex
from evolve.tokens import CJK

_WORDS = regex.lazy(rf"([{CJK}]+)|([^\W_{CJK}]+)")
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
