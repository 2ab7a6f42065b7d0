"""`evolve skills`."""

from pathlib import Path
from typing import Any

import click

from evolve.cli import store
from evolve.cli.options import common, paged
from evolve.cli.output import print_json, print_page, say
from evolve.cli.reviewing import print_proposed, status_option
from evolve.cli.store import project_option
from evolve.projections.review import skills as review


@click.group()
def skills() -> None:
    """Draft skills from experiences, and export the approved ones."""


@skills.command()
@click.argument("names", metavar="[EXPERIENCE]...", nargs=-1)
@project_option
@click.option("--name", help="The skill's name. Default: PROJECT-conventions.")
@common
def distill(names: tuple[str, ...], project: str | None, name: str | None, as_json: bool) -> None:
    """Propose a SKILL.md from the experiences given, or one for each project from its active ones."""
    rows = review.distill(store.projector(), names, project=project, name=name)
    print_proposed(rows, as_json, empty="There is no active experience to draft from.")


@skills.command("list")
@status_option
@project_option
@paged
@common
def list_skills(as_json: bool, **filters: Any) -> None:
    """List skills, with how many tasks each has matched and been shown to."""
    with store.tables() as connection:
        rows = review.listed(connection, **filters)
    columns = ["mutation_id", "status", "name", "project", "matched", "shown"]
    print_page(rows, columns, as_json, filters, empty="No skills. `evolve skills distill` drafts them.")


@skills.command()
@click.argument("name", metavar="SKILL")
@click.option(
    "-o", "--output", type=click.Path(file_okay=False, path_type=Path), default=".", help="Default: here."
)
@common
def export(name: str, output: Path, as_json: bool) -> None:
    """Write an active skill into a folder, as NAME/SKILL.md. SKILL is its name or its mutation's id."""
    path = review.export(store.projector(), name, output)
    print_json({"path": path}) if as_json else say(str(path))
