"""Which rows a search or a lookup may see, as SQL."""

from typing import Any

from evolve.errors import NotFound
from evolve.projections.database import Connection
from evolve.recall.history import Query, Reach

_REACHED = """
with recursive lineage(session_id) as (
    select $session
    union
    select parent_id from sessions join lineage using (session_id) where relation in ('fork', 'rollover')
)
select session_id from sessions
where session_id in (from lineage)
   or (($other_agents or agent is not distinct from $agent) and (
       key = (select key from sessions where session_id = $session)
       or ($beyond and ($other_projects or project = $project))))
"""

UNDER = """
with recursive below(id) as (
    select unnest($under::varchar[])
    union
    select source_id from summary_sources join below on summary_id = id
)
from below
"""


def reached(connection: Connection, reach: Reach) -> list[str]:
    values = {
        "session": reach.session,
        "project": reach.project,
        "agent": reach.agent,
        "beyond": reach.beyond_conversation,
        "other_projects": reach.other_projects,
        "other_agents": reach.other_agents,
    }
    sessions = [session for (session,) in connection.execute(_REACHED, values).fetchall()]
    if reach.only is None:
        return sessions
    if reach.only not in sessions:
        raise NotFound(f"there is no conversation {reach.only!r} within reach")
    return [reach.only]


def documents(connection: Connection, query: Query, reach: Reach | None) -> tuple[str, dict[str, Any]]:
    """A subquery of what is searched, and its parameters. Text, calls and reasoning are a row each."""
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
    parts = []
    if query.scope != "summaries":
        parts += [
            f"select message_id as id, session_id, seq, origin, created_at, {part} as part, {column} as text"
            f" from messages where origin <> 'evolve' and {column} is not null"
            for part, column in enumerate(("text", "calls", "thinking"))
        ]
    if query.scope != "messages":
        parts.append(
            "select summary_id as id, session_id, seq, 'summary' as origin, created_at, 3 as part, text"
            " from summaries"
        )
    where = " and ".join(test for test, _ in used.values()) or "true"
    return f"(from ({' union all '.join(parts)}) where {where})", {name: v for name, (_, v) in used.items()}
