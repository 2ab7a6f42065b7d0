"""Finds the line with which a host numbers its results, such as "Step 7 of 50", for it is never news."""

import re
from zlib import crc32

from msgspec import Struct

_EDGE = 2000
"""Characters at each end of a result in which its first and last lines are looked for."""
_COUNT = re.compile(r"([^\d]{1,40}+)(\d{1,6})")
_WORD = re.compile(r"\w")


class _Count(Struct):
    number: int
    call: int
    rest: int
    """The checksum of the result without the line."""
    hosts: bool
    """It went on counting when the call and the rest of the result changed, which progress does not."""


class StepCounters(Struct):
    counts: dict[str, _Count] = {}
    """The latest result's numbered first and last lines, by the words before the number."""

    def without(self, text: str, call: int) -> str:
        """`text`, the next result, without the host's line."""
        before, self.counts, kept = self.counts, {}, text
        for start, end in _edges(text):
            if match := _COUNT.match(text, start, end):
                rest = text[:start] + text[end:]
                now = _Count(int(match[2]), call, crc32(rest.encode(errors="replace")), False)
                if (last := before.get(match[1])) and abs(now.number - last.number) == 1:
                    now.hosts = last.hosts or (now.call != last.call and now.rest != last.rest)
                self.counts[match[1]] = now
                kept = rest if now.hosts else kept
        return kept


def _edges(text: str) -> list[tuple[int, int]]:
    """Where the first line and the last one with a word are, unless they are one."""
    first, end = text.find("\n", 0, _EDGE), len(text)
    while (start := text.rfind("\n", max(0, len(text) - _EDGE), end)) >= 0:
        if _WORD.search(text, start, end):
            return [(0, max(first, 0)), (start + 1, end)]
        end = start
    return []
