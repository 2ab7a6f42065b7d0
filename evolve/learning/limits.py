"""Counts a session's injections afresh, apart from the coach that made them, against their limits."""

from collections import Counter
from collections.abc import Iterable, Iterator

from evolve.events import Injection, Message
from evolve.folds.timeline import Moment
from evolve.learning.coach import (
    MAX_BRIEF_CHARACTERS,
    MAX_CHARACTERS,
    MAX_ITEMS,
    MAX_SKILL_CHARACTERS,
    MAX_SKILLS,
    RESET_LIMITS,
)
from evolve.settings import Stuck


def breaches(moments: Iterable[Moment], stuck: Stuck) -> Iterator[tuple[int, str]]:
    """Each with its `seq`. `stuck` holds for a reset that does not name its own limits."""
    used = Counter[tuple[int, str, int]]()
    responses = 0
    resets: dict[int, int] = {}
    for moment in moments:
        event = moment.event
        if isinstance(event, Message):
            responses += event.origin == "model" and not event.aside and not moment.continues
        if not isinstance(event, Injection):
            continue
        if event.type == "reset":
            limits = {name: getattr(stuck, name) for name in RESET_LIMITS} | (event.limits or {})
            if moment.task in resets and (gap := responses - resets[moment.task]) < limits["cooldown"]:
                yield (
                    moment.seq,
                    f"a reset after {gap} responses, within the cooldown of {limits['cooldown']}",
                )
            resets[moment.task] = responses
            spent = [
                ("resets in a turn", moment.turn, 1, limits["resets_per_turn"]),
                ("resets in a task", 0, 1, limits["resets_per_task"]),
            ]
        elif event.type == "skills":
            spent = [
                ("skills in a task", 0, 1, MAX_SKILLS),
                ("characters of skills in a task", 0, len(event.text), MAX_SKILL_CHARACTERS),
            ]
        elif event.occasion == "brief":
            spent = [("characters of a task's brief", 0, len(event.text), MAX_BRIEF_CHARACTERS)]
        else:
            spent = [
                ("experiences at a time", moment.seq, len(event.sources), MAX_ITEMS),
                ("characters of experiences in a task", 0, len(event.text), MAX_CHARACTERS),
            ]
        for what, turn, amount, limit in spent:
            used[moment.task, what, turn] += amount
            if (total := used[moment.task, what, turn]) > limit:
                yield moment.seq, f"{total:,} {what}, over the limit of {limit:,}"
