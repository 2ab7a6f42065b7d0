"""Keeps a session's state in step with its log, which other processes may be writing too."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from threading import RLock

from msgspec import structs

from evolve.context.window import Window
from evolve.errors import Forgotten
from evolve.events import Cut, Event
from evolve.folds.order import Node
from evolve.ids import digest
from evolve.log import records
from evolve.log.log import Log
from evolve.log.stream import Cursor, Diverged
from evolve.session.state import SessionState, fold
from evolve.settings import Settings
from evolve.store.caches import CacheFile
from evolve.store.versions import code_version

_MOST_UNFOLDED = 256


class Journal:
    """With `stored` off it starts empty and keeps the session in memory."""

    def __init__(self, log: Log, session: str, settings: Settings, *, stored: bool = True) -> None:
        self._log, self._settings, self._stored = log, settings, stored
        # Only these settings change the fold, so sessions with other budgets share a snapshot.
        version = digest(code_version(__name__), repr((settings.stuck, settings.new_session_retain_depth)))
        self._snapshot = CacheFile(log.store.snapshot(session), tuple[Cursor, SessionState], version)
        self._stream = log.stream(session)
        self._threads, self._in_turn = RLock(), False
        self._state = SessionState(Window(session))
        self._unfolded: list[Event] = []
        """Appending only writes. Folding waits until somebody looks."""
        self._ids: set[str] | None = None
        self._count = self._saved_at = 0
        self._kept: list[Event] = []
        """In place of the log, for a session that is not stored."""
        self.head: str | None = None
        """The id that the next message follows."""
        if stored and log.tombstones.cover(session):
            self._go_on_unstored()
        elif stored and (saved := self._snapshot.load()):
            self._stream.cursor, self._state = saved
            self.head, self._saved_at = self._state.timeline.thread.head, self.offset
            for entry in self._state.window.tail:
                entry.judged = False  # for a budget that may have been another

    @property
    def stored(self) -> bool:
        """Not any more once the session has been forgotten."""
        return self._stored

    @property
    def offset(self) -> int:
        return self._stream.cursor.offset if self._stored else self._count

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Exclusive use of the session, caught up with its log. The other methods are for use inside it."""
        with self._threads:
            outermost, self._in_turn = not self._in_turn, True
            try:
                with self._stream.locked() if self._stored and outermost else nullcontext():
                    if self._stored and outermost:
                        self._catch_up()
                    yield
            finally:
                self._in_turn = not outermost

    def state(self) -> SessionState:
        unfolded, self._unfolded = self._unfolded, []
        for event in unfolded:
            if not self._state.timeline.continued_by(event):
                if self._stored:
                    self._start_over()
                    self._catch_up()
                    break
                if len(self._kept) == self._count:  # else it was forgotten on the way, and just goes on
                    self._state = fold(self._stream.session, self._kept, self._settings)
                    break
            self._state.add(event, self._settings)
        self.head = self._state.timeline.thread.head
        return self._state

    def peek(self) -> SessionState:
        """The state for a reader, outside any turn, so that a long fold keeps no writer waiting."""
        if self._stored:
            self._catch_up()
        return self.state()

    def events(self) -> list[Event]:
        """All of them, read again."""
        return self._log.read(self._stream.session) if self._stored else self._kept

    def has(self, event_id: str) -> bool:
        if self._ids is None:
            stored = self._log.stream(self._stream.session).scan() if self._stored else ()
            self._ids = {records.head_of(record.data).id for record, _ in stored}
        return event_id in self._ids

    def append(self, *events: Event) -> list[Event]:
        """Store facts from outside. An event without an id gets its offset."""
        stamped = [self._stamp(event, index) for index, event in enumerate(events)]
        self._write(stamped)
        self._unfolded += stamped
        self.head = next((event.id for event in reversed(stamped) if isinstance(event, Node)), self.head)
        if len(self._unfolded) > _MOST_UNFOLDED:
            self.state()
        return stamped

    def decide(self, events: Iterable[Event]) -> list[Event]:
        """Store what the fold decides. Each event is folded before the next one is asked for."""
        state, stamped = self.state(), list[Event]()
        try:
            for event in events:
                stamped.append(self._stamp(event, len(stamped)))
                state.add(stamped[-1], self._settings)
            self._write(stamped)
        except BaseException:
            if self._stored:  # the fold is ahead of the log
                self._start_over()
            raise
        if any(isinstance(event, Cut) for event in stamped):
            self.save()
        return stamped

    def sync(self) -> None:
        with self._threads:
            self._stream.sync()

    def save(self, unless_within: int = 0) -> None:
        """`unless_within` so many events of the latest snapshot."""
        if self._saved_at and self.offset - self._saved_at < unless_within:
            return
        state = self.state()
        compact = sum(entry.tokens for entry in state.window.tail) <= 4 * self._settings.budget
        if self._stored and self.offset and compact:
            self._snapshot.save((self._stream.cursor, state))
            self._saved_at = self.offset

    def _stamp(self, event: Event, index: int) -> Event:
        now = time.time_ns() // 1_000_000
        return structs.replace(event, id=event.id or f"@{self.offset + index}", at=event.at or now)

    def _write(self, events: list[Event]) -> None:
        if self._stored:
            try:
                self._stream.write(events)
            except Forgotten:
                self._go_on_unstored()
        if not self._stored:
            self._count += len([records.encode(event) for event in events])
            self._kept += events
        if self._ids is not None:
            self._ids.update(event.id for event in events)

    def _go_on_unstored(self) -> None:
        """The agent keeps the context that it has."""
        self._count, self._stored = self.offset, False
        logging.getLogger("evolve").warning(
            "evolve: %s was forgotten, so nothing more of it is stored", self._stream.session
        )

    def _start_over(self) -> None:
        self._stream.cursor, self._unfolded, self._ids = Cursor(), [], None
        self._state, self.head, self._saved_at = SessionState(Window(self._stream.session)), None, 0

    def _catch_up(self) -> None:
        before = self._stream.cursor
        try:
            events = self._stream.read()
        except Diverged:
            if self._log.tombstones.cover(self._stream.session):
                return self._go_on_unstored()
            self._start_over()
            return self._catch_up()
        except BaseException:
            self._stream.cursor = before
            raise
        if events:
            self._ids = None
            if before.offset:
                self._unfolded += events
            else:
                self._state = fold(self._stream.session, events, self._settings)
            self.state()
        return None
