"""A live session's fold on disk, so that resuming reads only the log's tail."""

from contextlib import suppress
from pathlib import Path
from zlib import crc32

import msgspec

from evolve.files import write_atomically
from evolve.folds.version import code_version
from evolve.ids import digest
from evolve.live import Live
from evolve.log.stream import Cursor
from evolve.settings import Settings


class Snapshot:
    def __init__(self, home: Path, session: str, settings: Settings) -> None:
        self._path = home / "projections" / "snapshots" / digest(session, size=16)
        self._settings = settings

    def _seal(self, body: bytes) -> bytes:
        """Sixteen bytes that differ for other code, other settings or a damaged body."""
        settings = msgspec.json.encode(self._settings).decode()
        return digest(code_version(), settings, str(crc32(body)), size=8).encode()

    def save(self, cursor: Cursor, live: Live) -> None:
        with suppress(OSError, OverflowError):  # it only saves time
            body = msgspec.msgpack.encode((cursor, live))
            write_atomically(self._path, self._seal(body) + body, durable=False)

    def load(self) -> tuple[Cursor, Live] | None:
        with suppress(OSError):
            data = self._path.read_bytes()
            if data[:16] == self._seal(data[16:]):
                return msgspec.msgpack.decode(data[16:], type=tuple[Cursor, Live])
        return None
