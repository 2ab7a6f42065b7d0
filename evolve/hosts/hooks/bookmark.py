"""What one hook leaves for the next. The log and the transcript have all else, so it can be thrown away."""

from pathlib import Path
from typing import Generic, TypeVar
from zlib import crc32

from msgspec import Struct, field

from evolve.formats.transcripts.transcript import HostRecord, Parser
from evolve.hosts.hooks.offered_tools import OfferedTools
from evolve.hosts.hooks.recent_results import RecentResults
from evolve.importing import json_values
from evolve.session.lookahead import Lookahead
from evolve.store.caches import CacheFile
from evolve.store.versions import code_version

HostParser = TypeVar("HostParser", bound=Parser)
_CHECKED = 4096
"""So many bytes before the position tell that it is still the same file."""


class ReadPosition(Struct, Generic[HostParser]):
    """How far a transcript has been read."""

    parser: HostParser
    position: int = 0
    crc: int = 0
    tools: OfferedTools = field(default_factory=OfferedTools)
    session: str = ""
    offset: int = 0
    """Where that session's log ended."""

    def read_on(self, path: Path) -> list[HostRecord] | None:
        """The records in the whole lines that were added, or `None` if the file was rewritten."""
        try:
            file = path.open("rb")
        except FileNotFoundError:
            return []
        with file:
            start = file.seek(max(self.position - _CHECKED, 0))
            before = file.read(self.position - start)
            if crc32(before) != self.crc:
                return None
            records: list[HostRecord] = []
            for line in file:
                if not line.endswith(b"\n"):
                    break
                records += json_values.value_in(line[json_values.strays_in(line) :], 0, lambda *_: None)
                self.position += len(line)
                before = (before + line[-_CHECKED:])[-_CHECKED:]
        self.crc = crc32(before)
        self.tools.note(records)
        return records


class Bookmark(Struct, Generic[HostParser]):
    place: ReadPosition[HostParser]
    ahead: Lookahead = field(default_factory=Lookahead)
    recent: RecentResults = field(default_factory=RecentResults)
    original: bool = False
    """The session was seen to start empty, so it has copied nothing from another."""
    summarising: int = 0
    """The log's offset when summaries were last asked for."""


def file_at(path: Path, parser: type[HostParser]) -> CacheFile[Bookmark[HostParser]]:
    kind = Bookmark[parser]  # type: ignore[valid-type]
    return CacheFile(path, kind, code_version(__name__, parser.__module__))
