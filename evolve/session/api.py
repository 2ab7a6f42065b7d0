"""A session as an agent's loop uses it."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from evolve.context.assembly import total
from evolve.context.compaction import Reducer
from evolve.context.reducers.reduce import shrink
from evolve.errors import InvalidInput
from evolve.events import DECISIONS, START, Correction, Event, SessionStarted
from evolve.formats.fields import scrub
from evolve.formats.openai import Chat, from_chat, to_chat, usage_of
from evolve.ids import message_id
from evolve.session.driver import Driver, Store
from evolve.settings import Settings
from evolve.store.projects import project_of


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
        cwd = str(Path.cwd())
        start = SessionStarted(
            id=START,
            host="api",
            project=project or project_of(cwd),
            cwd=cwd,
            agent=agent,
            platform=sys.platform,
        )
        self._store, self._driver = store, Driver(store, id, start, settings, reducer)
        self._journal = self._driver.journal
        self._estimate: int | None = None
        self._in_task = self._closed = False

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
        with self._journal.turn():
            due = not self._closed and self._driver.prepare()
            shown = self._journal.live().context()
        if due:
            self._store.in_background(self._driver.narrate)
        self._estimate = total(shown)
        return [to_chat(message) for message, _ in shown]

    @property
    def tools(self) -> list[dict[str, Any]]:
        """The recall tools' schemas, as OpenAI's `tools`."""
        from evolve.recall.parameters import schemas

        return schemas()

    def call(self, name: str, arguments: Mapping[str, Any] | str) -> str:
        """Run a recall tool. A mistake in the call comes back as text that starts with `Error:`."""
        return self._driver.recall(name, arguments)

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
            events: list[Event] = [] if journal.offset else [self._driver.start]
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

    def _end_task(self, reason: Literal["new", "reset", "close"]) -> None:
        self._check_open()
        self._driver.end_task(reason)
        self._in_task = False

    def _check_open(self) -> None:
        if self._closed:
            raise InvalidInput(f"session {self.id!r} is closed; open it again to resume it")
