"""Backing up all that cannot be made again, and putting it back."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import msgspec

from evolve.errors import InvalidInput, NotFound
from evolve.files import private_dir, sync, unused
from evolve.log.log import Log
from evolve.log.tombstones import Tombstones
from evolve.store.layout import Store
from evolve.upkeep import archive
from evolve.upkeep.doctor import Diagnosis, examine
from evolve.upkeep.forgetting import erasing


class Restored(msgspec.Struct):
    found: Diagnosis
    """Any damage was in the log before it was backed up."""
    set_aside: Path | None
    """The folder with the log and the settings that were there."""
    forgotten: list[str]
    """The backup's sessions that were left out, because this store had forgotten them."""


def backup(home: Path, target: Path | None = None) -> Path:
    """Every event that was acknowledged before the call is in the archive. Writers go on meanwhile."""
    log = Log(home)
    if not _holds_files(log.store.log):
        raise NotFound(f"there is nothing to back up: {home} has no log")
    log.check_format()
    if target and target.is_file():
        raise InvalidInput(f"{target} exists already")
    with log.store.lock("seal"):
        if target is None or target.is_dir():
            target = unused(target or log.store.backups, "evolve", ".zip")
        archive.pack(log, target)
    return target


def restore(home: Path, source: Path, *, force: bool = False) -> Restored:
    """The store is not touched until the whole archive has been unpacked and checked."""

    store = Store(home)

    def check_room() -> None:
        if not force and any(
            _holds_files(folder) for folder in store.log.glob("*") if folder != store.tombstones
        ):
            raise InvalidInput(f"{home} has a log already. With --force it is set aside, not deleted.")

    check_room()
    with tempfile.TemporaryDirectory(dir=private_dir(home), prefix=".restoring-") as folder:
        unpacked = Path(folder)
        archive.unpack(source, unpacked)
        with store.lock("seal"), store.lock("projections"), store.lock("search"):
            check_room()
            forgotten = erasing.follow(Log(unpacked), Tombstones(store.tombstones))
            found = examine(Log(unpacked))
            with suppress(FileNotFoundError):
                shutil.rmtree(store.projections)
            aside = unused(store.backups, "replaced")
            for name in (store.log.name, store.config.name):
                if (unpacked / name).exists():
                    if os.path.lexists(home / name):
                        (home / name).rename(private_dir(aside) / name)
                    (unpacked / name).rename(home / name)
            sync(home)
    return Restored(found, aside if aside.exists() else None, forgotten)


def _holds_files(folder: Path) -> bool:
    return any(path.is_file() for path in folder.rglob("*"))
