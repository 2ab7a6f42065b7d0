"""Forgetting in the store's own `backups/`: its zip files, and what a restore or a repair set aside."""

import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from evolve.errors import EvolveError
from evolve.log.log import Log
from evolve.log.tombstones import hashed
from evolve.store.layout import Store
from evolve.upkeep import archive
from evolve.upkeep.catalogue import Catalogue


def affected(log: Log, catalogue: Catalogue, touched: Collection[str]) -> list[Path]:
    """Those that have one of these sessions, or events of which the log cannot tell what they quote."""
    found = []
    for path in sorted(log.store.backups.glob("[!.]*")):
        lengths = archive.lengths(path) if path.is_file() else None
        if lengths is None or any(s in touched or n > catalogue.end(s)[0] for s, n in lengths.items()):
            found.append(path)
    return found


def keeping(log: Log, hashes: Collection[str]) -> list[str]:
    """The sessions in the store's backups whose ids have these hashes."""
    found = set[str]()
    for path in filter(is_ours, log.store.backups.glob("[!.]*") if hashes else ()):
        with suppress(EvolveError):
            found.update(Log(path).sessions() if path.is_dir() else archive.lengths(path) or ())
    return sorted(session for session in found if hashed(session) in hashes)


def is_ours(path: Path) -> bool:
    return path.name.startswith(("replaced-", "damaged-")) if path.is_dir() else path.suffix == ".zip"


def erase_in(
    path: Path, touched: Collection[str], closed: Collection[str], follow: Callable[[Log], object]
) -> Iterator[str]:
    """`follow` has a log forget all that the store has. Yields why that could not be done.

    `closed` are the hashes of the forgotten sessions' ids.
    """
    try:
        if path.name.startswith("damaged-") and path.is_dir():
            _thin_out(Log(path), {*map(hashed, touched), *filter(None, closed)})
        elif path.is_dir():
            follow(Log(path))
            shutil.rmtree(Store(path).projections, ignore_errors=True)
            shutil.rmtree(Store(path).locks, ignore_errors=True)
        else:
            with TemporaryDirectory(dir=path.parent, prefix=".erasing-") as folder:
                archive.unpack(path, Path(folder))
                follow(unpacked := Log(Path(folder)))
                archive.pack(unpacked, path)
    except EvolveError as error:
        yield f"{path}: a backup in which nothing could be erased, because {error}"


def remove_scratch(store: Store) -> None:
    """What a backup, a restore or an erasing left when it was killed."""
    for path in (*store.backups.glob(".erasing-*"), *store.home.glob(".restoring-*")):
        shutil.rmtree(path, ignore_errors=True)
    for path in store.backups.glob(".*.tmp"):
        path.unlink(missing_ok=True)


def _thin_out(aside: Log, hashes: set[str]) -> None:
    """A damaged file cannot be written again, so it goes unless it is seen to be of other sessions."""
    segments = aside.segments
    segments.spans()
    for path in filter(Path.is_file, list(aside.home.rglob("*"))):
        if path.parent == aside.store.sealed:
            index = None if path.stem in segments.damaged else segments.indexes.get(path.stem)
            harmless = index is not None and hashes.isdisjoint(map(hashed, index.sessions))
        elif path.parent in (aside.store.hot, aside.store.rescued):
            harmless = not any(name in path.name for name in hashes)
        else:
            harmless = path.parent == aside.store.tombstones
        if not harmless:
            path.unlink()
