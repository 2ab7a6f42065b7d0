"""`evolve import`."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import cache, partial
from pathlib import Path

import click
from msgspec import structs

from evolve import config
from evolve.cli import consent, next_steps, store
from evolve.cli.options import common, home, time_option
from evolve.cli.output import print_json, say, warn
from evolve.files import write_atomically
from evolve.formats.fields import scrub
from evolve.formats.transcripts.transcript import Problem
from evolve.hosts.install.exclusions import excluded_by
from evolve.importing.ingest import ImportOptions, ImportReport
from evolve.importing.places import host_paths
from evolve.importing.sources import import_all
from evolve.log.log import Log
from evolve.log.sealing import seal
from evolve.upkeep.forgetting.report import ErasingReport

_REPEATS = 5
"""How many times one problem in one file is shown."""


@click.command("import")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, readable=False))
@click.option("--dry-run", is_flag=True, help="Count what would be added, and write nothing.")
@time_option("--since", "Only sessions that were active since then.")
@click.option("--limit", type=click.IntRange(1), help="Stop after adding to so many sessions.")
@click.option("--project", help="The new sessions' project. Default: each one's repository or folder.")
@click.option("--yes", is_flag=True, help="Erase here, without asking, what a merged store has forgotten.")
@common
def import_(
    paths: tuple[Path, ...],
    dry_run: bool,
    since: datetime | None,
    limit: int | None,
    project: str | None,
    yes: bool,
    as_json: bool,
) -> None:
    """Read transcripts into the log.

    PATHS are files, folders, or other stores to merge. With none, evolve looks where Claude Code, Codex,
    DeepSeek Harness, Gemini CLI, opencode, OpenClaw, pi and lossless-claw keep theirs. Importing again adds
    only what is new.
    """
    log, settings = Log(home()), config.load(home())
    sources = list(paths) or host_paths()
    if not sources:
        warn("No host's transcripts are in their usual places. Name a file or folder: evolve import PATH")
    unfinished = log.tombstones.unfinished.exists()
    unstored, excluded = settings.unstored_patterns, cache(partial(excluded_by, warn=warn))
    agreed: list[ErasingReport] = []
    with _progress_bar() as (bar, ask):

        def agrees(outcome: ErasingReport) -> bool:
            if said_yes := yes or ask(outcome):
                store.projector().rescue()
                agreed.append(outcome)
            return said_yes

        report = import_all(
            log, sources, ImportOptions(dry_run, since, limit, project, unstored, bar, excluded, agrees)
        )
    for line in _remarks(report):
        warn(scrub(line))
    if not dry_run:
        seal(log, settings.seal_after_minutes)
    if not dry_run and report.events:
        write_atomically(log.store.unmined, b"", durable=False)
    if not dry_run and (unfinished or agreed):
        store.projector().catch_up()  # erasing drops the lessons that live sessions read
    if as_json:
        print_json(scrub(structs.asdict(report) | {"problems": _shown(report)}))
    else:
        say(_closing(report, dry_run))
        next_steps.after_import(
            dry_run=dry_run, found=bool(report.sessions or report.grown or report.unchanged)
        )
    if report.failed:
        raise SystemExit(1)


@contextmanager
def _progress_bar() -> Iterator[tuple[Callable[[int, int], None] | None, Callable[[ErasingReport], bool]]]:
    """With a way to ask for consent that it does not draw over."""
    if not sys.stderr.isatty():
        yield None, consent.asked
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Importing", total=None)

        def ask(outcome: ErasingReport) -> bool:
            bar.stop()
            return consent.asked(outcome)

        yield lambda done, total: bar.update(task, completed=done, total=total), ask


def _shown(report: ImportReport) -> list[str]:
    alike: dict[tuple[Path, str], list[Problem]] = defaultdict(list)
    for problem in report.problems:
        if problem.level != "note":
            alike[problem.path, problem.reason].append(problem)
    lines: list[str] = []
    for (path, reason), problems in alike.items():
        lines += map(str, problems[:_REPEATS])
        if len(problems) > _REPEATS:
            lines.append(f"{path}: {reason}, {len(problems) - _REPEATS:,} more times")
    return lines


def _remarks(report: ImportReport) -> Iterator[str]:
    yield from _shown(report)
    for session, path in report.renamed.items():
        yield f"{path}: another session has the same id, so this one is stored as {session}"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _closing(report: ImportReport, dry_run: bool) -> str:
    added = f"{_count(report.sessions, 'session')} and {_count(report.events, 'event')}"
    lines = [f"{'Would add' if dry_run else 'Added'} {added}."]
    if report.grown:
        lines.append(f"Grown: {_count(report.grown, 'session')}.")
    lines.append(f"Already there: {_count(report.unchanged, 'session')}.")
    if report.older:
        lines.append(f"Skipped {_count(report.older, 'session')}: older than --since.")
    if report.ignored:
        lines.append(f"Skipped {_count(report.ignored, 'session')}: the settings say not to store them.")
    if report.forgotten:
        lines.append(f"Skipped {_count(report.forgotten, 'session')}: forgotten.")
    if report.erased:
        verb, names = "With your yes, would erase" if dry_run else "Erased", ", ".join(report.erased)
        lines.append(f"{verb} {_count(len(report.erased), 'session')} that the other store forgot: {names}")
    if report.forgotten_there:
        lines.append(
            "Nothing was erased, though the other store forgot what these hold: "
            f"{', '.join(report.forgotten_there)}. To erase it here too, import again with --yes."
        )
    notes = Counter(problem.reason for problem in report.problems if problem.level == "note")
    lines += [f"Skipped {_count(number, 'file')}: {reason}." for reason, number in notes.items()]
    if others := len(report.problems) - notes.total():
        lines.append(f"{_count(others, 'problem')} reported above.")
    return "\n".join(lines)
