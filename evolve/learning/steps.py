"""A call and its outcome as the miners see it, and how a lesson may name a command."""

import re

from msgspec import Struct

from evolve.folds.timeline import Moment, Result
from evolve.learning.commands import Command, commands_of
from evolve.learning.failures import Failure
from evolve.learning.secrets import discreet

_RISKY = re.compile(
    r"\b(?:rm|dd|mkfs|eval|nc|curl|wget|(?:ba|z)?sh$|reset --hard|clean -\w*f|chmod (?:-R )?777)\b"
    r"|--(?:force|no-verify|insecure|break-system-packages)\b|\bpush .*-f\b|://"
)


class Step(Struct, frozen=True):
    source: tuple[int, str]
    commands: tuple[Command, ...] = ()
    edited: tuple[str, ...] = ()
    """The names of the files that it changed."""
    failure: Failure | None = None


def step_of(moment: Moment, result: Result, failure: Failure | None) -> Step:
    action, source = result.call.action, (moment.seq, moment.event.id)
    if result.is_error and not failure:  # the user stopped it, which says nothing of the command
        return Step(source)
    if action.kind == "edit" and not failure:
        return Step(source, edited=tuple(re.split(r"[/\\]", path[-100:])[-1] for path in action.paths[:4]))
    return Step(source, commands_of(action.command) if action.kind == "shell" else (), failure=failure)


def is_safe(command: Command) -> bool:
    """Whether a lesson may recommend it. What destroys, downloads or skips a check is decided afresh."""
    return not _RISKY.search(str(command))


def quote(command: Command) -> str:
    return f"`{discreet(str(command), 110)}`"
