"""Searching by regex, through all the text in the tables."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import duckdb
from msgspec import structs

from evolve.folds.filed_secrets import LONGEST_ANSWER, in_answer
from evolve.folds.secrets import masked_part
from evolve.projections.connections import Connection
from evolve.projections.search import scope
from evolve.projections.search.reach import Searchable, chosen
from evolve.projections.sql import time_limit
from evolve.recall.history import SECONDS, BadPattern, Hit, Hits, Query, Reach, is_foreign

_LONGEST_MATCH = 600
_AROUND = 120
_OTHER_LINES = 10
_MARK = "\U0010fffd\U0010fffc"
"""Two private-use characters, put in place of the first match to find where it is."""

_Excerpt = Callable[[int, int], str]


class _Document(NamedTuple):
    id: str
    session_id: str
    origin: str
    created_at: datetime | None
    sender: str | None
    part: int
    place: int


def scan(connection: Connection, query: Query, reach: Reach | None) -> Hits:
    with time_limit(connection, SECONDS):
        return _regex(connection, query, reach)


def _regex(connection: Connection, query: Query, reach: Reach | None) -> Hits:
    """DuckDB's regexes are RE2, which takes linear time on any pattern."""
    pattern = f"(?im){query.pattern}"
    try:
        connection.execute("select regexp_matches('', ?)", [query.pattern]).fetchall()
        connection.execute("select regexp_matches('', ?)", [pattern]).fetchall()
    except duckdb.Error as error:
        reason = str(error).partition(": ")[2]
        raise BadPattern(
            f"bad pattern: {reason}. Regexes are RE2, with no lookaround or backreferences"
        ) from None

    sessions = scope.sessions_in(connection)
    documents, values = scope.documents(query, chosen(sessions, reach, query.session, query.project))
    # Originals come before the summaries that quote them.
    rows = connection.execute(
        f"""select id, session_id, origin, created_at, sender, min(part), min(place), count(*) over ()
            from {documents} where regexp_matches(text, $pattern)
            group by id, origin, created_at, sender, session_id, seq
            order by origin = 'summary', created_at desc nulls last, session_id, seq desc, id limit $limit""",
        values | {"pattern": pattern, "limit": query.limit},
    ).fetchall()
    found = [_Document(*row[:-1]) for row in rows]
    texts = _texts(connection, found)
    matches = connection.execute(
        f"""select list_filter(list_transform(string_split(text, chr(10)),
                    lambda line, i: if(regexp_matches(line, $pattern), i, 0)), lambda i: i > 0),
                strpos(regexp_replace(text, $pattern, '{_MARK}'), '{_MARK}') - 1,
                length(regexp_extract(text, $pattern))
            from unnest($texts::varchar[]) with ordinality as texts(text, n) order by n""",
        {"pattern": pattern, "texts": texts},
    ).fetchall()
    # A wildcard can match a whole file, but text that was spelled out is shown to its end.
    longest, hits = max(_LONGEST_MATCH, len(query.pattern)), []
    for document, text, (lines, start, length) in zip(found, texts, matches, strict=True):
        excerpt = _excerpts(connection, document, text, reach)
        hit = _hit(document, text, start, start + min(length, longest), excerpt)
        title = sessions.get(document.session_id, Searchable()).title
        hits.append(structs.replace(_with_others(hit, text, lines, excerpt), title=title))
    return Hits(hits, rows[0][-1] if rows else 0)


def _excerpts(connection: Connection, document: _Document, text: str, reach: Reach | None) -> _Excerpt:
    """What cuts a stretch out of the text, without its secrets if it is another session's."""
    if not is_foreign(document.session_id, reach):
        return lambda start, end: text[start:end]
    is_short = document.origin == "human" and len(text) <= LONGEST_ANSWER
    known = list(in_answer(text, scope.asked_before(connection, document.id))) if is_short else []
    return partial(masked_part, text, known=known)


def _with_others(hit: Hit, text: str, matching: list[int], excerpt: _Excerpt) -> Hit:
    """A large result is one hit, however many of its lines match."""
    if hit.line is None or len(matching) < 2:
        return hit
    lines = text.split("\n")
    numbers = [n for n in matching if n > hit.line and lines[n - 1] not in hit.snippet]
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    others = tuple(
        (n, excerpt(starts[n - 1], min(starts[n] - 1, starts[n - 1] + 200))) for n in numbers[:_OTHER_LINES]
    )
    return structs.replace(hit, others=others, other_count=len(numbers))


def _texts(connection: Connection, documents: list[_Document]) -> list[str]:
    texts: dict[tuple[int, int], str] = {}
    for part, (table, column) in enumerate(
        [*(("messages", name) for name in scope.PARTS), ("summaries", "text")]
    ):
        # Given rowids, DuckDB unpacks only the text around them.
        if places := ", ".join(str(document.place) for document in documents if document.part == part):
            rows = connection.execute(f"select rowid, {column} from {table} where rowid in ({places})")
            texts |= {(part, place): text for place, text in rows.fetchall()}
    return [texts[document.part, document.place] for document in documents]


def _hit(document: _Document, text: str, start: int, end: int, excerpt: _Excerpt) -> Hit:
    left, right = max(start - _AROUND, 0), end + _AROUND
    snippet = "…" * (left > 0) + excerpt(left, right) + "…" * (right < len(text))
    line = text.count("\n", 0, start) + 1 if document.part == 0 else None
    return Hit(
        document.id,
        document.session_id,
        snippet,
        document.origin,
        line,
        document.created_at,
        sender=document.sender,
    )
