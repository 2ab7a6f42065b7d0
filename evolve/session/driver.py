"""Runs the live fold against the log and the store, for the Python API and for the hosts alike."""

import logging
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from threading import Lock
from typing import Any, Literal, Protocol

from msgspec import structs

from evolve.context.compaction import Reducer
from evolve.context.narrative import Job, job_for, narrate
from evolve.errors import EvolveError
from evolve.events import Boundary, Event, SessionStarted, Summary
from evolve.learning.coach import Coach
from evolve.learning.lessons.published import Lessons, withdrawn
from evolve.log.log import Log
from evolve.models import Guarded
from evolve.recall.history import History, Reach
from evolve.session.journal import Journal
from evolve.session.state import Live
from evolve.settings import Settings, matches

_MOST_NARRATED = 8
"""Of the summaries made at one time, as on opening a long import. `evolve doctor --repair` does the rest."""


class Store(Protocol):
    """What a session needs of the store that opened it."""

    log: Log
    model: Guarded | None

    def history(self) -> History: ...

    def lessons(self, project: str | None) -> Lessons: ...

    def task_ended(self) -> None: ...

    def in_background(self, work: Callable[[], object]) -> None: ...


def keep_whole(*_: object) -> None:
    """The reducer that reduces nothing."""


class Driver:
    def __init__(
        self, store: Store, id: str, start: SessionStarted, settings: Settings, reducer: Reducer
    ) -> None:
        """`start` is for a session that the log does not have yet."""
        self.store, self.id, self.settings = store, id, settings
        names = [name for name in (id, start.key) if isinstance(name, str)]
        self.ignored = any(matches(settings.ignore_session_patterns, name) for name in names)
        stateless = any(matches(settings.stateless_session_patterns, name) for name in names)
        orphan = start.relation == "subagent" and store.log.tombstones.cover(start.parent_id)
        self._reducer = reducer
        self.journal = Journal(store.log, id, settings, stored=not (self.ignored or stateless or orphan))
        with self.journal.turn():
            live = self.journal.live()
        self.start = live.start or start
        self._task = live.timeline.task
        self._jobs: list[Job] = []
        """Summaries that wait for their narrative. A cut waits for them too, while the context fits."""
        self._narrating = Lock()

    @property
    def stored(self) -> bool:
        return self.journal.stored

    @property
    def reducer(self) -> Reducer:
        """Unless the session is stored, nothing could bring back what a reducer left out."""
        return self._reducer if self.stored else keep_whole

    def prepare(self, budget: int | None = None, *, coach: bool = True, patient: bool = True) -> bool:
        """Inside a turn of the journal: log what the next request needs. True if `narrate` is due."""
        live = self.journal.live()
        self.enter_task(live.timeline.task)
        if not self.ignored:
            self.journal.decide(self._decisions(live, budget or self.settings.budget, coach, patient))
        return bool(self._jobs) and not self._narrating.locked()

    def enter_task(self, task: int) -> None:
        if task > self._task:
            self._task = task
            self.store.task_ended()

    def advice(self, coach: Coach) -> Iterator[Event]:
        """Skills, experiences and a reset. The coach must be given each event before the next is taken."""
        lessons = cache(lambda: self.store.lessons(self.start.project))
        yield from coach.route(self.settings, lambda: lessons().skills)
        yield from coach.advise(self.settings, lambda: lessons().on_offer(self.settings))

    def narrate(self) -> int:
        """Waits for the model, so it is for off the turn's path. Returns how many summaries it reworded."""
        if not (self._jobs and self.store.model and self._narrating.acquire(blocking=False)):
            return 0
        count, jobs = 0, self._jobs[-_MOST_NARRATED:]
        try:
            for summary in narrate(jobs, self.store.model, self.settings.summary_model):
                with self.journal.turn():
                    self.journal.append(summary)
                count += 1
        except EvolveError as error:
            logging.getLogger("evolve").warning("evolve is using its built-in summaries: %s", error)
        finally:
            self._jobs = []
            self._narrating.release()
        return count

    def recall(self, name: str, arguments: Mapping[str, Any] | str) -> str:
        from evolve.recall.tools import Recall

        wider = self.settings.recall_other_projects, self.settings.recall_other_agents
        reach = Reach(self.id, self.start.project, self.start.agent, False, *wider)
        return Recall(self.store.history(), reach, self.settings, self.store.model).call(name, arguments)

    def end_task(self, reason: Literal["new", "reset", "close"]) -> None:
        with self.journal.turn():
            if not self.journal.offset:
                return
            self.journal.append(Boundary(id="", after=self.journal.head, reason=reason))
        self.journal.sync()
        self.enter_task(self._task + 1)

    def _decisions(self, live: Live, budget: int, coach: bool, patient: bool) -> Iterator[Event]:
        settings, model = structs.replace(self.settings, budget=budget), self.store.model
        yield from live.coach.withdraw(lambda: withdrawn(self.store.log.home, self.start.project))
        if coach:
            yield from self.advice(live.coach)
        narrates = bool(settings.summary_model and model and model.available and not self._jobs)
        jobs: list[Job] = []
        for event in live.fit(settings, lambda: patient and bool(self._jobs or jobs), self.reducer):
            if narrates and isinstance(event, Summary):
                jobs.append(job_for(event, live.window, budget))
            yield event
        if jobs:
            self._jobs = jobs
