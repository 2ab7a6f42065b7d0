"""What a session's rows need in order to catch up with its log.

A checkpoint is the fold's state just before the latest human message. Rows from before it are settled.
Those of the turn under way are derived again each time, because a result or a further part changes them.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec

from evolve.events import Event, Message
from evolve.folds.amendments import amended
from evolve.folds.order import arrange
from evolve.folds.timeline import Moment, Timeline
from evolve.log.log import Log
from evolve.log.records import Record, head_of
from evolve.log.stream import Cursor, Diverged
from evolve.projections.build.rows import RowsState, SessionFold, Unsettled, time
from evolve.projections.tables import TEXT_MARK, CheckpointRow, MessageRow, StoredEventRow, TableRow
from evolve.settings import Settings

PIECE_BYTES = 4 * 2**20
"""Rows are handed on after about this much of the log."""

_ENOUGH = 16
"""Bytes by which to look for a text first, since a long one takes long to look for."""
_encode = msgspec.json.Encoder().encode


class _Checkpoint(msgspec.Struct):
    cursor: Cursor
    state: msgspec.Raw
    end: int
    """The offset up to which `events` has the session's rows."""


class Update(msgspec.Struct):
    session: str
    rows: list[TableRow]
    events: int = 0
    """How many of them the tables did not have."""
    replaces: tuple[int, int] | None = None
    """The `seq` and the log offset from which the stored rows are out of date, if there are any."""
    is_last: bool = False


def updates(
    log: Log, session: str, stamp: str, saved: bytes | None, settings: Settings | None
) -> Iterator[Update]:
    """A long session comes in several, which belong together. Any damage is raised before the first."""
    if saved:
        with suppress(Unsettled, Diverged):
            checkpoint = msgspec.msgpack.decode(saved, type=_Checkpoint)
            yield from list(_fold(log, session, stamp, checkpoint, settings))
            return
    yield from _fold(log, session, stamp, None, settings)


def _fold(
    log: Log, session: str, stamp: str, saved: _Checkpoint | None, settings: Settings | None
) -> Iterator[Update]:
    stream = log.stream(session, saved.cursor if saved else None)
    read, cursors = list[tuple[Event, Record, int]](), list[Cursor]()
    for record, cursor in stream.scan():
        read.append((event := stream.event(record), record, 2**20 if record.blob else len(record.data)))
        cursors.append(cursor)
        if type(event) is Message and not record.blob:  # now, so that the text is in memory only once
            record.data = _without(event.text, record.data)
    arrived = amended([event for event, _, _ in read])
    records = {id(event): stored for event, stored in zip(arrived, read, strict=True)}
    read.clear()
    if saved:
        if stream.cursor.offset <= saved.end:
            raise Unsettled  # the file changed and did not grow, so all of it needs checking
        events = arrived
        fold = SessionFold(session, settings, msgspec.msgpack.decode(saved.state, type=RowsState))
        walk = _going_on(fold.state.timeline, events)
        update = Update(session, [], stream.cursor.offset - saved.end, (fold.settled, saved.cursor.offset))
    else:
        arranged = arrange(arrived)
        events = arranged.events
        fold = SessionFold(session, settings, RowsState())
        walk = fold.state.timeline.walk(arranged)
        update = Update(session, [], len(events), (0, 0))

    checkpoint, turn = None, _latest_turn(arrived, events)
    taken: list[tuple[Event, Record]] = []
    size = 0
    for index, event in enumerate(events):
        if index == turn:
            state = msgspec.Raw(msgspec.msgpack.encode(fold.state))
            checkpoint = msgspec.msgpack.encode(_Checkpoint(cursors[index], state, stream.cursor.offset))
        fold.add(next(walk))
        if size >= PIECE_BYTES and fold.state.timeline.response_seq == fold.state.timeline.count - 1:
            update.rows = _with_events(session, fold.final_messages(), taken)
            yield update
            update, taken, size = Update(session, []), [], 0
        stored, record, weight = records.pop(id(event))
        taken.append((stored, record))
        size += weight

    update.rows, update.is_last = _with_events(session, fold.finish(), taken), True
    end = stream.cursor
    update.rows.append(CheckpointRow(session, stamp, f"{end.offset}:{end.crc}", end.line, checkpoint))
    yield update


def _going_on(timeline: Timeline, events: Sequence[Event]) -> Iterator[Moment]:
    for event in events:
        if not timeline.continued_by(event):
            raise Unsettled
        yield timeline.add(event)


def _latest_turn(arrived: Sequence[Event], ordered: Sequence[Event]) -> int | None:
    """Where the latest human message is, if everything from there on arrived in order."""
    for index in reversed(range(1, len(arrived))):
        event = arrived[index]
        if event is not ordered[index]:
            return None
        if isinstance(event, Message) and event.origin == "human" and not (event.aside or event.interjected):
            return index
    return 0 if arrived is ordered else None


def _without(text: str, data: bytes) -> bytes:
    """A message's JSON with a mark for its text, if the `events` view could put that back exactly."""
    if not text or b"\\u00" in (quoted := _encode(text)):  # DuckDB would write such an escape with capitals
        return data
    start = data.find(quoted[:_ENOUGH])
    if not data.startswith(quoted, start) and (start := data.find(quoted)) < 0:
        return data
    return data[:start] + TEXT_MARK + data[start + len(quoted) :]


def _with_events(session: str, rows: list[TableRow], taken: Sequence[tuple[Event, Record]]) -> list[TableRow]:
    """Adds the events' own rows. One keeps its text unless a row of `messages` has the same."""
    messages = [row for row in rows if type(row) is MessageRow and row.text]
    texts = {id: (row.seq, row.text) for row in messages for id in row.event_ids}
    for event, record in taken:
        data, seq, kind = record.data, None, "message"
        if type(event) is not Message:
            kind = head_of(data).kind
        elif TEXT_MARK in data:
            seq, text = texts.get(event.id, (None, ""))
            if text != event.text:
                data, seq = data.replace(TEXT_MARK, _encode(event.text)), None
        rows.append(
            StoredEventRow(session, record.offset, kind, event.id, time(event.at), data, record.blob, seq)
        )
    return rows
