"""Claude Code's side of a hook: how it gives a tool's result, and how it takes one back."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

from evolve.formats import content
from evolve.formats.transcripts.claude_code import ClaudeCode
from evolve.hosts.hooks import batches, servers
from evolve.hosts.hooks.bookmark import Bookmark
from evolve.hosts.hooks.payload import Payload, Replaceable, Returned, is_text, text_in
from evolve.importing.saved_outputs import saved_output
from evolve.session.session import LiveSession
from evolve.store.layout import Store
from evolve.tokens import tokens

_NOT_RUN = ("<tool_use_error>", "The user doesn't want to", "Permission to use ", "Permission for this tool")
_LAG_SECONDS = 0.5
_ROOM = 19_000
"""Claude Code swaps a longer result of some tools for a preview."""
_PREVIEW = 2_500
"""About the size of that. Shortening must not give the model more to read than it would have had."""


def parser() -> ClaudeCode:
    return ClaudeCode()


def prepare(store: Store, payload: Payload, limit: int) -> None:
    match payload.hook_event_name:
        case "SessionStart" if payload.source != "compact":
            batches.forget(store, payload.session_id)
        case "PostToolBatch":
            batches.note(store, payload.session_id, limit)
        case "PreToolUse":  # of evolve's own tools, which are to find all that came before
            servers.introduce(store, payload.hook_pid, payload.transcript.name)
            _await_call(payload)
        case "PostToolUse" if store.server_signs() and tokens(text_in(payload.tool_response)) > limit:
            _await_call(payload)  # by then it has also noted which tools the agent was given


def _await_call(payload: Payload) -> None:
    """Claude Code writes its messages a moment late. A record that only names the call comes before them."""
    deadline = time.monotonic() + _LAG_SECONDS
    block = re.compile(b'"id": ?"%b"' % re.escape(payload.tool_use_id.encode()))
    while not block.search(payload.transcript.latest()) and time.monotonic() < deadline:
        time.sleep(0.02)


def returned(payload: Payload, session: LiveSession, mark: Bookmark[Any]) -> Iterator[Returned]:
    if payload.hook_event_name == "PostToolBatch":
        # These have the model's words and no flag. A tool that failed as it ran has had a hook of its own.
        for use in payload.tool_calls:
            text = text_in(use.tool_response)
            refused = text.startswith(_NOT_RUN)
            yield Returned(
                use.call, content.result(use.tool_use_id, text, refused or mark.recent.failed(text))
            )
    elif not payload.is_interrupt:
        failed = payload.hook_event_name == "PostToolUseFailure"
        words = mark.recent.of(payload.call, text_in(payload.error if failed else payload.tool_response))
        result = content.result(payload.tool_use_id, words, failed)
        yield Returned(payload.call, result, None if failed else _whole(payload))


def _whole(payload: Payload) -> Replaceable | None:
    """Of a result that is nothing but text."""
    match response := payload.tool_response:
        case {"isImage": True} | {"interrupted": True} | {"backgroundTaskId": str()}:
            return None
        case {"stdout": str(), "stderr": str(err), "persistedOutputPath": str(file)}:
            with suppress(OSError):
                name = PureWindowsPath(file).name  # by either kind of slash
                text = saved_output(Path(payload.transcript.path), name) + (err and f"\n{err}")
                return Replaceable(text, _PREVIEW, f"Full output saved to: {file}\n")
            return None
        case {"stdout": str(), "stderr": str(), "interrupted": _} | {"mode": "content", "content": str()}:
            return replaceable(payload.tool_name, text_in(response))
    is_plain = payload.tool_name.startswith("mcp__") and (isinstance(response, str) or is_text(response))
    return replaceable(payload.tool_name, text_in(response)) if is_plain else None


def replaceable(tool: str, text: str) -> Replaceable | None:
    is_known = tool in ("Bash", "PowerShell", "Grep") or tool.startswith("mcp__")
    return Replaceable(text, _ROOM) if is_known else None


def offers_recall(payload: Payload, mark: Bookmark[Any]) -> bool:
    """Unless the transcript says, the main agent has every tool, and a subagent may have few."""
    listed = mark.place.tools.recall
    return not payload.agent_id if listed is None else listed


def replacement(payload: Payload, text: str) -> dict[str, Any]:
    output: Any
    match response := payload.tool_response:
        case {"stdout": _}:
            kept = {key: value for key, value in response.items() if not key.startswith("persisted")}
            output = kept | {"stdout": text, "stderr": ""}
        case dict():
            output = response | {"content": text}
        case _:
            output = text if isinstance(response, str) else [{"type": "text", "text": text}]
    return {"hookSpecificOutput": {"hookEventName": payload.hook_event_name, "updatedToolOutput": output}}


def length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2
