"""Where a search matches in a text, so that the page can mark it and land on it."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import groupby

import re2

from evolve.errors import InvalidInput
from evolve.folds.words import STOP_WORDS
from evolve.projections.search.analysis import indexed, terms_in
from evolve.tokens import CJK

_WORD = re.compile(rf"([{CJK}]+)|[^\W_{CJK}]+")
_NEAR = 3000
"""Characters from a hit's start within which its match is."""


class Marker:
    def __init__(self, pattern: str, is_regex: bool) -> None:
        try:
            self._regex = re2.compile(f"(?im){pattern}") if is_regex and pattern else None
        except re2.error:
            raise InvalidInput("the address has a bad regex") from None
        asked = set(terms_in(indexed(pattern)))
        self._terms = asked.difference(terms_in(STOP_WORDS)) or asked
        self._has = cache(lambda word: not self._terms.isdisjoint(terms_in(indexed(word))))

    def pieces(self, text: str) -> Iterator[tuple[int, str, bool]]:
        """They add up to the text. Each has its start, and whether it matches."""
        done = 0
        for start, end in self._spans(text):
            yield from ((done, text[done:start], False), (start, text[start:end], True))
            done = end
        yield done, text[done:], False

    def landing(self, text: str, opening: str) -> int | None:
        """The first match in the hit that has this `opening`, if the text has that."""
        if not opening or (at := text.find(opening)) < 0:
            return None
        return next((at + start for start, _ in self._spans(text[at : at + _NEAR])), at)

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        if self._regex:
            yield from (match.span() for match in self._regex.finditer(text) if match.end() > match.start())
            return
        for match in _WORD.finditer(text):
            if not match[1]:
                yield from [match.span()] if self._has(match[0]) else []
                continue
            # These are indexed as pairs of characters, and a run of matching pairs is one mark.
            pieces = ((at, size) for at in range(*match.span()) for size in (1, 2))
            found = {
                at + n for at, size in pieces if text[at : at + size] in self._terms for n in range(size)
            }
            for matches, run in groupby(range(*match.span()), found.__contains__):
                if matches:
                    yield (places := list(run))[0], places[-1] + 1
