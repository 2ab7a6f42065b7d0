"""A call and its outcome as the miners see it, and how a lesson may name a command."""

import re

from msgspec import Struct

from evolve.folds.actions import parse_arguments
from evolve.folds.results import running_process
from evolve.folds.secrets import of_use, whole
from evolve.folds.shell import Command, commands_of, only_looks
from evolve.folds.timeline import Moment, Result
from evolve.learning.failures import Failure

_LONGEST = 250
"""Characters. A lesson has a command whole, or not at all."""
_RISKY = re.compile(
    r"\b(?:rm(?! (?:-f )?[\w./-]+\.(?:lock|pid)$)|dd|mkfs|eval|nc|curl|wget|sudo|reset --hard|clean -\w*f)\b"
    r"|--(?:force|no-verify|insecure|break-system-packages)\b|\bpush .*-f\b|\b777\b"
    r"|://(?!(?:[^\s/@]*@)?(?:localhost|127\.0\.0\.1)(?::\d+)?(?:[/\s\"']|$)|/)"
)


class Step(Struct, frozen=True):
    source: tuple[int, str]
    line: str = ""
    commands: tuple[Command, ...] = ()
    edited: tuple[str, ...] = ()
    """The names of the files that it changed. A script may have changed any, and has the empty name."""
    failure: Failure | None = None


class Steps(Struct):
    running: dict[str, str] = {}
    """Command lines by process id, where the outcome comes with a later call."""

    def add(self, moment: Moment, result: Result, failure: Failure | None) -> Step:
        action, source = result.call.action, (moment.seq, moment.event.id)
        if action.kind == "edit" and not result.is_error:
            return Step(source, edited=tuple(re.split(r"[/\\]", p[-100:])[-1] for p in action.paths[:4]))
        if action.kind != "shell" or (result.is_error and not failure):  # stopped, or it found nothing
            return Step(source)
        line = action.command[:4000]
        if result.exit_code is None and (process := running_process(result.text)) is not None:
            if line and process:
                self.running = dict([*self.running.items(), (process, line)][-4:])
            return Step(source)
        if not line:
            line = self.running.pop(str(parse_arguments(result.call.arguments).get("session_id")), "")
        commands = commands_of(line)
        scripted = line and not commands and not only_looks(line)
        return Step(source, line, commands, ("",) if scripted else (), failure)


def is_safe(command: Command) -> bool:
    """Whether a lesson may recommend it. What destroys, downloads or skips a check is decided afresh."""
    return len(line := str(command)) <= _LONGEST and not _RISKY.search(line) and of_use(whole(line))


def quote(command: Command) -> str:
    return f"`{whole(str(command))}`" if len(str(command)) <= _LONGEST else f"`{command.head}`"
