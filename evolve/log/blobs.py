"""Very large events, each in a file named by its SHA-256, so that they do not slow their neighbours."""

import gzip
import zlib
from hashlib import sha256
from pathlib import Path

from evolve.errors import DamagedLog
from evolve.files import write_atomically
from evolve.log.records import MAX_EVENT_BYTES

THRESHOLD = 256 * 1024


class Blobs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, name: str) -> Path:
        return self.folder / name[:2] / f"{name}.json.gz"

    def put(self, data: bytes) -> str:
        """The blob is on disk before the line that names it is written."""
        name = sha256(data).hexdigest()
        write_atomically(self.path(name), gzip.compress(data, 1, mtime=0))
        return name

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
