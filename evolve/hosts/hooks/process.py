"""A hook's process, which loads as little as it can."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from evolve.errors import InvalidInput
from evolve.hosts.hooks import answering, batches, handover
from evolve.store.layout import Store, find_home

MAX_BYTES = 256 * 2**20
_SMALL_BYTES = 2**20


def run(arguments: Sequence[str], home: Path | None = None) -> None:
    """Answer the payload on standard input."""
    try:
        data = sys.stdin.buffer.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InvalidInput(f"the hook's input is larger than {MAX_BYTES >> 20} MiB")
        output, chores = _answer(lambda: find_home(_home_in(arguments) or home), data)
        for command in chores:
            _detach(command)
    except Exception as error:
        output = answering.notice(error)
    sys.stdout.buffer.write(output.encode())
    sys.stdout.buffer.flush()


def _answer(home: Callable[[], Path], data: bytes) -> answering.HookAnswer:
    if len(data) <= _SMALL_BYTES:
        with suppress(InvalidInput):  # told below, when it is known to which session
            if batches.can_wait(store := Store(home()), data):
                return "", []
            if answer := handover.ask(store, data):
                return answer
    return answering.answer(home, data, os.getpid())


def _detach(command: list[str]) -> None:
    import subprocess

    # The host waits for whoever holds the hook's output, and Ctrl-C reaches its whole group.
    subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
    )


def _home_in(arguments: Sequence[str]) -> str | None:
    match arguments:
        case []:
            return None
        case ["--home", home]:
            return home
        case [option] if option.startswith("--home="):
            return option.removeprefix("--home=")
    raise InvalidInput(f"`evolve hook` takes only --home, not {' '.join(arguments)!r}")
