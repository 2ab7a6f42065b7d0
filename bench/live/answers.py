"""Checking an answer's facts, and comparing two answers."""

import re
import unicodedata
from collections import Counter
from difflib import unified_diff
from itertools import pairwise


def _normal(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def states(answer: str, value: str) -> bool:
    """As a whole value, in any letter case: 12 is not in 120, 1.12, 12,000 or A-12."""
    value = _normal(value)
    version = "v?" if re.fullmatch(r"\d+(\.\d+)+", value) else ""
    before, after = r"(?<!\w)(?<!\w[.-])(?<!\d,(?=\d))", r"(?!\w|[.-]\w|(?<=\d),\d)"
    # Only ASCII continues a value, since Chinese puts no spaces around one.
    return bool(re.search(before + version + re.escape(value) + after, _normal(answer), re.ASCII))


def similarity(one: str, other: str) -> float:
    """Dice's coefficient of the character bigrams, without case or repeated spaces."""
    first, second = (Counter(pairwise(_normal(text))) for text in (one, other))
    if not (total := first.total() + second.total()):
        return float(_normal(one) == _normal(other))
    return round(2 * (first & second).total() / total, 4)


def lines_only_in(answer: str, other: str) -> list[str]:
    shared = {"", *map(_normal, other.splitlines())}
    return [line for line in answer.splitlines() if _normal(line) not in shared]


def whole_diff(off: str, on: str) -> list[str]:
    """Every line of both, behind `-`, `+` or a space."""
    lines = list(unified_diff(off.splitlines(), on.splitlines(), n=len(off) + len(on), lineterm=""))
    return lines[3:] or [f" {line}" for line in on.splitlines()]
