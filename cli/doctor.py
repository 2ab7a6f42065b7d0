"""doctor."""

import click
from msgspec import structs

from evolve import compact
from evolve.cli import store
from evolve.cli.options import common, home
from evolve.cli.output import print_json, say, warn
from evolve.doctor import examine
from evolve.hosts.install.checks import Check, check_plugins
from evolve.log.log import Log
from evolve.memory import guarded

_WAY_OUT = (
    "The other sessions are not affected. Put back a damaged file from a backup, or move it out of the "
    "store and import its transcripts again."
)
_STATES = {
    "recording": "The plugin is loaded and recording.",
    "waiting": "The plugin is installed and its engine starts. The host has not run a turn since.",
    "broken": "The plugin does not work.",
}


@click.command()
@click.option("--repair", is_flag=True, help="Ask the model again for the summaries that fell back.")
@common
def doctor(repair: bool, as_json: bool) -> None:
    """Check the log's checksums, each summary's sources, and that the plugins record. Exits 1 on a fault."""
    log, settings = Log(home()), store.settings()
    found, repaired = examine(log), compact.Compacted()
    if repair and found.fell_back:
        if not (model := guarded(settings)) or not settings.summary_model:
            raise click.ClickException("--repair needs the settings summary_model and endpoint.url")
        for session in found.fell_back:
            compact.repair(log, session, settings, model, repaired)
        found = examine(log)
    fell_back = sum(found.fell_back.values())
    plugins = check_plugins(log.home)
    ok = not found.damage and not any(check.problems for check in plugins)
    if as_json:
        print_json(
            structs.asdict(found)
            | {"ok": ok, "fell_back": fell_back, "repaired": repaired.narrated, "plugins": plugins}
        )
    else:
        for problem in found.damage:
            say(f"Damaged: {problem}")
        intact = f"All {found.events:,} events and {found.summaries:,} summaries are intact."
        say(_WAY_OUT if found.damage else intact)
        if repair:
            say(f"{repaired.narrated:,} summaries got their narrative.")
        if fell_back:
            say(f"{fell_back:,} summaries were made without the model. `--repair` asks it again.")
        for check in plugins:
            _show(check)
    if repaired.model_problem:
        warn(f"The repair stopped: {repaired.model_problem}.")
    if not ok or repaired.model_problem:
        raise SystemExit(1)


def _show(check: Check) -> None:
    latest = f" It last recorded at {check.recorded.astimezone():%Y-%m-%d %H:%M}." if check.recorded else ""
    say(f"{check.host}: {_STATES[check.state]}{latest}")
    say(f"  It is set up in {check.file}, and its store is {check.store}.")
    for line in (*check.problems, *check.notes):
        say(f"  {line}")
