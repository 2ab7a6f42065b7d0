"""What a session's rows need in order to catch up with its log.

A checkpoint is the fold's state just before the latest human message. Rows from before it are settled.
Those of the turn under way are derived again each time, because a result or a further part changes them.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from operator import is_not

import msgspec

from evolve.events import Event, Message
from evolve.folds.amendments import amended
from evolve.folds.order import Arranged, arrange
from evolve.folds.timeline import Moment, Timeline
from evolve.learning.learner import Learner
from evolve.log.log import Log
from evolve.log.stream import Cursor, Diverged, Stream
from evolve.projections.build.learning import LearningFold
from evolve.projections.build.rows import RowsState, SessionFold, Unsettled
from evolve.projections.build.stored_events import StoredEvent, as_stored, with_events
from evolve.projections.tables import CheckpointRow, TableRow
from evolve.settings import Settings

PIECE_BYTES = 2 * 2**20
"""Rows are handed on after about this much of the log."""
LONG_SESSION = 10_000
"""Events. From so many on, a second process saves more time than it takes to start."""


class _TurnStart(msgspec.Struct):
    index: int
    cursor: Cursor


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
    """A long session comes in several, which belong together. Any damage is raised before the first.

    Without `settings` there are no rows of what is learned, or of the events, which spares most of the work.
    """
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
    arranged, stored, turn = _read(stream, arranges=not saved, keeps_records=bool(settings))
    count, end = len(arranged.events), stream.cursor
    if saved:
        if end.offset <= saved.end:
            raise Unsettled  # the file changed and did not grow, so all of it needs checking
        state, learner = msgspec.msgpack.decode(saved.state, type=tuple[RowsState, Learner])
        walk = _going_on(state.timeline, arranged.events)
        update = Update(session, [], end.offset - saved.end, (state.timeline.count, saved.cursor.offset))
    else:
        state, learner = RowsState(), Learner()
        walk = state.timeline.walk(arranged)
        update = Update(session, [], count, (0, 0))

    fold = SessionFold(session, settings.stuck if settings else None, state)
    learning = LearningFold(session, settings, learner, fold.settled)
    checkpoint, taken, size = None, list[StoredEvent](), 0
    # Learning is nearly half of the work. Up to here, another process does it meanwhile.
    apart = turn.index if turn else count - 1
    apart = apart if settings and not saved and apart >= LONG_SESSION else -1
    with learning.beside(arranged, apart) if apart >= 0 else nullcontext() as learned:
        for index in range(count):
            if learned and index == apart:
                learning = learned()
            if turn and index == turn.index:
                packed = msgspec.Raw(msgspec.msgpack.encode((state, learning.learner)))
                checkpoint = msgspec.msgpack.encode(_Checkpoint(turn.cursor, packed, end.offset))
            fold.add(moment := next(walk))
            if index >= apart:
                learning.add(moment)
            if size >= PIECE_BYTES and state.timeline.response_seq == state.timeline.count - 1:
                update.rows = with_events(session, fold.final_messages(), taken)
                yield update
                update, taken, size = Update(session, []), [], 0
            taken.append(one := stored.popleft())
            size += one.size

    update.rows = with_events(session, fold.finish(), taken) + learning.finish()
    update.is_last = True
    update.rows.append(CheckpointRow(session, stamp, f"{end.offset}:{end.crc}", end.line, checkpoint))
    yield update


def _read(
    stream: Stream, *, arranges: bool, keeps_records: bool
) -> tuple[Arranged, deque[StoredEvent], _TurnStart | None]:
    """Its new events, each also as it is stored, and the latest turn if all from there on is in order."""
    stored, turn = list[StoredEvent](), None if arranges else _TurnStart(0, stream.cursor)
    for record, cursor in stream.scan():
        event = stream.event(record)
        if (
            stored
            and type(event) is Message
            and event.origin == "human"
            and not (event.aside or event.interjected)
        ):
            turn = _TurnStart(len(stored), cursor)
        stored.append(as_stored(event, record, keeps_records))
    arrived = amended([one.event for one in stored])
    arranged = arrange(arrived) if arranges else Arranged(list(arrived), set(), set())
    if any(map(is_not, arrived, arranged.events)):
        places = dict(zip(map(id, arrived), stored, strict=True))
        stored = [places[id(event)] for event in arranged.events]
    if turn and any(map(is_not, arrived[turn.index :], arranged.events[turn.index :])):
        turn = None
    return arranged, deque(stored), turn


def _going_on(timeline: Timeline, events: Sequence[Event]) -> Iterator[Moment]:
    for event in events:
        if not timeline.continued_by(event):
            raise Unsettled
        yield timeline.add(event)
