"""A hook's process. Exit code 2 would block the user's prompt or the agent's call, so it never fails."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from evolve.errors import EvolveError, InvalidInput
from evolve.ids import digest
from evolve.store.layout import find_home


def run(arguments: Sequence[str], home: Path | None = None) -> None:
    """Answer the payload on standard input."""
    session = ""
    try:
        # In here, so that a broken installation is told like any other failure.
        from evolve.hosts.hooks import handler, payload

        given = payload.read(sys.stdin.buffer.read(payload.MAX_BYTES + 1))
        session = given.session_id
        if text := handler.handle(find_home(_home_in(arguments) or home), given):
            _say(hookSpecificOutput={"hookEventName": given.hook_event_name, "additionalContext": text})
    except Exception as error:
        cause = str(error) if isinstance(error, EvolveError | OSError) else repr(error)
        if _is_news(session, type(error).__name__):
            _say(systemMessage=f"evolve is not recording: {cause[:500]}. `evolve doctor` checks the store.")


def _home_in(arguments: Sequence[str]) -> str | None:
    match arguments:
        case []:
            return None
        case ["--home", home]:
            return home
        case [option] if option.startswith("--home="):
            return option.removeprefix("--home=")
    raise InvalidInput(f"`evolve hook` takes only --home, not {' '.join(arguments)!r}")


def _say(**output: Any) -> None:
    print(json.dumps(output), flush=True)


def _is_news(session: str, failure: str) -> bool:
    """The mark is kept outside the store, since that may be what is broken."""
    import tempfile

    try:
        Path(tempfile.gettempdir(), f"evolve-told-{digest(session, failure)}").touch(0o600, exist_ok=False)
    except OSError as error:
        return not isinstance(error, FileExistsError)
    return True
