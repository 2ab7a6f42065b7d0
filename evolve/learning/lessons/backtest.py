"""Walks a recorded session with the live session's own coach, and sees what followed each offer."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Literal

from msgspec import Struct, structs

from evolve.events import Injection, Message, Retraction, Withdrawal
from evolve.folds.audience import Audience
from evolve.folds.timeline import Moment
from evolve.learning.coach import Coach
from evolve.learning.findings import Lesson
from evolve.learning.learner import Learner
from evolve.learning.lessons.experiences import Experience, concerns, id_of, merge
from evolve.settings import Settings

OfferOutcome = Literal["recurred", "rediscovered", "contradicted", "quiet"]


class Offer(Struct):
    experience_id: str
    session_id: str
    seq: int
    via: Literal["request", "reset"]
    text: str
    """As it would have been worded then."""
    outcome: OfferOutcome = "quiet"
    outcome_seq: int | None = None


class Past:
    """A project's lessons, as far as they were known at any time."""

    def __init__(self, lessons: Sequence[tuple[str, Lesson]], retractions: Sequence[Retraction]) -> None:
        self.claims: dict[str, set[str]] = defaultdict(set)
        for _, lesson in lessons:
            if lesson.stance == "supports":
                self.claims[id_of(lesson)].update(lesson.claims)
        claimed = set[str]().union(*self.claims.values())
        # Nearly every command contradicts something that nobody has claimed.
        self._lessons = [(s, x) for s, x in lessons if x.stance != "contradicts" or x.key in claimed]
        self._retractions = retractions
        self._merged: tuple[object, list[Experience]] = None, []

    def known(self, session_id: str, audience: Audience, task_start: int, now: int) -> list[Experience]:
        """From other sessions before `now`, and from this one's tasks before the present one."""
        earlier = [
            (session, lesson)
            for session, lesson in self._lessons
            if lesson.audience == audience
            and (
                all(seq < task_start for seq, _ in lesson.evidence)
                if session == session_id
                else lesson.at is not None and lesson.at < now
            )
        ]
        inputs = earlier, [retraction for retraction in self._retractions if (retraction.at or 0) < now]
        if inputs != self._merged[0]:
            self._merged = inputs, merge(*inputs)
        return self._merged[1]


def offers(
    session_id: str, audience: Audience, moments: Iterable[Moment], past: Past, settings: Settings
) -> Iterator[Offer]:
    """What evolve really injected is left out, so that the replayed offers have its place."""
    coach, learner = Coach(), Learner()
    made: list[tuple[int, Offer, Experience]] = []
    later: list[Lesson] = []
    tasks: dict[int, int] = {}
    starts: dict[int, int] = {}
    now: int | None = None
    previous: Moment | None = None

    def add(moment: Moment) -> None:
        coach.add(moment, settings)
        later.extend(found for found in learner.add(moment, settings) if isinstance(found, Lesson))

    for moment in moments:
        event = moment.event
        if isinstance(event, Injection | Withdrawal):
            continue
        if isinstance(event, Message):
            asks = event.origin == "model" and not event.aside and not moment.continues
            if asks and previous and now is not None:
                known = partial(past.known, session_id, audience, starts[previous.task], now)
                for injection in coach.advise(settings, known):
                    add(structs.replace(previous, event=injection, calls=(), result=None, continues=False))
                    via: Literal["request", "reset"] = "reset" if injection.type == "reset" else "request"
                    for e in (e for e in known() if e.experience_id in injection.sources):
                        made.append(
                            (previous.task, Offer(e.experience_id, session_id, previous.seq, via, e.text), e)
                        )
            tasks[moment.seq] = moment.task
            starts.setdefault(moment.task, moment.seq)
            previous, now = moment, event.at or now
        add(moment)

    later.extend(found for found in learner.finish(settings) if isinstance(found, Lesson))
    for task, offer, experience in made:
        outcomes = [
            (outcome, seq)
            for lesson in later
            # A lesson's first evidence is the mistake, which must come after the offer.
            if (seq := min(lesson.evidence)[0]) > offer.seq and tasks[seq] == task
            if (
                outcome := _outcome(
                    structs.replace(lesson, audience=audience), experience, past.claims[offer.experience_id]
                )
            )
        ]
        if outcomes:
            offer.outcome, offer.outcome_seq = min(outcomes, key=lambda found: (_GRAVITY[found[0]], found[1]))
        yield offer


_GRAVITY = {"contradicted": 0, "recurred": 1, "rediscovered": 2}


def _outcome(lesson: Lesson, experience: Experience, claims: set[str]) -> OfferOutcome | None:
    if lesson.stance == "contradicts":
        return "contradicted" if lesson.key in claims else None
    if lesson.stance == "unhelpful":
        return "recurred" if concerns(lesson, experience.terms, set(experience.errors)) else None
    if id_of(lesson) != experience.experience_id:
        return None
    return "rediscovered" if lesson.kind == "successful-procedure" else "recurred"
