"""Merges the lessons of a project's sessions into experiences, and says how far to trust each."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from math import prod
from typing import Literal

from msgspec import Struct, structs

from evolve.events import Retraction
from evolve.folds.audience import Audience
from evolve.ids import digest
from evolve.learning.corrections.wording import squeezed
from evolve.learning.findings import ONLY_ASKED, SPEAKER, Lesson, LessonKind
from evolve.learning.lessons.meaning import Related, lifts, meaning_of, narrowness
from evolve.learning.lessons.terms import topics_in

ExperienceStatus = Literal["active", "candidate", "deprecated", "retracted"]

TRUSTED = 0.4
"""The confidence from which an experience is offered."""
_CONTRADICTED = 0.3
_UNHELPFUL = 0.8
"""The share of confidence left after each session that contradicts it, or that it did not help."""

_SessionLesson = tuple[str, Lesson]


class Source(Struct, frozen=True, order=True):
    session_id: str
    seq: int
    event_id: str


class Experience(Struct, frozen=True):
    experience_id: str
    kind: LessonKind
    project: str | None
    text: str
    confidence: float
    status: ExperienceStatus
    evidence: tuple[Source, ...]
    sessions: int = 1
    """Independent sessions that support it."""
    against: tuple[Source, ...] = ()
    """Where it was contradicted or did not help."""
    terms: tuple[str, ...] = ()
    request: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()
    platforms: tuple[str, ...] = ()
    """Where it was seen to hold. Empty: anywhere."""
    at: int | None = None
    """When it was last supported."""
    audience: Audience = Audience()
    answered: str = ""
    quotation: str = ""
    touches: tuple[str, ...] = ()
    standing: bool = False
    """The user stated it as a lasting rule, said it twice or confirmed it. So it is in the brief."""
    stated_by: str | None = None

    @property
    def advice(self) -> str:
        """The text without its speaker."""
        return self.text.removeprefix(SPEAKER)

    @property
    def is_check(self) -> bool:
        """A command that tests, formats, lints or builds the project, and just worked."""
        return (
            self.kind == "successful-procedure"
            and len(self.terms) == 1
            and self.terms[0][0] == "#"
            and not self.errors
        )


def id_of(lesson: Lesson) -> str:
    """The experience that a lesson supports."""
    agent, party = lesson.audience.agent, lesson.audience.party
    audience = (agent or "", party or "") if agent or party else ()
    return "exp_" + digest(lesson.project or "", lesson.kind, lesson.key, *audience)


def merge(lessons: Iterable[_SessionLesson], retractions: Iterable[Retraction]) -> list[Experience]:
    """The experiences, the most trusted first. The order of the input does not matter."""
    ledger = _Ledger(lessons, retractions)
    experiences = [ledger.experience(key, seen) for key, seen in ledger.supports.items() if _counts(seen)]
    experiences = _without_outdated(experiences)
    return sorted(experiences, key=lambda experience: (-experience.confidence, experience.experience_id))


class _Ledger:
    def __init__(self, lessons: Iterable[_SessionLesson], retractions: Iterable[Retraction]) -> None:
        self.parents: dict[str, str] = {}
        self.supports: dict[str, list[_SessionLesson]] = defaultdict(list)
        self.contradictions: dict[tuple[str | None, Audience, str], list[_SessionLesson]] = defaultdict(list)
        self.letdowns: dict[str, list[_SessionLesson]] = defaultdict(list)
        for seen in _as_first_said(lessons):
            session_id, lesson = seen
            if lesson.parent_id:
                self.parents[session_id] = lesson.parent_id
            if lesson.stance == "supports":
                self.supports[id_of(lesson)].append(seen)
            elif lesson.stance == "contradicts":
                self.contradictions[lesson.project, lesson.audience, lesson.key].append(seen)
            else:
                for experience_id in lesson.offered:
                    self.letdowns[experience_id].append(seen)
        self.retracted: set[str | tuple[str, str]] = set()
        for retraction in retractions:
            self.retracted.add(retraction.experience_id)
            # One result can be evidence for several lessons, so it decides only where the id has changed.
            still = {session_id for session_id, _ in self.supports.get(retraction.experience_id, ())}
            self.retracted.update(
                (s.session_id, s.event_id) for s in retraction.evidence if s.session_id not in still
            )

    def family(self, session_id: str) -> str:
        """The session that this one descends from."""
        line = [session_id]
        while (parent := self.parents.get(line[-1])) and parent not in line:
            line.append(parent)
        return min(line) if parent else line[-1]

    def experience(self, experience_id: str, supports: list[_SessionLesson]) -> Experience:
        supports = sorted(supports, key=lambda seen: (_when(seen), seen[1].weight, seen[1].text))
        lessons = [lesson for _, lesson in supports]
        # An agent that does as evolve told it adds no evidence. A user who says it again does.
        own = [s for s in supports if s[1].kind == "correction" or experience_id not in s[1].offered]
        weights: dict[str, float] = {}
        for session_id, lesson in own or supports[:1]:
            # A person who has to say it again means it, also within one session.
            family = f"{self.family(session_id)} {lesson.evidence if lesson.kind == 'correction' else ''}"
            weights[family] = max(weights.get(family, 0), lesson.weight)
        wordings = Counter(lesson.text for lesson in lessons)
        best = max(reversed(lessons), key=lambda one: (one.weight, _breadth(one), wordings[one.text]))
        errors = {error for lesson in lessons for error in lesson.errors}
        anywhere = best.kind == "correction" or not all(lesson.platform for lesson in lessons)
        platforms = set() if anywhere else {lesson.platform or "" for lesson in lessons}

        contradictions = [
            seen
            for claim in {claim for lesson in lessons for claim in lesson.claims}
            for seen in self.contradictions.get((best.project, best.audience, claim), ())
            if _follows(seen, supports[-1]) and (anywhere or seen[1].platform in (None, *platforms))
        ]
        letdowns = [s for s in self.letdowns.get(experience_id, ()) if concerns(s[1], best.terms, errors)]
        confidence = min(0.99, 1 - prod(sorted(1 - weight for weight in weights.values())))
        confidence *= _CONTRADICTED ** len({self.family(session_id) for session_id, _ in contradictions})
        confidence *= _UNHELPFUL ** len({self.family(session_id) for session_id, _ in letdowns})
        confidence = round(confidence, 3)

        evidence, against = _sources(supports), _sources(contradictions + letdowns)
        status: ExperienceStatus = (
            "active" if confidence >= TRUSTED else "deprecated" if against else "candidate"
        )
        cited = () if best.stated_by else ((source.session_id, source.event_id) for source in evidence)
        if self.retracted & {experience_id, *cited}:
            status = "retracted"
        return Experience(
            experience_id,
            best.kind,
            best.project,
            best.text,
            confidence,
            status,
            evidence,
            len({self.family(session_id) for session_id, _ in own or supports[:1]}),
            against,
            best.terms,
            best.request,
            tuple(sorted(errors)),
            tuple(sorted(platforms)),
            lessons[-1].at,
            best.audience,
            best.answered,
            best.quotation,
            best.touches,
            any(lesson.standing for lesson in lessons) or (best.kind == "correction" and len(weights) > 1),
            best.stated_by,
        )


def _as_first_said(lessons: Iterable[_SessionLesson]) -> Iterator[_SessionLesson]:
    """A rule that repeats an earlier one gets that one's key."""
    said = Related[Lesson]()
    for session_id, lesson in sorted(lessons, key=lambda seen: (_when(seen), seen[1].key, seen[1].weight)):
        if lesson.kind == "correction" and lesson.stance == "supports" and not lesson.stated_by:
            meaning, scope = meaning_of(lesson.text.removeprefix(SPEAKER)), (lesson.project, lesson.audience)
            same = (
                one
                for its, one in said.to(meaning)
                if (one.project, one.audience) == scope and meaning.repeats(its)
            )
            if first := next(same, None):
                lesson = structs.replace(lesson, key=first.key)
            else:
                said.add(meaning, lesson)
        yield session_id, lesson


