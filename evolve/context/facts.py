"""What a run of messages comes down to. Facts add up, so a deeper summary never rereads its messages."""

from collections.abc import Sequence

from msgspec import Struct

from evolve.context.backlog import shortlist
from evolve.context.dialogue import Remark, remarks_in
from evolve.context.entries import Entry
from evolve.context.thinning import size_of, thinned

MOST_DIALOGUE = 48_000
"""Tokens that a summary can have of it. Facts hold somewhat more, and are then thinned to this."""
_FILES = 40


class Facts(Struct):
    messages: int = 0
    first_at: int | None = None
    last_at: int | None = None
    calls: int = 0
    remarks: list[Remark] = []
    changed: list[str] = []
    """The files, the latest last."""


def facts_of(entries: Sequence[Entry]) -> Facts:
    answers = [result.answer for entry in entries for result in entry.outcomes() if result.answer]
    changed = [path for a in answers if a.action.kind == "edit" and not a.failed for path in a.action.paths]
    times = entries[0].message.at, entries[-1].message.at
    return combined([Facts(len(entries), *times, len(answers), list(remarks_in(entries)), changed)])


def combined(parts: Sequence[Facts]) -> Facts:
    changed = dict.fromkeys(path[-200:] for part in reversed(parts) for path in reversed(part.changed))
    return Facts(
        sum(part.messages for part in parts),
        parts[0].first_at,
        parts[-1].last_at,
        sum(part.calls for part in parts),
        _dialogue(parts),
        list(changed)[:_FILES][::-1],
    )


def _dialogue(parts: Sequence[Facts]) -> list[Remark]:
    remarks, sizes = (
        [remark for part in parts for remark in part.remarks],
        [size_of(p.remarks) for p in parts],
    )
    if sum(sizes) <= 1.5 * MOST_DIALOGUE:
        return remarks
    # A live session adds a little to one large part. Many parts of one size are a backlog, with more to come.
    if sum(sizes) > 4 * max(sizes):
        return shortlist(remarks, 2 * MOST_DIALOGUE)
    return thinned(shortlist(remarks, 3 * MOST_DIALOGUE), MOST_DIALOGUE)
