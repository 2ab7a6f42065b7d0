"""Whether one `lcm_grep` brings back something that a context lacked."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import structs

from evolve.bench.replay.recording import Recording
from evolve.context.quoting import inert
from evolve.events import START, SessionStarted
from evolve.log.log import Log
from evolve.projections.build.projector import Projector
from evolve.projections.connections import Connection
from evolve.projections.search.scanning import scan
from evolve.projections.search.stored_history import StoredHistory
from evolve.recall.history import Hits, Query, Reach
from evolve.recall.tools import Recall
from evolve.settings import Evolution, Settings

_SESSION = "replayed"
_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)
_SPECIAL = re.compile(r"[\\.+*?()|\[\]{}^$]")

Recovers = Callable[[str, int, Settings], bool]
"""Takes the text, and the place in the recording of the request that searches for it."""


def _time(place: int) -> datetime:
    return _EPOCH + timedelta(seconds=place)


class _Earlier(StoredHistory):
    """The history as it was at one place in the recording."""

    def __init__(self, projector: Projector, connection: Connection, place: int) -> None:
        super().__init__(projector)
        self._connection, self._place = connection, place

    def search(self, query: Query, reach: Reach | None) -> Hits:
        return scan(self._connection, structs.replace(query, before=_time(self._place)), reach)


@contextmanager
def searching(recorded: Recording) -> Iterator[Recovers]:
    """Stores the recording in a scratch store, where each message's time is its place."""
    events = [
        structs.replace(event, after=None, at=int(_time(place).timestamp()) * 1000)
        for place, event in enumerate(recorded.events)
    ]
    with TemporaryDirectory(prefix="evolve-bench-") as scratch:
        log = Log(Path(scratch))
        log.append(_SESSION, [SessionStarted(id=START, host="bench"), *events])
        projector = Projector(log, Settings(evolution=Evolution(enabled=False)), lambda _: None)
        with projector.reading() as connection:

            def recovers(text: str, place: int, settings: Settings) -> bool:
                history = _Earlier(projector, connection, place)
                recall = Recall(history, Reach(_SESSION, None), settings, None)
                found = recall.call("lcm_grep", {"pattern": _SPECIAL.sub(r"\\\g<0>", text)})
                return not found.startswith("Error:") and inert(text) in found

            yield recovers
