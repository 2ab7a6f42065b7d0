"""A store, open. This is the one place that joins live sessions to the tables."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from threading import Event, Lock, Thread
from typing import TYPE_CHECKING, Any, Self, get_args

from evolve import config
from evolve.errors import Busy, EvolveError, InvalidInput
from evolve.events import DECISIONS, Dialect
from evolve.learning.lessons import published
from evolve.log.log import Log
from evolve.log.sealing import seal
from evolve.models import Guarded
from evolve.recall.history import SECONDS, History
from evolve.session.session import LiveSession
from evolve.settings import Settings

if TYPE_CHECKING:
    from evolve.projections.build.projector import Projector
    from evolve.session.api import Session

_WAIT_FOR_LESSONS = 3.0
"""Seconds that a request waits for the task just before it to be mined."""
_WAIT_FOR_TABLES = 15.0
"""Seconds that mining waits for another process to finish with them, and so may keep this one alive."""
_WAIT_FOR_MODEL = 10.0
"""Seconds that closing waits for a model. `doctor --repair` and `experience reflect` make up for the rest."""


class Memory:
    """Made by `evolve.open`. It has what the sessions share, and does what is kept off their path."""

    def __init__(
        self, log: Log, settings: Settings, model: Guarded | None = None, *, upkeep: bool = True
    ) -> None:
        """Without `upkeep`, the end of a task only sets `upkeep_due`, for a process that cannot stay."""
        self.home, self.log, self.settings, self.model = log.home, log, settings, model
        self.mines, self.upkeep_due = settings.mines, False
        self._does_upkeep = upkeep
        self._sessions: list[Session] = []
        self._narrators: list[Thread] = []
        self._lock, self._reflecting = Lock(), Lock()
        self._warned = self._overdue = False
        self._settled = Event()
        self._settled.set()

    def session(
        self,
        id: str,
        *,
        project: str | None = None,
        agent: str | None = None,
        dialect: Dialect = "openai",
        **settings: Any,
    ) -> "Session":
        """Start or resume a session. Further arguments are settings, such as `budget` and `recipe`."""
        from evolve.session.api import Session, start_here  # which no hook needs

        if id == DECISIONS:
            raise InvalidInput(f"the session id {id!r} is evolve's own")
        if dialect not in get_args(Dialect):
            raise InvalidInput(f"a dialect is openai, anthropic or responses, not {dialect!r}")
        start, named = start_here(project, agent), {"project": project, "agent": agent}
        live = LiveSession(self, id, start, config.override(self.settings, settings), insists_on=named)
        session = Session(live, self.in_background, dialect)
        self._sessions = [*(other for other in self._sessions if not other._closed), session]
        return session

    def close(self) -> None:
        """Close its sessions, and wait for what they learned to be stored."""
        try:
            while self._sessions:
                self._sessions.pop().close()
        finally:
            self.await_model(_WAIT_FOR_MODEL)
            self._settled.wait()

    def await_model(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for thread in self._narrators:
            thread.join(max(deadline - time.monotonic(), 0))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        import asyncio

        await asyncio.to_thread(self.close)

    def history(self) -> History:
        from evolve.projections.search.stored_history import StoredHistory

        return StoredHistory(self._projector())

    def lessons(self, project: str | None) -> published.Lessons:
        if self.mines and self.log.store.unmined.exists():
            self.log.store.unmined.unlink(missing_ok=True)
            self.task_ended()
        self._overdue = not self._settled.wait(0 if self._overdue else _WAIT_FOR_LESSONS)
        return published.lessons_for(self.log.store, project)

    def publish(self) -> None:
        """Hands a lesson that was just stated to the live sessions."""
        with suppress(Busy):  # the next to get at the tables does it
            self._projector().catch_up(wait_seconds=_WAIT_FOR_LESSONS)

    def task_ended(self, session: str | None = None) -> None:
        switches = self.settings.evolution
        if session and self._does_upkeep and self.model and switches.enabled and switches.reflection_model:
            self.in_background(partial(self._reflect, session, self.model))
        with self._lock:
            self.upkeep_due = True
            if self._does_upkeep and self._settled.is_set():
                self._settled.clear()
                Thread(target=self._upkeep, name="evolve-upkeep").start()

    def in_background(self, work: Callable[[], object]) -> None:
        thread = Thread(target=work, name="evolve-narrator", daemon=True)
        thread.start()
        self._narrators = [*filter(Thread.is_alive, self._narrators), thread]

    def _projector(self) -> "Projector":
        from evolve.projections.build.projector import Projector

        return Projector(self.log, self.settings, self._warn, SECONDS)

    def _reflect(self, session: str, model: Guarded) -> None:
        from evolve.projections.review import reflections

        try:
            with self._reflecting:
                found = list(reflections.reflect(self._projector(), model, [session]))
            if found:
                self.task_ended()
        except EvolveError as error:
            self._warn(f"a task is left for `evolve experience reflect`: {error}")

    def _upkeep(self) -> None:
        """Tasks that end while this runs are covered by one more round."""
        while True:
            with self._lock:
                if not self.upkeep_due:
                    self._settled.set()
                    return
                self.upkeep_due = False
            try:
                if self.log.tombstones.unfinished.exists():
                    from evolve.upkeep.forgetting.erasing import finish

                    finish(self.log)
                if self.mines or self.settings.evolution.reflection_model:
                    with suppress(Busy):  # the next to get at the tables catches them up
                        for problem in self._projector().catch_up(wait_seconds=_WAIT_FOR_TABLES).damaged:
                            self._warn(problem)
                seal(self.log, self.settings.seal_after_minutes)
            except Exception as error:  # the log has everything, and the next round tries again
                self._warn(f"the tables could not be brought up to date: {error}")

    def _warn(self, problem: str) -> None:
        if not self._warned:
            self._warned = True
            logging.getLogger("evolve").warning("evolve: %s", problem)
