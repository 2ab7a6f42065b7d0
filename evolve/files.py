"""Where the store is, locks, and writes that a crash cannot leave half done."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evolve.errors import Busy


def find_home(home: str | os.PathLike[str] | None = None) -> Path:
    return Path(home or os.environ.get("EVOLVE_HOME") or "~/.evolve").expanduser().absolute()


def private_dir(path: Path) -> Path:
    """Create `path` and its missing parents for the user's eyes only."""
    if not path.is_dir():
        private_dir(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def open_private(path: str, flags: int) -> int:
    """An `opener` for files that only the user may read."""
    return os.open(path, flags, 0o600)


def sync(path: Path) -> None:
    """Put a file, or a folder's list of names, on disk. Windows has no way to do the latter."""
    folder = path.is_dir()
    if folder and os.name == "nt":
        return
    descriptor = os.open(path, os.O_RDONLY if folder else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """A scratch file that takes `path`'s place if the block succeeds."""
    descriptor, name = tempfile.mkstemp(dir=private_dir(path.parent), prefix=".", suffix=".tmp")
    os.close(descriptor)
    scratch = Path(name)
    try:
        yield scratch
        if durable:
            sync(scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
    if durable:
        sync(path.parent)


def write_atomically(path: Path, data: bytes, *, durable: bool = True) -> None:
    with replacing(path, durable=durable) as scratch:
        scratch.write_bytes(data)


@contextmanager
def locked(path: Path, timeout: float = 60.0) -> Iterator[None]:
    """Take turns with other threads and processes. The system frees the lock if its holder dies."""
    import portalocker

    lock = portalocker.Lock(path, "ab", timeout=timeout, check_interval=0.002)
    try:
        try:
            lock.acquire()
        except FileNotFoundError:
            private_dir(path.parent)
            lock.acquire()
    except portalocker.LockException:
        raise Busy(f"another evolve process has held {path} for over {timeout:g} s") from None
    try:
        yield
    finally:
        lock.release()
