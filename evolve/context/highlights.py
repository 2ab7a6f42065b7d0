"""Single sentences and lines that are worth more than the messages around them."""

import re

from evolve.context.reducers.kinds import SOURCE_FILE
from evolve.regex import lazy
from evolve.tokens import shorten

_SCANNED = 100_000
_SENTENCE_END = lazy(r"(?<=[.!?])\s+|\n|(?<=[。！？])")
_CONCLUDES = lazy(
    r"\b(?:(?:I|we)(?:'ve| have)? (?:decided|chose|chosen|settled on|opted|agreed)"
    r"|(?:I|we)(?:'ll| will) go with|decision(?: is|:)"
    r"|(?:root cause|the (?:real|actual|underlying) (?:issue|problem|cause|bug))(?: is| was|:)"
    r"|(?<!if )it turns out)"
    r"|(?:我|我们)(?:决定|选择了)|根本原因",
    re.I,
)
_LEVELLED = lazy(
    r"^[^\w\n]{0,2}(?:\d[\d:.,/TZ+ -]{3,35}[\]|]? ?)?\[?(?:ERROR|FATAL|CRITICAL|PANIC)\b.{10,}", re.M
)
_FEW = 3


def conclusions_in(text: str) -> list[str]:
    """Sentences in which the agent states a decision or a cause. Later turns take these for granted."""
    if not _CONCLUDES.search(text := text[:_SCANNED]):
        return []
    sentences = [sentence.replace("**", "").strip("-*# ") for sentence in _SENTENCE_END.split(text)]
    whole = [s for s in sentences if _CONCLUDES.search(s) and not s.endswith((":", "?", "？"))]
    return [shorten(sentence, 50) for sentence in whole[:2]]


def logged_errors_in(text: str, file: str) -> list[str]:
    """The errors in a log that was read successfully, if they are few enough to stand out."""
    lines = [] if SOURCE_FILE.search(file) else _LEVELLED.findall(text[:_SCANNED])
    return [shorten(line, 35) for line in lines] if len(lines) <= _FEW else []
