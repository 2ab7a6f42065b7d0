"""`evolve mutations`."""

from collections.abc import Callable
from typing import Any

import click

from evolve import config
from evolve.cli import store
from evolve.cli.options import common, home, paged
from evolve.cli.output import Fields, print_fields, print_json, print_page, say, warn
from evolve.cli.reviewing import print_evidence, status_option
from evolve.cli.store import project_option
from evolve.projections.review import mutations as review

_id = click.argument("name", metavar="ID")


@click.group()
def mutations() -> None:
    """Approve, reject or roll back lasting changes. The start of an id will do for the whole."""


@mutations.command("list")
@click.option("--type", type=click.Choice(["skill", "setting", "capsule"]))
@status_option
@project_option
@paged
@common
def list_mutations(as_json: bool, **filters: Any) -> None:
    """List mutations, the latest first."""
    with store.tables() as connection:
        rows = review.listed(connection, **filters)
    empty = "No mutations. `evolve skills distill` and `evolve stuck sweep --propose` make proposals."
    print_page(rows, ["mutation_id", "type", "status", "name", "project"], as_json, filters, empty=empty)


@mutations.command()
@_id
@common
def show(name: str, as_json: bool) -> None:
    """Show a mutation's evidence, and how it differs from what is in force."""
    row = review.shown(store.projector(), name)
    print_json(row) if as_json else _print(row)


@mutations.command()
@_id
@click.option("-y", "--yes", is_flag=True, help="Confirm without being asked.")
@common
def approve(name: str, yes: bool, as_json: bool) -> None:
    """Show a mutation, and put it in force once you confirm."""
    projector = store.projector()
    review.check_approvable(projector.log, name)
    row = review.shown(projector, name)
    if not yes:
        _print_diff(row, warn) if as_json else _print(row)
        click.confirm(f"\nApprove {row['mutation_id']}?", abort=True, err=True)
    _report(row := review.approve(projector, row["mutation_id"]), as_json)
    for path in row["files"]:
        warn(f"It is written to {path}.")
    if row["type"] == "skill" and not row["files"] and not projector.settings.evolution.skill_injection:
        warn("Agents see it only with evolution.skill_injection on, or through `evolve skills export`.")


@mutations.command()
@_id
@common
def reject(name: str, as_json: bool) -> None:
    """Turn a proposal down. The same one is not proposed again."""
    _report(review.reject(store.projector(), name), as_json)


@mutations.command()
@_id
@common
def rollback(name: str, as_json: bool) -> None:
    """Undo an approval, and bring back what it replaced."""
    _report(review.roll_back(store.projector(), name), as_json)


def _print(row: Fields) -> None:
    hidden = dict.fromkeys(["text", "files", "diff", "experiences", "evidence"])
    print_fields({**row, **hidden, "history": ", ".join(row["history"]) or None})
    print_evidence("Evidence", row["evidence"])
    _print_diff(row, say)


def _print_diff(row: Fields, out: Callable[[str], None]) -> None:
    out(f"\n{row['diff'] or 'It is the same as what is in force.'}")
    for path in row["files"] if row["status"] != "active" else ():
        out(f"Approving writes it to {path}.")
    for source in row["experiences"]:
        if source["status"] != "active":
            out(f"Note: {source['experience_id']} is {source['status']}: {source['text']}")


def _report(row: Fields, as_json: bool) -> None:
    status = row["status"].replace("_", " ")
    print_json(row) if as_json else say(f"{row['mutation_id']} ({row['name']}) is {status}.")
    if row["type"] == "setting" and (chosen := config.chosen(home()).get(row["name"])):
        warn(f"{row['name']} is {chosen[0]}, from {chosen[1]}.")
