"""Picks the experiences that bear on a request or on an error."""

from collections.abc import Iterable

from msgspec import Struct

from evolve.learning.corrections import own_words
from evolve.learning.experiences import Experience
from evolve.learning.terms import terms_of, topics_in

RELEVANT = 0.4


class Place(Struct, frozen=True):
    """Where an experience would be used."""

    project: str | None = None
    platform: str | None = None
    shell: bool = True
    """Whether the agent can run commands, which all but corrections are about."""

    def suits(self, experience: Experience) -> bool:
        return (
            experience.status == "active"
            and experience.project == self.project
            and (not self.platform or not experience.platforms or self.platform in experience.platforms)
            and (self.shell or experience.kind == "correction")
        )


def relevance(asked: set[str], experience: Experience) -> float:
    """From 0 to 1: how much of the lesson a request names, or how like the lesson's own request it is."""
    topics = topics_in(experience.terms)
    words = set(experience.terms) - topics
    # One word in common is chance, unless the lesson has hardly any other.
    shared = len(words & asked)
    score = shared / min(len(words), 5) if shared > 1 or 0 < len(words) < 3 else 0
    score += 0.5 * len(topics & asked) ** 0.5 / max(len(topics) - 1, 1)
    request = set(experience.request)
    alike = len(request & asked) / len(request | asked) if len(request & asked) > 1 else 0
    return min(1.0, max(score, alike))


def for_request(request: str, place: Place, experiences: Iterable[Experience]) -> list[Experience]:
    """Those that fit, the best first."""
    asked = set(terms_of(own_words(request)))
    scored = [(relevance(asked, e), e) for e in experiences if place.suits(e)]
    scored.sort(key=lambda pair: (-pair[0] * pair[1].confidence, pair[1].experience_id))
    return [experience for score, experience in scored if score >= RELEVANT]


def for_error(error: str, place: Place, experiences: Iterable[Experience]) -> Experience | None:
    """What best got past this error before."""
    known = [e for e in experiences if error in e.errors and place.suits(e)]
    return max(known, key=lambda e: (e.confidence, e.at or 0, e.experience_id), default=None)
