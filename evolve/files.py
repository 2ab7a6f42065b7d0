"""Locks, and writes that a crash cannot leave half done."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from evolve.errors import Busy

_BINARY: int = getattr(os, "O_BINARY", 0)
"""Or Windows would change line ends."""


def private_dir(path: Path) -> Path:
    """Create `path` and its missing parents for the user's eyes only."""
    if not path.is_dir():
        private_dir(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def open_private(path: str, flags: int) -> int:
    """An `opener` for files that only the user may read."""
    return os.open(path, flags, 0o600)


def read_part(path: Path, start: int, size: int) -> bytes:
    """This and `append` are on each message's way, where a file object costs more than the work."""
    descriptor = os.open(path, os.O_RDONLY | _BINARY)
    try:
        os.lseek(descriptor, start, os.SEEK_SET)
        return os.read(descriptor, size)
    finally:
        os.close(descriptor)


def append(path: Path, data: bytes | bytearray) -> None:
    descriptor, done = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | _BINARY, 0o600), 0
    try:
        while done < len(data):  # a write that fills the disk is cut short, and only the next one fails
            done += os.write(descriptor, data[done:] if done else data)
    finally:
        os.close(descriptor)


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
    scratch = private_dir(path.parent) / f".{os.urandom(8).hex()}.tmp"
    scratch.touch(0o600, exist_ok=False)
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


def keep_copy(path: Path, copy: Path, *, durable: bool = True) -> None:
    """Of a file that may be replaced or removed but is never changed, so a hard link will do."""
    with replacing(copy, durable=durable) as scratch:
        scratch.unlink()
        try:
            scratch.hardlink_to(path)
        except OSError:
            import shutil

            scratch.touch(0o600)
            shutil.copyfile(path, scratch)


def unused(folder: Path, stem: str, suffix: str = "") -> Path:
    """A name with the time in it that the folder does not have yet."""
    stem = f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}"
    paths = (folder / f"{stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in count(1))
    return next(path for path in paths if not path.exists())


@contextmanager
def locked(path: Path, timeout: float = 60.0) -> Iterator[None]:
    """Take turns with other threads and processes. The system frees the lock if its holder dies."""
    deadline = time.monotonic() + timeout
    file = _lock_file(path)
    try:
        while not _try_lock(file):
            if time.monotonic() >= deadline:
                raise Busy(f"another evolve process has held {path} for over {timeout:g} s")
            time.sleep(0.002)
        try:
            yield
        finally:
            _unlock(file)
    finally:
        os.close(file)


def _lock_file(path: Path) -> int:
    """Each append takes a lock, so this makes as few system calls as it can."""
    flags = os.O_WRONLY | os.O_CREAT
    try:
        return os.open(path, flags, 0o666)
    except (FileNotFoundError, NotADirectoryError):
        private_dir(path.parent)
        return os.open(path, flags, 0o666)


if sys.platform == "win32":

    def _try_lock(file: int) -> bool:
        import portalocker

        try:
            portalocker.lock(file, portalocker.LOCK_EX | portalocker.LOCK_NB)
        except portalocker.LockException:
            return False
        return True

    def _unlock(file: int) -> None:
        import portalocker

        portalocker.unlock(file)
else:
    import fcntl  # what portalocker calls here, without the import that would take a quarter of a hook

    def _try_lock(file: int) -> bool:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def _unlock(file: int) -> None:
        fcntl.flock(file, fcntl.LOCK_UN)
