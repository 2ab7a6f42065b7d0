"""The built-in summariser: what lies under a summary, and the dialogue in it, within a size."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from evolve.context.backlog import shortlist
from evolve.context.dialogue import Remark, shown
from evolve.context.facts import Facts
from evolve.context.quoting import inert
from evolve.context.thinning import thinned
from evolve.tokens import shorten, tokens


def summarise(facts: Facts, limit: int, later: Sequence[Remark] = (), *, rough: bool = False) -> str:
    """At most `limit` tokens, or else only its first line. A `rough` one has only whole messages."""
    opening = _opening(facts, limit // 10)
    room = allowed = limit - tokens(opening)
    while room > 0:
        kept = shortlist(facts.remarks, room) if rough else thinned(facts.remarks, room, later)
        text = "\n".join(shown(kept))
        if (size := tokens(text)) < allowed:
            return f"{opening}\n{text}".rstrip()
        room = min(room * allowed // size, room) * 49 // 50  # escapes take room too
    return opening


def _opening(facts: Facts, limit: int) -> str:
    """What an expansion would bring beyond the dialogue."""

    def when(at: int) -> str:
        return f"{datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=at):%Y-%m-%d %H:%M}"

    times = [when(at) for at in (facts.first_at, facts.last_at) if at and 0 < at < 10**14]
    span = f"{facts.messages} messages" + (f", {times[0]} to {times[-1]} UTC" if times else "")
    names = dict.fromkeys(path.replace("\\", "/").rpartition("/")[2] for path in reversed(facts.changed))
    changed = (
        inert(f", which changed {shorten(', '.join(names), min(limit, 40))}") if names and limit > 5 else ""
    )
    return f"{span}." + (
        f" Not shown: {facts.calls} tool calls and their results{changed}." if facts.calls else ""
    )
