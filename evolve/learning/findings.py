"""What the learning folds conclude from one session."""

from typing import Literal

from msgspec import Struct

SignalKind = Literal["repeated-error", "repeated-call", "cycle", "no-progress", "endless-wait"]
LessonKind = Literal["correction", "successful-procedure", "failure-pattern"]
Stance = Literal["supports", "contradicts", "unhelpful"]


class Signal(Struct, frozen=True, tag="signal"):
    """The agent is stuck."""

    seq: int
    kind: SignalKind
    evidence: str
    event_ids: tuple[str, ...] = ()
    """The latest results in the loop."""
    error: str = ""
    """The key of the error that recurs, if one does."""


class Corrected(Struct, frozen=True, tag="corrected"):
    """The human corrected the agent."""

    seq: int
    text: str
    explicit: bool
    cue: str


class Lesson(Struct, frozen=True, tag="lesson"):
    """One observation in one session. Those with the same `key` are about the same thing."""

    seq: int
    kind: LessonKind
    key: str
    text: str
    evidence: tuple[tuple[int, str], ...]
    """(seq, event id)"""
    stance: Stance = "supports"
    project: str | None = None
    platform: str | None = None


Finding = Signal | Corrected | Lesson
