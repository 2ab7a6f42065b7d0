"""A hook's process. Exit code 2 would block the user's prompt or the agent's call, so it never fails."""

import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from evolve.errors import EvolveError, InvalidInput
from evolve.hosts.hooks import batches
from evolve.ids import digest
from evolve.store.layout import Store, find_home

_FIRST_BYTES = 2**20


def run(arguments: Sequence[str], home: Path | None = None) -> None:
    """Answer the payload on standard input."""
    session = ""
    try:
        data = sys.stdin.buffer.read(_FIRST_BYTES)
        with suppress(InvalidInput):  # told below, when it is known to which session
            if batches.can_wait(Store(find_home(_home_in(arguments) or home)), data):
                return
        # In here, so that a broken installation is told like any other failure.
        from evolve.hosts.hooks import handler, payload

        given = payload.read(data + sys.stdin.buffer.read(max(payload.MAX_BYTES + 1 - len(data), 0)))
        session = given.session_id
        _say(handler.handle(find_home(_home_in(arguments) or home), given))
    except Exception as error:
        cause = str(error) if isinstance(error, EvolveError | OSError) else repr(error)
        if _is_news(session, type(error).__name__):
            notice = f"evolve is not recording: {cause[:500]}. `evolve doctor` checks the store."
            _say(json.dumps({"systemMessage": notice}))


def _home_in(arguments: Sequence[str]) -> str | None:
    match arguments:
        case []:
            return None
        case ["--home", home]:
            return home
        case [option] if option.startswith("--home="):
            return option.removeprefix("--home=")
    raise InvalidInput(f"`evolve hook` takes only --home, not {' '.join(arguments)!r}")


def _say(output: str) -> None:
    sys.stdout.buffer.write(output.encode())
    sys.stdout.buffer.flush()


def _is_news(session: str, failure: str) -> bool:
    """The mark is kept outside the store, since that may be what is broken."""
    import tempfile

    try:
        Path(tempfile.gettempdir(), f"evolve-told-{digest(session, failure)}").touch(0o600, exist_ok=False)
    except OSError as error:
        return not isinstance(error, FileExistsError)
    return True
