"""What Claude Code tells a hook."""

from pathlib import Path
from typing import Any

import msgspec

from evolve.errors import InvalidInput
from evolve.events import ToolCall
from evolve.formats.fields import arguments_text
from evolve.formats.transcripts.claude_code import HOST
from evolve.importing import json_values

MAX_BYTES = json_values.MAX_VALUE
_TIMINGS = ("durationMs", "durationSeconds", "timestamp")


class TranscriptFile(msgspec.Struct, frozen=True):
    """A transcript, which need not exist yet, and whose it is."""

    path: str
    session_id: str
    agent_id: str | None = None
    cwd: str | None = None

    @property
    def parent(self) -> str | None:
        return f"{HOST}:{self.session_id}" if self.agent_id else None

    @property
    def name(self) -> str:
        """The id that the log will have for it, unless the records say otherwise."""
        return f"{self.parent}:{self.agent_id}" if self.agent_id else f"{HOST}:{self.session_id}"

    @property
    def folder(self) -> Path:
        """Where the session keeps its subagents' transcripts."""
        return Path(self.path).parent.parent if self.agent_id else Path(self.path).with_suffix("")

    def subagent(self, agent_id: str) -> "TranscriptFile":
        path = self.folder / "subagents" / f"agent-{agent_id}.jsonl"
        return TranscriptFile(str(path), self.session_id, agent_id, self.cwd)

    def subagents(self) -> list["TranscriptFile"]:
        paths = sorted(self.folder.glob("subagents/agent-*.jsonl"))
        return [self.subagent(path.stem.removeprefix("agent-")) for path in paths]


class Payload(msgspec.Struct):
    hook_event_name: str
    session_id: str
    transcript_path: str
    cwd: str | None = None
    agent_id: str | None = None
    agent_transcript_path: str | None = None
    source: str | None = None
    prompt: str = ""
    tool_name: str = ""
    tool_input: Any = None
    tool_use_id: str = ""
    tool_response: Any = None
    error: Any = None
    is_interrupt: bool | None = None

    @property
    def transcript(self) -> TranscriptFile:
        if not (path := Path(self.transcript_path).expanduser()).name:
            raise InvalidInput("the hook's input names no transcript")
        main = TranscriptFile(str(path), self.session_id, None, self.cwd)
        if self.agent_id and self.agent_transcript_path:
            path = Path(self.agent_transcript_path).expanduser()
            return TranscriptFile(str(path), self.session_id, self.agent_id, self.cwd)
        return main.subagent(self.agent_id) if self.agent_id else main

    @property
    def call(self) -> ToolCall:
        return ToolCall(self.tool_use_id, self.tool_name, arguments_text(self.tool_input))

    @property
    def failed(self) -> bool:
        return self.hook_event_name == "PostToolUseFailure"

    @property
    def result(self) -> str:
        """As the transcript will have it, for errors and the shell. Other tools word their data later."""
        return _text(self.error if self.failed else self.tool_response)


def read(data: bytes) -> Payload:
    """Read as a transcript's line is, so that a lone surrogate in a tool's output comes out the same."""
    if len(data) > MAX_BYTES:
        raise InvalidInput(f"the hook's input is larger than {MAX_BYTES >> 20} MiB")
    values = json_values.value_in(data, 1, lambda *_: None)
    if len(values) != 1 or not values[0]:
        raise InvalidInput("the hook's input is not a JSON object")
    try:
        return msgspec.convert(values[0], Payload)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"the hook's input is not Claude Code's: {error}") from None


def _text(response: Any) -> str:
    match response:
        case str():
            return response
        case {"stdout": str(out), "stderr": str(err), "interrupted": _} if "backgroundTaskId" not in response:
            return "\n".join(filter(None, (out.lstrip("\n").rstrip(), err.strip())))
        case {"type": "text", "text": body} | {"file": {"content": body}} | {"result": str(body)}:
            return _text(body)
        case {"content": body} if "filePath" not in response:
            return _text(body)
        case list():
            return "\n".join(map(_text, response))
        case dict():
            response = {key: value for key, value in response.items() if key not in _TIMINGS}
    return msgspec.json.encode(response).decode()
