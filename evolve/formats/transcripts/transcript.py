"""What evolve knows of a host's format, and what reading it gives: transcripts, and problems."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, Protocol

from msgspec import Struct, structs

from evolve.errors import InvalidInput
from evolve.events import Event, SessionStarted

HostRecord = dict[str, Any]

LOST: HostRecord = {}
"""Fed in place of a damaged record, so that those after it have the ids that they have in a whole copy."""


class Transcript(Struct):
    session_id: str
    events: list[Event]
    """In the source's order. The first is a `SessionStarted`."""
    place: int | None = None
    """Set if the source has no id, so that `session_id` is made from this place in it and the opening."""
    former_id: str | None = None
    """The id that the source had if it was imported before it grew."""

    @property
    def start(self) -> SessionStarted:
        start = self.events[0]
        assert isinstance(start, SessionStarted)
        return start

    @property
    def keyless(self) -> bool:
        return self.place is not None


class Problem(Struct, frozen=True):
    path: Path
    line: int | None
    reason: str
    level: Literal["note", "warning", "error"] = "warning"
    """A note is about a file with nothing to import, and an error about one that had to be imported."""

    def __str__(self) -> str:
        return f"{self.path}{'' if self.line is None else f':{self.line}'}: {self.reason}"


OnProblem = Callable[[Problem], None]


class Parser(Protocol):
    """Turns one session's records into events, with no I/O. The same records give the same ids."""

    session_id: str

    def feed(self, record: HostRecord) -> list[Event]:
        """Raises `InvalidInput` for a record that it cannot use, and is then ready for the next."""


class Listing(Struct, frozen=True):
    """What a host keeps about a session outside its transcript."""

    key: str | None = None
    spawned_by: str | None = None
    """The id of the session that started this subagent."""
    previous: str | None = None
    """The id of the session that rolled over into this one."""
    cwd: str | None = None


class HostFolder(Struct, frozen=True):
    variable: str
    """The one that moves it."""
    default: str
    """Under the user's home."""
    transcripts: tuple[str, ...]
    """Patterns for the files and folders in it that hold some."""


ForkStyle = Literal["same ids", "same words", "marked"]
"""How a fork's copy of its parent shows: by the records' ids, where no parent is named; by saying what the
named parent said; or by marks, which let the parser pass over it."""


class Format(Struct, frozen=True, kw_only=True):
    """All that the rest of evolve knows of a host's transcripts. Their ids are unique in any store."""

    host: str
    recognises: Callable[[HostRecord], bool]
    """Whether this record opens one."""
    parser: Callable[[Listing], Parser]
    folders: tuple[HostFolder, ...]
    branches: bool
    """If it cannot, a copy that branches from what is stored is another session."""
    forks: ForkStyle
    subagents_copy: bool = False
    """A subagent's transcript may open with its parent's history."""
    other_files: Callable[[Sequence[str]], Iterable[str]] = lambda _: ()
    """Those of a folder's names that are the host's, and not to be imported."""


def unknown(what: str, name: object) -> InvalidInput:
    return InvalidInput(f"unknown {what} {name!r:.80}")


Warn = Callable[[int | None, str], None]
"""Takes a line's number, if there is one, and what is wrong there."""


def fed(parser: Parser, records: Iterable[tuple[int, Any]], warn: Warn) -> list[Event]:
    events: list[Event] = []
    for line, record in records:
        if not isinstance(record, dict):
            warn(line, "the record is not a JSON object")
        before = parser.session_id
        try:
            events += parser.feed(record if isinstance(record, dict) else LOST)
        except InvalidInput as error:
            warn(line, str(error))
        start = events[0] if events and before not in ("", parser.session_id) else None
        if isinstance(start, SessionStarted) and start.relation != "subagent":  # so far it was its parent
            events[0] = structs.replace(start, parent_id=before, relation="fork")
    return events
