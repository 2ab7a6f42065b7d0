"""What recall needs of the past. `projections` provides it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, Protocol

from msgspec import Struct

from evolve.folds.audience import Chat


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
    snippet: int = 240
    """Characters around a hit."""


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


class Hits(Struct, frozen=True):
    best: list[Hit]
    total: int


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

    def texts(self, items: Sequence[Item]) -> list[str]:
        """Whole, a message's with its calls."""
