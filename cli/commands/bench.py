"""`evolve bench`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import click
from msgspec import structs

from evolve.bench import comparing, runs
from evolve.bench.report import ReplayReport, Report
from evolve.bench.watch import Watch
from evolve.cli import next_steps
from evolve.cli.commands.speed import speed
from evolve.cli.options import Command, cluster_option, common, home, home_option, limit_options, time_option
from evolve.cli.output import print_json, print_table, warn
from evolve.cli.reports import print_comparison, print_report
from evolve.cli.store import session_named, sessions_active, settings
from evolve.errors import NotFound
from evolve.log.log import Log
from evolve.settings import MIN_BUDGET, PRICE_PRESETS

_BUDGET = click.IntRange(MIN_BUDGET, 10**9)


class _ReplayByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """With no subcommand, it is `replay`."""
        named = set(args) & {*self.commands, *ctx.help_option_names}
        is_replay = not args or (args[0].startswith("-") and not named)
        return super().parse_args(ctx, ["replay", *args] if is_replay else args)


@click.group(cls=_ReplayByDefault)
@home_option
def bench() -> None:
    """Measure what compression saves and what it hides. Alone, it replays the store."""


bench.add_command(speed)


def _reporting(command: Command) -> Command:
    prices = click.option(
        "--prices", type=click.Choice(list(PRICE_PRESETS)), help="A preset in place of the prices settings."
    )
    text = click.option("--with-text", is_flag=True, help="Let the report quote the sessions' text.")
    return prices(text(common(command)))


@bench.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, readable=False))
@click.option("--budget", "budgets", type=_BUDGET, multiple=True, metavar="N", help="Repeat it to compare.")
@click.option(
    "--policy",
    "policies",
    type=click.Choice(["sliding", "stepped", "pruned", "masked", "all"]),
    multiple=True,
    help="Add a baseline. It can be repeated.",
)
@click.option("--session", "sessions", multiple=True, metavar="ID", help="Only this stored session.")
@time_option("--since", "Only stored sessions that were active since then.")
@time_option("--before", "Only stored sessions that began before then.")
@click.option("--min-requests", type=click.IntRange(1), default=1, metavar="N", help="Skip shorter sessions.")
@click.option(
    "--check",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="BASELINE.json",
    help="Exit 1 if a figure is worse than in that report.",
)
@cluster_option
@_reporting
def replay(
    paths: tuple[Path, ...],
    budgets: tuple[int, ...],
    policies: tuple[str, ...],
    sessions: tuple[str, ...],
    since: datetime | None,
    before: datetime | None,
    min_requests: int,
    check: Path | None,
    cluster: str | None,
    prices: str | None,
    with_text: bool,
    as_json: bool,
) -> None:
    """Replay recordings with compression off and on. It calls no model.

    PATHS are transcripts, folders of them, or other stores. With none, it replays this store.
    """
    from evolve.bench.replay.baselines import BASELINES
    from evolve.bench.replay.replaying import run_replay
    from evolve.bench.replay.sources import from_paths, from_store
    from evolve.workers.cluster import workers_at

    if paths and (sessions or since or before):
        raise click.UsageError(
            "--session, --since and --before pick from the store, and do not go with PATHS"
        )
    baseline = runs.read(check) if check else None
    if check and not isinstance(baseline, ReplayReport):
        raise click.UsageError(f"{check} is a live run, not a replay")
    if isinstance(baseline, ReplayReport):
        budgets = budgets or tuple(result.budget for result in baseline.budgets)
    lapse = baseline.cache_minutes if isinstance(baseline, ReplayReport) else None
    chosen = settings(prices=_prices(prices, baseline), cache_minutes=lapse)
    stored = [session for name in sessions if (session := session_named(name))]
    if since or before:
        stored = sessions_active(since, before, stored)
    with workers_at(cluster) as workers, _watching() as watch:
        report = run_replay(
            from_paths(paths, warn) if paths else from_store(Log(home()), warn, stored),
            chosen,
            budgets=budgets,
            policies=list(BASELINES) if "all" in policies else policies,
            min_requests=min_requests,
            with_text=with_text,
            watch=watch,
            workers=workers,
        )
    _deliver(report, as_json)
    if isinstance(baseline, ReplayReport):
        worse = comparing.regressions(baseline, report)
        for change in worse:
            warn(f"Regression: {change.measure} went from {change.before:,.0f} to {change.after:,.0f}.")
        if worse:
            raise SystemExit(1)
        warn("No regression against the baseline.")
    elif not as_json:
        next_steps.after_replay(report, stored=not paths)


@bench.command()
@click.argument("scenario", default="large-read")
@click.option("--model", required=True, help="The model's name at the endpoint.")
@click.option("--url", help="The endpoint. Default: the setting endpoint.url.")
@click.option("--api", type=click.Choice(["openai", "anthropic"]), help="Default: the setting endpoint.api.")
@click.option("--budget", type=_BUDGET, metavar="N", help="The on arm's. Default: the scenario's.")
@click.option("--reducer", type=click.Choice(["evolve", "head-tail"]), default="evolve", show_default=True)
@click.option("--against", type=click.Choice(["evolve", "head-tail"]), help="A reducer for the off arm too.")
@click.option(
    "--repeat", type=click.IntRange(1), default=1, metavar="N", help="Trials; the order alternates."
)
@click.option("--seed", type=click.IntRange(0, 2**32), default=1, metavar="N", help="For a built-in's files.")
@limit_options
@click.option("--keep-logs", is_flag=True, help="Save the arms' logs beside the report.")
@_reporting
def live(
    scenario: str,
    model: str,
    url: str | None,
    api: str | None,
    budget: int | None,
    reducer: str,
    against: str | None,
    repeat: int,
    seed: int,
    keep_logs: bool,
    prices: str | None,
    with_text: bool,
    as_json: bool,
    **limits: int | None,
) -> None:
    """Give a real model one task with compression off and on. Its provider bills you for both.

    SCENARIO is large-read, multi-file, long-session or a TOML file. The limits are for each arm.
    """
    from evolve.bench.live.trials import client_at, run_live

    chosen = settings(endpoint={"url": url, "api": api}, prices=_prices(prices), bench=limits)
    with _watching() as watch:
        report = run_live(
            home(),
            scenario,
            client_at(chosen.endpoint, watch),
            model,
            chosen,
            budget=budget,
            reducer=reducer,
            against=against,
            repeat=repeat,
            seed=seed,
            keep_logs=keep_logs,
            with_text=with_text,
            watch=watch,
        )
    _deliver(report, as_json)
    if keep_logs:
        warn(f"Logs: {runs.logs_of(home(), report.id)}")
    if any(arm.status == "failed" for arm in report.arms.values()):
        raise SystemExit(1)


@bench.command("list")
@common
def list_(as_json: bool) -> None:
    """List the stored reports, newest first."""
    rows = [
        {"id": r.id, "kind": r.__struct_config__.tag, "created_at": r.created_at, "verdict": r.verdict}
        for r in runs.stored(home(), warn)
    ]
    if as_json:
        print_json(rows)
    else:
        print_table(rows, empty="There are no reports yet. `evolve bench replay` makes one.")


@bench.command()
@click.argument("report", required=False)
@common
def show(report: str | None, as_json: bool) -> None:
    """Show a report: a file, any unique part of an id, or else the newest."""
    found = [_named(report)] if report else runs.stored(home(), warn)
    if not found:
        raise NotFound("there are no reports yet; `evolve bench replay` makes one")
    (print_json if as_json else print_report)(found[0])


@bench.command()
@click.argument("before")
@click.argument("after")
@common
def compare(before: str, after: str, as_json: bool) -> None:
    """Compare the on arms of two reports."""
    (print_json if as_json else print_comparison)(comparing.compare(_named(before), _named(after)))


def _named(name: str) -> Report:
    return runs.read(Path(name)) if Path(name).is_file() else runs.find(home(), name)


def _prices(preset: str | None, baseline: Report | None = None) -> dict[str, float] | None:
    prices = PRICE_PRESETS[preset] if preset else baseline.prices if baseline else None
    return structs.asdict(prices) if prices else None


@contextmanager
def _watching() -> Iterator[Watch]:
    if not sys.stderr.isatty():
        yield Watch()
        return
    from rich.console import Console

    with Console(stderr=True).status("Reading") as status:
        yield Watch(status.update)


def _deliver(report: Report, as_json: bool) -> None:
    path = runs.save(home(), report)
    (print_json if as_json else print_report)(report)
    if not as_json:
        warn(f"\nSaved as {path}, with a chart beside it.")
