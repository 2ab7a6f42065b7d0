"""What recall needs of the past. `projections` provides it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, Protocol

from msgspec import Struct

from evolve.errors import InvalidInput
from evolve.events import Origin
from evolve.folds.audience import Chat

SECONDS = 20
"""That a search may take, and that a tool waits for another process."""
MAX_PATTERN = 4000
INSTEAD = "The regex matched nothing, so its words were searched for."


class BadPattern(InvalidInput):
    """It is no regex."""


class Reach(Struct, frozen=True):
    """The sessions that a caller may see: its own conversation, and on request more of its audience's."""

    session: str
    project: str | None
    chat: Chat = Chat()
    beyond_conversation: bool = False
    other_projects: bool = False
    other_agents: bool = False
    only: str | None = None
    """Of those, just this session."""


def is_foreign(session: str, reach: Reach | None) -> bool:
    """Whether its text would cross to another session's model, which is not given its secrets."""
    return reach is not None and session != reach.session


class Query(Struct, frozen=True):
    pattern: str
    mode: Literal["regex", "full_text"] = "regex"
    scope: Literal["messages", "summaries", "both"] = "both"
    sort: Literal["recency", "relevance", "hybrid"] = "relevance"
    """For full text. Regex hits come newest first."""
    limit: int = 50
    since: datetime | None = None
    before: datetime | None = None
    session: str | None = None
    project: str | None = None
    under: tuple[str, ...] = ()
    """Only these messages, and those under these summaries."""
    origin: Origin | None = None


Relation = Literal["question", "before", "next", "reply", "later"]
"""`before` and `next` are the agent's own words around the hit. `later` is a later word on its subject."""


class Companion(Struct, frozen=True):
    """What a hit needs beside it, to be understood."""

    relation: Relation
    id: str
    session_id: str
    origin: str
    text: str
    created_at: datetime | None
    sender: str | None = None


class Hit(Struct, frozen=True):
    id: str
    session_id: str
    snippet: str
    origin: str
    """A message's origin, or `summary`."""
    line: int | None
    created_at: datetime | None
    others: tuple[tuple[int, str], ...] = ()
    """The first few further lines of the message that match, by number."""
    other_count: int = 0
    sender: str | None = None
    title: str | None = None
    """Its session's."""
    companions: tuple[Companion, ...] = ()


class Hits(Struct, frozen=True):
    best: list[Hit]
    total: int
    estimated: bool = False
    """There are too many to count messages, so `total` counts passages."""
    instead: bool = False
    """The regex matched nothing, and these have its words."""


class Item(Struct, frozen=True):
    """A message or a summary."""

    id: str
    session_id: str
    origin: str
    tokens: int
    depth: int | None = None
    """None for a message."""
    created_at: datetime | None = None
    sender: str | None = None


class History(Protocol):
    """A `reach` of None is the whole store."""

    def search(self, query: Query, reach: Reach | None) -> Hits: ...

    def find(self, id: str, reach: Reach | None) -> Item: ...

    def under(self, summary: Item, *, levels: int | None, messages: bool) -> list[Item]:
        """What the summary opens into, in order: `levels` down, and to its messages only if asked."""

    def around(self, message: Item, count: int) -> list[Item]:
        """It and so many messages on each side, in order."""

    def texts(self, items: Sequence[Item]) -> list[str]:
        """Whole, a message's with its calls."""
