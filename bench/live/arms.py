"""One arm: a plain agent loop over the product's own session, which leaves an ordinary log."""

import time
from functools import partial
from pathlib import Path

from msgspec import Struct, structs

from evolve.bench.live import file_tools
from evolve.bench.live.scenarios import Scenario
from evolve.bench.live.spending import Spending
from evolve.bench.replay.baselines import head_and_tail
from evolve.bench.report import Limits
from evolve.bench.watch import Watch
from evolve.context.compaction import Reducer
from evolve.context.entries import Entry
from evolve.context.reducers.reduce import keep_whole, shrink
from evolve.errors import InvalidInput
from evolve.events import Message, Reduction, ToolCall, Usage
from evolve.formats.fields import scrub
from evolve.formats.openai import Chat, from_chat
from evolve.formats.usage import usage_of
from evolve.log.log import Log
from evolve.memory import Memory
from evolve.models import ChatClient, ModelFailed, Reply
from evolve.recall.parameters import TOOLS as RECALL_TOOLS
from evolve.recall.parameters import schemas
from evolve.session.api import Session, start_here
from evolve.session.session import LiveSession
from evolve.settings import Evolution, Settings

SYSTEM = "You work in a folder of files, with read-only tools. Do the task, then answer in a few lines."
_UNLIMITED = 10**12
_MAX_TOKENS = 2048


class Setup(Struct, frozen=True):
    """What both arms share."""

    log: Log
    scenario: Scenario
    client: ChatClient
    model: str
    settings: Settings
    limits: Limits
    watch: Watch


class Stopped(Struct, frozen=True):
    reason: str


Ending = Stopped | ModelFailed | None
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


def run_arm(setup: Setup, name: str, reducer: Reducer | None) -> Ending:
    """With no reducer, compression is off. The arm is a project of its own, beyond the other's recall."""
    settings = setup.settings if reducer else structs.replace(setup.settings, budget=_UNLIMITED)
    memory = Memory(setup.log, setup.settings, upkeep=False)  # no arm profits from the one before it
    live = LiveSession(memory, name, start_here(name, None), settings, reducer or keep_whole)
    with Session(live, memory.in_background) as session:
        session.append({"role": "system", "content": SYSTEM})
        for chat in setup.scenario.history:
            setup.watch.check()
            if chat["role"] == "assistant":
                session.context()  # so that it compacts as it would have at the time
            session.append(chat)
        session.append({"role": "user", "content": setup.scenario.task})
        try:
            return _work(setup, session)
        except ModelFailed as failure:
            # A cancel may break a request off, which must not count as the model's failure.
            setup.watch.progress("a request failed")
            return failure


def _work(setup: Setup, session: Session) -> Stopped | None:
    limits, offered = setup.limits, schemas(file_tools.TOOLS) + session.tools
    started, spending, turns, calls = time.monotonic(), Spending(offered), 0, 0
    while True:
        setup.watch.check()
        context = session.context()
        request = spending.estimate([_message(chat) for chat in context])
        passed = {
            "input tokens": spending.after(request) > limits.input_tokens,
            "turns": turns >= limits.turns,
            "tool calls": calls > limits.tool_calls,
            "seconds": time.monotonic() - started > limits.seconds,
        }
        if limit := next((name for name, over in passed.items() if over), None):
            return Stopped(f"the limit on {limit}")
        turns += 1
        setup.watch.progress(f"{session.id}: turn {turns}")
        reply = setup.watch.unless_cancelled(
            partial(setup.client.chat, setup.model, context, offered, _MAX_TOKENS)
        )
        response, usage = _response(reply), _usage(reply)
        session.append(reply.message, usage=reply.usage if usage else None)
        spending.add(request, usage.input_tokens if usage else 0)
        if not response.calls:
            return None
        for call in response.calls:
            calls += 1
            text, failed = _run(call, session, Path(setup.scenario.folder))
            session.append(
                {"role": "tool", "tool_call_id": call.call_id, "content": text, "is_error": failed}
            )


def _message(chat: Chat) -> Message:
    return from_chat(scrub(chat))


def _response(reply: Reply) -> Message:
    """Only what the model finished saying may be scored."""
    try:
        response = _message(reply.message)
    except InvalidInput as error:
        raise ModelFailed("bad reply", str(error)) from None
    if reply.cut_short:
        raise ModelFailed("cut short", "the model was stopped before it had finished its reply")
    if not (response.calls or response.text.strip()):
        raise ModelFailed("empty reply", "it has neither text nor a call")
    return response


def _usage(reply: Reply) -> Usage | None:
    """Some servers give none."""
    try:
        return usage_of(reply.usage)
    except InvalidInput:
        return None


def _run(call: ToolCall, session: Session, folder: Path) -> tuple[str, bool]:
    """The result, and whether it is a failure."""
    if call.tool in RECALL_TOOLS:
        text = session.call(call.tool, call.arguments)
        return text, text.startswith("Error:")
    try:
        return file_tools.run(folder, call.tool, call.arguments), False
    except InvalidInput as error:
        return f"Error: {error}", True


def _head_and_tail(entry: Entry, limit: int, most: int) -> Reduction | None:
    text = head_and_tail(entry.message.text)
    return Reduction(id="", message_id=entry.id, reducer="head-tail", text=text) if text else None


REDUCERS: dict[str, Reducer] = {"evolve": shrink, "head-tail": _head_and_tail}
"""What the on arm can shrink results with. A host can add one of its own."""