def _breadth(lesson: Lesson) -> int:
    return -narrowness(lesson.text.removeprefix(SPEAKER)) if lesson.kind == "correction" else 0


def _counts(supports: list[_SessionLesson]) -> bool:
    """A request teaches only if it came again in other words. The same words are a template's."""
    requests = {lesson.text for _, lesson in supports}
    return len(requests) > 1 or any(lesson.weight > ONLY_ASKED for _, lesson in supports)


def _without_outdated(experiences: list[Experience]) -> list[Experience]:
    """A later rule on a subject takes the earlier one's place, and a stated one that of its mined twin."""
    found = {experience.experience_id: experience for experience in experiences}
    rules = sorted(
        (e for e in experiences if e.kind == "correction"), key=lambda e: (e.at or 0, e.evidence[-1:], e.text)
    )
    earlier = Related[Experience]()
    for rule in rules:
        meaning = meaning_of(rule.advice)
        for its, other in earlier.to(meaning):
            if rule.project != other.project:
                continue
            restates = rule.stated_by and meaning.repeats(its)
            if rule.status == "active" and (restates or meaning.replaces(its)):
                winner, loser = rule, other
            elif _is_twin(rule, other) or _is_twin(other, rule):
                winner, loser = (rule, other) if rule.stated_by else (other, rule)
            else:
                continue
            if winner.audience.includes(loser.audience) and found[loser.experience_id].status in (
                "active",
                "candidate",
            ):
                found[loser.experience_id] = structs.replace(
                    loser,
                    status="deprecated",
                    confidence=round(loser.confidence * _CONTRADICTED, 3),
                    against=(*loser.against, *winner.evidence[-1:]),
                )
        earlier.add(meaning, rule)
    # To lift what was never a rule is only a remark on the matter in hand.
    winners = {source for rule in rules for source in found[rule.experience_id].against}
    idle = {e.experience_id for e in rules if _only_lifts(e) and winners.isdisjoint(e.evidence)}
    return [experience for name, experience in found.items() if name not in idle]


