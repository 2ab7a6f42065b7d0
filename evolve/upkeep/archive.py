"""A backup's zip file: the log and config.toml, and a list of them."""

import errno
import re
import shutil
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import msgspec

from evolve.errors import DamagedLog, EvolveError, InvalidInput, NewerFormat
from evolve.files import open_private, private_dir, replacing, sync
from evolve.log.log import Log
from evolve.log.records import from_line
from evolve.log.segments import Index
from evolve.log.stream import lines_of

_MANIFEST = "evolve-backup.json"
_VERSION = 1
_MEMBER = re.compile(
    r"config\.toml|log/(hot|rescued|sealed|tombstones|blobs/[0-9a-f]{2})/[\w-]+\.(jsonl|json|parquet|json\.gz)"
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


def pack(log: Log, target: Path) -> None:
    """The caller holds the sealer's lock, so that no event moves from one file to another."""
    with replacing(target) as scratch, ZipFile(scratch, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for session in log.hot():
            stream = log.stream(session)
            with stream.locked():  # so that no write is caught half done
                lines = stream.path.read_bytes()
            archive.writestr(stream.path.relative_to(log.home).as_posix(), lines)
        for path in _still_files(log):
            if _MEMBER.fullmatch(name := path.relative_to(log.home).as_posix()):
                with path.open("rb") as file, archive.open(name, "w", force_zip64=True) as member:
                    shutil.copyfileobj(file, member)
        archive.writestr(_MANIFEST, msgspec.json.encode(_Manifest(_VERSION, archive.namelist())))


def lengths(source: Path) -> dict[str, int] | None:
    """By session, how many events the backup has. None if that cannot be told without unpacking it."""
    found: dict[str, int] = {}
    with suppress(*_FAULTS, ValueError, TypeError, EvolveError), ZipFile(source) as archive:
        _check_sizes(archive, source, MAX_FILE_BYTES * len(archive.namelist()))
        names = _listed(archive, source)
        for name in names:
            if name.startswith("log/rescued") or (
                name.endswith("parquet") and f"{name[:-7]}json" not in names
            ):
                return None
            ends = []
            if name.startswith("log/sealed") and name.endswith(".json"):
                spans = msgspec.json.decode(archive.read(name), type=Index).sessions
                ends = [(session, span.offset + span.count) for session, span in spans.items()]
            elif name.startswith("log/hot"):
                with archive.open(name) as file:
                    if not (last := from_line(b"".join(deque(lines_of(file), 1)))):
                        return None
                ends = [(last[0], last[1].offset + 1)]
            found |= {session: max(end, found.get(session, 0)) for session, end in ends}
        return found
    return None


class _Manifest(msgspec.Struct):
    v: int
    files: list[str] = []


def unpack(source: Path, folder: Path) -> None:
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


def _still_files(log: Log) -> Iterator[Path]:
    """Those that no writer changes. A blob is there before the line that names it, so blobs come last."""
    yield from filter(Path.exists, [log.store.config])
    yield from (path for path in log.unreadable if path.parent == log.store.hot)
    yield from log.store.sealed.glob("*")
    yield from log.store.rescued.glob("*")
    yield from log.store.tombstones.glob("*")
    yield from log.store.blobs.glob("*/*")
