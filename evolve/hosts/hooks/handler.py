"""What evolve does at each of Claude Code's hooks. At every one, it first records."""

from pathlib import Path

from evolve import config
from evolve.events import Injection
from evolve.formats import content
from evolve.formats.transcripts.claude_code import HOST
from evolve.hosts.hooks.bookmark import Bookmark
from evolve.hosts.hooks.chores import Chores
from evolve.hosts.hooks.following import following, is_stored, session_of, start_of
from evolve.hosts.hooks.key_facts import key_facts
from evolve.hosts.hooks.payload import Payload
from evolve.log.log import Log
from evolve.memory import Memory
from evolve.session.session import LiveSession

_LOCK_SECONDS = 3.0
"""For how long the agent may be kept waiting."""
_SUMMARISE_EVERY = 50
"""Events. Summaries that were asked for take a moment, or cannot be made yet."""


def handle(home: Path, payload: Payload) -> str:
    """The text to add to the model's context, if any."""
    log, event = Log(home, _LOCK_SECONDS), payload.hook_event_name
    log.store.note(HOST, "loaded")
    memory, source = Memory(log, config.load(home), upkeep=False), payload.transcript
    if not is_stored(memory, source):
        session = session_of(memory, source.name, start_of(source))
        return _joined(session.offer(payload.prompt)) if event == "UserPromptSubmit" else ""
    memory.upkeep_due, overgrown = event == "SessionEnd", False
    try:
        with following(memory, source) as (session, mark):
            text = _answer(session, mark, payload)
            overgrown = _overgrown(session, mark)
    finally:
        if memory.upkeep_due or overgrown:
            Chores(str(home), source, memory.upkeep_due).detach()
    return text


def _answer(session: LiveSession, mark: Bookmark, payload: Payload) -> str:
    match payload.hook_event_name:
        case "SessionStart" if payload.source == "compact":
            return key_facts(session.state().window)
        case "SessionStart" if payload.source in ("startup", "clear"):
            mark.original = True
        case "UserPromptSubmit":
            return _joined(session.after_prompt(payload.prompt))
        case "PostToolUse" | "PostToolUseFailure" if not payload.is_interrupt:
            call = payload.call
            result = content.result(call.call_id, mark.recent.of(call, payload.result), payload.failed)
            return _joined(session.after_call(call, result))
        case "Stop" | "SubagentStop" | "PreCompact":
            session.summarise()
            session.sync()
        case "SessionEnd" if not session.state().timeline.task_ended:
            session.end_task("close")
    return ""


def _overgrown(session: LiveSession, mark: Bookmark) -> bool:
    """Each hook loads the messages that no summary covers, so a long turn cannot wait for its end."""
    tokens = sum(entry.tokens for entry in session.state().window.tail)
    if due := tokens > session.budget and abs(session.offset - mark.summarising) >= _SUMMARISE_EVERY:
        mark.summarising = session.offset
    return due


def _joined(injections: list[Injection]) -> str:
    return "\n\n".join(injection.text for injection in injections)
