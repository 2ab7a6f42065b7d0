"""What a run of messages comes down to. Facts add up, so a deeper summary never rereads its messages."""

from collections.abc import Sequence

from msgspec import Struct

from evolve.context.dialogue import Remark, remarks_in
from evolve.context.entries import Entry
from evolve.context.thinning import size_of, thinned

MOST_DIALOGUE = 48_000
"""Tokens that a summary can have of it. Facts hold up to half as much again, and are then thinned to this."""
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
    remarks = [remark for part in parts for remark in part.remarks]
    changed = dict.fromkeys(path[-200:] for part in reversed(parts) for path in reversed(part.changed))
    return Facts(
        sum(part.messages for part in parts),
        parts[0].first_at,
        parts[-1].last_at,
        sum(part.calls for part in parts),
        thinned(remarks, MOST_DIALOGUE) if size_of(remarks) > 1.5 * MOST_DIALOGUE else remarks,
        list(changed)[:_FILES][::-1],
    )
