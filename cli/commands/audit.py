"""`evolve audit`."""

import click

from evolve.cli import store
from evolve.cli.options import common
from evolve.cli.output import print_json, say
from evolve.projections.review import audit as review


@click.command()
@click.argument("names", type=click.Choice(list(review.CHECKS)), nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Run every check, as when none is named.")
@common
def audit(names: tuple[str, ...], everything: bool, as_json: bool) -> None:
    """Check the store and its settings. Exits with 1 if a check fails."""
    checks = review.audit(store.projector(), names if names and not everything else list(review.CHECKS))
    ok = all(check.ok for check in checks)
    if as_json:
        print_json({"ok": ok, "checks": checks})
    for check in [] if as_json else checks:
        say(f"{'ok' if check.ok else 'FAILED':<8}{check.check:<13}{check.summary}")
        for problem in check.problems:
            say(f"{'':<8}{problem}")
        if more := check.failures - len(check.problems):
            say(f"{'':<8}and {more:,} more")
    if not ok:
        raise SystemExit(1)
