"""Masks what differs between two runs of one call though nothing has changed: times, ids and durations."""

import re

from evolve import regex
from evolve.folds.results import uncoloured, unframed

_ENDS = 4000
"""Characters compared at each end of a long result."""

_UNIT = r"(?:[nµum]?s|(?-i:m)|h|(?:milli)?sec(?:ond)?s?|min(?:ute)?s?|hours?|毫?秒|分钟)"  # 5M is a size
_LABEL = (
    r"(?:p?pid|process|thread|goroutine|(?:request|req|trace|span|correlation|chunk|run|call)[ _-]?id|nonce"
    r"|seed|attempt|retry|try|tokens used|elapsed|duration|took|uptime|latency|time(?:stamp)?)(?:_\w{1,8})?"
)
_VOLATILE = regex.lazy(
    r"(?<![A-Za-z0-9])(?:"
    + "|".join(
        (
            r"\d{4}[-/]\d\d[-/]\d\d"
            r"(?:[T _]\d\d[:_-]\d\d(?:[:_-]\d\d)?(?:[._,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?)?",
            r"\d{4}年\d\d?月\d\d?日|\d\d?[时点]\d\d?分(?:\d\d?秒)?",
            r"\d{1,9}(?:\.\d{1,9})? ?(?:[kmg]i?)?(?:b|it|ops|req)/s\b",
            r"\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?|(?<!:)\d\d?:\d\d(?:\.\d{1,9})?(?![:\d])",
            r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|0x[0-9a-f]{4,16}|1[6-9]\d{8}(?:\d{3}|\.\d{1,9})?\b",
            r"(?=\d{0,63}[a-f])(?=[a-f]{0,63}\d)[0-9a-f]{6,64}\b",
            rf"(?:\d{{1,9}}(?:\.\d{{1,9}})? ?{_UNIT}(?![a-z]) ?){{1,3}}",
            rf"{_LABEL}[\"']?[ :=#]{{0,3}}[\"']?[a-z_-]{{0,12}}\d[\w.-]{{0,60}}",
            r"\d{1,9} (?:turns|tokens) (?:left|remaining|used)",
            r"(?:req|msg|toolu|call)[_-](?=[a-z]{0,40}\d)\w{6,60}|tmp[._-]?\w{6,12}\b|(?:pytest-|go-build)\d+",
        )
    )
    + ")",
    re.I,
)


def output(text: str) -> str:
    """A result without colours or its host's header, and without its middle if it is long."""
    text = unframed(text)[1]
    if len(text) > 2 * _ENDS:
        # Whole lines, so that a longer duration does not shift what is kept.
        head, tail = text[:_ENDS], text[-_ENDS:]
        text = (head.rpartition("\n")[0] or head) + "\n" + (tail.partition("\n")[2] or tail)
    return uncoloured(text)


def steady(text: str) -> str:
    """`text` without its volatile parts. Other numbers stay: a counter that moves is progress."""
    return " ".join(_VOLATILE.sub("# ", text).split())
