"""doctor."""

import click
from msgspec import structs

from evolve import compact
from evolve.cli import store
from evolve.cli.options import common, home
from evolve.cli.output import print_json, say, warn
from evolve.doctor import examine
from evolve.log.log import Log
from evolve.memory import guarded

_WAY_OUT = (
    "The other sessions are not affected. Put back a damaged file from a backup, or move it out of the "
    "store and import its transcripts again."
)


@click.command()
@click.option("--repair", is_flag=True, help="Ask the model again for the summaries that fell back.")
@common
def doctor(repair: bool, as_json: bool) -> None:
    """Check every checksum of the log, and that each summary opens into its originals. Exits 1 on damage."""
    log, settings = Log(home()), store.settings()
    found, repaired = examine(log), compact.Compacted()
    if repair and found.fell_back:
        if not (model := guarded(settings)) or not settings.summary_model:
            raise click.ClickException("--repair needs the settings summary_model and endpoint.url")
        for session in found.fell_back:
            compact.repair(log, session, settings, model, repaired)
        found = examine(log)
    fell_back = sum(found.fell_back.values())
    if as_json:
        print_json(
            structs.asdict(found)
            | {"ok": not found.damage, "fell_back": fell_back, "repaired": repaired.narrated}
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
    if repaired.model_problem:
        warn(f"The repair stopped: {repaired.model_problem}.")
    if found.damage or repaired.model_problem:
        raise SystemExit(1)
