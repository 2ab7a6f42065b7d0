"""`evolve demo`."""

import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import click

from evolve.bench.replay.replaying import run_replay
from evolve.bench.replay.sources import from_store
from evolve.cli.output import print_json, say, warn
from evolve.cli.reports import print_report
from evolve.importing.ingest import import_paths
from evolve.log.log import Log
from evolve.projections.build.projector import Projector
from evolve.projections.sql import fetch
from evolve.session.compacting import CompactionReport, compact
from evolve.settings import Settings

SAMPLES = Path(__file__).parents[1] / "samples"

_SETTINGS = Settings(budget=5000)
"""The defaults, whatever the user has configured, with a budget that short samples outgrow."""


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
def demo(as_json: bool) -> None:
    """See evolve work on two invented sessions. It uses a scratch store, and leaves yours alone."""
    with tempfile.TemporaryDirectory() as scratch:
        log = Log(Path(scratch))
        imported = import_paths(log, [SAMPLES])
        for session in log.sessions():
            compact(log, session, _SETTINGS, None, CompactionReport())
        with Projector(log, _SETTINGS).reading() as tables:
            loops = fetch(tables, "from stuck_signals order by session_id, seq")
            experiences = fetch(tables, "from experiences where status = 'active' order by kind, text")
            summary = fetch(tables, "from summaries order by depth desc, summary_id limit 1")[0]
        report = run_replay(from_store(log, warn), _SETTINGS)
    if as_json:
        print_json({"stuck_signals": loops, "experiences": experiences, "summary": summary, "replay": report})
        return

    say(f"Imported {imported.sessions} invented sessions ({imported.events} events) into a scratch store.")
    _heading("1. A loop")
    for loop in loops:
        say(f"In {loop['session_id']}, {loop['evidence']}")
    _heading("2. Experiences, to be offered on the next similar task")
    for experience in experiences:
        say(f"{experience['kind']}: {experience['text']}")
    _heading("3. A summary, made without a model. Every id opens the original.")
    say(summary["text"])
    _heading("4. The sessions replayed with compression off and on")
    print_report(report, brief=True)
    _heading("Try it on your own history. Nothing leaves your machine.")
    program = "evolve" if shutil.which("evolve") else shlex.quote(os.path.relpath(sys.argv[0]))
    say(f"{program} import && {program} bench replay --budget 32000")
