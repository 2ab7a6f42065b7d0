"""Searching messages, tool arguments and summaries, by regex or by ranked words."""

from typing import Any

import duckdb
from msgspec import structs

from evolve.errors import InvalidInput
from evolve.projections import scope
from evolve.projections.database import Connection
from evolve.projections.sql import time_limit
from evolve.recall.history import Hit, Hits, Query, Reach

MAX_PATTERN = 4000
_SECONDS = 20
_LONGEST_MATCH = 600
_OTHER_LINES = 10
_MARK = "\U0010fffd\U0010fffc"
"""Two private-use characters, put in place of the first match to find where it is."""


def search(connection: Connection, query: Query, reach: Reach | None) -> Hits:
    if not 0 < len(query.pattern) <= MAX_PATTERN:
        raise InvalidInput(f"a pattern has 1 to {MAX_PATTERN} characters")
    with time_limit(connection, _SECONDS):
        return (_regex if query.mode == "regex" else _full_text)(connection, query, reach)


def _regex(connection: Connection, query: Query, reach: Reach | None) -> Hits:
    """DuckDB's regexes are RE2, which takes linear time on any pattern."""
    pattern = f"(?im){query.pattern}"
    try:
        connection.execute("select regexp_matches('', ?)", [query.pattern]).fetchall()
        connection.execute("select regexp_matches('', ?)", [pattern]).fetchall()
    except duckdb.Error as error:
        reason = str(error).partition(": ")[2]
        raise InvalidInput(
            f"bad pattern: {reason}. Regexes are RE2, with no lookaround or backreferences"
        ) from None

    documents, values = scope.documents(connection, query, reach)
    # Originals come before the summaries that quote them.
    found = connection.execute(
        f"""select id, min(part), count(*) over () from {documents} where regexp_matches(text, $pattern)
            group by id, origin, created_at, session_id, seq
            order by origin = 'summary', created_at desc nulls last, session_id, seq desc, id limit $limit""",
        values | {"pattern": pattern, "limit": query.limit},
    ).fetchall()
    keys = [(id, part) for id, part, _ in found]
    rows = _fetch(
        connection,
        keys,
        "list_filter(list_transform(string_split(text, chr(10)),"
        " lambda line, i: if(regexp_matches(line, $pattern), i, 0)), lambda i: i > 0),"
        f"strpos(regexp_replace(text, $pattern, '{_MARK}'), '{_MARK}') - 1,"
        " length(regexp_extract(text, $pattern))",
        pattern=pattern,
    )
    # A wildcard can match a whole file, but text that was spelled out is shown to its end.
    longest = max(_LONGEST_MATCH, len(query.pattern))
    hits = [_hit(row, row[-2], row[-2] + min(row[-1], longest), query.snippet) for row in rows]
    return Hits(list(map(_with_others, hits, rows)), found[0][2] if found else 0)


def _with_others(hit: Hit, row: tuple[Any, ...]) -> Hit:
    """A large result is one hit, however many of its lines match."""
    if hit.line is None or len(row[-3]) < 2:
        return hit
    lines = row[4].split("\n")
    numbers = [n for n in row[-3] if n > hit.line and lines[n - 1] not in hit.snippet]
    others = tuple((n, lines[n - 1][:200]) for n in numbers[:_OTHER_LINES])
    return structs.replace(hit, others=others, other_count=len(numbers))


def _full_text(connection: Connection, query: Query, reach: Reach | None) -> Hits:
    from evolve.projections.ranking import best_window, rank
    from evolve.projections.terms import terms_of

    terms = terms_of(query.pattern)
    keys, total, weights = rank(connection, *scope.documents(connection, query, reach), terms, query)
    hits = []
    for row in _fetch(connection, keys, "null"):
        start, end = best_window(row[4], terms, weights, query.snippet)
        hits.append(_hit(row, start, end, max(query.snippet - (end - start), query.snippet // 2)))
    return Hits(hits, total)


def _fetch(
    connection: Connection, keys: list[tuple[str, int]], more: str, **values: str
) -> list[tuple[Any, ...]]:
    """The documents with these ids and parts, in that order."""
    rows = connection.execute(
        f"""with wanted as (select unnest($ids::varchar[]) as id, unnest($parts::int[]) as part),
            found as (
                select id, session_id, origin, created_at, [text, calls, thinking][part + 1] as text, part
                from messages join wanted on id = message_id
                union all
                select id, session_id, 'summary', created_at, text, part
                from summaries join wanted on id = summary_id)
            select *, {more} from found""",
        values | {"ids": [id for id, _ in keys], "parts": [part for _, part in keys]},
    ).fetchall()
    by_id = {row[0]: row for row in rows}
    return [by_id[id] for id, _ in keys]


def _hit(row: tuple[Any, ...], start: int, end: int, around: int) -> Hit:
    id, session, origin, created_at, text, part = row[:6]
    left, right = max(start - around // 2, 0), end + around // 2
    snippet = "…" * (left > 0) + text[left:right] + "…" * (right < len(text))
    return Hit(
        id, session, snippet, origin, text.count("\n", 0, start) + 1 if part == 0 else None, created_at
    )
