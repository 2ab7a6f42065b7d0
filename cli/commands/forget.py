"""`evolve forget`."""

from datetime import datetime

import click
from msgspec import structs

from evolve.cli import consent, store
from evolve.cli.options import common, time_option
from evolve.cli.output import print_json, say, warn
from evolve.errors import NotFound
from evolve.projections.build import forgetting
from evolve.projections.review import placing
from evolve.upkeep.forgetting import backups
from evolve.upkeep.forgetting.choosing import Families
from evolve.upkeep.forgetting.report import ErasingReport


@click.command()
@click.argument("names", metavar="[SESSION]...", nargs=-1)
@time_option("--older-than", "Every session whose last message is from before then.", minutes=False)
@click.option("--yes", is_flag=True, help="Do not ask.")
@click.option("--dry-run", is_flag=True, help="Show what would be erased, and change nothing.")
@common
def forget(
    names: tuple[str, ...], older_than: datetime | None, yes: bool, dry_run: bool, as_json: bool
) -> None:
    """Erase sessions for good, with their subagents and the lessons and quotations drawn from them.

    No later import brings them back. With no argument, it finishes an erasing that was cut short, or that
    left a session in the store's backups.
    """
    projector = store.projector()
    tombstones = projector.log.tombstones
    unfinished = tombstones.unfinished.exists()
    named = [name for name in names if not tombstones.cover(name)]
    left = not (named or older_than or unfinished) and backups.keeping(projector.log, tombstones.names())
    if (names and older_than) or not (names or older_than or unfinished or left):
        raise click.UsageError("give either sessions or --older-than")
    families = Families(projector.log, saving=not dry_run)
    chosen = families.older_than(older_than) if older_than else []
    for name in named:
        try:
            chosen.append(families.named(name))
        except NotFound as error:
            if not unfinished:
                raise
            warn(f"Passed over: {error}.")
    sessions = families.with_dependants(chosen)
    is_new = bool(sessions or left)
    if older_than and not as_json:
        warn(f"Sessions whose last message is from before {older_than.astimezone():%Y-%m-%d %H:%M}:")

    if not (is_new or unfinished):
        outcome = ErasingReport()
    elif dry_run:
        outcome = forgetting.preview(projector, families, sessions)
    else:
        if is_new and not (yes or consent.asked(forgetting.preview(projector, families, sessions))):
            raise click.ClickException("nothing was erased.")
        with placing.refilling(projector.log):
            outcome = forgetting.forget(projector, families, sessions)

    if as_json:
        print_json(structs.asdict(outcome) | {"dry_run": dry_run})
        return
    if unfinished:
        say(f"{'Would finish' if dry_run else 'Finished'} an erasing that was cut short.")
    if is_new or unfinished:
        consent.show(outcome, "Would erase" if dry_run else "Erased", say)
    else:
        say("No session is that old." if older_than else "That is forgotten already.")
