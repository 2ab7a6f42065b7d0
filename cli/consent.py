"""Showing what an erasing does, and asking for the user's yes."""

import sys
from collections.abc import Callable, Sequence

import click

from evolve.cli.output import warn
from evolve.events import DECISIONS
from evolve.upkeep.forgetting.report import ErasingReport

_LISTED = 20


def asked(outcome: ErasingReport) -> bool:
    """No, if there is no terminal to ask."""
    show(outcome, "Will erase", warn)
    if sys.stdin.isatty():
        return click.confirm("This cannot be undone. Erase?", err=True)
    warn("There is no terminal to ask, so that is done only with --yes.")
    return False


def show(outcome: ErasingReport, verb: str, write: Callable[[str], None]) -> None:
    def section(title: str, lines: Sequence[str]) -> None:
        more = [f"and {len(lines) - _LISTED:,} more, which --json lists"] if len(lines) > _LISTED else []
        if lines:
            write("\n  ".join([title, *lines[:_LISTED], *more]))

    quoting = [
        f"{'your decisions' if session == DECISIONS else session}: {count:,}"
        for session, count in outcome.quotations.items()
    ]
    section(f"{verb} these sessions, subagents included ({outcome.events:,} events):", outcome.sessions)
    section("Lessons that lose this evidence, and go unless they have other evidence:", outcome.experiences)
    section("Skills drafted from them, which are erased and withdrawn:", outcome.skills)
    section("Events elsewhere that lose a quotation:", quoting)
    section("Relatives that stay, with their own messages:", outcome.forks)
    handed = [f"{session}: {count:,}" for session, count in outcome.handed_over.items()]
    section("Originals that keep the messages which they share with these:", handed)
    section(
        "The store's backups that lose the same. Damaged files that may hold it are deleted:", outcome.backups
    )
    section("Out of reach:", outcome.unreached)
    write("Backups and exports elsewhere, and what an agent or you repeated in other words, stay too.")
