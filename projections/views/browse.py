"""The questions that the command line and the page ask of the tables."""

from datetime import datetime
from typing import Any

from evolve.errors import InvalidInput, NotFound
from evolve.projections.connections import Connection
from evolve.projections.sql import Row, fetch
from evolve.projections.tables import TABLES

PREVIEW = 400
"""Characters of a text that a list shows, so that a page's size has a bound."""

MARKS = ("errors", "corrections", "loops", "summaries")
_MARKS = """(
    select session_id, 'errors' as kind from tool_calls where is_error
    union all select session_id, 'corrections' from corrections
    union all select session_id, 'loops' from stuck_signals
    union all select session_id, 'summaries' from summaries
)"""
_FOLDS = """coalesce(s.relation = 'subagent' and s.parent_id in (select session_id from sessions), false)
    or (s.message_count <= 2
        and s.session_id not in (select session_id from messages where origin = 'human'))"""


def page(
    connection: Connection, select: str, filters: dict[str, Any], order: str, limit: int, offset: int = 0
) -> list[Row]:
    """`filters` maps a condition with one `?` to its value, and a value of None leaves it out."""
    used = {test: value for test, value in filters.items() if value is not None}
    query = f"{select} where {' and '.join(used) or 'true'} order by {order} limit ? offset ?"
    return fetch(connection, query, [*used.values(), limit, offset])


def session_named(connection: Connection, name: str) -> str:
    """A session by its id, or by any part of it that no other has."""
    query = "select session_id from sessions where contains(session_id, $name) order by length(session_id), 1"
    found = [session for (session,) in connection.execute(f"{query} limit 6", {"name": name}).fetchall()]
    if not found:
        raise NotFound(f"there is no session {name!r}; `evolve sessions list` shows them")
    # A subagent's id starts with its parent's.
    if found[0] != name and not all(other.startswith(found[0] + ":") for other in found[1:]):
        raise InvalidInput(f"{name!r} is part of several sessions' ids: {', '.join(found[:5])}")
    return str(found[0])


def in_project(project: str | None) -> dict[str, Any]:
    return {"session_id in (select session_id from sessions where is_project(project, ?))": project}


def counts(connection: Connection) -> Row:
    return fetch(connection, "select " + ", ".join(f"(select count(*) from {t}) as {t}" for t in TABLES))[0]


def sessions(
    connection: Connection, *, limit: int, offset: int, folded: bool = False, **chosen: Any
) -> list[Row]:
    """If they are `folded`, subagents are left to their parents, and stubs are left out."""
    filters = _filters(chosen) | {f"({_FOLDS}) <> ?": folded or None}
    select = """select *, (select count(*) from sessions child
        where child.parent_id = s.session_id and child.relation = 'subagent') as subagents from sessions s"""
    return page(connection, select, filters, "ended_at desc nulls last, session_id", limit, offset)


def folded(connection: Connection, **chosen: Any) -> int:
    filters = _filters(chosen) | {f"({_FOLDS}) = ?": True}
    return int(page(connection, "select count(*) as n from sessions s", filters, "n", 1)[0]["n"])


def _filters(chosen: dict[str, Any]) -> dict[str, Any]:
    tests = {
        "containing": "list_bool_and(list_transform(?::varchar[],"
        " lambda word: contains(lower(concat_ws(' ', title, session_id, project)), lower(word))))",
        "parent": "parent_id = ?",
        "having": f"session_id in (select session_id from {_MARKS} where kind = ?)",
        "host": "host = ?",
        "project": "is_project(project, ?)",
        "since": "coalesce(ended_at, started_at) >= ?",
        "before": "started_at < ?",
    }
    return {tests[name]: value for name, value in chosen.items()}


def hosts(connection: Connection) -> dict[str, int]:
    """With how many sessions each has."""
    return dict(connection.execute("select host, count(*) from sessions group by 1 order by 1").fetchall())


def marked(connection: Connection, session_ids: list[str]) -> dict[tuple[str, str], int]:
    """By session and kind, how many of the `MARKS` these sessions have, where they have any."""
    query = f"""
        select session_id, kind, count(*) from {_MARKS}
        where session_id in (select unnest(?::varchar[])) group by all"""
    return {(name, kind): n for name, kind, n in connection.execute(query, [session_ids]).fetchall()}


def session(connection: Connection, session_id: str) -> Row:
    tallies = {
        "turns": "coalesce(max(turn), 0) from messages",
        "tool_calls": "count(*) from tool_calls",
        "failed_calls": "count(*) filter (is_error) from tool_calls",
        "summaries": "count(*) from summaries",
        "corrections": "count(*) from corrections",
        "stuck_signals": "count(*) from stuck_signals",
    }
    columns = "".join(
        f", (select {tally} where session_id = $id) as {name}" for name, tally in tallies.items()
    )
    children = "(select count(*) from sessions where parent_id = $id) as children"
    children += ", coalesce(parent_id in (select session_id from sessions), false) as parent_stored"
    return fetch(
        connection, f"select *{columns}, {children} from sessions where session_id = $id", {"id": session_id}
    )[0]


def messages(
    connection: Connection,
    *,
    session_id: str | None,
    role: str | None,
    origin: str | None,
    since: datetime | None,
    before: datetime | None,
    last: bool,
    full: bool,
    limit: int,
    offset: int,
) -> list[Row]:
    """In conversation order. With `last`, the page is counted from the end."""
    text = "text, calls" if full else f"left(text, {PREVIEW}) as text, left(calls, {PREVIEW}) as calls"
    columns = "message_id, session_id, seq, role, origin, sender, tokens, created_at, abandoned"
    select = f"select {columns}, {text} from messages"
    filters = {
        "session_id = ?": session_id,
        "role = ?": role,
        "origin = ?": origin,
        "created_at >= ?": since,
        "created_at < ?": before,
    }
    keys = ["seq"] if session_id else ["created_at", "session_id", "seq"]
    order = ", ".join(f"{key} desc nulls last" if last else f"{key} nulls first" for key in keys)
    rows = page(connection, select, filters, order, limit, offset)
    return rows[::-1] if last else rows


def summaries(
    connection: Connection, *, session_id: str | None, depth: int | None, limit: int, offset: int
) -> list[Row]:
    select = f"select * exclude (seq) replace (left(text, {PREVIEW}) as text) from summaries"
    filters = {"session_id = ?": session_id, "depth = ?": depth}
    return page(connection, select, filters, "session_id, seq, depth, rowid", limit, offset)


def summary(connection: Connection, summary_id: str) -> Row:
    query = """
        select * exclude (seq),
            array(select source_id from summary_sources where summary_id = $id order by position) as sources,
            array(select summary_id from summary_sources where source_id = $id order by 1) as parents
        from summaries where summary_id = $id"""
    if not (rows := fetch(connection, query, {"id": summary_id})):
        raise NotFound(f"there is no summary {summary_id!r}; `evolve summaries list` shows them")
    return rows[0]
