"""A session as an agent's loop uses it."""

import logging
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, Protocol, Self

from evolve import patterns
from evolve.chat import Chat, from_chat, scrub, to_chat, usage_of
from evolve.context.assembly import total
from evolve.context.compaction import Reducer
from evolve.context.narrative import Job, job_for, narrate
from evolve.context.reducers.reduce import shrink
from evolve.errors import EvolveError, InvalidInput
from evolve.events import DECISIONS, START, Boundary, Correction, Event, SessionStarted, Summary
from evolve.ids import message_id
from evolve.journal import Journal
from evolve.lessons import Lessons, withdrawn
from evolve.live import Live
from evolve.log.log import Log
from evolve.models import Guarded
from evolve.project import project_of
from evolve.recall.history import History, Reach
from evolve.settings import Settings

_MOST_NARRATED = 8
"""Of the summaries made at one time, as on opening a long import. `evolve doctor --repair` does the rest."""


class Store(Protocol):
    """What a session needs of the store that opened it."""

    log: Log
    model: Guarded | None

    def history(self) -> History: ...

    def lessons(self, project: str | None) -> Lessons: ...

    def task_ended(self) -> None: ...

    def in_background(self, work: Callable[[], None]) -> None: ...


class Session:
    """Made by `Memory.session`. Several threads or processes may have the same one open."""

    def __init__(
        self,
        store: Store,
        id: str,
        settings: Settings,
        project: str | None,
        agent: str | None,
        reducer: Reducer = shrink,
    ) -> None:
        if id == DECISIONS:
            raise InvalidInput(f"the session id {id!r} is evolve's own")
        self.id = id
        self._store, self._settings, self._reducer = store, settings, reducer
        self._ignored = isinstance(id, str) and patterns.matches(settings.ignore_session_patterns, id)
        stateless = isinstance(id, str) and patterns.matches(settings.stateless_session_patterns, id)
        if stateless:  # nothing could bring back what a reducer left out
            self._reducer = lambda *_: None
        self._journal = Journal(store.log, id, settings, stored=not (self._ignored or stateless))
        cwd = str(Path.cwd())
        with self._journal.turn():
            live = self._journal.live()
        self._start = live.start or SessionStarted(
            id=START,
            host="api",
            project=project or project_of(cwd),
            cwd=cwd,
            agent=agent,
            platform=sys.platform,
        )
        self._task = live.timeline.task
        self._estimate: int | None = None
        self._narrating = self._in_task = self._closed = False

    def append(
        self, message: Mapping[str, Any], *, usage: Mapping[str, Any] | None = None, id: str | None = None
    ) -> str:
        """Record an OpenAI chat message, and return the id by which recall opens it.

        `usage` is the provider's report for this response, which keeps the budget true to its count.
        With an `id` of your own, appending the same message again does nothing.
        """
        return self._append(message, usage=usage, id=id)

    def correct(self, text: str) -> str:
        """Record a user message that the user, or your interface, marks as a correction."""
        if not isinstance(text, str) or not text.strip():
            raise InvalidInput("a correction needs some text")
        return self._append({"role": "user", "content": text}, correction=True)

    def context(self) -> list[Chat]:
        """What to send now: it fits the budget, and holds any reset or experiences."""
        jobs: list[Job] = []
        with self._journal.turn():
            live = self._journal.live()
            if live.timeline.task != self._task:  # idle time ended one
                self._task = live.timeline.task
                self._store.task_ended()
            if not self._ignored and not self._closed:
                self._journal.decide(self._decisions(live, jobs))
            shown = live.context()
            self._narrating |= bool(jobs)
        if jobs:
            self._store.in_background(lambda: self._narrate(jobs[-_MOST_NARRATED:]))
        self._estimate = total(shown)
        return [to_chat(message) for message, _ in shown]

    @property
    def tools(self) -> list[dict[str, Any]]:
        """The recall tools' schemas, as OpenAI's `tools`."""
        from evolve.recall.parameters import schemas

        return schemas()

    def call(self, name: str, arguments: Mapping[str, Any] | str) -> str:
        """Run a recall tool. A mistake in the call comes back as text that starts with `Error:`."""
        from evolve.recall.tools import Recall

        settings, start = self._settings, self._start
        wider = settings.recall_other_projects, settings.recall_other_agents
        reach = Reach(self.id, start.project, start.agent, False, *wider)
        return Recall(self._store.history(), reach, settings, self._store.model).call(name, arguments)

    def new(self) -> None:
        """`/new`: end the task, and keep only the summaries from `new_session_retain_depth` up."""
        self._end_task("new")

    def reset(self) -> None:
        """`/reset`: end the conversation, and start with nothing but the system messages."""
        self._end_task("reset")

    def flush(self) -> None:
        """Everything appended so far is on disk."""
        self._journal.sync()

    def close(self) -> None:
        """End the task. Opening the same id again resumes the session."""
        if not self._closed:
            if self._in_task:
                self._end_task("close")
            self._closed = True
            with self._journal.turn():
                self._journal.save()
            self.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _append(
        self,
        chat: Mapping[str, Any],
        *,
        usage: Mapping[str, Any] | None = None,
        id: str | None = None,
        correction: bool = False,
    ) -> str:
        self._check_open()
        chat, journal = scrub(chat), self._journal
        with journal.turn():
            events: list[Event] = [] if journal.offset else [self._start]
            # The caller's ids are marked, so that they cannot be taken for an offset or a host's.
            name = f"@{journal.offset + len(events)}" if id is None else f"={id}"
            if id is None or not journal.has(name):
                message = from_chat(chat, id=name, after=journal.head, at=None)
                events.append(message)
                events += [Correction(id="", text=message.text)] if correction else []
                events += [usage_of(usage, self._estimate)] if usage else []
                journal.append(*events)
                self._in_task = True
        if chat.get("role") == "assistant" and not chat.get("tool_calls"):  # the turn is over
            self.flush()
        return message_id(self.id, name)

    def _decisions(self, live: Live, jobs: list[Job]) -> Iterator[Event]:
        settings, model = self._settings, self._store.model
        lessons = cache(lambda: self._store.lessons(self._start.project))
        yield from live.coach.withdraw(lambda: withdrawn(self._store.log.home, self._start.project))
        yield from live.coach.route(settings, lambda: lessons().skills)
        yield from live.coach.advise(settings, lambda: lessons().on_offer(settings))
        narrates = bool(settings.summary_model and model and model.available and not self._narrating)
        for event in live.fit(settings, waiting=lambda: self._narrating or bool(jobs), reducer=self._reducer):
            if narrates and isinstance(event, Summary):
                jobs.append(job_for(event, live.window, settings.budget))
            yield event

    def _narrate(self, jobs: Sequence[Job]) -> None:
        assert self._store.model
        try:
            for summary in narrate(jobs, self._store.model, self._settings.summary_model):
                with self._journal.turn():
                    self._journal.append(summary)
        except EvolveError as error:
            logging.getLogger("evolve").warning("evolve is using its built-in summaries: %s", error)
        finally:
            self._narrating = False

    def _end_task(self, reason: Literal["new", "reset", "close"]) -> None:
        self._check_open()
        with self._journal.turn():
            if not self._journal.offset:
                return
            self._journal.append(Boundary(id="", after=self._journal.head, reason=reason))
        self._task += 1
        self._in_task = False
        self.flush()
        self._store.task_ended()

    def _check_open(self) -> None:
        if self._closed:
            raise InvalidInput(f"session {self.id!r} is closed; open it again to resume it")
