"""`evolve stuck`."""

from typing import Any, get_args

import click
from msgspec import structs

from evolve.cli import store
from evolve.cli.options import Command, common, paged, session_option, time_option
from evolve.cli.output import print_columns, print_fields, print_json, print_page, print_table, say
from evolve.cli.reviewing import print_proposed
from evolve.cli.store import project_option
from evolve.errors import InvalidInput
from evolve.learning.findings import SignalKind
from evolve.learning.stuck.sweep import THRESHOLDS, trials
from evolve.projections.review import stuck as review


@click.group()
def stuck() -> None:
    """See where agents went round in circles, and tune the detector."""


@stuck.command("list")
@session_option
@project_option
@click.option("--kind", type=click.Choice(get_args(SignalKind)))
@time_option("--since", "Only from then on.")
@paged
@common
def list_signals(session: str | None, as_json: bool, **filters: Any) -> None:
    """List stuck signals, the latest first."""
    session_id = store.session_named(session)
    with store.tables() as connection:
        rows = review.signals(connection, session_id=session_id, **filters)
    print_page(rows, ["session_id", "seq", "kind", "evidence"], as_json, filters, empty="No stuck signals.")


@stuck.command()
@click.argument("session")
@click.argument("seq", type=click.IntRange(0, 2**31 - 1), required=False)
@common
def show(session: str, seq: int | None, as_json: bool) -> None:
    """Show a signal, the calls before it and any reset. Without SEQ, the session's latest."""
    session_id = store.session_named(session) or session
    with store.tables() as connection:
        row = review.signal(connection, session_id, seq)
    if as_json:
        print_json(row)
        return
    print_fields(row | {"calls": None, "reset": None})
    say()
    print_columns(row["calls"], "seq", "tool", "call", "result", width=60)
    say(f"\n{row['reset'] or 'No reset was injected.'}")


def _thresholds(command: Command) -> Command:
    for name in reversed(THRESHOLDS):
        flag, help = "--" + name.replace("_", "-"), f"A value of stuck.{name} to try. Repeat it for more."
        command = click.option(flag, type=int, multiple=True, metavar="N", help=help)(command)
    return command


@stuck.command()
@_thresholds
@session_option
@project_option
@click.option("--propose", is_flag=True, help="Propose the values given as mutations.")
@common
def sweep(session: str | None, project: str | None, propose: bool, as_json: bool, **asked: Any) -> None:
    """Run the detector over the stored history with other thresholds.

    It tries every combination of the values given, or else each threshold a third lower and higher.
    """
    projector = store.projector()
    try:
        tried = len(trials(projector.settings, asked)) - 1
    except InvalidInput as error:
        raise click.UsageError(str(error)) from None
    if propose and tried != 1:
        raise click.UsageError(
            "--propose needs one new value for each threshold to change, as in --repeats 4"
        )
    swept = review.sweep(projector, asked, session_id=store.session_named(session), project=project)
    proposed = review.propose(projector, swept) if propose else []
    if as_json:
        print_json(structs.asdict(swept) | {"mutations": proposed})
        return
    say(f"{swept.calls:,} calls in {swept.sessions:,} sessions. The first row has the present thresholds.\n")
    counts = ("signals", "sessions", "gained", "lost")
    print_table(
        [trial.thresholds | {name: getattr(trial, name) for name in counts} for trial in swept.trials]
    )
    say("\nGained and lost are turns that are stuck under only one of the two.")
    if tried == 1 and (examples := swept.trials[1].examples):
        say()
        print_columns([structs.asdict(c) for c in examples], "change", "session_id", "seq", "evidence")
    if propose:
        say()
        print_proposed(proposed, False, empty="")
