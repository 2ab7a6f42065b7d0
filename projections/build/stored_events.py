"""The rows of `internal.events`, which leave out the text that `messages` has."""

from collections.abc import Sequence

import msgspec

from evolve.events import Event, Message
from evolve.log.records import Record, head_of
from evolve.projections.build.rows import time
from evolve.projections.tables import TEXT_MARK, MessageRow, StoredEventRow, TableRow

_ENOUGH = 16
"""Bytes by which to look for a text first, since a long one takes long to look for."""
_encode = msgspec.json.Encoder().encode


class StoredEvent(msgspec.Struct, gc=False):
    event: Event
    """As it was before any amendment."""
    size: int
    record: Record | None
    """None if it needs no row."""


def as_stored(event: Event, record: Record, has_row: bool) -> StoredEvent:
    size = 2**20 if record.blob else len(record.data)
    if has_row and type(event) is Message and not record.blob:  # now, so that the text is in memory only once
        record.data = _without(event.text, record.data)
    return StoredEvent(event, size, record if has_row else None)


def with_events(session: str, rows: list[TableRow], taken: Sequence[StoredEvent]) -> list[TableRow]:
    """Adds the events' own rows. One keeps its text unless a row of `messages` has the same."""
    holders = {id: row for row in rows if type(row) is MessageRow for id in row.event_ids}
    for one in taken:
        if not (record := one.record):
            continue
        event, data, seq, kind = one.event, record.data, None, "message"
        if type(event) is not Message:
            kind = head_of(data).kind
        elif TEXT_MARK in data:
            if (holder := holders.get(event.id)) and holder.text == event.text:
                seq = holder.seq
            else:
                data = data.replace(TEXT_MARK, _encode(event.text))
        rows.append(
            StoredEventRow(session, record.offset, kind, event.id, time(event.at), data, record.blob, seq)
        )
    return rows


def _without(text: str, data: bytes) -> bytes:
    """A message's JSON with a mark for its text, if the `events` view could put that back exactly."""
    if not text or b"\\u00" in (quoted := _encode(text)):  # DuckDB would write such an escape with capitals
        return data
    start = data.find(quoted[:_ENOUGH])
    if not data.startswith(quoted, start) and (start := data.find(quoted)) < 0:
        return data
    return data[:start] + TEXT_MARK + data[start + len(quoted) :]
