"""OpenClaw's configuration: JSON5 files joined by `$include`. A change goes to the file that owns the key."""

import os
import re
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import Any

import json5

from evolve.hosts.install.json_file import JsonFile, Keys
from evolve.hosts.install.plan import Draft

_INCLUDE = "$include"
_MAX_DEPTH = 10

Location = tuple[JsonFile, Keys]


class Config:
    def __init__(self, path: Path) -> None:
        self._files: dict[Path, JsonFile] = {}
        self.root = self._open(path)
        self.root.get((), dict)

    @property
    def drafts(self) -> list[Draft]:
        return [file.draft for file in self._files.values()]

    def get(self, keys: Keys, kind: type = object) -> Any:
        """The value as OpenClaw sees it, or None."""
        value = reduce(_merged, (file.get(at, kind) for file, at in self._places(keys)), None)
        if not isinstance(value, dict):
            return value
        return {key: self.get((*keys, key)) for key in value if key != _INCLUDE}

    def set(self, keys: Keys, value: Any) -> None:
        file, at = self._owner(keys)
        file.set(at, value)

    def append(self, keys: Keys, item: Any) -> None:
        file, at = self._owner(keys)
        file.append(at, item)

    def remove(self, keys: Keys) -> None:
        for file, at in self._places(keys):
            if at:
                file.remove(at)
            elif isinstance(file.value, dict):
                for key in list(file.value):
                    file.remove((key,))

    def discard(self, keys: Keys, item: Any) -> None:
        for file, at in self._places(keys):
            while isinstance(items := file.get(at), list) and item in items:
                file.remove((*at, items.index(item)))

    def _owner(self, keys: Keys) -> Location:
        """Of the places that have the most of `keys`, the one that counts last."""
        depth = len(keys)
        while not (places := self._places(keys[:depth])):
            depth -= 1
        file, at = places[-1]
        return file, (*at, *keys[depth:])

    def _places(self, keys: Keys) -> list[Location]:
        """Wherever `keys` has a value, in the order of merging."""
        places = list(self._layers(self.root, ()))
        for key in keys:
            places = [
                layer
                for file, at in places
                if isinstance(value := file.get(at), dict) and key in value
                for layer in self._layers(file, (*at, key))
            ]
        return places

    def _layers(self, file: JsonFile, at: Keys, depth: int = 0) -> Iterator[Location]:
        value, named = file.get(at), file.get((*at, _INCLUDE))
        for name in [] if named is None else named if isinstance(named, list) else [named]:
            path = file.draft.path.parent / str(name)
            if not path.is_file():
                raise file.draft.refusal(f"it includes {path}, which is missing")
            if depth >= _MAX_DEPTH:
                raise file.draft.refusal("its includes go round in a circle")
            yield from self._layers(self._open(path), (), depth + 1)
        if not named or len(value) > 1:
            yield file, at

    def _open(self, path: Path) -> JsonFile:
        if path.resolve() not in self._files:
            self._files[path.resolve()] = JsonFile(path, json5.loads)
        return self._files[path.resolve()]


def _merged(earlier: Any, later: Any) -> Any:
    if isinstance(earlier, list) and isinstance(later, list):
        return earlier + later
    return earlier | later if isinstance(earlier, dict) and isinstance(later, dict) else later


def substituted(value: Any) -> Any:
    """OpenClaw fills in `${VARIABLE}`."""
    if isinstance(value, dict):
        return {key: substituted(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [substituted(inner) for inner in value]
    if isinstance(value, str):
        return re.sub(r"\$\{([A-Z_][A-Z0-9_]*)\}", lambda found: os.environ.get(found[1], found[0]), value)
    return value


def expanded(path: object) -> Path:
    return Path(os.path.expanduser(substituted(str(path))))  # noqa: PTH111
