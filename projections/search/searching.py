"""One search, by regex or by words. Words are found without DuckDB, which is slow to load."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from msgspec import structs

from evolve.errors import InvalidInput
from evolve.projections.search.index import SearchIndex
from evolve.projections.search.ranking import ranked
from evolve.recall.history import MAX_PATTERN, Hits, Query, Reach

if TYPE_CHECKING:
    from evolve.projections.connections import Connection

_SYNTAX = re.compile(r"\\[A-Za-z]|\(\?[-a-z]+[:)]|\[[^\]]*\]|\{[\d,]+\}|[|()*+?^$]")


def search(
    index: SearchIndex,
    tables: Callable[[], AbstractContextManager["Connection"]],
    query: Query,
    reach: Reach | None,
    wait_seconds: float | None = None,
) -> Hits:
    if not 0 < len(query.pattern) <= MAX_PATTERN:
        raise InvalidInput(f"a pattern has 1 to {MAX_PATTERN} characters")
    ids = None
    if query.mode == "regex" or query.under:
        from evolve.projections.search import scanning, scope

        with tables() as connection:
            if query.mode == "regex" and (
                (hits := scanning.scan(connection, query, reach)).total or not _words(query)
            ):
                return hits
            ids = scope.ids_under(connection, query.under) if query.under else None
    asked = structs.replace(query, pattern=_words(query)) if query.mode == "regex" else query
    try:
        hits = ranked(index.current(wait_seconds), asked, reach, ids)
    except BaseException as error:
        # This is how tantivy tells of damage, which a new index does not have.
        if type(error) is not ValueError and type(error).__name__ != "PanicException":
            raise
        index.drop()
        hits = ranked(index.current(wait_seconds), asked, reach, ids)
    return structs.replace(hits, instead=query.mode == "regex" and bool(hits.total))


def _words(query: Query) -> str:
    """Those of a regex. The parts of one name, such as a key, must stay together, or they would mislead."""
    words = _SYNTAX.sub(" ", query.pattern).strip()
    return f'"{words}"' if words and " " not in words and words.isascii() else words
