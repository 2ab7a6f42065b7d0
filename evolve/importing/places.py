"""Which files to read: those under the paths given, or where the hosts keep their transcripts."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from evolve.errors import NotFound
from evolve.formats.transcripts.transcript import Problem, Report

_HOSTS = {
    "CLAUDE_CONFIG_DIR": (".claude", ("projects",)),
    "CODEX_HOME": (".codex", ("sessions", "archived_sessions")),
    "DSH_HOME": (".dsh", ("sessions",)),
    "PI_CODING_AGENT_DIR": (".pi/agent", ("sessions",)),
    "OPENCLAW_STATE_DIR": (
        ".openclaw",
        (
            "agents/*/agent/openclaw-agent.sqlite",
            "agents/*/sessions",
            "agents/*/session-sqlite-import-archive",
            "lcm.db",
        ),
    ),
}
"""For the variable that moves a host's folder: where that is by default, and its transcripts within it."""
_OTHER_FOLDERS = {".git", "node_modules", "lcm-files", "tool-results"}
_OTHER_FILES = re.compile(r"\.trajectory\.jsonl|\.checkpoint\..*\.jsonl|-(?:wal|shm)$|^sessions\.json$")
_RANDOM_NAME = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4")
_DSH_LOG = re.compile(r"session(?:\.v(\d+))?\.jsonl(?:\.zstd)?")


def host_folder(variable: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / _HOSTS[variable][0]).expanduser().absolute()


def transcript_places(variable: str) -> list[Path]:
    return [path for pattern in _HOSTS[variable][1] for path in sorted(host_folder(variable).glob(pattern))]


def host_paths() -> list[Path]:
    return [path for variable in _HOSTS for path in transcript_places(variable)]


def files_under(paths: Iterable[Path], report: Report) -> dict[Path, bool]:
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


def _walk(root: Path, report: Report) -> Iterator[Path]:
    def refused(error: OSError) -> None:
        report(Problem(Path(error.filename), None, str(error.strerror), "error"))

    for folder, folders, names in os.walk(root, onerror=refused):
        folders[:] = sorted(set(folders) - _OTHER_FOLDERS)
        # DSH leaves the old log beside the one that it migrated it to.
        versions = {name: int(found[1] or 0) for name in names if (found := _DSH_LOG.fullmatch(name))}
        superseded = {name for name, version in versions.items() if version < max(versions.values())}
        paths = [
            Path(folder, name) for name in names if name not in superseded and not _OTHER_FILES.search(name)
        ]
        yield from sorted(filter(Path.is_file, paths), key=_age)


def _age(path: Path) -> tuple[int, str]:
    """Sessions are best read before their forks, and a random name does not say which came first."""
    with suppress(OSError):
        if _RANDOM_NAME.match(path.name):
            return path.stat().st_mtime_ns, path.name
    return 0, path.name
