"""Where everything in a store is. No other module spells these paths."""

import os
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import Literal

from evolve.files import locked, private_dir
from evolve.ids import digest

SignOfLife = Literal["loaded", "recorded"]
LockName = Literal["bench-live", "config", "decisions", "doctor", "import", "projections", "seal", "search"]
_WAIT_SECONDS: dict[LockName, float] = {"bench-live": 0, "config": 60, "import": 3600}
"""For the other locks, ten minutes."""


def find_home(home: str | os.PathLike[str] | None = None) -> Path:
    return Path(home or os.environ.get("EVOLVE_HOME") or "~/.evolve").expanduser().absolute()


@cache
def _desk_for(home: Path) -> Path:
    """For a store that cannot be written, a private folder that begins with its tables, until this exits."""
    import atexit
    import shutil
    import tempfile

    desk = Path(tempfile.mkdtemp(prefix="evolve-"))
    atexit.register(shutil.rmtree, desk, ignore_errors=True)
    with suppress(OSError):  # they can be built again
        for path in home.glob("projections/tables-*"):
            (private_dir(desk / "projections") / path.name).symlink_to(path)
    return desk


class Store:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.config = home / "config.toml"
        self.log = home / "log"
        self.hot, self.sealed = self.log / "hot", self.log / "sealed"
        self.blobs, self.tombstones = self.log / "blobs", self.log / "tombstones"
        self.rescued = self.log / "rescued"
        self.runs, self.backups, self.hosts = home / "runs", home / "backups", home / "hosts"
        desk = home if os.access(home, os.W_OK) or not self.log.is_dir() else _desk_for(home)
        self.projections, self.locks = desk / "projections", desk / "locks"
        self.tables_link = desk / "evolve.duckdb"
        self.snapshots, self.bookmarks = self.projections / "snapshots", self.projections / "claude-code"
        self.lessons, self.checking = self.projections / "lessons", self.projections / "checking"
        self.search = self.projections / "search"
        self.unmined = self.projections / "unmined"
        """An import leaves it, so that the next live session has the tables caught up for their lessons."""
        self.catalogue, self.imported = self.projections / "catalogue", self.projections / "imported"

    def lock(self, name: LockName, seconds: float | None = None) -> AbstractContextManager[None]:
        """Raises `Busy` if another holds it for longer than that."""
        return locked(self.locks / name, _WAIT_SECONDS.get(name, 600) if seconds is None else seconds)

    def snapshot(self, session: str) -> Path:
        return self.snapshots / digest(session, size=16)

    def session_lock(self, kind: Literal["log", "hook"], hashed: str) -> Path:
        """Sessions share 256 locks of each kind, by the start of a hash, which spares a file for each."""
        return self.locks / f"{kind}-{hashed[:2]}"

    def session_locks(self, kind: Literal["log", "hook"]) -> dict[str, Path]:
        """Those that were ever taken, by the start of the hash."""
        return {path.name[-2:]: path for path in self.locks.glob(f"{kind}-*")}

    def note(self, host: str, sign: SignOfLife) -> None:
        """So that `evolve doctor` can tell a host that fails in silence."""
        with suppress(OSError):
            (private_dir(self.hosts) / f"{host}.{sign}").touch()

    def server_sign(self, pid: int) -> Path:
        return self.hosts / f"mcp-{pid}"

    def server_signs(self) -> dict[int, Path]:
        """By process, those that `evolve mcp` has put up."""
        return {int(path.name[4:]): path for path in self.hosts.glob("mcp-*") if path.name[4:].isdecimal()}

    def standby(self, pid: int) -> Path:
        return self.hosts / f"standby-{pid}"

    def standbys(self) -> list[Path]:
        """The sockets of the processes that answer for hooks. In one order, so that one of them does most."""
        return sorted(self.hosts.glob("standby-*"))

    def ticket(self, name: str) -> Path:
        return self.hosts / f"ticket-{name}"

    def last(self, host: str, sign: SignOfLife) -> float | None:
        """In seconds since the epoch."""
        path = self.hosts / f"{host}.{sign}"
        return path.stat().st_mtime if path.exists() else None


def home_of(path: Path) -> Path | None:
    """The store that this is the home or the `log` folder of."""
    stores = [Store(path), *(it for it in [Store(path.resolve().parent)] if it.log == path.resolve())]
    return next((s.home for s in stores if any(map(Path.is_dir, (s.hot, s.sealed, s.tombstones)))), None)
