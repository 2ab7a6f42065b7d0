"""Which files to read: those under the paths given, or where the hosts keep their transcripts."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from evolve.errors import NotFound
from evolve.formats.transcripts.hosts import FORMATS
from evolve.formats.transcripts.transcript import HostFolder, OnProblem, Problem

_OTHER_FILES = re.compile(r"^(?:\.git|node_modules)$|-(?:wal|shm)$")
_RANDOM_NAME = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4")


def host_folder(folder: HostFolder) -> Path:
    return Path(os.environ.get(folder.variable) or Path.home() / folder.default).expanduser().absolute()


def transcript_places(folder: HostFolder) -> list[Path]:
    return [path for pattern in folder.transcripts for path in sorted(host_folder(folder).glob(pattern))]


def host_paths() -> list[Path]:
    return [path for it in FORMATS.values() for folder in it.folders for path in transcript_places(folder)]


def files_under(paths: Iterable[Path], report: OnProblem) -> dict[Path, bool]:
    """Each file once, with whether it was named outright."""
    files: dict[Path, bool] = {}
    for path in paths:
        if path.is_dir():
            # lossless-claw's copy of a session has less than the transcript, so it is read after it.
            found = sorted(_walk(path, report), key=lambda file: file.name == "lcm.db")
            files |= {file: files.get(file, False) for file in found}
        elif path.exists():
            files[path] = True
        else:
            raise NotFound(f"{path}: no such file or folder")
    return files


def _walk(root: Path, report: OnProblem) -> Iterator[Path]:
    def refused(error: OSError) -> None:
        report(Problem(Path(error.filename), None, str(error.strerror), "error"))

    for folder, folders, names in os.walk(root, onerror=refused):
        found = [*folders, *names]
        others = {name for known in FORMATS.values() for name in known.other_files(found)}
        others.update(filter(_OTHER_FILES.search, found))
        folders[:] = sorted(set(folders) - others)
        paths = [Path(folder, name) for name in names if name not in others]
        yield from sorted(filter(Path.is_file, paths), key=_age)


def _age(path: Path) -> tuple[int, str]:
    """Sessions are best read before their forks, and a random name does not say which came first."""
    with suppress(OSError):
        if _RANDOM_NAME.match(path.name):
            return path.stat().st_mtime_ns, path.name
    return 0, path.name
