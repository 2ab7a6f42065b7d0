"""The commands `backup` and `restore`."""

from contextlib import suppress
from pathlib import Path

import click

from evolve.cli import store
from evolve.cli.options import common, home
from evolve.cli.output import print_json, say, warn
from evolve.errors import EvolveError
from evolve.upkeep import backup


@click.command("backup")
@click.argument("file", required=False, type=click.Path(path_type=Path))
@common
def backup_(file: Path | None, as_json: bool) -> None:
    """Write the log and config.toml to one zip file, by default in the store's folder `backups`."""
    path = backup.backup(home(), file).absolute()
    size = path.stat().st_size
    if as_json:
        print_json({"file": path, "bytes": size})
    else:
        say(f"Wrote {path} ({size:,} bytes).")


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--force", is_flag=True, help="If the store has a log, set it aside. Stop your agents first.")
@common
def restore(file: Path, force: bool, as_json: bool) -> None:
    """Check a backup, and put its log and settings into the store. Exits 1 if that log has damage."""
    with suppress(EvolveError, OSError):  # a broken store is a reason to restore
        store.projector().rescue()
    restored = backup.restore(home(), file, force=force)
    found, aside = restored.found, restored.set_aside
    if as_json:
        print_json(
            {"sessions": found.sessions, "events": found.events, "damage": found.damage, "set_aside": aside}
            | {"forgotten": restored.forgotten, "unforgotten": []}
        )
    else:
        say(f"Restored {found.events:,} events in {found.sessions:,} sessions.")
        if aside:
            say(f"What they replace is in {aside}.")
    for session in restored.forgotten:
        warn(f"{session} was forgotten after this backup, and stays so.")
    if found.damage:
        warn("The log was damaged before it was backed up. `evolve doctor` shows where.")
        raise SystemExit(1)