def _only_lifts(rule: Experience) -> bool:
    return not rule.standing and lifts(rule.advice)


def _is_twin(stated: Experience, mined: Experience) -> bool:
    """A model has put into its own words what was also mined."""
    quoted, said = squeezed(stated.quotation), squeezed(mined.advice)
    return bool(quoted) and not mined.stated_by and (said in quoted or quoted in said)


def _when(seen: _SessionLesson) -> tuple[int, str, int]:
    return seen[1].at or 0, seen[0], seen[1].seq


def _follows(seen: _SessionLesson, support: _SessionLesson) -> bool:
    """What was so before a lesson was last confirmed does not count against it."""
    if seen[0] == support[0]:
        return seen[1].seq > support[1].seq
    return (seen[1].at or 0) >= (support[1].at or 0)


def concerns(letdown: Lesson, terms: tuple[str, ...], errors: set[str]) -> bool:
    """The error came all the same, or the user had to correct the agent on the lesson's subject."""
    shared = set(letdown.terms) & set(terms)
    # A topic alone is too wide: most corrections that mention tests are not about how to run them.
    on_subject = 2 * len(shared) >= len(terms) and shared != topics_in(tuple(shared))
    return on_subject or not errors.isdisjoint(letdown.errors)


def _sources(observations: list[_SessionLesson]) -> tuple[Source, ...]:
    sources = {
        Source(session_id, *source) for session_id, lesson in observations for source in lesson.evidence
    }
    return tuple(sorted(sources))
