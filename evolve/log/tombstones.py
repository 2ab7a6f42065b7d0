"""What is left of forgotten sessions: hashes by which to know them again. docs/forget.md has the format."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from evolve.errors import DamagedLog
from evolve.files import write_atomically
from evolve.ids import digest

_Item = TypeVar("_Item")


class Tombstone(msgspec.Struct, frozen=True, order=True):
    name: str
    """The hash of an id under which nothing is stored any more. Empty if that id means nothing here."""
    identity: str
    """A hash that tells the conversation from others of the same name."""
    unique: bool
    """Its id means the same conversation in every store."""


def hashed(session: str) -> str:
    """Its hot file's name ends with this."""
    return digest(session, size=8)


class Tombstones:
    """Each file is named by its checksum, and is never changed or removed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.unfinished = folder / "unfinished.json"
        """There from the moment that the user's word is recorded until everything is erased."""
        self._names: tuple[list[str], frozenset[str]] = [], frozenset()

    def names(self) -> frozenset[str]:
        """A damaged file is passed over here, so that it stops no agent."""
        files = self.files("sessions")
        if files != self._names[0]:
            names: set[str] = set()
            for file in files:
                with suppress(DamagedLog):
                    names.update(stone.name for stone in self._read(file, Tombstone))
            self._names = files, frozenset(names)
        return self._names[1]

    def cover(self, session: str | None) -> bool:
        return session is not None and bool(names := self.names()) and hashed(session) in names

    def stones(self) -> set[Tombstone]:
        return {stone for file in self.files("sessions") for stone in self._read(file, Tombstone)}

    def marks(self, files: Iterable[str]) -> list[list[str]]:
        """By file, the ids by which quotations and copies name what was forgotten."""
        return [self._read(file, str) for file in files]

    def files(self, kind: str) -> list[str]:
        try:
            return sorted(name for name in os.listdir(self.folder) if name.startswith(f"{kind}-"))  # noqa: PTH208
        except FileNotFoundError:
            return []

    def add(self, kind: str, items: Collection[Any]) -> None:
        if items:
            data = msgspec.json.encode(sorted(items))
            write_atomically(self.folder / _file_name(kind, data), data)

    def damage(self) -> Iterator[str]:
        for file in self.files("sessions") + self.files("marks"):
            try:
                self._read(file, msgspec.Raw)
            except DamagedLog as error:
                yield str(error)

    def _read(self, file: str, item: type[_Item]) -> list[_Item]:
        data = (self.folder / file).read_bytes()
        if file != _file_name(file.partition("-")[0], data):
            raise DamagedLog(
                f"{self.folder / file} does not match its checksum. Put back a copy from a backup, or "
                "remove it and forget again what an import then brings back"
            )
        return msgspec.json.decode(data, type=list[item])  # type: ignore[valid-type]


def _file_name(kind: str, data: bytes) -> str:
    return f"{kind}-{digest(data.decode('latin-1'), size=16)}.json"
