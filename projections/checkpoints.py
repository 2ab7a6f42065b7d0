"""What a session's rows need in order to catch up with its log.

A checkpoint is the fold's state just before the latest human message. Rows from before it are settled.
Those of the turn under way are derived again each time, because a result or a further part changes them.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec

from evolve.events import Event, Message
from evolve.folds.order import arrange
from evolve.log.log import Log
from evolve.log.records import Record, head_of
from evolve.log.stream import Cursor, Diverged
from evolve.projections.rows import Rows, SessionFold, State, Unsettled, time
from evolve.projections.tables import TABLES, TEXT_MARK
from evolve.settings import Settings

PIECE_BYTES = 4 * 2**20
"""Rows are handed on after about this much of the log."""

_SEQ, _TEXT, _EVENT_IDS = map(list(TABLES["messages"].columns).index, ("seq", "text", "event_ids"))
_encode = msgspec.json.Encoder().encode


class _Checkpoint(msgspec.Struct):
    cursor: Cursor
    state: msgspec.Raw
    end: int
    """The offset up to which `events` has the session's rows."""


class Update(msgspec.Struct):
    session: str
    rows: Rows
    events: int = 0
    """How many of them the tables did not have."""
    replaces: tuple[int, int] | None = None
    """The `seq` and the log offset from which the stored rows are out of date, if there are any."""
    length: int | None = None
    """The session's number of events, in its last update."""


def updates(log: Log, session: str, stamp: str, saved: bytes | None, settings: Settings) -> Iterator[Update]:
    """A long session comes in several, which belong together. Any damage is raised before the first."""
    if saved:
        with suppress(Unsettled, Diverged):
            checkpoint = msgspec.msgpack.decode(saved, type=_Checkpoint)
            yield from list(_fold(log, session, stamp, checkpoint, settings))
            return
    yield from _fold(log, session, stamp, None, settings)


def _fold(
    log: Log, session: str, stamp: str, saved: _Checkpoint | None, settings: Settings
) -> Iterator[Update]:
    stream = log.stream(session, saved.cursor if saved else None)
    scanned = list(stream.scan())
    arrived = [stream.event(record) for record, _ in scanned]
    if saved:
        if stream.cursor.offset <= saved.end:
            raise Unsettled  # the file changed and did not grow, so all of it needs checking
        events = arrived
        fold = SessionFold(session, settings, msgspec.msgpack.decode(saved.state, type=State))
        update = Update(session, {}, stream.cursor.offset - saved.end, (fold.settled, saved.cursor.offset))
    else:
        arranged = arrange(arrived)
        events = arranged.events
        fold = SessionFold(session, settings, State(arranged.thread()), arranged.abandoned)
        update = Update(session, {}, len(events), (0, 0))

    checkpoint, turn = None, _latest_turn(arrived, events)
    records = {id(event): record for event, (record, _) in zip(arrived, scanned, strict=True)}
    taken: list[tuple[Event, Record]] = []
    size = 0
    for index, event in enumerate(events):
        if saved and (not fold.state.thread.continued_by(event) or fold.state.timeline.has_passed(event)):
            raise Unsettled
        if index == turn:
            state = msgspec.Raw(msgspec.msgpack.encode(fold.state))
            checkpoint = msgspec.msgpack.encode(_Checkpoint(scanned[index][1], state, stream.cursor.offset))
        fold.add(event)
        if size >= PIECE_BYTES and fold.state.timeline.response_seq == fold.state.timeline.count - 1:
            update.rows = _with_events(session, {"messages": fold.final_messages()}, taken)
            yield update
            update, taken, size = Update(session, {}), [], 0
        record = records[id(event)]
        taken.append((event, record))
        size += 2**20 if record.blob else len(record.data)

    update.rows, update.length = _with_events(session, fold.finish(), taken), stream.cursor.offset
    update.rows["internal.checkpoints"] = [
        (session, stamp, f"{stream.cursor.offset}:{stream.cursor.crc}", checkpoint)
    ]
    yield update


def _latest_turn(arrived: Sequence[Event], ordered: Sequence[Event]) -> int | None:
    """Where the latest human message is, if everything from there on arrived in order."""
    for index in reversed(range(1, len(arrived))):
        event = arrived[index]
        if event is not ordered[index]:
            return None
        if isinstance(event, Message) and event.origin == "human" and not event.aside:
            return index
    return 0 if arrived is ordered else None


def _with_events(session: str, rows: Rows, taken: Sequence[tuple[Event, Record]]) -> Rows:
    """Adds the events' own rows, each without the text that the `events` view can put back exactly."""
    texts = {id: (row[_SEQ], row[_TEXT]) for row in rows["messages"] if row[_TEXT] for id in row[_EVENT_IDS]}
    events = rows["internal.events"] = []
    for event, record in taken:
        data, seq, kind = record.data, None, "message"
        if type(event) is not Message:
            kind = head_of(data).kind
        elif event.id in texts and not record.blob:
            place, text = texts[event.id]
            quoted = _encode(text)
            # DuckDB would write such an escape with capitals.
            if (start := data.find(quoted)) >= 0 and b"\\u00" not in quoted:
                data, seq = data[:start] + TEXT_MARK + data[start + len(quoted) :], place
        events.append((session, record.offset, kind, event.id, time(event.at), data, record.blob, seq))
    return rows
