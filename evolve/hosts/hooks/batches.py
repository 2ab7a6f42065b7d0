"""Claude Code runs a hook after each call, and one after each batch. Most calls need only the second.

This is all that the first then loads.
"""

import json
from contextlib import suppress
from pathlib import Path

from evolve.files import write_atomically
from evolve.ids import digest
from evolve.store.layout import Store

_NEVER_SHORTENED = ("Read", "Edit", "Write")


def note(store: Store, session_id: str, limit: int) -> None:
    """The session's batches get a hook. A result of up to `limit` tokens stays whole."""
    write_atomically(_path(store, session_id), str(limit).encode(), durable=False)


def forget(store: Store, session_id: str) -> None:
    """A session that starts again may have other hooks."""
    _path(store, session_id).unlink(missing_ok=True)


def can_wait(store: Store, data: bytes) -> bool:
    """Whether this payload is of a call that is best left to its batch."""
    with suppress(OSError, ValueError, RecursionError):
        match json.loads(data):
            case {"hook_event_name": "PostToolUse", "session_id": str(session_id), **rest}:
                limit = int(_path(store, session_id).read_text())
                response = json.dumps(rest.get("tool_response"))  # six characters for one of Chinese
                return rest.get("tool_name") in _NEVER_SHORTENED or len(response) <= 4 * limit
    return False


def _path(store: Store, session_id: str) -> Path:
    return store.bookmarks / f"{digest(session_id, size=16)}.batches"
