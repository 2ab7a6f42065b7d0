"""A session as an agent's loop uses it."""

import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from evolve.context.assembly import total
from evolve.errors import InvalidInput
from evolve.events import START, SessionStarted
from evolve.formats.fields import scrub
from evolve.formats.openai import Chat, from_chat, to_chat, usage_of
from evolve.session.session import LiveSession
from evolve.store.projects import project_of


def start_here(project: str | None, agent: str | None) -> SessionStarted:
    """Of a session in this process' working folder."""
    cwd = str(Path.cwd())
    project = project or project_of(cwd)
    return SessionStarted(id=START, host="api", project=project, cwd=cwd, agent=agent, platform=sys.platform)


class Session:
    """Made by `Memory.session`. Several threads or processes may have the same one open."""

    def __init__(self, live: LiveSession, in_background: Callable[[Callable[[], object]], None]) -> None:
        self.id, self._live, self._in_background = live.id, live, in_background
        self._estimate: int | None = None
        self._closed = False

    def append(
        self, message: Mapping[str, Any], *, usage: Mapping[str, Any] | None = None, id: str | None = None
    ) -> str:
        """Record an OpenAI chat message, and return the id by which recall opens it.

        `usage` is the provider's report for this response, which keeps the budget true to its count.
        With an `id` of your own, appending the same message again does nothing.
        """
        # The caller's ids are marked, so that they cannot be taken for an offset or a host's.
        said = from_chat(scrub(message), id="" if id is None else f"={id}")
        return self._open.append(said, *[usage_of(usage, self._estimate)] if usage else [])

    def correct(self, text: str) -> str:
        """Record a user message that the user, or your interface, marks as a correction."""
        return self._open.correct(scrub(text))

    def context(self) -> list[Chat]:
        """What to send now: it fits the budget, and holds any reset or experiences."""
        shown = self._live.state().context() if self._closed else self._live.context()
        if self._live.narrator.due and not self._closed:
            self._in_background(self._live.narrator.narrate)
        self._estimate = total(shown)
        return [to_chat(message) for message, _ in shown]

    @property
    def tools(self) -> list[dict[str, Any]]:
        """The recall tools' schemas, as OpenAI's `tools`."""
        from evolve.recall.parameters import schemas

        return schemas()

    def call(self, name: str, arguments: Mapping[str, Any] | str) -> str:
        """Run a recall tool. A mistake in the call comes back as text that starts with `Error:`."""
        return self._live.recall(name, arguments)

    def new(self) -> None:
        """`/new`: end the task, and keep only the summaries from `new_session_retain_depth` up."""
        self._open.end_task("new")

    def reset(self) -> None:
        """`/reset`: end the conversation, and start with nothing but the system messages."""
        self._open.end_task("reset")

    def flush(self) -> None:
        """Everything appended so far is on disk."""
        self._live.sync()

    def close(self) -> None:
        """End the task. Opening the same id again resumes the session."""
        if not self._closed:
            self._live.close()
            self._closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _open(self) -> LiveSession:
        if self._closed:
            raise InvalidInput(f"session {self.id!r} is closed; open it again to resume it")
        return self._live
