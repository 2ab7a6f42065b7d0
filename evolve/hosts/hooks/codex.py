"""Codex's side of a hook: how it gives a tool's result, and how it takes one back."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from evolve.formats import content, fields
from evolve.formats.transcripts import codex_calls
from evolve.formats.transcripts.codex import FOLDER, Codex
from evolve.hosts.hooks.bookmark import Bookmark
from evolve.hosts.hooks.payload import Payload, Replaceable, Returned, TranscriptFile, is_text, text_in
from evolve.importing import json_values
from evolve.session.session import LiveSession
from evolve.store.layout import Store

_ROOM = 9_900
"""Codex cuts the middle out of a hook's text of more than 10,000 bytes."""


def parser() -> Codex:
    return Codex()


def prepare(store: Store, payload: Payload, limit: int) -> None:
    """Codex writes its rollout before it runs a hook, and tells the server who calls."""


def returned(payload: Payload, session: LiveSession, mark: Bookmark[Any]) -> Iterator[Returned]:
    """Only a direct call is still open. The rollout has a script's calls before their hooks run."""
    call, response = payload.call, payload.tool_response
    if not session.state().timeline.is_open(call.call_id):
        return
    text, said = text_in(response), fields.table(response)
    room, code, whole = min(_ROOM, length(text)), None, None  # the model may have asked for less
    if call.tool == "Bash" and (ended := _ended(payload.transcript, call.call_id)):
        # The hook gets no exit code, and only as much of the output as the model would.
        if (code := ended.ending.get("exit_code")) is not None:
            output = max(text, text_in(ended.output), key=len)
            whole = Replaceable(output, room, f"Exit code: {code}\nOutput:\n")
    elif is_text(said.get("content")) and not (said.get("isError") or said.get("structuredContent")):
        whole = Replaceable(text, room)
    result = content.result(call.call_id, mark.recent.of(call, text), said.get("isError"), code)
    yield Returned(call, result, whole)


def _ended(source: TranscriptFile, call_id: str) -> codex_calls.Ended | None:
    for line in reversed(source.latest().split(b"\n")):
        for record in json_values.value_in(line, 0, lambda *_: None) if call_id.encode() in line else ():
            report = fields.table(fields.table(record).get("payload"))
            report = fields.table(report.get("item", report))
            if call_id in (report.get("id"), report.get("call_id")):
                return codex_calls.ended(report)
    return None


def offers_recall(payload: Payload, mark: Bookmark[Any]) -> bool:
    import tomllib

    from evolve.importing.places import host_folder

    with suppress(OSError, ValueError):
        config = tomllib.loads((host_folder(FOLDER) / "config.toml").read_text("utf-8-sig"))
        server = fields.table(fields.table(config.get("mcp_servers")).get("evolve"))
        enabled, disabled = server.get("enabled_tools", ["lcm_expand"]), server.get("disabled_tools")
        return "lcm_expand" in fields.items(enabled) and "lcm_expand" not in fields.items(disabled)
    return True


def replacement(payload: Payload, text: str) -> dict[str, Any]:
    """Despite the names, the turn goes on."""
    return {"continue": False, "stopReason": text}


def length(text: str) -> int:
    return len(text.encode())
