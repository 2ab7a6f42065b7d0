"""Which rows a search or a lookup may see, as SQL."""

from datetime import datetime
from typing import Any, NamedTuple

from evolve.errors import NotFound
from evolve.folds.audience import Audiences
from evolve.projections.connections import Connection
from evolve.projections.views.chats import chats
from evolve.recall.history import Query, Reach

PARTS = ("text", "calls", "thinking")
"""The columns of a message that are searched. A summary's text is the part after these."""

_REACHED = """
with recursive lineage(session_id) as (
    select $session
    union
    select parent_id from sessions join lineage using (session_id) where relation in ('fork', 'rollover')
)
select session_id, session_id in (from lineage) from sessions
where session_id in (from lineage)
   or key = (select key from sessions where session_id = $session)
   or ($beyond and ($other_projects or project = $project))
"""

UNDER = """
with recursive below(id) as (
    select unnest($under::varchar[])
    union
    select source_id from summary_sources join below on summary_id = id
)
from below
"""


class Document(NamedTuple):
    """A row of `Scope.documents`, without its text."""

    id: str
    session_id: str
    origin: str
    created_at: datetime | None
    part: int
    place: int
    """Its rowid in `messages` or `summaries`, which holds as long as the connection."""


def reached(connection: Connection, reach: Reach) -> list[str]:
    values = {
        "session": reach.session,
        "project": reach.project,
        "beyond": reach.beyond_conversation,
        "other_projects": reach.other_projects,
    }
    audiences = Audiences(chats(connection))
    ours = audiences.of(reach.session, reach.chat)

    def may_see(session: str, is_ancestor: bool) -> bool:
        theirs = audiences.of(session)
        return theirs.party == ours.party and (
            is_ancestor or reach.other_agents or theirs.agent == ours.agent
        )

    rows = connection.execute(_REACHED, values).fetchall()
    sessions = [
        session for session, is_ancestor in rows if session == reach.session or may_see(session, is_ancestor)
    ]
    if reach.only is None:
        return sessions
    if reach.only not in sessions:
        raise NotFound(f"there is no conversation {reach.only!r} within reach")
    return [reach.only]


class Scope(NamedTuple):
    """The documents that a search covers. A message's text, calls and reasoning are one each."""

    test: str
    values: dict[str, Any]
    """The parameters of `test`, and so of each query here."""
    has_messages: bool
    has_summaries: bool

    def documents(self, first_place: int = 0) -> str:
        parts = [
            f"select message_id as id, session_id, seq, origin, created_at, {part} as part, rowid as place,"
            f" {column} as text from messages where origin <> 'evolve' and {column} is not null"
            for part, column in enumerate(PARTS if self.has_messages else ())
        ]
        if self.has_summaries:
            parts.append(
                "select summary_id as id, session_id, seq, 'summary' as origin, created_at, 3 as part,"
                " rowid as place, text from summaries"
            )
        return f"(from ({' union all '.join(parts)}) where place >= {first_place} and {self.test})"


def scope_of(connection: Connection, query: Query, reach: Reach | None) -> Scope:
    filters = {
        "sessions": (
            "session_id in (select unnest($sessions::varchar[]))",
            reach and reached(connection, reach),
        ),
        "session": ("session_id = $session", query.session),
        "project": (
            "session_id in (select session_id from sessions where project = $project)",
            query.project,
        ),
        "since": ("created_at >= $since", query.since),
        "before": ("created_at < $before", query.before),
        "under": (f"id in ({UNDER})", list(query.under) or None),
    }
    used = {name: (test, value) for name, (test, value) in filters.items() if value is not None}
    test = " and ".join(test for test, _ in used.values()) or "true"
    values = {name: value for name, (_, value) in used.items()}
    return Scope(test, values, query.scope != "summaries", query.scope != "messages")
