"""From a hook's input to its output. It never fails, since exit code 2 would block a prompt or a call."""

import json
from collections.abc import Callable
from pathlib import Path

from evolve.errors import EvolveError
from evolve.ids import digest

HookAnswer = tuple[str, list[list[str]]]
"""What to print, and the commands to leave running."""


def answer(home: Callable[[], Path], data: bytes, pid: int) -> HookAnswer:
    """`pid` is that of the process which the host started."""
    session, chores = "", list[list[str]]()
    try:
        # In here, so that a broken installation is told like any other failure.
        from evolve.hosts.hooks import handler, payload

        given = payload.read(data, pid)
        session = given.session_id
        return handler.handle(home(), given, chores), chores
    except Exception as error:
        return notice(error, session), chores


def notice(error: Exception, session: str = "") -> str:
    """Only the first time."""
    cause = str(error) if isinstance(error, EvolveError | OSError) else repr(error)
    text = f"evolve is not recording: {cause[:500]}. `evolve doctor` checks the store."
    return json.dumps({"systemMessage": text}) if _is_news(session, type(error).__name__) else ""


def _is_news(session: str, failure: str) -> bool:
    """The mark is kept outside the store, since that may be what is broken."""
    import tempfile

    try:
        Path(tempfile.gettempdir(), f"evolve-told-{digest(session, failure)}").touch(0o600, exist_ok=False)
    except OSError as error:
        return not isinstance(error, FileExistsError)
    return True
