"""What evolve does at each hook. At every one, it first records."""

import json
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import structs

from evolve import config
from evolve.context.compaction import result_limit
from evolve.events import Injection, Text
from evolve.hosts.hooks import servers
from evolve.hosts.hooks.bookmark import Bookmark
from evolve.hosts.hooks.chores import Chores
from evolve.hosts.hooks.following import following, is_stored, session_of, start_of
from evolve.hosts.hooks.hosts import host_named
from evolve.hosts.hooks.key_facts import for_summariser, key_facts
from evolve.hosts.hooks.payload import Payload
from evolve.hosts.hooks.shortening import shortened
from evolve.log.log import Log
from evolve.memory import Memory
from evolve.session.session import LiveSession
from evolve.tokens import tokens

_LOCK_SECONDS = 3.0
"""For how long the agent may be kept waiting."""
_SUMMARISE_EVERY = 50
"""Events. Summaries that were asked for take a moment, or cannot be made yet."""


def handle(home: Path, payload: Payload, chores: list[list[str]]) -> str:
    """What to print, once all that it speaks of is stored. It adds to `chores` the commands to start."""
    log, event, source = Log(home, _LOCK_SECONDS), payload.hook_event_name, payload.transcript
    log.store.note(source.host, "loaded")
    memory = Memory(log, config.load(home), upkeep=False)
    host_named(source.host).prepare(log.store, payload, result_limit(memory.settings.budget))
    if not is_stored(memory, source):
        session = session_of(memory, source.name, start_of(source))
        return _told(payload, session.offer(payload.prompt)) if _is_prompt(payload) else ""
    memory.upkeep_due, overgrown, missed = event == "SessionEnd", False, list[Injection]()
    # Codex runs no hook after a patch that fails, so the advice on it comes with the next call.
    catches_up = event == "PreToolUse" and source.host == "codex"
    try:
        with following(memory, source, missed if catches_up else None) as (session, mark):
            output = _answer(session, mark, payload) or _told(payload, missed)
            overgrown = _overgrown(session, mark)
    finally:
        if memory.upkeep_due or overgrown:
            chores.append(Chores(str(home), source, memory.upkeep_due).command())
    return output


def _answer(session: LiveSession, mark: Bookmark[Any], payload: Payload) -> str:
    host = payload.transcript.host
    match payload.hook_event_name:
        case "SessionStart" if payload.source == "compact":
            return _output(payload, key_facts(session.state().window, host_named(host).length))
        case "SessionStart" if payload.source in ("startup", "clear"):
            mark.original = True
        case "UserPromptSubmit" if _is_prompt(payload):
            return _told(payload, session.after_prompt(payload.prompt))
        case "PostToolUse" | "PostToolUseFailure" | "PostToolBatch":
            return _after_calls(session, mark, payload)
        case "Stop" | "SubagentStop" | "PreCompact":
            session.summarise()
            session.sync()
            if payload.hook_event_name == "PreCompact" and host == "claude-code":
                return for_summariser(session.state().window, host_named(host).length)
        case "SessionEnd" if not session.state().timeline.task_ended:
            session.end_task("close")
    return ""


def _after_calls(session: LiveSession, mark: Bookmark[Any], payload: Payload) -> str:
    host, advice, output = host_named(payload.transcript.host), list[Injection](), dict[str, Any]()
    results, limit = list(host.returned(payload, session, mark)), result_limit(session.budget)
    for one in results:
        result, reducer = one.result, None
        is_long = one.whole and session.offset and tokens(one.whole.text) > limit
        if (
            one.whole
            and is_long
            and host.offers_recall(payload, mark)
            and servers.is_served(session.log.store, payload.hook_pid)
        ):
            result = structs.replace(result, blocks=(Text(one.whole.text),))
            reducer = partial(shortened, one.whole)
        shorter, injections = session.after_call(one.call, result, reducer)
        advice += injections
        if shorter and session.stored:
            output = host.replacement(payload, shorter)
    if not (results or payload.is_interrupt):
        advice = session.advise_late()
    return _told(payload, advice, output)


def _is_prompt(payload: Payload) -> bool:
    """The news of a background task comes by the same event, and can have the host's words behind it."""
    is_news = payload.prompt.lstrip().startswith("<task-notification>")
    return payload.hook_event_name == "UserPromptSubmit" and not is_news


def _overgrown(session: LiveSession, mark: Bookmark[Any]) -> bool:
    """Each hook loads the messages that no summary covers, so a long turn cannot wait for its end."""
    loaded = sum(entry.tokens for entry in session.state().window.tail)
    if due := loaded > session.budget and abs(session.offset - mark.summarising) >= _SUMMARISE_EVERY:
        mark.summarising = session.offset
    return due


def _told(payload: Payload, injections: list[Injection], more: dict[str, Any] | None = None) -> str:
    return _output(payload, "\n\n".join(injection.text for injection in injections), more)


def _output(payload: Payload, context: str, more: dict[str, Any] | None = None) -> str:
    output = more or {}
    if context:
        specific = output.setdefault("hookSpecificOutput", {"hookEventName": payload.hook_event_name})
        specific["additionalContext"] = context
    return json.dumps(output) if output else ""
