"""Which files the log has all of, so that an import with nothing new need not read them."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from evolve.events import SessionStarted
from evolve.importing.databases.opencode_store import state_of_messages
from evolve.importing.stored import Stored
from evolve.store.caches import CacheFile
from evolve.store.versions import code_version


class SeenSession(Struct, array_like=True):
    name: str
    """In the file."""
    start: SessionStarted
    last_active: float
    stored_as: str = ""
    end: tuple[int, int] = 0, 0
    """Of its log. If that has changed, the file may have what the log has lost."""


class SeenFile(Struct, array_like=True):
    state: tuple[int, ...]
    sessions: list[SeenSession] = []
    remarks: list[tuple[int | None, str, bool]] = []
    """The line and reason of each problem, and whether it is only a note."""


class Seen:
    def __init__(self, stored: Stored) -> None:
        self._stored, self._caught_up = stored, False
        version = code_version("evolve.importing.ingest")
        self._cache = CacheFile(stored.log.store.imported, dict[bytes, SeenFile], version)
        self._files = self._cache.load() or {}
        self._read: dict[Path, SeenFile] = {}

    def unchanged(self, path: Path) -> SeenFile | None:
        if not (file := self._files.get(_name(path))) or file.state != state_of(path):
            return None
        if not self._caught_up:
            self._caught_up = True
            self._stored.catalogue.catch_up()
        return file if all(self._stored.catalogue.end(s.stored_as) == s.end for s in file.sessions) else None

    def reading(self, path: Path) -> SeenFile:
        return self._read.setdefault(path, SeenFile(state_of(path)))

    def save(self, failed: Iterable[Path]) -> None:
        """Those of which every session is stored now."""
        failed = set(failed)
        whole = {
            path: file
            for path, file in self._read.items()
            if file.state and path not in failed and all(session.stored_as for session in file.sessions)
        }
        if sessions := [session for file in whole.values() for session in file.sessions]:
            names = {session.stored_as for session in sessions}
            self._stored.catalogue.catch_up(names.__contains__)
            for session in sessions:
                session.end = self._stored.catalogue.end(session.stored_as)
            self._cache.save(self._files | {_name(path): file for path, file in whole.items()})


def state_of(path: Path) -> tuple[int, ...]:
    """Empty if it cannot tell a change, as for a database, which grows in another file."""
    with suppress(OSError):
        if path.suffix not in (".db", ".sqlite") and not Path(f"{path}-wal").exists() and path.is_file():
            stat = path.stat()
            return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, *state_of_messages(path)
    return ()


def _name(path: Path) -> bytes:
    return bytes(path.absolute())
