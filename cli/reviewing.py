"""What the commands that review learning share."""

from collections.abc import Sequence
from typing import get_args

import click

from evolve.cli.output import Fields, print_columns, print_json, say
from evolve.learning.lessons.mutations import MutationStatus

status_option = click.option("--status", type=click.Choice(get_args(MutationStatus)))


def print_evidence(title: str, rows: Sequence[Fields]) -> None:
    if rows:
        say(f"\n{title}")
        print_columns(rows, "message_id", "session_id", "seq", "call", "text", width=60)


def print_proposed(rows: Sequence[Fields], as_json: bool, *, empty: str) -> None:
    if as_json:
        print_json(rows)
    elif not rows:
        say(empty)
    else:
        print_columns(rows, "mutation_id", "status", "name", "project", "reason", width=160)
        new = sum(row["new"] for row in rows)
        say(f"\n{new:,} newly proposed. Nothing changes until `evolve mutations approve ID`.")
