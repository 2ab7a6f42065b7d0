"""What `evolve import` is given: transcripts, other stores and backups."""

from collections.abc import Sequence
from pathlib import Path

from evolve.errors import InvalidInput, NotFound
from evolve.importing.ingest import ImportOptions, ImportReport, import_paths
from evolve.log.log import Log
from evolve.store.layout import Store, home_of


def import_all(log: Log, paths: Sequence[Path], options: ImportOptions) -> ImportReport:
    """As `import_paths`, where a path may also be a store or a backup. Their tombstones go first."""
    stores = [path for path in paths if home_of(path) or _is_backup(path)]
    for path in paths:
        if not path.exists():
            raise NotFound(f"{path}: no such file or folder")
        if (home := home_of(path)) and log.store.log.exists() and log.store.log.samefile(Store(home).log):
            raise InvalidInput(f"{path} is the store that it would be imported into")
    # Most imports find little that is new, and would spend longer on loading these than on all else.
    if not options.dry_run and log.tombstones.unfinished.exists():
        from evolve.upkeep.forgetting.erasing import finish

        finish(log)
    if not options.dry_run:
        log.tombstones.add_spares()
    report = ImportReport()
    for path in stores:
        from evolve.importing.merge import merge

        merge(log, path, options, report)
    files = [] if report.reached(options.limit) else [path for path in paths if path not in stores]
    return import_paths(log, files, options, report)


def _is_backup(path: Path) -> bool:
    if path.suffix != ".zip" or not path.is_file():
        return False
    from zipfile import is_zipfile

    return is_zipfile(path)
