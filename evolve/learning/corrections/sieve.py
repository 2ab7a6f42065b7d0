"""Rules out most of many patterns in one pass over a text, where `re` would take a pass for each."""

import re
from collections.abc import Iterable

import re2

_PIECE = re.compile(r"\\.|\[(?:\\.|[^\]\\])*\]|\(\?<?[=!]|[*+?]\+|\{\d+,\d+\}|.", re.S)
_ANY = "(?s:.)"
_WIDER = {r"\w": r"[\w\x{80}-\x{10FFFF}]", r"\d": r"[\d\x{80}-\x{10FFFF}]", r"\s": "[^!-~]", r"\b": ""}
"""RE2's classes know only ASCII."""


class Sieve:
    """For patterns whose only flag is `re.M`."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._set = re2.Set.SearchSet()
        for pattern in patterns:
            self._set.Add(f"(?m){_loosened(pattern)}")
        self._set.Compile()

    def possible(self, text: str) -> list[int]:
        """The places, in order, of all the patterns that match, and of a few that do not."""
        return sorted(self._set.Match(text.encode(errors="replace")) or ())


def _loosened(pattern: str) -> str:
    """A pattern that RE2 takes, and that matches whatever this one does. It never looks around or counts."""
    kept, depth = [], 0
    for piece in _PIECE.findall(pattern):
        if depth or piece.startswith("(?"):
            depth += (piece[0] == "(") - (piece == ")")
        elif piece[0] == "[":
            kept.append(_ANY if re.search(r"\\[wdsWDS]", piece) else piece)
        elif piece[0] == "{" and piece[1:]:
            kept.append("*" if piece.startswith("{0,") else "+")
        else:
            kept.append(piece[0] if piece[0] in "*+?" else _WIDER.get(piece, piece))
    return "".join(kept)
