"""The commands `install` and `uninstall`."""

import sys
from collections.abc import Iterator
from typing import Any

import click

from evolve.cli import next_steps
from evolve.cli.options import common, home
from evolve.cli.output import print_json, say, warn
from evolve.errors import EvolveError, InvalidInput, NotFound
from evolve.hosts.install.installers import HOSTS, installer, present
from evolve.hosts.install.plan import InstallPlan

_HOST = click.Choice(HOSTS)
_dry_run = click.option("--dry-run", is_flag=True, help="Show the change, and write nothing.")


@click.command()
@click.argument("host", type=_HOST, required=False)
@click.option("--yes", is_flag=True, help="Without a host's name: install into all that are found.")
@_dry_run
@common
def install(host: str | None, yes: bool, dry_run: bool, as_json: bool) -> None:
    """Connect evolve to a host, or ask for each one on this machine. Your settings and edits stay."""
    if host:
        report = _install(host, dry_run, as_json)
        return print_json(report) if as_json else _close(dry_run)
    reports, failed = [], False
    for name in _chosen(ask=not (yes or dry_run)):
        try:
            reports.append(_install(name, dry_run, as_json))
        except (EvolveError, OSError) as error:  # the others need not wait for that to be mended
            warn(f"Error: {error}")
            failed = True
    if as_json:
        print_json(reports)
    elif reports:
        _close(dry_run)
    raise SystemExit(int(failed))


@click.command()
@click.argument("host", type=_HOST)
@_dry_run
@common
def uninstall(host: str, dry_run: bool, as_json: bool) -> None:
    """Take evolve out of a host's settings. The store stays as it is."""
    plan = installer(host).uninstall()
    report = _finish(host, plan, dry_run, as_json, f"There is nothing to take out of {host}.")
    if as_json:
        print_json(report)


def _close(dry_run: bool) -> None:
    if not dry_run:
        next_steps.after_install()


def _chosen(*, ask: bool) -> Iterator[str]:
    if not (found := present()):
        raise NotFound(f"no host was found on this machine. Name one: {', '.join(HOSTS)}")
    warn(f"Found {', '.join(found)}.")
    for name in found:
        try:
            if not ask or click.confirm(f"Install evolve into {name}?", default=sys.stdin.isatty(), err=True):
                yield name
        except click.Abort:
            if sys.stdin.isatty():
                raise
            raise InvalidInput("there is nobody to ask. Name a host, or add --yes for all") from None


def _install(host: str, dry_run: bool, as_json: bool) -> dict[str, Any]:
    plan, path = installer(host).install(home()), installer(host).config_path()
    if not path.parent.exists():
        plan.notes.append(
            f"{path.parent} was not there. If {host} lives elsewhere, set {installer(host).HOME.variable}."
        )
    return _finish(host, plan, dry_run, as_json, f"evolve is already installed in {host}.")


def _finish(host: str, plan: InstallPlan, dry_run: bool, as_json: bool, unchanged: str) -> dict[str, Any]:
    if not dry_run:
        plan.carry_out()
    if not as_json:
        for draft in plan.changed:
            say(draft.diff() if dry_run else f"{'Wrote' if draft.text else 'Removed'} {draft.path}")
        if not plan.changed:
            say(unchanged)
        for note in plan.notes:
            say(note)
        if dry_run:
            say("This was a dry run: nothing was written.")
    changes = [{"file": draft.path, "diff": draft.diff()} for draft in plan.changed]
    return {"host": host, "dry_run": dry_run, "changes": changes, "notes": plan.notes}
