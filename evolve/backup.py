"""One zip file of all that cannot be made again: the log and config.toml."""

import errno
import os
import re
import shutil
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import msgspec

from evolve import config
from evolve.doctor import Diagnosis, examine
from evolve.errors import DamagedLog, InvalidInput, NewerFormat, NotFound
from evolve.files import locked, open_private, private_dir, replacing, sync
from evolve.log.log import Log

_MANIFEST = "evolve-backup.json"
_VERSION = 1
_MEMBER = re.compile(r"config\.toml|log/(hot|sealed|blobs/[0-9a-f]{2})/[\w-]+\.(jsonl|json|parquet|json\.gz)")
_PATIENCE = 600
_FAULTS = (
    BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    OSError,
    RuntimeError,
    UnicodeError,
    msgspec.DecodeError,
)


class _Manifest(msgspec.Struct):
    v: int
    files: list[str] = []


class Restored(msgspec.Struct):
    found: Diagnosis
    """Any damage was in the log before it was backed up."""
    set_aside: Path | None
    """The folder with the log and the settings that were there."""


def backup(home: Path, target: Path | None = None) -> Path:
    """Every event that was acknowledged before the call is in the archive. Writers go on meanwhile."""
    log = Log(home)
    if not _holds_files(log.root):
        raise NotFound(f"there is nothing to back up: {home} has no log")
    if target and target.is_file():
        raise InvalidInput(f"{target} exists already")
    # While nothing is sealed, no event moves from one file to another.
    with locked(home / "locks" / "seal", _PATIENCE):
        if target is None or target.is_dir():
            target = _unused(target or home / "backups", "evolve", ".zip")
        with replacing(target) as scratch, ZipFile(scratch, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            for session in log.hot():
                stream = log.stream(session)
                with stream.locked():  # so that no write is caught half done
                    lines = stream.path.read_bytes()
                archive.writestr(stream.path.relative_to(home).as_posix(), lines)
            for path in _still_files(log):
                if _MEMBER.fullmatch(name := path.relative_to(home).as_posix()):
                    with path.open("rb") as file, archive.open(name, "w", force_zip64=True) as member:
                        shutil.copyfileobj(file, member)
            archive.writestr(_MANIFEST, msgspec.json.encode(_Manifest(_VERSION, archive.namelist())))
    return target


def _still_files(log: Log) -> Iterator[Path]:
    """Those that no writer changes. A blob is there before the line that names it, so blobs come last."""
    yield from log.home.glob(config.FILE)
    yield from (path for path in log.unreadable if path.parent.name == "hot")
    yield from log.root.glob("sealed/*")
    yield from log.root.glob("blobs/*/*")


def restore(home: Path, source: Path, *, force: bool = False) -> Restored:
    """The store is not touched until the whole archive has been unpacked and checked."""

    def check_room() -> None:
        if not force and _holds_files(home / "log"):
            raise InvalidInput(f"{home} has a log already. With --force it is set aside, not deleted.")

    check_room()
    with tempfile.TemporaryDirectory(dir=private_dir(home), prefix=".restoring-") as folder:
        unpacked = Path(folder)
        _unpack(source, unpacked)
        found = examine(Log(unpacked))
        with locked(home / "locks" / "seal", _PATIENCE), locked(home / "locks" / "projections", _PATIENCE):
            check_room()
            with suppress(FileNotFoundError):
                shutil.rmtree(home / "projections")
            aside = _unused(home / "backups", "replaced")
            for name in ("log", config.FILE):
                if (unpacked / name).exists():
                    if os.path.lexists(home / name):
                        (home / name).rename(private_dir(aside) / name)
                    (unpacked / name).rename(home / name)
            sync(home)
    return Restored(found, aside if aside.exists() else None)


def _unpack(source: Path, folder: Path) -> None:
    with source.open("rb") as file:
        try:
            with ZipFile(file) as archive:
                for name in _listed(archive, source):
                    private_dir((path := folder / name).parent)
                    with archive.open(name) as member, open(path, "wb", opener=open_private) as copy:
                        shutil.copyfileobj(member, copy)  # checks the CRC
                    sync(path)
        except _FAULTS as error:
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                raise  # the disk's fault, where the others come of a bad offset or method in the archive
            raise DamagedLog(f"{source} is damaged, or is not a backup of evolve's: {error}") from None


def _listed(archive: ZipFile, source: Path) -> list[str]:
    if _MANIFEST not in archive.namelist():
        raise InvalidInput(f"{source} is not a backup of evolve's: it has no {_MANIFEST}")
    manifest = msgspec.json.decode(archive.read(_MANIFEST), type=_Manifest)
    if manifest.v > _VERSION:
        raise NewerFormat(f"{source} was made by a later release of evolve")
    if strange := [name for name in manifest.files if not _MEMBER.fullmatch(name)]:
        raise InvalidInput(f"{source} is not a backup of evolve's: it holds {strange[0]!r:.80}")
    return manifest.files


def _holds_files(folder: Path) -> bool:
    return any(path.is_file() for path in folder.rglob("*"))


def _unused(folder: Path, stem: str, suffix: str = "") -> Path:
    stem = f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}"
    paths = (folder / f"{stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in count(1))
    return next(path for path in paths if not path.exists())
