"""What reading a source gives: transcripts, and the problems met on the way."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Protocol

from msgspec import Struct

from evolve.errors import InvalidInput
from evolve.events import Event, SessionStarted

Record = dict[str, Any]

LOST: Record = {}
"""Fed in place of a damaged record, so that those after it have the ids that they have in a whole copy."""


class Transcript(Struct):
    session_id: str
    events: list[Event]
    """In the source's order. The first is a `SessionStarted`."""
    linear: bool = False
    """The host cannot branch, so a copy that branches from what is stored is another session."""
    keyless: bool = False
    """The source has no id, so `session_id` is made from its opening messages."""
    former_id: str | None = None
    """The id that the source had if it was imported before it grew."""

    @property
    def start(self) -> SessionStarted:
        start = self.events[0]
        assert isinstance(start, SessionStarted)
        return start


class Problem(Struct, frozen=True):
    path: Path
    line: int | None
    reason: str
    level: Literal["note", "warning", "error"] = "warning"
    """A note is about a file with nothing to import, and an error about one that had to be imported."""

    def __str__(self) -> str:
        return f"{self.path}{'' if self.line is None else f':{self.line}'}: {self.reason}"


Report = Callable[[Problem], None]


class Parser(Protocol):
    """Turns one session's records into events, with no I/O. The same records give the same ids."""

    session_id: str
    linear: bool

    def feed(self, record: Record) -> list[Event]:
        """Raises `InvalidInput` for a record that it cannot use, and is then ready for the next."""


def unknown(what: str, name: object) -> InvalidInput:
    return InvalidInput(f"unknown {what} {name!r:.80}")


Warn = Callable[[int | None, str], None]
"""Takes a line's number, if there is one, and what is wrong there."""
