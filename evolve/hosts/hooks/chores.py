"""What no hook waits for: summaries and mining, in a process that is left to finish by itself."""

import sys
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from evolve import config
from evolve.errors import EvolveError
from evolve.hosts.hooks import bookmark, key_facts
from evolve.hosts.hooks.following import HookStore, following
from evolve.hosts.hooks.payload import Source
from evolve.log.log import Log
from evolve.memory import OpenStore

_BOOKMARK_SECONDS = 30 * 24 * 3600


class Chores(msgspec.Struct):
    home: str
    source: Source
    mine: bool

    def detach(self) -> None:
        import subprocess

        # Claude Code waits for whoever holds the hook's output, and Ctrl-C reaches its whole group.
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, msgspec.json.encode(self).decode()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
        )

    def run(self) -> None:
        home = Path(self.home)
        store = HookStore(Log(home), config.load(home))
        # A subagent's last lines may be written after its last hook.
        for source in [self.source, *(self.source.subagents() if self.mine else ())]:
            if store.keeps(source):
                with suppress(EvolveError), following(store, source) as followed:  # the next hook tells
                    key_facts.build(followed.session.driver)
        if self.mine:
            _mine(store)


def _mine(store: HookStore) -> None:
    whole = OpenStore(store.log, store.settings, None)
    whole.task_ended()
    whole.wait()
    for path in bookmark.folder(store.log.home).glob("*"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _BOOKMARK_SECONDS:
                path.unlink()


if __name__ == "__main__":
    msgspec.json.decode(sys.argv[1], type=Chores).run()
