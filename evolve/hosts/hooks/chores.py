"""What no hook waits for: summaries and mining, in a process that is left to finish by itself."""

import sys
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from evolve import config
from evolve.errors import EvolveError
from evolve.hosts.hooks.following import following, is_stored
from evolve.hosts.hooks.payload import TranscriptFile
from evolve.log.log import Log
from evolve.memory import Memory
from evolve.models import guarded

_BOOKMARK_SECONDS = 30 * 24 * 3600


class Chores(msgspec.Struct):
    home: str
    source: TranscriptFile
    mine: bool

    def command(self) -> list[str]:
        return [sys.executable, "-P", "-m", __name__, msgspec.json.encode(self).decode()]

    def run(self) -> None:
        home = Path(self.home)
        memory = Memory(Log(home), config.load(home), upkeep=False)
        ended = None
        # A subagent's last lines may be written after its last hook.
        for source in [self.source, *(self.source.subagents() if self.mine else ())]:
            if is_stored(memory, source):
                with suppress(EvolveError), following(memory, source) as (session, _):  # the next hook tells
                    ended = ended or session.id
                    session.summarise()
        if self.mine:
            _mine(memory, ended)


def _mine(memory: Memory, ended: str | None) -> None:
    with Memory(memory.log, memory.settings, guarded(memory.settings)) as patient:
        patient.task_ended(ended)
        patient.await_model(memory.settings.endpoint.timeout)
    for path in memory.log.store.bookmarks.glob("*"):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - _BOOKMARK_SECONDS:
                path.unlink()


if __name__ == "__main__":
    msgspec.json.decode(sys.argv[1], type=Chores).run()
