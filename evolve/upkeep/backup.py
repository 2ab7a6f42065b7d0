"""One zip file of all that cannot be made again: the log and config.toml."""

import errno
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import msgspec

from evolve.errors import DamagedLog, InvalidInput, NewerFormat, NotFound
from evolve.files import open_private, private_dir, replacing, sync, unused
from evolve.log.log import Log
from evolve.log.tombstones import Tombstones
from evolve.store.layout import Store
from evolve.upkeep.doctor import Diagnosis, examine

_MANIFEST = "evolve-backup.json"
_VERSION = 1
_MEMBER = re.compile(
    r"config\.toml|log/(hot|sealed|tombstones|blobs/[0-9a-f]{2})/[\w-]+\.(jsonl|json|parquet|json\.gz)"
)
MAX_FILE_BYTES = 8 * 2**30
MAX_LIST_BYTES = 256 * 2**20
"""For the files that are read whole: the manifest, the settings and a segment's index."""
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
    unforgotten: list[str]
    """The sessions that were forgotten in that log, and are back."""


def backup(home: Path, target: Path | None = None) -> Path:
    """Every event that was acknowledged before the call is in the archive. Writers go on meanwhile."""
    log = Log(home)
    if not _holds_files(log.store.log):
        raise NotFound(f"there is nothing to back up: {home} has no log")
    log.check_format()
    if target and target.is_file():
        raise InvalidInput(f"{target} exists already")
    # While nothing is sealed, no event moves from one file to another.
    with log.store.lock("seal"):
        if target is None or target.is_dir():
            target = unused(target or log.store.backups, "evolve", ".zip")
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
    yield from filter(Path.exists, [log.store.config])
    yield from (path for path in log.unreadable if path.parent == log.store.hot)
    yield from log.store.sealed.glob("*")
    yield from log.store.tombstones.glob("*")
    yield from log.store.blobs.glob("*/*")


def restore(home: Path, source: Path, *, force: bool = False) -> Restored:
    """The store is not touched until the whole archive has been unpacked and checked."""

    store = Store(home)

    def check_room() -> None:
        if not force and _holds_files(store.log):
            raise InvalidInput(f"{home} has a log already. With --force it is set aside, not deleted.")

    check_room()
    with tempfile.TemporaryDirectory(dir=private_dir(home), prefix=".restoring-") as folder:
        unpacked = Path(folder)
        _unpack(source, unpacked)
        found = examine(Log(unpacked))
        unforgotten: list[str] = []
        with suppress(OSError):  # a broken log is a reason to restore
            unforgotten += filter(Tombstones(store.tombstones).cover, Log(unpacked).sessions())
        with store.lock("seal"), store.lock("projections"):
            check_room()
            with suppress(FileNotFoundError):
                shutil.rmtree(store.projections)
            aside = unused(store.backups, "replaced")
            for name in (store.log.name, store.config.name):
                if (unpacked / name).exists():
                    if os.path.lexists(home / name):
                        (home / name).rename(private_dir(aside) / name)
                    (unpacked / name).rename(home / name)
            sync(home)
    return Restored(found, aside if aside.exists() else None, unforgotten)


def _unpack(source: Path, folder: Path) -> None:
    with source.open("rb") as file:
        try:
            with ZipFile(file) as archive:
                _check_sizes(archive, source, shutil.disk_usage(folder).free)
                for name in _listed(archive, source):
                    private_dir((path := folder / name).parent)
                    with archive.open(name) as member, open(path, "wb", opener=open_private) as copy:
                        shutil.copyfileobj(member, copy)  # checks the CRC
                    sync(path)
        except _FAULTS as error:
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                raise  # the disk's fault, where the others come of a bad offset or method in the archive
            raise DamagedLog(f"{source} is damaged, or is not a backup of evolve's: {error}") from None


def _check_sizes(archive: ZipFile, source: Path, free: int) -> None:
    """zipfile reads no more of a member than the size that it declares."""
    for member in archive.infolist():
        limit = MAX_LIST_BYTES if member.filename.endswith((".json", ".toml")) else MAX_FILE_BYTES
        if member.file_size > limit:
            raise InvalidInput(f"{source}: {member.filename!r:.80} unpacks to more than {limit >> 20:,} MiB")
        if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # others are unpacked without a bound
            raise BadZipFile(f"{member.filename!r:.80} is not deflated")
    if (total := sum(member.file_size for member in archive.infolist())) > free:
        raise InvalidInput(f"{source} unpacks to {total >> 20:,} MiB, and the disk has {free >> 20:,} free")


def _listed(archive: ZipFile, source: Path) -> list[str]:
    if _MANIFEST not in archive.namelist():
        raise InvalidInput(f"{source} is not a backup of evolve's: it has no {_MANIFEST}")
    with archive.open(_MANIFEST) as member:
        manifest = msgspec.json.decode(member.read(archive.getinfo(_MANIFEST).file_size + 1), type=_Manifest)
    if manifest.v > _VERSION:
        raise NewerFormat(f"{source} was made by a later release of evolve")
    if strange := [name for name in manifest.files if not _MEMBER.fullmatch(name)]:
        raise InvalidInput(f"{source} is not a backup of evolve's: it holds {strange[0]!r:.80}")
    return manifest.files


def _holds_files(folder: Path) -> bool:
    return any(path.is_file() for path in folder.rglob("*"))
