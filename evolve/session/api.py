"""A session as an agent's loop uses it."""

import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, Self, cast

from evolve.errors import InvalidInput
from evolve.events import START, Dialect, Message, SessionStarted
from evolve.formats import dialects
from evolve.formats.dialects import Given
from evolve.formats.extras import Wire
from evolve.formats.fields import scrub
from evolve.formats.response_items import unlinked
from evolve.formats.thinking import still_valid
from evolve.formats.usage import usage_of
from evolve.ids import message_id
from evolve.session.session import LiveSession
from evolve.session.syncing import Difference, Mirror
from evolve.store.projects import project_of


def start_here(project: str | None, agent: str | None) -> SessionStarted:
    """Of a session in this process' working folder."""
    cwd = str(Path.cwd())
    project = project or project_of(cwd)
    return SessionStarted(id=START, host="api", project=project, cwd=cwd, agent=agent, platform=sys.platform)


class Session:
    """Made by `Memory.session`. Several threads or processes may have the same one open."""

    def __init__(
        self,
        live: LiveSession,
        in_background: Callable[[Callable[[], object]], None],
        dialect: Dialect = "openai",
    ) -> None:
        self.id, self.dialect, self._live, self._in_background = live.id, dialect, live, in_background
        self._closed = self._answered = False
        self._mirror: tuple[str | None, Mirror] | None = None
        """With the latest message that it knows of."""
        self._sent: tuple[list[Wire], str | None] = [], None
        """The latest context, and the message that it ended with."""

    def append(
        self,
        message: Any,
        *,
        usage: Any = None,
        id: str | None = None,
        origin: Literal["human", "harness"] | None = None,
    ) -> str:
        """Record a message in any dialect, a list of them or a whole response, and return recall's id.

        `usage` is the provider's report for this response, which keeps the budget true to its count.
        With an `id` of your own, appending the same message again does nothing.
        `origin="harness"` says that a user message is your program's text, and not a person's.
        """
        if origin not in (None, "human", "harness"):
            raise InvalidInput(f"origin is human or harness, not {origin!r}")
        given = dialects.read(scrub(message), self.dialect, origin)
        # The caller's ids are marked, so that they cannot be taken for an offset or a host's.
        return self._store(given._replace(usage=usage or given.usage), "" if id is None else f"={id}")

    def sync(self, history: Iterable[Any]) -> None:
        """Record what is new in your whole list of messages. If you have rewritten it, that is a branch."""
        if isinstance(history, str | Mapping):
            raise InvalidInput(f"a history is a list of messages, not {type(history).__name__}")
        listed = history if isinstance(history, list) else list(history)

        def compare(mirror: Mirror) -> Difference:
            mirror.stands_for(*self._sent, listed)
            return mirror.compare(listed, lambda item: dialects.read(scrub(item), self.dialect))

        self._bring_in(compare)

    def _bring_in(self, compare: Callable[[Mirror], Difference]) -> None:
        with self._open.alone() as journal:
            known, self._mirror = self._mirror, None
            mirror = known[1] if known and known[0] == journal.head else Mirror(journal.events())
            found = compare(mirror)
            if found.back_to:
                self._live.rewind(found.back_to)
            for event_id, prompt in found.prompts.items():
                self._live.reword(event_id, prompt)
            for has_usage, run in groupby(found.added, lambda given: bool(given.usage)):
                for given in run if has_usage else [Given([piece for one in run for piece in one.pieces])]:
                    mirror.note(self._append(given, ""))
            self._mirror = journal.head, mirror

    def _store(self, given: Given, id: str) -> str:
        with self._open.alone() as journal:
            before, (known, self._mirror) = journal.head, (self._mirror, None)
            stored = self._append(given, id)
            if known and known[0] == before:
                known[1].note(stored if journal.head != before else ())
                self._mirror = journal.head, known[1]
        return message_id(self.id, stored[0].response or stored[0].id) if stored else ""

    def _append(self, given: Given, id: str) -> list[Message]:
        usage = [usage_of(given.usage, given.model)] if given.usage else []
        goes_on = not (self._answered or given.model)  # a response's items may be appended one by one
        self._answered = bool(usage)
        return self._live.append(given.pieces, *usage, id=id, goes_on=goes_on)

    def correct(self, text: str) -> str:
        """Record a user message that the user, or your interface, marks as a correction."""
        return self._open.correct(scrub(text))

    def context(self, model: str | None = None) -> list[Wire]:
        """What to send now: it fits the budget, and holds any reset or experiences.

        Name the `model` that it is for, if that may be another than last time.
        """
        shown, last = self._shown(model)
        messages: list[Wire] = dialects.request(shown, self.dialect)["messages"]
        self._sent = list(messages), last
        return messages

    @property
    def system(self) -> str | list[Wire]:
        """Anthropic's `system`, from the system messages. In the other dialects, they are in the context."""
        prompts = [message for message in self._shown(None)[0] if message.role == "system"]
        return cast(str | list[Wire], dialects.request(prompts, self.dialect).get("system", ""))

    def _shown(self, model: str | None) -> tuple[list[Message], str | None]:
        """The context in no dialect yet, and the session's latest message."""
        shown = self._live.state().context() if self._closed else self._live.context()
        if self._live.narrator.due and not self._closed:
            self._in_background(self._live.narrator.narrate)
        state = self._live.state()
        shortened = {entry.message.id for entry in state.window.tail if entry.original}
        messages = [unlinked(m) if m.role == "assistant" and m.id in shortened else m for m, _ in shown]
        valid = still_valid(messages, state.window.outdated, state.window.interrupted, model)
        return valid, state.timeline.thread.head

    @property
    def tools(self) -> list[dict[str, Any]]:
        """The recall tools' schemas, as the dialect's `tools`."""
        from evolve.recall.parameters import schemas

        return dialects.tools(schemas(), self.dialect)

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

    @cached_property
    def aio(self) -> "AsyncSession":
        """The same session, with calls that are awaited."""
        return AsyncSession(self)

    async def __aenter__(self) -> "AsyncSession":
        return self.aio

    async def __aexit__(self, *_: object) -> None:
        await self.aio.close()

    @property
    def _open(self) -> LiveSession:
        if self._closed:
            raise InvalidInput(f"session {self.id!r} is closed; open it again to resume it")
        return self._live


class AsyncSession:
    """Has the calls of `Session`. They take effect in the order in which they are started."""

    def __init__(self, session: Session) -> None:
        from evolve.session.asynchronous import OneThread  # asyncio is slow to import

        self.id, self.tools, awaited = session.id, session.tools, OneThread().awaited
        self.append, self.sync = awaited(session.append), awaited(session.sync)
        self.correct, self.context = awaited(session.correct), awaited(session.context)
        self.call, self.flush = awaited(session.call), awaited(session.flush)
        self.new, self.reset = awaited(session.new), awaited(session.reset)
        self.close, self.system = awaited(session.close), awaited(lambda: session.system)
