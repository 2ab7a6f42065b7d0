"""What evolve does at each of Claude Code's hooks. At every one, it first records."""

from pathlib import Path

from evolve import config
from evolve.events import Injection
from evolve.folds.timeline import Timeline
from evolve.formats import content
from evolve.formats.transcripts.claude_code import HOST
from evolve.hosts.hooks import key_facts
from evolve.hosts.hooks.chores import Chores
from evolve.hosts.hooks.following import Followed, HookStore, following, start_of
from evolve.hosts.hooks.payload import Payload
from evolve.log.log import Log
from evolve.session.session import HostSession
from evolve.store import heartbeats

_PATIENCE = 3.0
"""Seconds that the agent may be kept waiting for a lock."""
_SUMMARISE_EVERY = 50
"""Events. Summaries that were asked for take a moment, or cannot be made yet."""


def handle(home: Path, payload: Payload) -> str:
    """The text to add to the model's context, if any."""
    heartbeats.beat(home, HOST, "loaded")
    store, source = HookStore(Log(home, _PATIENCE), config.load(home)), payload.transcript
    event = payload.hook_event_name
    if not store.keeps(source):
        session = HostSession(store.driver(source.name, start_of(source)))
        return _joined(session.offer(payload.prompt)) if event == "UserPromptSubmit" else ""
    store.unmined, overgrown = event == "SessionEnd", False
    try:
        with following(store, source) as followed:
            text = _answer(followed, payload)
            overgrown = _overgrown(followed)
    finally:
        if store.unmined or overgrown:
            Chores(str(home), source, store.unmined).detach()
    return text


def _answer(followed: Followed, payload: Payload) -> str:
    session, driver = followed.session, followed.session.driver
    with driver.journal.turn():
        live = driver.journal.live()
    match payload.hook_event_name:
        case "SessionStart" if payload.source == "compact":
            return key_facts.key_facts(live.window)
        case "SessionStart" if payload.source in ("startup", "clear"):
            followed.mark.original = True
        case "UserPromptSubmit":
            recorded = live.coach.request and live.coach.request == payload.prompt and not session.ahead.steps
            return _joined(session.advise() if recorded else session.offer(payload.prompt))
        case "PostToolUse" | "PostToolUseFailure" if not payload.is_interrupt:
            return _joined(_after_call(followed, live.timeline, payload))
        case "Stop" | "SubagentStop" | "PreCompact":
            key_facts.build(driver)
            driver.journal.sync()
        case "SessionEnd" if not live.timeline.task_ended:
            driver.end_task("close")
    return ""


def _after_call(followed: Followed, timeline: Timeline, payload: Payload) -> list[Injection]:
    session, call = followed.session, payload.call
    text = followed.mark.wordings.of(call, payload.result)
    answered = timeline.results_for(call.call_id)
    if answered or session.ahead.names or any(open.call_id == call.call_id for open in timeline.open_calls):
        session.pass_prompt()
    if answered or session.ahead.results(call.call_id):
        return session.advise()
    return session.screen(call, content.result(call.call_id, text, payload.failed), rewrites=False)[1]


def _overgrown(followed: Followed) -> bool:
    """Each hook loads the messages that no summary covers, so a long turn cannot wait for its end."""
    driver, mark = followed.session.driver, followed.mark
    with driver.journal.turn():
        tokens, offset = (
            sum(entry.tokens for entry in driver.journal.live().window.tail),
            driver.journal.offset,
        )
    if due := tokens > driver.settings.budget and abs(offset - mark.summarising) >= _SUMMARISE_EVERY:
        mark.summarising = offset
    return due


def _joined(injections: list[Injection]) -> str:
    return "\n\n".join(injection.text for injection in injections)
