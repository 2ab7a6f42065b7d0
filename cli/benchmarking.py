"""`evolve bench`."""

from pathlib import Path

import click

from evolve.bench import runs
from evolve.cli.options import common, home
from evolve.cli.output import print_json, warn
from evolve.cli.reports import print_report
from evolve.cli.store import settings
from evolve.log.log import Log
from evolve.settings import MIN_BUDGET


@click.group()
def bench() -> None:
    """Measure what compression saves and what it hides."""


@bench.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, readable=False))
@click.option("--budget", "budgets", type=click.IntRange(MIN_BUDGET), multiple=True, metavar="N")
@click.option("--policy", "policies", multiple=True)
@click.option("--min-requests", type=click.IntRange(1), default=1)
@click.option("--with-text", is_flag=True)
@common
def replay(
    paths: tuple[Path, ...],
    budgets: tuple[int, ...],
    policies: tuple[str, ...],
    min_requests: int,
    with_text: bool,
    as_json: bool,
) -> None:
    """Replay recordings with compression off and on. It calls no model."""
    from evolve.bench.replaying import run_replay
    from evolve.bench.sources import from_paths, from_store

    recordings = from_paths(paths, warn) if paths else from_store(Log(home()), warn)
    report = run_replay(
        recordings,
        settings(),
        budgets=budgets,
        policies=policies,
        min_requests=min_requests,
        with_text=with_text,
    )
    runs.save(home(), report)
    (print_json if as_json else print_report)(report)
