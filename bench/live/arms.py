"""One arm: a plain agent loop over the product's own session, which leaves an ordinary log."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, structs

from evolve.bench.live import file_tools
from evolve.bench.live.clients import ChatClient, ChatFailed, Reply
from evolve.bench.live.scenarios import Scenario
from evolve.bench.report import Limits
from evolve.bench.watch import Watch
from evolve.context.compaction import Reducer
from evolve.errors import InvalidInput
from evolve.events import Message, ToolCall
from evolve.formats.fields import scrub
from evolve.formats.openai import Chat, from_chat, usage_of
from evolve.learning.lessons.published import Lessons
from evolve.log.log import Log
from evolve.models import Guarded
from evolve.recall.history import History
from evolve.recall.parameters import TOOLS as RECALL_TOOLS
from evolve.recall.parameters import schemas
from evolve.session.api import Session
from evolve.session.driver import keep_whole
from evolve.settings import Evolution, Settings
from evolve.tokens import size

SYSTEM = "You work in a folder of files, with read-only tools. Do the task, then answer in a few lines."
_UNLIMITED = 10**12


class Setup(Struct, frozen=True):
    """What both arms share."""

    log: Log
    scenario: Scenario
    client: ChatClient
    settings: Settings
    limits: Limits
    watch: Watch


class Stopped(Struct, frozen=True):
    reason: str


Ending = Stopped | ChatFailed | None
"""None if the model gave its answer."""


def only_compression(settings: Settings) -> Settings:
    """The user's settings for compaction, and nothing else that could set the arms apart."""
    return structs.replace(
        settings,
        recipe="baseline",
        evolution=Evolution(enabled=False),
        summary_model="",
        ignore_session_patterns=(),
        stateless_session_patterns=(),
        recall_other_projects=False,
    )


class _Scratch:
    """A store that learns nothing, so that no arm profits from the one before it."""

    model: Guarded | None = None

    def __init__(self, log: Log, settings: Settings) -> None:
        self.log, self._settings = log, settings

    def history(self) -> History:
        from evolve.projections.build.projector import Projector
        from evolve.projections.search.stored_history import StoredHistory

        return StoredHistory(Projector(self.log, self._settings, lambda _: None))

    def lessons(self, project: str | None) -> Lessons:
        return Lessons()

    def task_ended(self) -> None:
        pass

    def in_background(self, work: Callable[[], object]) -> None:
        work()


def run_arm(setup: Setup, name: str, reducer: Reducer | None) -> Ending:
    """With no reducer, compression is off. The arm is a project of its own, beyond the other's recall."""
    settings = setup.settings if reducer else structs.replace(setup.settings, budget=_UNLIMITED)
    store = _Scratch(setup.log, setup.settings)
    with Session(store, name, settings, name, None, reducer or keep_whole) as session:
        session.append({"role": "system", "content": SYSTEM})
        for chat in setup.scenario.history:
            if chat["role"] == "assistant":
                session.context()  # so that it compacts as it would have at the time
            session.append(chat)
        session.append({"role": "user", "content": setup.scenario.task})
        try:
            return _work(setup, session)
        except ChatFailed as failure:
            return failure


def _work(setup: Setup, session: Session) -> Stopped | None:
    limits, offered = setup.limits, schemas(file_tools.TOOLS) + session.tools
    started, tokens, turns, calls = time.monotonic(), 0, 0, 0
    while True:
        setup.watch.check()
        passed = {
            "input tokens": tokens > limits.input_tokens,
            "turns": turns >= limits.turns,
            "tool calls": calls > limits.tool_calls,
            "seconds": time.monotonic() - started > limits.seconds,
        }
        if limit := next((name for name, over in passed.items() if over), None):
            return Stopped(f"the limit on {limit}")
        turns += 1
        setup.watch.progress(f"{session.id}: turn {turns}")
        context = session.context()
        tokens += sum(size(_message(chat)) for chat in context)
        response = _record(session, setup.client(context, offered))
        if not response.calls:
            return None
        for call in response.calls:
            calls += 1
            text, failed = _run(call, session, Path(setup.scenario.folder))
            session.append(
                {"role": "tool", "tool_call_id": call.call_id, "content": text, "is_error": failed}
            )


def _message(chat: Chat) -> Message:
    return from_chat(scrub(chat), id="", after=None, at=None)


def _record(session: Session, reply: Reply) -> Message:
    try:
        response = _message(reply.message)
    except InvalidInput as error:
        raise ChatFailed("bad reply", str(error)) from None
    usage = None
    with suppress(InvalidInput):  # usage is only for reference, and some servers give none
        usage_of(reply.usage, None)
        usage = reply.usage
    session.append(reply.message, usage=usage)
    return response


def _run(call: ToolCall, session: Session, folder: Path) -> tuple[str, bool]:
    """The result, and whether it is a failure."""
    if call.tool in RECALL_TOOLS:
        text = session.call(call.tool, call.arguments)
        return text, text.startswith("Error:")
    try:
        return file_tools.run(folder, call.tool, call.arguments), False
    except InvalidInput as error:
        return f"Error: {error}", True
