"""`evolve commons`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import msgspec

from evolve.cli import store
from evolve.cli.options import common, paged
from evolve.cli.output import Fields, print_json, print_page, say, warn
from evolve.cli.reviewing import status_option
from evolve.cli.store import project_option
from evolve.projections.review import commons as review
from evolve.projections.review import mutations
from evolve.store.projects import project_of


@click.group()
def commons() -> None:
    """Share lessons as files, and take in other people's. Needs commons.enabled; uploads nothing."""


@commons.command()
@click.argument("names", metavar="EXPERIENCE...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write to. Without it, they are only shown.",
)
@common
def export(names: tuple[str, ...], output: Path | None, as_json: bool) -> None:
    """Show experiences as capsules, exactly as their files hold them, and write them to a folder."""
    exported = review.capsules(store.projector(), names)
    if output:
        review.write(exported, output)
    if as_json:
        print_json(exported)
        return
    for one in exported:
        say(f"── {one.file}\n{one.capsule.json}")
    say(f"Written to {output}. Nothing was uploaded." if output else "Not written: `-o FOLDER` does that.")


@commons.command()
@click.argument("source")
@click.option("--project", help="The project that they are for, in full. Default: this folder's.")
@common
def sync(source: str, project: str | None, as_json: bool) -> None:
    """Keep the capsules of a folder or a git repository, as proposals."""
    synced = review.sync(store.projector(), source, project or project_of(str(Path.cwd())))
    if as_json:
        print_json(synced)
    else:
        _print(synced.mutations, False, {}, "The source holds no usable *.capsule.json file.")
        if new := sum(row["new"] for row in synced.mutations):
            say(f"\n{new:,} newly proposed. None is used until `evolve mutations approve ID`.")
    for file, reason in synced.refused.items():
        warn(f"Refused {file!r}: {reason}")
    if synced.refused:
        raise SystemExit(1)


@commons.command("list")
@status_option
@project_option
@paged
@common
def list_capsules(as_json: bool, **filters: Any) -> None:
    """List the capsules that were synced."""
    with store.tables() as connection:
        rows = mutations.listed(connection, type="capsule", **filters)
    _print(rows, as_json, filters, "No capsules. `evolve commons sync` takes them in.")


def _print(rows: Sequence[Fields], as_json: bool, paging: Fields, empty: str) -> None:
    if not as_json:
        rows = [{**row, "text": msgspec.json.decode(row["text"])["text"]} for row in rows]
    print_page(rows, ["mutation_id", "status", "project", "text"], as_json, paging, empty=empty)
