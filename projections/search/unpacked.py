"""Keeps the text of a large search in memory for the next one, since unpacking it is most of the work."""

from typing import TYPE_CHECKING, Any, NamedTuple

from evolve.projections.connections import Connection
from evolve.projections.search.scope import Scope

if TYPE_CHECKING:
    from polars import DataFrame

_BLOCK = 2048
"""Rows that DuckDB packs together."""
_BYTES = range(4 * 10**6, 256 * 10**6)
"""Less is quick to unpack, and more is searched as it streams by."""

# A message's text follows from its events. Only `forget` changes those, and it starts a new file.
_BLOCKS = """
select rowid // {size} as block, sum(4 * tokens + 100),
    (select path from duckdb_databases() where database_name = current_database()),
    bit_xor(hash(rowid, id, seq, origin, tokens, created_at, len(event_ids)))
from (select rowid, message_id as id, * from messages) where {test} group by block order by block
"""
# Rewording a summary gives it another time.
_SUMMARIES = """
select bit_xor(hash(rowid, id, seq, tokens, model, created_at)),
    (select path from duckdb_databases() where database_name = current_database())
from (select rowid, summary_id as id, * from summaries) where {test}
"""


class _Kept(NamedTuple):
    blocks: list[tuple[Any, ...]]
    """Each one's number and rough size, and what tells whether its rows are still the same."""
    messages: "DataFrame | None"
    summaries_mark: tuple[Any, ...] | None = None
    summaries: "DataFrame | None" = None


_kept: _Kept | None = None


def documents(connection: Connection, scope: Scope) -> "DataFrame | None":
    """The scope's documents, if they are worth keeping. Only those from the first change on are unpacked."""
    global _kept
    before, _kept = _kept, _kept or _Kept([], None)
    if not before or not scope.has_messages:  # a command searches once, and would gain nothing
        return None
    blocks = connection.execute(_BLOCKS.format(size=_BLOCK, test=scope.test), scope.values).fetchall()
    if sum(block[1] for block in blocks) not in _BYTES:
        return None
    import polars as pl

    def read(part: Scope, first_place: int = 0) -> pl.DataFrame:
        rows = connection.sql(f"from {part.documents(first_place)}", params=part.values)
        return pl.DataFrame(rows.to_arrow_table())

    messages = before.messages
    if messages is None or blocks != before.blocks:
        first = _first_change(before.blocks, blocks)
        same = [] if messages is None else [messages.filter(pl.col("place") < first)]
        messages = pl.concat([*same, read(scope._replace(has_summaries=False), first)], rechunk=True)
    mark = connection.execute(_SUMMARIES.format(test=scope.test), scope.values).fetchall()[0]
    summaries = before.summaries
    if summaries is None or mark != before.summaries_mark:
        summaries = read(scope._replace(has_messages=False, has_summaries=True))
    _kept = _Kept(blocks, messages, mark, summaries)
    return pl.concat([messages, summaries]) if scope.has_summaries else messages


def _first_change(before: list[tuple[Any, ...]], after: list[tuple[Any, ...]]) -> int:
    """The rowid below which nothing differs."""
    first = 0
    for old, new in zip(before, after, strict=False):
        if old != new:
            break
        first = (new[0] + 1) * _BLOCK
    return first
