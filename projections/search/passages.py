"""Cuts the tables' messages and summaries into the passages that the index holds."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec import Struct

from evolve.folds.credentials import Span
from evolve.folds.filed_secrets import in_tables

if TYPE_CHECKING:
    from evolve.projections.tables import MessageRow, SummaryRow

_SIZE, _LEAD = 1200, 80
"""Characters."""


class Passage(Struct, frozen=True, array_like=True):
    id: str
    session_id: str
    seq: int
    turn: int
    origin: str
    kind: str
    """`asks` for a person's text, `answers` for a reply that ends a turn, `passing` for one between calls,
    and `other` for all that is not the dialogue."""
    at: int | None
    sender: str | None
    start: int
    """Where `text` begins in its message."""
    line: int | None
    text: str
    is_last: bool
    lead: str = ""
    """What precedes it, which may tell that the passage opens with a secret."""
    secrets: tuple[Span, ...] = ()
    """Where its message has those of its cells that a table's header gives away."""

    @property
    def is_spoken(self) -> bool:
        return self.kind != "other"


def of_message(row: "MessageRow") -> Iterator[Passage]:
    if row.origin == "evolve":
        return
    kind = {"human": "asks", "model": "passing" if row.calls else "answers"}.get(row.origin, "other")
    place = row.message_id, row.session_id, row.seq, row.turn, row.origin
    for start, line, text, is_last, lead, secrets in _pieces(row.text, overlap=kind != "other"):
        yield Passage(*place, kind, row.created_at, row.sender, start, line, text, is_last, lead, secrets)
    for part in filter(None, (row.calls, row.thinking)):
        for start, _, text, is_last, lead, secrets in _pieces(part, overlap=False):
            yield Passage(*place, "other", row.created_at, None, start, None, text, is_last, lead, secrets)


def of_summary(row: "SummaryRow") -> Iterator[Passage]:
    place = row.summary_id, row.session_id, row.seq, 0, "summary", "other", row.created_at, None
    for start, _, text, is_last, lead, secrets in _pieces(row.text, overlap=False):
        yield Passage(*place, start, None, text, is_last, lead, secrets)


def _pieces(text: str, *, overlap: bool) -> Iterator[tuple[int, int, str, bool, str, tuple[Span, ...]]]:
    """They part at a paragraph, a line, a sentence or a word. A phrase across two is in one of them whole."""
    start, line = 0, 1
    cells = in_tables(text) if len(text) > _SIZE else ()
    while start < len(text):
        end = (
            len(text)
            if len(text) - start <= 1.3 * _SIZE
            else _break(text, start + _SIZE * 2 // 3, start + _SIZE)
        )
        if not text[start:end].isspace():
            lead = text[max(start - _LEAD, 0) : start]
            secrets = cells[
                bisect_left(cells, start, key=lambda cell: cell[1]) : bisect_left(cells, (end, 0))
            ]
            yield start, line, text[start:end], end == len(text), lead, secrets
        if end == len(text):
            return
        if overlap:
            end = _break(text, (start + end) // 2, end - _LEAD * 2)
        elif text[end - 1] != "\n":
            end = _break(text, end - 2 * _LEAD, end - _LEAD)
        start, line = end, line + text.count("\n", start, end)


def _break(text: str, least: int, most: int) -> int:
    for mark in ("\n\n", "\n", ". ", "。", " "):
        if (at := text.rfind(mark, least, most)) >= 0:
            return at + len(mark)
    return most
