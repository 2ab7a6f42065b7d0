"""What a host tells a hook. Codex has taken over Claude Code's names."""

from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct, structs

from evolve.errors import InvalidInput
from evolve.events import Message, ToolCall
from evolve.files import read_part
from evolve.formats.fields import arguments_text
from evolve.importing import json_values

_LATEST_BYTES = 2**20


class TranscriptFile(Struct, frozen=True):
    """A transcript, which need not exist yet, and whose it is."""

    host: Literal["claude-code", "codex"]
    path: str
    """Empty if the host keeps none."""
    session_id: str
    agent_id: str | None = None
    cwd: str | None = None

    @property
    def parent(self) -> str | None:
        return f"{self.host}:{self.session_id}" if self.agent_id else None

    @property
    def name(self) -> str:
        """The id that the log will have for it, unless the records say otherwise."""
        if self.agent_id and self.host == "claude-code":
            return f"{self.parent}:{self.agent_id}"
        return f"{self.host}:{self.agent_id or self.session_id}"

    @property
    def folder(self) -> Path:
        """Where a session of Claude Code keeps its subagents' transcripts."""
        return Path(self.path).parent.parent if self.agent_id else Path(self.path).with_suffix("")

    def latest(self) -> bytes:
        """The end of the file."""
        with suppress(FileNotFoundError):
            path = Path(self.path)
            return read_part(path, max(path.stat().st_size - _LATEST_BYTES, 0), _LATEST_BYTES)
        return b""

    def subagent(self, agent_id: str) -> "TranscriptFile":
        path = self.folder / "subagents" / f"agent-{agent_id}.jsonl"
        return TranscriptFile(self.host, str(path), self.session_id, agent_id, self.cwd)

    def subagents(self) -> list["TranscriptFile"]:
        paths = sorted(self.folder.glob("subagents/agent-*.jsonl"))
        return [self.subagent(path.stem.removeprefix("agent-")) for path in paths]


class ToolUse(Struct, kw_only=True):
    tool_name: str = ""
    tool_input: Any = None
    tool_use_id: str = ""
    tool_response: Any = None

    @property
    def call(self) -> ToolCall:
        return ToolCall(self.tool_use_id, self.tool_name, arguments_text(self.tool_input))


class Payload(ToolUse, kw_only=True):
    hook_event_name: str
    session_id: str
    transcript_path: str | None
    cwd: str | None = None
    agent_id: str | None = None
    agent_transcript_path: str | None = None
    source: str | None = None
    prompt: str = ""
    tool_calls: list[ToolUse] = []
    error: Any = None
    is_interrupt: bool | None = None
    hook_pid: int = 0
    """Of the process that the host gave this to."""

    @property
    def transcript(self) -> TranscriptFile:
        if self.transcript_path is None:  # `codex exec --ephemeral`
            return TranscriptFile("codex", "", self.session_id, self.agent_id, self.cwd)
        named = self.agent_id and self.agent_transcript_path
        if not (path := Path(named or self.transcript_path).expanduser()).name:
            raise InvalidInput("the hook's input names no transcript")
        if path.name.startswith("rollout-"):
            return TranscriptFile("codex", str(path), self.session_id, self.agent_id, self.cwd)
        if self.agent_id and not named:
            return TranscriptFile("claude-code", str(path), self.session_id, None, self.cwd).subagent(
                self.agent_id
            )
        return TranscriptFile("claude-code", str(path), self.session_id, self.agent_id, self.cwd)


class Replaceable(Struct):
    """A result's whole text, if the host takes another in its place."""

    text: str
    room: int
    """Bytes that the other may take."""
    heading: str = ""
    """What it must open with."""


class Returned(Struct):
    """A call that has ended."""

    call: ToolCall
    result: Message
    """As the transcript will have it, as far as a hook can tell."""
    whole: Replaceable | None = None


def read(data: bytes, pid: int) -> Payload:
    """Read as a transcript's line is, so that a lone surrogate in a tool's output comes out the same."""
    values = json_values.value_in(data, 1, lambda *_: None)
    if len(values) != 1 or not values[0]:
        raise InvalidInput("the hook's input is not a JSON object")
    try:
        return structs.replace(msgspec.convert(values[0], Payload), hook_pid=pid)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"the hook's input is not Claude Code's or Codex's: {error}") from None


def text_in(response: Any) -> str:
    """Of a tool's data, what the model is likely to be shown."""
    match response:
        case str():
            return response
        case {"stdout": str(out), "stderr": str(err), "interrupted": _} if "backgroundTaskId" not in response:
            return "\n".join(filter(None, (out.lstrip("\n").rstrip(), err.strip())))
        case {"type": "text", "text": body} | {"file": {"content": body}} | {"result": str(body)}:
            return text_in(body)
        case {"content": body} if "filePath" not in response:
            return text_in(body)
        case list():
            return "\n".join(map(text_in, response))
        case dict():
            timings = ("durationMs", "durationSeconds", "timestamp")
            response = {key: value for key, value in response.items() if key not in timings}
    return msgspec.json.encode(response).decode()


def is_text(blocks: Any) -> bool:
    """Whether an MCP tool's content has nothing else."""
    return isinstance(blocks, list) and all(isinstance(b, dict) and b.get("type") == "text" for b in blocks)
