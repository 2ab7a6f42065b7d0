"""Merges the lessons of a project's sessions into experiences."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from evolve.events import Retraction
from evolve.ids import digest
from evolve.learning.findings import Lesson, LessonKind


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
    status: Literal["active", "candidate", "deprecated", "retracted"]
    evidence: tuple[Source, ...]


def merge(lessons: Iterable[tuple[str, Lesson]], retractions: Iterable[Retraction]) -> list[Experience]:
    return [
        Experience(
            "exp_" + digest(session_id, lesson.key),
            lesson.kind,
            lesson.project,
            lesson.text,
            0.5,
            "active",
            tuple(Source(session_id, *source) for source in lesson.evidence),
        )
        for session_id, lesson in lessons
    ]
