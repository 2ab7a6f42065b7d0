"""How a hook and the `evolve mcp` of the same host's process find each other, through their store."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from evolve.files import write_atomically
from evolve.store.layout import Store


class ServerSign:
    """There from when the server has listed its tools until it ends."""

    def __init__(self, store: Store) -> None:
        self._path = store.server_sign(os.getpid())

    def put_up(self) -> None:
        with suppress(OSError):
            if not self._path.exists():
                write_atomically(self._path, b"", durable=False)

    def take_down(self) -> None:
        with suppress(OSError):
            self._path.unlink()

    def caller(self) -> str:
        """The session that a hook last introduced, if any."""
        with suppress(OSError, ValueError):
            return self._path.read_text("utf-8")
        return ""


def is_served(store: Store, hook: int) -> bool:
    return any(_signs(store, hook))


def introduce(store: Store, hook: int, session: str) -> None:
    """Claude Code does not tell a server which session calls it."""
    for sign in _signs(store, hook):
        write_atomically(sign, session.encode(), durable=False)


def _signs(store: Store, hook: int) -> Iterator[Path]:
    """Of the servers that were started by the same host as the process `hook`."""
    if not (signs := store.server_signs()):
        return
    import psutil

    above = {process.pid for process in psutil.Process(hook).parents()}
    for pid, sign in signs.items():
        try:
            process = server = psutil.Process(pid)
            while process and "mcp" in process.cmdline():  # a launcher, such as uvx, may stand in between
                process = process.parent()
        except psutil.NoSuchProcess:  # it was killed
            sign.unlink(missing_ok=True)
        except psutil.Error:
            continue
        else:
            if process and process is not server and process.pid in above:
                yield sign
