"""The commands `install` and `uninstall`."""

import click

from evolve.cli.options import common, home
from evolve.cli.output import print_json, say
from evolve.hosts.install.installers import INSTALLERS
from evolve.hosts.install.plan import InstallPlan

_host = click.argument("host", type=click.Choice(list(INSTALLERS)))
_dry_run = click.option("--dry-run", is_flag=True, help="Show the change, and write nothing.")


@click.command()
@_host
@_dry_run
@common
def install(host: str, dry_run: bool, as_json: bool) -> None:
    """Connect evolve to a host. Its other settings stay as they are, and so do your edits of evolve's."""
    plan, path = INSTALLERS[host].install(home()), INSTALLERS[host].config_path()
    if not path.parent.exists():
        plan.notes.append(
            f"{path.parent} was not there. If {host} lives elsewhere, set {INSTALLERS[host].HOME.variable}."
        )
    _finish(host, plan, dry_run, as_json, f"evolve is already installed in {host}.")


@click.command()
@_host
@_dry_run
@common
def uninstall(host: str, dry_run: bool, as_json: bool) -> None:
    """Take evolve out of a host's settings. The store stays as it is."""
    _finish(host, INSTALLERS[host].uninstall(), dry_run, as_json, f"There is nothing to take out of {host}.")


def _finish(host: str, plan: InstallPlan, dry_run: bool, as_json: bool, unchanged: str) -> None:
    if not dry_run:
        plan.carry_out()
    if as_json:
        changes = [{"file": draft.path, "diff": draft.diff()} for draft in plan.changed]
        print_json({"host": host, "dry_run": dry_run, "changes": changes, "notes": plan.notes})
        return
    for draft in plan.changed:
        say(draft.diff() if dry_run else f"{'Wrote' if draft.text else 'Removed'} {draft.path}")
    if not plan.changed:
        say(unchanged)
    for note in plan.notes:
        say(note)
    if dry_run:
        say("This was a dry run: nothing was written.")
