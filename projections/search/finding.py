"""Searching messages, tool arguments and summaries, by regex or by ranked words."""

from typing import TYPE_CHECKING

import duckdb
from msgspec import structs

from evolve.errors import InvalidInput
from evolve.projections.connections import Connection
from evolve.projections.search import unpacked
from evolve.projections.search.scope import PARTS, Document, Scope, scope_of
from evolve.projections.sql import time_limit
from evolve.recall.history import Hit, Hits, Query, Reach

if TYPE_CHECKING:
    from polars import DataFrame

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
        scope = scope_of(connection, query, reach)
        hits = (_regex if query.mode == "regex" else _full_text)(connection, query, scope)
    return Hits(_with_senders(connection, hits.best), hits.total)


def _with_senders(connection: Connection, hits: list[Hit]) -> list[Hit]:
    if not (typed := [hit.id for hit in hits if hit.origin == "human"]):
        return hits
    query = "select message_id, sender from messages where sender is not null and message_id in ?"
    senders = dict(connection.execute(query, [typed]).fetchall())
    return [structs.replace(hit, sender=senders.get(hit.id)) for hit in hits]


def _regex(connection: Connection, query: Query, scope: Scope) -> Hits:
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

    documents, values = scope.documents(), scope.values
    if (kept := unpacked.documents(connection, scope)) is not None:
        import pyarrow as pa

        documents, values = "kept", {}
        # This copies no text, and DuckDB shares out the batches among its threads.
        connection.register(documents, pa.Table.from_batches(pa.table(kept).to_batches(8192)))
    # Originals come before the summaries that quote them.
    rows = connection.execute(
        f"""select id, session_id, origin, created_at, min(part), min(place), count(*) over ()
            from {documents} where regexp_matches(text, $pattern)
            group by id, origin, created_at, session_id, seq
            order by origin = 'summary', created_at desc nulls last, session_id, seq desc, id limit $limit""",
        values | {"pattern": pattern, "limit": query.limit},
    ).fetchall()
    found = [Document(*row[:-1]) for row in rows]
    texts = _texts(connection, found, kept)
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
        hit = _hit(document, text, start, start + min(length, longest), query.snippet)
        hits.append(_with_others(hit, text, lines))
    return Hits(hits, rows[0][-1] if rows else 0)


def _with_others(hit: Hit, text: str, matching: list[int]) -> Hit:
    """A large result is one hit, however many of its lines match."""
    if hit.line is None or len(matching) < 2:
        return hit
    lines = text.split("\n")
    numbers = [n for n in matching if n > hit.line and lines[n - 1] not in hit.snippet]
    others = tuple((n, lines[n - 1][:200]) for n in numbers[:_OTHER_LINES])
    return structs.replace(hit, others=others, other_count=len(numbers))


def _full_text(connection: Connection, query: Query, scope: Scope) -> Hits:
    from evolve.projections.search.query_terms import terms_of
    from evolve.projections.search.ranking import best_window, rank, streamed

    terms, kept = terms_of(query.pattern), unpacked.documents(connection, scope)
    found, total, weights = rank(streamed(connection, scope) if kept is None else [kept], terms, query)
    hits = []
    for document, text in zip(found, _texts(connection, found, kept), strict=True):
        start, end = best_window(text, terms, weights, query.snippet)
        hits.append(_hit(document, text, start, end, max(query.snippet - (end - start), query.snippet // 2)))
    return Hits(hits, total)


def _texts(connection: Connection, documents: list[Document], kept: "DataFrame | None") -> list[str]:
    texts = {}
    if kept is not None:
        near = kept.filter(kept["place"].is_in([document.place for document in documents]))
        texts = {(part, place): text for part, place, text in near.select("part", "place", "text").rows()}
    else:
        for part, (table, column) in enumerate(
            [*(("messages", name) for name in PARTS), ("summaries", "text")]
        ):
            # Given rowids, DuckDB unpacks only the text around them.
            if places := ", ".join(str(document.place) for document in documents if document.part == part):
                rows = connection.execute(f"select rowid, {column} from {table} where rowid in ({places})")
                texts |= {(part, place): text for place, text in rows.fetchall()}
    return [texts[document.part, document.place] for document in documents]


def _hit(document: Document, text: str, start: int, end: int, around: int) -> Hit:
    left, right = max(start - around // 2, 0), end + around // 2
    snippet = "…" * (left > 0) + text[left:right] + "…" * (right < len(text))
    line = text.count("\n", 0, start) + 1 if document.part == 0 else None
    return Hit(document.id, document.session_id, snippet, document.origin, line, document.created_at)
