"""Results that Claude Code moved to a session's `tool-results` folder, leaving only a preview."""

import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from evolve import regex
from evolve.events import Event, Message, Observation
from evolve.log.records import MAX_EVENT_BYTES

_SAVED_TO = regex.lazy(
    r"(?:<persisted-output>\n|Error: result \([^)\n]*\) exceeds maximum allowed tokens)"
    r"[^\n]*tool-results[/\\]([\w-][\w.-]{0,200}?)\.?\r?\n"
)
_LARGEST = MAX_EVENT_BYTES - 4096


def with_whole_outputs(
    events: Iterable[Event], transcript: Path, warn: Callable[[str], None]
) -> Iterator[Event]:
    """A result may name any file. So only the name counts, and the transcript's place gives the folder."""
    for event in events:
        if isinstance(event, Message) and event.call_id and (saved := _SAVED_TO.match(event.text)):
            try:
                with suppress(FileNotFoundError, NotADirectoryError):  # the preview is all there is
                    text = saved_output(transcript, saved[1])
                    yield Observation(id=f"{event.id}/whole", call_id=event.call_id, text=text)
            except OSError as error:
                warn(f"only the preview of tool-results/{saved[1]} is stored: {error.strerror or error}")
        yield event


def _folder_of(transcript: Path) -> Path:
    """A subagent's is its session's."""
    transcript = transcript.absolute()
    above = [folder.parent for folder in transcript.parents[:3] if folder.name == "subagents"]
    return (above[0] if above else transcript.parent / transcript.name.partition(".json")[0]) / "tool-results"


def saved_output(transcript: Path, name: str) -> str:
    file = _folder_of(transcript) / name
    status = file.lstat()
    if not stat.S_ISREG(status.st_mode) or file.parent.is_symlink() or file.parent.parent.is_symlink():
        raise OSError("it is not a plain file in the session's own folder")
    if status.st_size <= _LARGEST:
        text = file.read_bytes().decode(errors="replace")
        if 6 * status.st_size <= _LARGEST or len(msgspec.json.encode(text)) <= _LARGEST:  # escapes count
            return text
    raise OSError(f"it is larger than {MAX_EVENT_BYTES // 2**20} MiB")
