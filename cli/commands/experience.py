"""`evolve experience`."""

from typing import Any, get_args

import click
from msgspec import structs

from evolve.cli import store
from evolve.cli.options import Command, common, paged
from evolve.cli.output import print_fields, print_json, print_page, say, warn
from evolve.cli.reviewing import print_evidence
from evolve.cli.store import project_option
from evolve.learning.findings import LessonKind
from evolve.learning.lessons.backtest import OfferOutcome
from evolve.learning.lessons.experiences import ExperienceStatus
from evolve.projections.review import backtest as backtesting
from evolve.projections.review import experiences

_COLUMNS = ["experience_id", "status", "confidence", "project", "text"]


def _filters(command: Command) -> Command:
    kind = click.option("--kind", type=click.Choice(get_args(LessonKind)))
    status = click.option("--status", type=click.Choice(get_args(ExperienceStatus)))
    return project_option(kind(status(paged(common(command)))))


@click.group()
def experience() -> None:
    """Review, search and retract what was learned. The start of an id will do for the whole."""


@experience.command("list")
@_filters
def list_experiences(as_json: bool, **filters: Any) -> None:
    """List experiences, the most trusted first."""
    with store.tables() as connection:
        rows = experiences.listed(connection, **filters)
    off = "" if store.settings().mines else " evolution.enabled or evolution.mining is off."
    print_page(rows, _COLUMNS, as_json, filters, empty=f"No experiences.{off}")


@experience.command()
@click.argument("name", metavar="ID")
@common
def show(name: str, as_json: bool) -> None:
    """Show an experience, with the evidence for and against it."""
    row = experiences.shown(store.projector(), name)
    if as_json:
        print_json(row)
        return
    lists = {name: ", ".join(row[name]) or None for name in ("platforms", "skills")}
    print_fields(row | lists | {"text": None, "evidence": None, "against": None})
    say(f"\n{row['text']}")
    print_evidence("Evidence", row["evidence"])
    print_evidence("Against", row["against"])


@experience.command()
@click.argument("words", nargs=-1, required=True)
@_filters
def search(words: tuple[str, ...], as_json: bool, **filters: Any) -> None:
    """Find the experiences that hold these words, or that match them as a request would."""
    rows = experiences.search(store.projector(), " ".join(words), **filters)
    print_page(rows, _COLUMNS, as_json, filters, empty="No experience matches.")


@experience.command()
@click.argument("name", metavar="ID")
@click.option("--reason", default="", help="A note for yourself.")
@common
def retract(name: str, reason: str, as_json: bool) -> None:
    """Withdraw an experience for good, also from the tasks that are under way."""
    row = experiences.retract(store.projector(), name, reason)
    print_json(row) if as_json else say(f"Retracted {row['experience_id']}: {row['text']}")
    for skill in row["skills"]:
        warn(f"An active skill still holds it: `evolve mutations rollback {skill}` withdraws that.")


@experience.command()
@click.argument("name", metavar="[ID]", required=False)
@project_option
@click.option("--outcome", type=click.Choice(get_args(OfferOutcome)), help="List only these offers.")
@paged
@common
def backtest(name: str | None, as_json: bool, **filters: Any) -> None:
    """Show where experiences would have been offered, from earlier evidence alone, and what followed."""
    report = backtesting.backtest(store.projector(), name, **filters)
    if as_json:
        print_json(report)
        return
    rows = [structs.asdict(offer) for offer in report.offers]
    print_page(
        rows, ["experience_id", "session_id", "seq", "outcome", "text"], False, filters, empty="No offers."
    )
    say(
        f"\n{report.offered:,} of {report.experiences:,} experiences would have been offered,"
        f" {sum(report.outcomes.values()):,} times in {report.sessions - report.undated:,} sessions: "
        + ", ".join(f"{count:,} {outcome}" for outcome, count in report.outcomes.items())
        + "."
    )
    if report.undated:
        say(f"{report.undated:,} more sessions have no times, and were left out.")
    say("A replay shows what followed in the recording, not what an offer would have changed.")
