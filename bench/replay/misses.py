"""The worst of what evolve hid, and what hid it."""

from collections.abc import Iterable, Mapping, Sequence

from evolve.bench.replay.playback import ReplayCounts
from evolve.bench.replay.recording import Need, Recording
from evolve.bench.report import KINDS, Miss
from evolve.events import Boundary, Event, Message, Reduction, Summary
from evolve.folds.actions import readable
from evolve.ids import message_id

_LISTED = 4
"""Of each kind."""


def misses_in(
    recorded: Recording,
    counts: ReplayCounts,
    decisions: Sequence[tuple[int, Event]],
    found: Mapping[Need, bool],
) -> list[Miss]:
    """The session's worst: those that a search does not bring back, then those most often needed."""
    ranked = sorted(
        counts.misses, key=lambda n: (found.get(n, True), -counts.misses[n], counts.first_missed[n], n)
    )
    misses = []
    for kind in KINDS:
        for need in [need for need in ranked if need.kind == kind][:_LISTED]:
            place = counts.first_missed[need]
            source, cause = _traced(recorded, need, place, [e for at, e in decisions if at <= place])
            request, times = sum(at <= place for at in recorded.needs), counts.misses[need]
            misses.append(
                Miss(recorded.session_id, kind, request, times, source, cause, found.get(need), need.text)
            )
    return misses


def worst(misses: Iterable[Miss]) -> list[Miss]:
    ranked = sorted(misses, key=lambda m: (m.recovered is not False, -m.times, m.session_id, m.request))
    return [miss for kind in KINDS for miss in [m for m in ranked if m.kind == kind][:_LISTED]]


def _traced(recorded: Recording, need: Need, place: int, decisions: Sequence[Event]) -> tuple[str, str]:
    """The latest message that held it, and the first thing that took it from there."""
    earlier = recorded.events[:place]
    start = max(i for i, e in enumerate(earlier) if isinstance(e, Message) and need.text in readable(e))
    source = message_id(recorded.session_id, earlier[start].id)
    holder = source
    for event in decisions:
        if isinstance(event, Summary) and holder in event.sources:
            if need.text not in event.text:
                return source, event.summary_id
            holder = event.summary_id  # this one kept it, so something later is to blame
        if isinstance(event, Reduction) and event.message_id == source and need.text not in event.text:
            return source, f"reduction:{event.reducer}"
    cleared = any(isinstance(e, Boundary) and e.reason in ("new", "reset") for e in earlier[start:])
    return source, "boundary" if cleared else "assembly"
