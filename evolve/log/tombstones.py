"""What is left of forgotten sessions: hashes by which to know them again. See docs/log-format.md."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from evolve.files import write_atomically
from evolve.ids import digest

_SPARE = "spare-"
_HASH = re.compile(rb"(?:[a-z]{3}_)?[0-9a-f]{14,}")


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
    """Each file is named by its checksum, is never changed, and has a spare.

    If both are damaged, the hashes that can still be made out count.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.unfinished = folder / "unfinished.json"
        """There from the moment that the user's word is recorded until everything is erased."""
        self._names: tuple[list[str], frozenset[str]] = [], frozenset()
        self._marks: tuple[list[str], frozenset[str]] = [], frozenset()

    def names(self) -> frozenset[str]:
        if (files := self.files("sessions")) != self._names[0]:
            self._names = files, frozenset(stone.name for file in files for stone in self._stones(file))
        return self._names[1]

    def cover(self, session: str | None) -> bool:
        return session is not None and bool(names := self.names()) and hashed(session) in names

    def stones(self) -> set[Tombstone]:
        return {stone for file in self.files("sessions") for stone in self._stones(file)}

    def marks(self) -> frozenset[str]:
        """The ids by which quotations and copies name what was forgotten."""
        if (files := self.files("marks")) != self._marks[0]:
            self._marks = files, frozenset(mark for part in self.marks_in(files) for mark in part)
        return self._marks[1]

    def marks_in(self, files: Iterable[str]) -> list[list[str]]:
        return [
            msgspec.json.decode(data, type=list[str]) if (data := self._sound(file)) else self._remains(file)
            for file in files
        ]

    def files(self, kind: str) -> list[str]:
        try:
            names = {name.removeprefix(_SPARE) for name in os.listdir(self.folder)}  # noqa: PTH208
        except (FileNotFoundError, NotADirectoryError):
            return []
        return sorted(name for name in names if name.startswith(f"{kind}-"))

    def add(self, kind: str, items: Collection[Any]) -> None:
        if items:
            data = msgspec.json.encode(sorted(items))
            for path in self._copies(_file_name(kind, data)):
                write_atomically(path, data)

    def damaged(self) -> Iterator[Path]:
        for file in self.files("sessions") + self.files("marks"):
            original, spare = self._copies(file)
            # An earlier release made no spares.
            yield from (path for path in (original, *filter(Path.exists, [spare])) if not _checked(path))

    def add_spares(self) -> None:
        for file in self.files("sessions") + self.files("marks"):
            if not (spare := self._copies(file)[1]).exists() and (data := self._sound(file)):
                write_atomically(spare, data)

    def mend(self) -> int:
        """Returns how many files could not be made whole, and were written again from what was left."""
        partial = 0
        for file in sorted({path.name.removeprefix(_SPARE) for path in self.damaged()}):
            kind, whole = file.partition("-")[0], self._sound(file)
            items = self._stones(file) if kind == "sessions" else self.marks_in([file])[0]
            self.add(kind, items)
            if not (whole or self._sound(file)):
                partial += 1
                for path in self._copies(file):
                    path.unlink(missing_ok=True)
        return partial

    def _copies(self, file: str) -> tuple[Path, Path]:
        return self.folder / file, self.folder / f"{_SPARE}{file}"

    def _sound(self, file: str) -> bytes | None:
        return next(filter(None, map(_checked, self._copies(file))), None)

    def _stones(self, file: str) -> list[Tombstone]:
        if data := self._sound(file):
            return msgspec.json.decode(data, type=list[Tombstone])
        # A name and an identity differ in length, and each is of use without the other.
        return [
            Tombstone(found, "", False) if len(found) == len(hashed("")) else Tombstone("", found, False)
            for found in self._remains(file)
        ]

    def _remains(self, file: str) -> list[str]:
        data = b" ".join(path.read_bytes() for path in self._copies(file) if path.is_file())
        return sorted({found.decode() for found in _HASH.findall(data)})


def _checked(path: Path) -> bytes | None:
    with suppress(FileNotFoundError):
        data, name = path.read_bytes(), path.name.removeprefix(_SPARE)
        return data if name == _file_name(name.partition("-")[0], data) else None
    return None


def _file_name(kind: str, data: bytes) -> str:
    return f"{kind}-{digest(data.decode('latin-1'), size=16)}.json"
