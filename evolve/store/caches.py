"""State that is saved only to spare work. What other code wrote, or damage changed, reads as absent."""

from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar
from zlib import crc32

import msgspec

from evolve.files import write_atomically
from evolve.ids import digest

Value = TypeVar("Value")
_SEAL_BYTES = 16


class CacheFile(Generic[Value]):
    def __init__(self, path: Path, kind: type[Value], version: str) -> None:
        self._path, self._kind, self._version = path, kind, version

    def load(self) -> Value | None:
        with suppress(OSError):
            data = self._path.read_bytes()
            if data[:_SEAL_BYTES] == self._seal(body := data[_SEAL_BYTES:]):
                return msgspec.msgpack.decode(body, type=self._kind)
        return None

    def save(self, value: Value) -> None:
        with suppress(OSError, OverflowError):
            body = msgspec.msgpack.encode(value)
            write_atomically(self._path, self._seal(body) + body, durable=False)

    def _seal(self, body: bytes) -> bytes:
        return digest(self._version, str(crc32(body)), size=_SEAL_BYTES // 2).encode()
