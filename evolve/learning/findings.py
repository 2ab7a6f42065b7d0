"""What the learning folds conclude from one session."""

from typing import Literal

from msgspec import Struct

from evolve.folds.audience import Audience

SignalKind = Literal[
    "repeated-error",
    "repeated-call",
    "cycle",
    "no-progress",
    "endless-wait",
    "looping-text",
    "repeated-reply",
]
LessonKind = Literal["correction", "successful-procedure", "failure-pattern"]
Stance = Literal["supports", "contradicts", "unhelpful"]

SPEAKER = "The user said: "
ONLY_ASKED = 0.25
"""The weight of a request, which teaches only if it has to be made again."""
EVERY_PROJECT = "*"
"""The project of a lesson that holds for the user wherever they work."""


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
    """One observation in one session. Only one that `supports` has a text, and can become an experience."""

    seq: int
    kind: LessonKind
    key: str
    """The same for lessons that say the same. For one that `contradicts`, the claim that proved false."""
    text: str
    evidence: tuple[tuple[int, str], ...]
    """(seq, event id)"""
    stance: Stance = "supports"
    weight: float = 0.0
    """The confidence that it earns alone."""
    claims: tuple[str, ...] = ()
    """What must stay true for it to hold."""
    terms: tuple[str, ...] = ()
    """What it is about."""
    request: tuple[str, ...] = ()
    """The terms of what it answered: the request, and the agent's words before and after it."""
    answered: str = ""
    """The agent's question, or else the request, to which a person said it."""
    quotation: str = ""
    """A person's words that bear it out, if a model worded it."""
    standing: bool = False
    """It was put as a lasting rule."""
    stated_by: Literal["user", "agent", "model"] | None = None
    """If it was not mined."""
    touches: tuple[str, ...] = ()
    """The programs and files that it is about."""
    errors: tuple[str, ...] = ()
    """The keys of the errors that it got past. For one that is `unhelpful`, of the error that came anyway."""
    offered: tuple[str, ...] = ()
    """The experiences that the task had been shown."""
    at: int | None = None
    project: str | None = None
    platform: str | None = None
    parent_id: str | None = None
    """The session that this one is a subagent or a fork of."""
    audience: Audience = Audience()
    """Given when sessions are merged, since it can depend on others."""


Finding = Signal | Corrected | Lesson
