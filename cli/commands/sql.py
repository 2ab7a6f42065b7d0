"""`evolve sql`."""

import sys

import click

from evolve.cli import store
from evolve.cli.options import common
from evolve.cli.output import print_csv, print_json, print_table


@click.command(context_settings={"ignore_unknown_options": True})  # a query may open with a comment
@click.argument("query")
@click.option("--format", "style", type=click.Choice(["table", "json", "csv"]), default="table")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@click.option("--timeout", type=click.FloatRange(0, 86_400, min_open=True), default=60, help="Seconds (60).")
@common
def sql(query: str, style: str, as_csv: bool, timeout: float, as_json: bool) -> None:
    """Query the tables in DuckDB's SQL. It can change nothing, and reads no other file.

    QUERY may be `-` for standard input. `show tables` and `describe messages` show what there is. A table
    cuts long cells; JSON and CSV have them whole.
    """
    from evolve.projections.sql import run_confined

    query = sys.stdin.buffer.read().decode("utf-8-sig", "replace") if query == "-" else query
    with store.tables() as connection:
        names, rows = run_confined(connection, query, timeout)
    if as_json or style == "json":
        print_json(rows)
    elif as_csv or style == "csv":
        print_csv(names, rows)
    else:
        print_table(rows)
