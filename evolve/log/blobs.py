"""Very large events, each in a file named by its SHA-256, so that they do not slow their neighbours."""

import gzip
import zlib
from hashlib import sha256
from pathlib import Path

import msgspec

from evolve.errors import DamagedLog
from evolve.files import write_atomically
from evolve.log.records import MAX_EVENT_BYTES, Record, head_of

THRESHOLD = 256 * 1024


class Blobs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, name: str) -> Path:
        return self.folder / name[:2] / f"{name}.json.gz"

    def spill(self, data: bytes) -> tuple[bytes, str | None]:
        """What a record holds of an event, and the blob with all of it if it is large, which is on disk."""
        if len(data) <= THRESHOLD:
            return data, None
        name = sha256(data).hexdigest()
        write_atomically(self.path(name), gzip.compress(data, 1, mtime=0))
        return msgspec.json.encode(head_of(data)), name

    def whole(self, record: Record) -> bytes:
        return self.get(record.blob) if record.blob else record.data

    def get(self, name: str) -> bytes:
        path = self.path(name)
        try:
            with gzip.open(path) as file:
                data = file.read(MAX_EVENT_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise DamagedLog(f"{path} cannot be read: {error}") from None
        if len(data) > MAX_EVENT_BYTES:
            raise DamagedLog(f"{path} unpacks to more than {MAX_EVENT_BYTES // 2**20} MiB")
        if sha256(data).hexdigest() != name:
            raise DamagedLog(f"{path} does not match its checksum")
        return data
