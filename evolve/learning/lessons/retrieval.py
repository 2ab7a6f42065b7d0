"""Picks the experiences that bear on a request or on an error."""

from collections.abc import Iterable

from msgspec import Struct

from evolve.learning.corrections.wording import own_words
from evolve.learning.lessons.experiences import Experience
from evolve.learning.lessons.terms import is_telling, terms_of, topics_in

RELEVANT = 0.4
_BRIEF = 8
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
            experience.project == self.project
            and (not self.platform or not experience.platforms or self.platform in experience.platforms)
            and (self.shell or experience.kind == "correction")
        )


def asked_in(request: str) -> set[str]:
    return set(terms_of(own_words(request)))


def relevance(asked: set[str], terms: tuple[str, ...], its_request: tuple[str, ...] = ()) -> float:
    """From 0 to 1: how much of the lesson a request names, or how like the lesson's own request it is."""
    topics = topics_in(terms)
    words = set(terms) - topics
    request, shared = set(its_request), words & asked

    def weight(some: set[str]) -> int:
        return len(some) + (sum(map(is_telling, some)) if len(asked) <= _BRIEF else 0)

    # One plain word in common is chance, unless the lesson has hardly any other or its request had it too.
    score = weight(shared) / min(len(words), 5) if shared else 0
    score += 0.25 * bool(shared & request) + 0.5 * bool(topics & asked) / max(len(topics) - 1, 1)
    both = weight(request & asked)
    alike = both / (both + len(request ^ asked)) if both > 1 else 0
    return min(1.0, max(score, alike))


def for_request(request: str, place: Place, experiences: Iterable[Experience]) -> list[Experience]:
    """Those that fit, the best first."""
    asked, usable = asked_in(request), [e for e in experiences if e.status == "active" and place.suits(e)]
    scored = [(relevance(asked, e.terms, e.request), e) for e in usable]
    scored.sort(key=lambda pair: (-pair[0] * pair[1].confidence, pair[1].experience_id))
    # Of several ways to do one thing, the best is enough.
    best: dict[tuple[str, ...], Experience] = {}
    for score, e in scored:
        if score >= RELEVANT:
            best.setdefault((e.experience_id,) if e.kind == "correction" else (e.kind, *e.terms), e)
    return list(best.values())


def for_error(error: str, place: Place, experiences: Iterable[Experience]) -> Experience | None:
    """What best got past this error before. To an agent stuck on it, a candidate is worth telling too."""
    known = [e for e in experiences if error in e.errors and e.status in _ALIVE and place.suits(e)]
    return max(known, key=lambda e: (e.confidence, e.at or 0, e.experience_id), default=None)
