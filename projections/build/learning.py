"""The fold from one session's events to the rows of its corrections and lessons."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from functools import partial

import msgspec
from msgspec import Struct, field

from evolve.events import Event
from evolve.folds.order import Arranged
from evolve.folds.timeline import Moment, Timeline
from evolve.learning.findings import Corrected, Lesson
from evolve.learning.learner import Learner
from evolve.projections.build.rows import still_open
from evolve.projections.tables import CorrectionRow, LessonRow, TableRow
from evolve.settings import Settings
from evolve.workers.beside import beside

_PIECE_BYTES = 2 * 2**20
"""Sent to another process at a time. With less it would wait, as the sending thread seldom has a turn."""


class LearningFold(Struct):
    """It needs nothing of the other rows, so it can run apart from them."""

    session: str
    settings: Settings | None
    """Without them, it learns nothing."""
    learner: Learner = field(default_factory=Learner)
    settled: int = 0
    """Rows with a lower `seq` are in the tables already."""
    rows: list[LessonRow] = []
    corrections: dict[int, CorrectionRow] = {}

    def add(self, moment: Moment) -> None:
        if self.settings and (findings := self.learner.add(moment, self.settings)):
            self._found(findings)

    def finish(self) -> list[TableRow]:
        self._found(self.learner.finish(self.settings) if self.settings else ())
        return [*self.rows, *self.corrections.values()]

    def beside(self, arranged: Arranged, end: int) -> AbstractContextManager[Callable[[], "LearningFold"]]:
        """What it becomes by taking a session's events up to `end`, worked out in another process."""

        def pieces() -> Iterator[bytes]:
            lines, encoder = bytearray(), msgspec.json.Encoder()
            for event in arranged.events[:end]:
                encoder.encode_into(event, lines, -1)
                lines += b"\n"
                if len(lines) >= _PIECE_BYTES:
                    yield bytes(lines)
                    lines.clear()
            yield bytes(lines)

        return beside(partial(_folded, self, arranged.abandoned, arranged.missing), pieces)

    def _found(self, findings: Iterable[Corrected | Lesson]) -> None:
        session = self.session
        for found in findings:
            seq = still_open(found.seq, self.settled)
            if isinstance(found, Corrected):
                self.corrections[seq] = CorrectionRow(session, seq, found.text, found.explicit, found.cue)
            else:
                self.rows.append(LessonRow(session, seq, found.project, msgspec.msgpack.encode(found)))


def _folded(
    fold: LearningFold, abandoned: set[str], missing: set[str], pieces: Iterable[bytes]
) -> LearningFold:
    timeline = Timeline()
    for events in map(msgspec.json.Decoder(Event).decode_lines, pieces):
        for moment in list(timeline.walk(Arranged(events, abandoned, missing))):  # quicker than in turns
            fold.add(moment)
    return fold
