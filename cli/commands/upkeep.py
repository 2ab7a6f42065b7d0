"""The commands `status`, `project`, `seal` and `compact`."""

from contextlib import suppress
from pathlib import Path

import click

from evolve.cli import store
from evolve.cli.options import budget_option, cluster_option, common, home
from evolve.cli.output import print_fields, print_json, say, warn
from evolve.errors import DamagedLog
from evolve.events import DECISIONS
from evolve.log import sealing
from evolve.log.log import Log


def _fail_if_damaged(problems: list[str]) -> None:
    for problem in problems:
        warn(problem)
    if problems:
        raise click.ClickException("part of the log is damaged and was left out. Run `evolve doctor`.")


def _finish_forgetting() -> None:
    from evolve.upkeep.forgetting.erasing import finish

    if finish(Log(home())):
        store.projector().catch_up()
        warn("Finished an erasing that was cut short.")


def _bytes_in(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            total += path.stat().st_size if path.is_file() else 0
    return total


@click.command()
@common
def status(as_json: bool) -> None:
    """Show where the store is and what it holds."""
    from evolve.projections.views import browse

    projector = store.projector()
    with projector.reading() as connection:
        counts = browse.counts(connection)
    shown = (
        "sessions",
        "events",
        "messages",
        "tool_calls",
        "summaries",
        "stuck_signals",
        "corrections",
        "experiences",
    )
    report: dict[str, object] = {"home": str(home()), "database": str(projector.database.files()[-1])}
    report |= {name: counts[name] for name in shown}
    report |= {"hot_sessions": len(projector.log.hot()), "segments": len(projector.log.segments.indexes)}
    sizes = {
        folder.name: _bytes_in(folder)
        for folder in (projector.log.store.log, projector.log.store.projections)
    }
    if as_json:
        print_json(report | {f"{name}_bytes": size for name, size in sizes.items()})
        return
    print_fields(report | {name: f"{size / 1e6:.1f} MB" for name, size in sizes.items()})
    if not counts["sessions"]:
        say(f"\n{store.EMPTY}")


@click.command()
@click.option("--rebuild", is_flag=True, help="Start from nothing, not from the checkpoints.")
@cluster_option
@common
def project(rebuild: bool, cluster: str | None, as_json: bool) -> None:
    """Bring the tables and the search index up to date with the log.

    Every command that reads them does this too, so it is needed only before opening evolve.duckdb yourself.
    """
    from evolve.projections.search.index import SearchIndex
    from evolve.projections.sql import content_digest
    from evolve.workers.cluster import workers_at

    _finish_forgetting()
    projector = store.projector()
    with workers_at(cluster, home()) as workers:
        progress = projector.catch_up(rebuild=rebuild, workers=workers)
    index = SearchIndex(projector.log)
    if rebuild:
        index.drop()
    index.current()
    sealing.seal(projector.log, projector.settings.seal_after_minutes)
    if as_json:
        with projector.reading() as connection:
            digest = content_digest(connection)
        print_json({"digest": digest, "sessions": progress.sessions, "events": progress.events})
    else:
        say(f"Projected {progress.events:,} events of {progress.sessions:,} sessions.")
    _fail_if_damaged(progress.damaged)


@click.command()
@click.option("--all", "everything", is_flag=True, help="Also the sessions that are not idle.")
@common
def seal(everything: bool, as_json: bool) -> None:
    """Move idle sessions into compressed Parquet segments. They can still be resumed."""
    _finish_forgetting()
    minutes = 0 if everything else store.settings().seal_after_minutes
    sealed = sealing.seal(Log(home()), minutes)
    if as_json:
        print_json({"sessions": sealed.sessions, "events": sealed.events})
    elif sealed.sessions or everything:
        say(f"Sealed {sealed.events:,} events of {sealed.sessions:,} sessions.")
    else:
        say(f"No session has been idle for {minutes:,} minutes. `--all` seals the others.")
    _fail_if_damaged(sealed.damaged)


@click.command()
@click.argument("names", metavar="[SESSION]...", nargs=-1)
@budget_option
@common
def compact(names: tuple[str, ...], budget: int | None, as_json: bool) -> None:
    """Build summaries for every stored session that exceeds the budget. No message is removed."""
    from evolve.models import guarded
    from evolve.session.compacting import CompactionReport, compact

    log, settings = Log(home()), store.settings(budget=budget)
    model, report, damaged = guarded(settings), CompactionReport(), []
    for session in list(filter(None, map(store.session_named, names))) or log.sessions():
        try:
            if session != DECISIONS:
                compact(log, session, settings, model, report)
        except DamagedLog as error:
            damaged.append(str(error))
    if report.model_problem:
        warn(
            f"Some summaries have no narrative: {report.model_problem}. `evolve doctor --repair` tries again."
        )
    if as_json:
        print_json(report)
    else:
        say(f"Made {report.summaries:,} summaries for {report.sessions:,} sessions.")
    _fail_if_damaged(damaged)
