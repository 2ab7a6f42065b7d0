"""`list`, `read` and `grep`: read-only, and confined to one folder."""

from pathlib import Path, PureWindowsPath
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from evolve.errors import InvalidInput

_LARGEST_FILE = 4 * 2**20
_Path = Annotated[str, Meta(description="Relative to the working folder.")]


class _List(Struct):
    """List the files in a folder and below it."""

    path: _Path = "."


class _Read(Struct):
    """Read a whole text file."""

    path: _Path


class _Find(Struct):
    """Find the lines that match a regular expression, in a file or in all the files of a folder."""

    pattern: str
    path: _Path = "."


TOOLS: dict[str, type[_List | _Read | _Find]] = {"list": _List, "read": _Read, "grep": _Find}


def files_in(root: Path, path: Path) -> list[Path]:
    """The regular files at or under `path`, except links that lead out of `root`."""
    found = [path] if path.is_file() else sorted(path.rglob("*"))
    return [file for file in found if file.is_file() and file.resolve().is_relative_to(root)]


def run(folder: Path, tool: str, arguments: str) -> str:
    """Raises `InvalidInput` with words for the model, which never show where the folder is."""
    if tool not in TOOLS:
        raise InvalidInput(f"there is no tool {tool!r}")
    try:
        given = msgspec.json.decode(arguments or "{}", type=TOOLS[tool])
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidInput(f"bad arguments for {tool}: {error}") from None
    root = folder.resolve()
    try:
        path = _inside(root, given.path)
        if isinstance(given, _Read):
            return _text(path)
        files = {file.relative_to(root).as_posix(): file for file in files_in(root, path)}
        return _grep(given.pattern, files) if isinstance(given, _Find) else "\n".join(files) or "No files."
    except OSError as error:
        raise InvalidInput(f"{given.path}: {error.strerror}") from None


def _inside(root: Path, name: str) -> Path:
    written = PureWindowsPath(name)  # which knows both separators, and drives
    if written.anchor or ".." in written.parts or "\0" in name:
        raise InvalidInput(f"{name!r} is refused: a path is relative, and has no `..`")
    try:
        path = (root / name).resolve(strict=True)
    except RuntimeError:
        raise InvalidInput(f"{name!r} is refused: it is a loop of links") from None
    if not path.is_relative_to(root):
        raise InvalidInput(f"{name!r} is refused: it leads out of the working folder")
    return path


def _readable(path: Path) -> bool:
    return path.is_file() and path.stat().st_size <= _LARGEST_FILE


def _text(path: Path) -> str:
    if not _readable(path):
        raise InvalidInput(f"that is not a file of at most {_LARGEST_FILE // 2**20} MiB")
    return path.read_text("utf-8", errors="replace")


def _grep(pattern: str, files: dict[str, Path]) -> str:
    # polars' regexes take linear time, so no pattern of the model's can hang the run.
    import polars as pl

    hits: list[str] = []
    for name, file in files.items():
        lines = _text(file).removesuffix("\n").split("\n") if _readable(file) else []
        try:
            matching = pl.Series(lines, dtype=pl.String).str.contains(pattern).arg_true()
        except pl.exceptions.PolarsError:
            raise InvalidInput("that is not a regular expression; there is no lookaround") from None
        hits += [f"{name}:{index + 1}:{lines[index]}" for index in matching]
    return "\n".join(hits) or "No matches."
