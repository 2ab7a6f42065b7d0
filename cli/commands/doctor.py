"""`evolve doctor`."""

import click
from msgspec import structs

from evolve.cli import store
from evolve.cli.options import common
from evolve.cli.output import print_json, say, warn
from evolve.hosts.install.checks import PluginCheck, check_plugins
from evolve.models import guarded
from evolve.projections.build import checking
from evolve.projections.build.projector import Projector
from evolve.session import compacting
from evolve.upkeep.doctor import Diagnosis, examine
from evolve.upkeep.forgetting import backups
from evolve.upkeep.repair import Repaired

_WAY_OUT = (
    "Sessions in other files are not affected. `evolve doctor --repair` keeps every intact event, sets the "
    "damaged files aside and rebuilds the tables. If a backup has a damaged file, put that back first."
)
_NO_MODEL = "new summaries need the settings summary_model and endpoint.url"
_STATES = {
    "recording": "The plugin is loaded and recording.",
    "waiting": "The plugin is installed and its engine starts. The host has not run a turn since.",
    "broken": "The plugin does not work.",
}


@click.command()
@click.option("--repair", is_flag=True, help="Set damage aside, and redo the summaries that fell back.")
@common
def doctor(repair: bool, as_json: bool) -> None:
    """Check the log, each summary's sources, the tables, and that the plugins record. Exits 1 on a fault."""
    projector = store.projector()
    found, mended, redone = _examined(projector), None, compacting.CompactionReport()
    if repair and found.damage:
        mended = checking.repair_store(projector)
        found = _examined(projector)
    if repair and found.fell_back:
        log, settings = projector.log, projector.settings
        if (model := guarded(settings)) and settings.summary_model:
            for session in found.fell_back:
                compacting.repair(log, session, settings, model, redone)
            found.fell_back = examine(log).fell_back
        elif mended:
            warn(f"Some summaries were left as they are: {_NO_MODEL}.")
        else:
            redone.model_problem = _NO_MODEL
    if projector.log.tombstones.unfinished.exists():
        warn("An erasing is under way or was cut short. `evolve forget` finishes it.")
    if left := backups.keeping(projector.log, projector.log.tombstones.names()):
        warn(f"The store's backups still have {len(left):,} forgotten sessions. `evolve forget` erases them.")
    fell_back = sum(found.fell_back.values())
    plugins = check_plugins(projector.log.home)
    ok = not found.damage and not any(check.problems for check in plugins)
    if as_json:
        done = mended or Repaired()
        print_json(
            structs.asdict(found)
            | {"ok": ok, "fell_back": fell_back, "repaired": redone.narrated, "plugins": plugins}
            | {"mended": done.sessions, "lost": done.lost, "set_aside": done.set_aside}
        )
    else:
        if mended:
            _show_repair(mended)
        for problem in found.damage:
            say(f"Damaged: {problem}")
        intact = f"All {found.events:,} events and {found.summaries:,} summaries are intact."
        empty = f"Nothing is stored in {projector.log.home}."
        say(_WAY_OUT if found.damage else intact if found.events else empty)
        if redone.narrated:
            say(f"{redone.narrated:,} summaries got their narrative.")
        if fell_back:
            say(f"{fell_back:,} summaries were made without the model. `--repair` asks it again.")
        for check in plugins:
            _show(check)
    if redone.model_problem:
        warn(f"The repair stopped: {redone.model_problem}.")
    if not ok or redone.model_problem:
        raise SystemExit(1)


def _examined(projector: Projector) -> Diagnosis:
    """Only a sound log can say what the tables should hold."""
    found = examine(projector.log)
    for session, count in checking.shortened(projector).items():
        path = projector.log.stream(session).path
        found.damage.append(
            f"{path} has lost the last {count:,} events of {session}, which the tables still have"
        )
    if not found.damage and (difference := checking.difference(projector)):
        found.damage.append(difference)
    return found


def _show_repair(mended: Repaired) -> None:
    say(f"Mended {len(mended.sessions):,} sessions, and rebuilt the tables.")
    for session, count in mended.lost.items():
        say(f"  {session} has lost {count:,} events.")
    if mended.lost:
        say("`evolve import` brings back those that the hosts' transcripts still have.")
    if mended.partial_tombstones:
        say("A tombstone was damaged in both copies. What is left of it holds, but check your next import.")
    if mended.set_aside:
        say(f"The files as they were are in {mended.set_aside}.")


def _show(check: PluginCheck) -> None:
    latest = f" It last recorded at {check.recorded.astimezone():%Y-%m-%d %H:%M}." if check.recorded else ""
    say(f"{check.host}: {_STATES[check.state]}{latest}")
    say(f"  It is set up in {check.file}, and its store is {check.store}.")
    for line in (*check.problems, *check.notes):
        say(f"  {line}")
