"""What a new user would do after a command, as its last lines."""

import shlex

import click

from evolve.bench.report import ReplayReport
from evolve.cli.options import home
from evolve.cli.output import say
from evolve.settings import MIN_BUDGET
from evolve.store.layout import Store

_FIRST_BUDGET = 32_000


def after_import(*, dry_run: bool, found: bool) -> None:
    """`found` says whether the sources had any session that is stored, or would be."""
    if not found:
        _next({"import PATH": "reads a file or folder of transcripts", "demo": "shows invented sessions"})
    elif dry_run:
        say("\nNext: run it again without --dry-run.")
    else:
        _next(
            {
                "usage --by month": "what these sessions cost",
                f"bench replay --budget {_FIRST_BUDGET}": "what compression would have saved, and hidden",
            }
        )


def after_replay(report: ReplayReport, *, stored: bool) -> None:
    """`stored` says whether it replayed the store, and not files."""
    arms, steps = [result.arms["on"] for result in report.budgets], {}
    smaller = report.arms["off"].peak_context // 2
    if not any(on.compactions or on.reductions for on in arms) and smaller >= MIN_BUDGET and stored:
        steps[f"bench replay --budget {smaller}"] = "a budget that these sessions exceed"
    steps["ui"] = "this report, with its chart, in your browser"
    if not any(Store(home()).hosts.glob("*")):
        steps["install"] = "connects your agents to evolve, after asking"
    _next(steps)


def after_install() -> None:
    _next({"doctor": "checks that it records, once you have restarted the host and sent a message"})


def _next(steps: dict[str, str]) -> None:
    """Each can be pasted, so it names the store if this command did."""
    named = f" --home {shlex.quote(str(home()))}" if "home" in click.get_current_context().meta else ""
    commands = {f"evolve{named} {step}": purpose for step, purpose in steps.items()}
    width = max(map(len, commands))
    say("\nNext:")
    for command, purpose in commands.items():
        say(f"  {command:<{width}}  # {purpose}")
