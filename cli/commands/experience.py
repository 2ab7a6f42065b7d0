"""`evolve experience`."""

import sys
from typing import Any, get_args
from urllib.parse import urlsplit

import click
from msgspec import structs

from evolve.cli import store
from evolve.cli.options import Command, common, paged, session_option
from evolve.cli.output import print_fields, print_json, print_page, say, warn
from evolve.cli.reviewing import print_evidence
from evolve.cli.store import project_option
from evolve.errors import InvalidInput
from evolve.learning.findings import EVERY_PROJECT, LessonKind
from evolve.learning.lessons.backtest import OfferOutcome
from evolve.learning.lessons.experiences import ExperienceStatus
from evolve.learning.lessons.teachings import experience_of
from evolve.models import guarded
from evolve.projections.review import backtest as backtesting
from evolve.projections.review import experiences, reflections

_COLUMNS = ["experience_id", "status", "confidence", "project", "text"]


def _filters(command: Command) -> Command:
    kind = click.option("--kind", type=click.Choice(get_args(LessonKind)))
    status = click.option("--status", type=click.Choice(get_args(ExperienceStatus)))
    return project_option(kind(status(paged(common(command)))))


@click.group()
def experience() -> None:
    """State, review, search and retract what was learned. The start of an id will do for the whole."""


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
@click.argument("text")
@click.option("--project", help="A stored project, a folder or a new name. Default: the one that you are in.")
@click.option("--all-projects", is_flag=True, help="It holds wherever you work.")
@common
def add(text: str, project: str | None, all_projects: bool, as_json: bool) -> None:
    """State a lesson. Each later task of the project opens with it."""
    if project and all_projects:
        raise click.UsageError("give --project or --all-projects, not both")
    projector = store.projector()
    place = EVERY_PROJECT if all_projects else experiences.project_meant(projector, project or ".")
    _tell(experiences.add(projector, text, place), "Added", as_json)


@experience.command()
@click.argument("name", metavar="ID")
@click.argument("text")
@common
def edit(name: str, text: str, as_json: bool) -> None:
    """Put a lesson in your own words. It gets a new id."""
    _tell(experiences.edit(store.projector(), name, text), "It is now", as_json)


@experience.command()
@click.argument("name", metavar="ID")
@common
def accept(name: str, as_json: bool) -> None:
    """Confirm a lesson as it is, such as a candidate that an agent stated. It gets a new id."""
    _tell(experiences.edit(store.projector(), name, None), "Accepted as", as_json)


def _tell(row: dict[str, Any], verb: str, as_json: bool) -> None:
    place = "every project" if row["project"] == EVERY_PROJECT else row["project"]
    print_json(row) if as_json else say(f"{verb} {row['experience_id']}, for {place}: {row['text']}")
    if not store.settings().evolution.enabled:
        warn("No agent is shown it while evolution.enabled is off.")


@experience.command()
@project_option
@session_option
@click.option("--yes", is_flag=True, help="Send without asking.")
@click.option("--dry-run", is_flag=True, help="Only say what would be sent.")
@common
def reflect(project: str | None, session: str | None, yes: bool, dry_run: bool, as_json: bool) -> None:
    """Have evolution.reflection_model draw lessons from finished tasks that it has not read."""
    projector, settings = store.projector(), store.settings()
    name, due = (
        settings.evolution.reflection_model,
        reflections.backlog(projector, project, store.session_named(session)),
    )
    model = guarded(
        structs.replace(settings, endpoint=structs.replace(settings.endpoint, max_calls=due.requests + 1))
    )
    if not (dry_run or (model and name and settings.evolution.enabled)):
        raise InvalidInput(
            "a reflection needs endpoint.url, evolution.reflection_model and evolution.enabled"
        )
    warn(
        f"This sends {due.messages:,} of people's messages from {len(due.sessions):,} sessions, each with "
        "the agent's"
        f" last words before it, to {name or 'the model'} at "
        f"{urlsplit(settings.endpoint.url).hostname or 'endpoint.url'}:"
        f" about {due.tokens:,} tokens in {due.requests:,} requests. Secrets are masked, and no tool's "
        "output is sent."
        if due.requests
        else "Every finished task has been read."
    )
    found = []
    if model and due.requests and not dry_run:
        if not (yes or (sys.stdin.isatty() and click.confirm("Send?", err=True))):
            raise click.ClickException("nothing was sent; --yes sends without asking")
        for one in reflections.reflect(projector, model, due.sessions):
            status = "active" if one.quotation else "candidate"
            found.append({"experience_id": experience_of(one), "status": status, "text": one.text})
            if not as_json:
                say("  ".join(found[-1].values()))
        projector.catch_up()
    if as_json:
        print_json(structs.asdict(due) | {"experiences": found})


@experience.command()
@click.argument("name", metavar="ID")
@click.option("--reason", default="", help="A note for yourself.")
@common
def retract(name: str, reason: str, as_json: bool) -> None:
    """Withdraw an experience for good, also from the tasks that are under way."""
    row = experiences.retract(store.projector(), name, reason)
    print_json(row) if as_json else say(f"Retracted {row['experience_id']}: {row['text']}")
    for skill in row["skills"]:
        warn(f"It is also taken out of the active skill {skill}.")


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
