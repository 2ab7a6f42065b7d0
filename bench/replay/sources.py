"""Where recordings come from. Nothing here writes."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from evolve.bench.replay.recording import Recording, recording
from evolve.errors import DamagedLog, InvalidInput, NewerFormat
from evolve.events import DECISIONS
from evolve.formats.transcripts.transcript import Problem
from evolve.importing.reader import transcripts
from evolve.log.log import Log
from evolve.store.layout import home_of

OnWarning = Callable[[str], None]


def from_paths(paths: Sequence[Path], warn: OnWarning) -> Iterator[Recording]:
    """Transcripts, folders of them, and folders that are a store."""

    def report(problem: Problem) -> None:
        if problem.level == "error":
            raise InvalidInput(str(problem))
        if problem.level == "warning":
            warn(str(problem))

    stores = {path: home for path in paths if (home := home_of(path))}
    for store in stores.values():
        yield from from_store(Log(store), warn)
    for transcript in transcripts([path for path in paths if path not in stores], report):
        yield recording(transcript.session_id, transcript.events)


def from_store(log: Log, warn: OnWarning, sessions: Sequence[str] = ()) -> Iterator[Recording]:
    """These sessions, or else all."""
    for session in sessions or [name for name in log.sessions() if name != DECISIONS]:
        try:
            yield recording(session, log.read(session))
        except (DamagedLog, NewerFormat) as error:
            warn(f"{session} is left out: {error}")
