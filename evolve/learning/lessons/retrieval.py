"""Picks the experiences for a task's brief, and those that bear on a request, a call or an error."""

from collections.abc import Collection, Iterable

from msgspec import Struct

from evolve.learning.corrections.wording import own_words
from evolve.learning.findings import EVERY_PROJECT
from evolve.learning.lessons.experiences import Experience
from evolve.learning.lessons.terms import is_telling, terms_of, topics_in

RELEVANT = 0.4
_SHORT = 12
"""A request with more terms than this shares a telling word with many a lesson by chance."""
_ALIVE = ("active", "candidate")


class Place(Struct, frozen=True):
    """Where an experience would be used."""

    project: str | None = None
    platform: str | None = None
    shell: bool = True
    """Whether the agent can run commands, which all but corrections are about."""

    def suits(self, experience: Experience) -> bool:
        return (
            experience.project in (self.project, EVERY_PROJECT)
            and (not self.platform or not experience.platforms or self.platform in experience.platforms)
            and (self.shell or experience.kind == "correction")
        )


def asked_in(request: str) -> set[str]:
    return set(terms_of(own_words(request)))


def relevance(asked: set[str], terms: tuple[str, ...], answered: tuple[str, ...] = ()) -> float:
    """From 0 to 1: how much of the lesson a request names, and how much of it the lesson's setting had."""
    topics = topics_in(terms)
    words = set(terms) - topics
    shared, familiar = words & asked, asked.intersection(terms + answered)

    def weight(some: set[str]) -> int:
        return len(some) + (sum(map(is_telling, some)) if len(asked) <= _SHORT else 0)

    # One plain word in common is chance, unless the lesson has hardly any other.
    score = weight(shared) / min(len(words), 5) if shared else 0
    score += 0.5 * bool(topics & asked) / max(len(topics) - 1, 1)
    if len(familiar - topics_in(tuple(asked))) > 1:
        score += 2 * weight(familiar) / min(weight(asked), _SHORT)
    elif any(map(is_telling, familiar)):
        score += RELEVANT / 2
    return score / (score + 1 - RELEVANT)  # RELEVANT stays what it is


def for_brief(place: Place, experiences: Iterable[Experience]) -> tuple[list[Experience], list[Experience]]:
    """The standing rules, the surest and then the latest first, and the best command for each check."""
    usable = sorted(_usable(place, experiences), key=lambda e: (-e.confidence, -(e.at or 0), e.experience_id))
    checks = {e.terms: e for e in reversed(usable) if e.is_check}
    return [e for e in usable if e.standing], [checks[topic] for topic in sorted(checks, reverse=True)]


def for_request(request: str, place: Place, experiences: Iterable[Experience]) -> list[Experience]:
    """Those that fit, the best first."""
    asked = asked_in(request)
    scored = [(relevance(asked, e.terms, e.request), e) for e in _usable(place, experiences)]
    scored.sort(key=lambda pair: (-pair[0] * (1 + pair[1].confidence), pair[1].experience_id))
    return _distinct(e for score, e in scored if score >= RELEVANT)


def for_touch(touched: Collection[str], place: Place, experiences: Iterable[Experience]) -> list[Experience]:
    """Those about these programs and files, the surest first."""
    found = (
        e for e in _usable(place, experiences) if not e.is_check and any(t in touched for t in e.touches)
    )
    return _distinct(sorted(found, key=lambda e: (-e.confidence, e.experience_id)))


def _usable(place: Place, experiences: Iterable[Experience]) -> list[Experience]:
    return [e for e in experiences if e.status == "active" and place.suits(e)]


def _distinct(ranked: Iterable[Experience]) -> list[Experience]:
    """Of several ways to do one thing, the best is enough."""
    best: dict[tuple[str, ...], Experience] = {}
    for e in ranked:
        best.setdefault((e.experience_id,) if e.kind == "correction" else (e.kind, *e.terms), e)
    return list(best.values())


def for_error(error: str, place: Place, experiences: Iterable[Experience]) -> Experience | None:
    """What best got past this error before. To an agent stuck on it, a candidate is worth telling too."""
    known = [e for e in experiences if error in e.errors and e.status in _ALIVE and place.suits(e)]
    return max(known, key=lambda e: (e.confidence, e.at or 0, e.experience_id), default=None)
