"""Which rows of the tables a search or a lookup may see."""

from collections.abc import Sequence
from typing import Any

from evolve.folds.audience import Chat
from evolve.projections.connections import Connection
from evolve.projections.search.reach import Searchable
from evolve.projections.views.chats import chats
from evolve.recall.history import Query

PARTS = ("text", "calls", "thinking")
"""The columns of a message that are searched. A summary's text is the part after these."""


UNDER = """
with recursive below(id) as (
    select unnest($under::varchar[])
    union
    select source_id from summary_sources join below on summary_id = id
)
from below
"""


def sessions_in(connection: Connection) -> dict[str, Searchable]:
    known = chats(connection)
    rows = connection.execute("select session_id, project, key, parent_id, relation, title from sessions")
    return {
        name: Searchable(project, key, parent, relation, title, known.get(name, Chat()))
        for name, project, key, parent, relation, title in rows.fetchall()
    }


def ids_under(connection: Connection, ids: Sequence[str]) -> list[str]:
    return [id for (id,) in connection.execute(UNDER, {"under": list(ids)}).fetchall()]


def asked_before(connection: Connection, id: str) -> str:
    """What the agent last said in the turn before that message's."""
    query = """
        select said.text from messages reply join messages said using (session_id)
        where reply.message_id = ? and said.turn = reply.turn - 1 and said.origin = 'model'
        order by said.seq desc limit 1"""
    row = connection.execute(query, [id]).fetchone()
    return str(row[0]) if row else ""


def documents(query: Query, sessions: list[str] | None) -> tuple[str, dict[str, Any]]:
    """As SQL with its parameters. A message's text, calls and reasoning are one each.

    `place` is the rowid in `messages` or `summaries`, which holds as long as the connection.
    """
    filters = {
        "sessions": ("session_id in (select unnest($sessions::varchar[]))", sessions),
        "origin": ("origin = $origin", query.origin),
        "since": ("created_at >= $since", query.since),
        "before": ("created_at < $before", query.before),
        "under": (f"id in ({UNDER})", list(query.under) or None),
    }
    used = {name: (test, value) for name, (test, value) in filters.items() if value is not None}
    parts = [
        f"select message_id as id, session_id, seq, origin, created_at, sender, {part} as part,"
        f" rowid as place, {column} as text from messages where origin <> 'evolve' and {column} is not null"
        for part, column in enumerate(PARTS if query.scope != "summaries" else ())
    ]
    if query.scope != "messages":
        parts.append(
            "select summary_id as id, session_id, seq, 'summary' as origin, created_at,"
            " null::varchar as sender, 3 as part, rowid as place, text from summaries"
        )
    test = " and ".join(test for test, _ in used.values()) or "true"
    return f"(from ({' union all '.join(parts)}) where {test})", {
        name: value for name, (_, value) in used.items()
    }
