"""What a session's rows need in order to catch up with its log.

A checkpoint is the fold's state just before the latest human message. Rows from before it are settled.
Those of the turn under way are derived again each time, because a result or a further part changes them.
"""

from collections.abc import Sequence
from contextlib import suppress

import msgspec

from evolve.events import Event, Message
from evolve.folds.order import arrange
from evolve.log.log import Log
from evolve.log.records import Record, head_of
from evolve.log.stream import Cursor, Diverged
from evolve.projections.rows import Rows, SessionFold, State, Unsettled, time
from evolve.settings import Settings


class _Checkpoint(msgspec.Struct):
    cursor: Cursor
    state: msgspec.Raw
    end: int
    """The offset up to which `events` has the session's rows."""


class Update(msgspec.Struct):
    session: str
    settled: int | None
    """The `seq` from which `rows` replace the stored ones; None if they replace all."""
    rows: Rows
    size: int


def update(log: Log, session: str, stamp: str, saved: bytes | None, settings: Settings) -> Update:
    if saved:
        with suppress(Unsettled, Diverged):
            return _fold(log, session, stamp, msgspec.msgpack.decode(saved, type=_Checkpoint), settings)
    return _fold(log, session, stamp, None, settings)


def _fold(log: Log, session: str, stamp: str, saved: _Checkpoint | None, settings: Settings) -> Update:
    stream = log.stream(session, saved.cursor if saved else None)
    scanned = list(stream.scan())
    arrived = [stream.event(record) for record, _ in scanned]
    if saved:
        if stream.cursor.offset <= saved.end:
            raise Unsettled  # the file changed and did not grow, so all of it needs checking
        events = arrived
        fold = SessionFold(session, settings, msgspec.msgpack.decode(saved.state, type=State))
    else:
        arranged = arrange(arrived)
        events = arranged.events
        fold = SessionFold(session, settings, State(arranged.thread()), arranged.abandoned)

    checkpoint, turn = None, _latest_turn(arrived, events)
    for index, event in enumerate(events):
        if saved and (not fold.state.thread.continued_by(event) or fold.state.timeline.has_passed(event)):
            raise Unsettled
        if index == turn:
            state = msgspec.Raw(msgspec.msgpack.encode(fold.state))
            checkpoint = msgspec.msgpack.encode(_Checkpoint(scanned[index][1], state, stream.cursor.offset))
        fold.add(event)

    rows = fold.finish()
    known = saved.end if saved else 0
    rows["events"] = [_event_row(session, record) for record, _ in scanned if record.offset >= known]
    rows["internal.checkpoints"] = [
        (session, stamp, f"{stream.cursor.offset}:{stream.cursor.crc}", checkpoint)
    ]
    size = sum(len(record.data) + (2**20 if record.blob else 0) for record, _ in scanned)
    return Update(session, fold.settled if saved else None, rows, size)


def _latest_turn(arrived: Sequence[Event], ordered: Sequence[Event]) -> int | None:
    """Where the latest human message is, if everything from there on arrived in order."""
    for index in reversed(range(1, len(arrived))):
        event = arrived[index]
        if event is not ordered[index]:
            return None
        if isinstance(event, Message) and event.origin == "human" and not event.aside:
            return index
    return 0 if arrived is ordered else None


def _event_row(session: str, record: Record) -> tuple[object, ...]:
    head = head_of(record.data)
    return session, record.offset, head.kind, head.id, time(head.at), record.data, record.blob
