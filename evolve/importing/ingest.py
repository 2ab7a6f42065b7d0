"""Stores transcripts in the log."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import nullcontext, suppress
from datetime import datetime
from functools import partial
from pathlib import Path

from msgspec import Struct, structs

from evolve.errors import EvolveError
from evolve.events import Event, SessionStarted
from evolve.folds.matching import nodes_of
from evolve.folds.order import Node
from evolve.formats.transcripts.transcript import Problem, Transcript
from evolve.importing import places
from evolve.importing.forgotten import ForgottenFilter
from evolve.importing.forks import Forks
from evolve.importing.reader import Reader
from evolve.log.log import Log
from evolve.settings import matches


class ImportReport(Struct):
    sessions: int = 0
    """That the log did not have."""
    events: int = 0
    """That the log did not have, in new and in grown sessions."""
    grown: int = 0
    unchanged: int = 0
    older: int = 0
    """Sessions that ended before `since`."""
    ignored: int = 0
    forgotten: int = 0
    """Sessions that were left out because they have a tombstone."""
    erased: list[str] = []
    """The sessions here that a merged store had forgotten."""
    renamed: dict[str, str] = {}
    """New sessions whose id another session has, each with the file that it came from."""
    problems: list[Problem] = []

    @property
    def failed(self) -> bool:
        return any(problem.level == "error" for problem in self.problems)

    def reached(self, limit: int | None) -> bool:
        return limit is not None and self.sessions + self.grown >= limit


class ImportOptions(Struct, frozen=True):
    dry_run: bool = False
    since: datetime | None = None
    limit: int | None = None
    """Stop once so many sessions are added or grown."""
    project: str | None = None
    ignore: Sequence[str] = ()
    """Patterns for sessions' ids and keys."""
    progress: Callable[[int, int], None] | None = None
    """It is told how many files or sessions are done, and of how many."""

    def leave_out(
        self, session: str, start: SessionStarted, last_active: Callable[[], float], report: ImportReport
    ) -> bool:
        """Whether to, in which case the report counts it."""
        if self.since and last_active() < self.since.timestamp():
            report.older += 1
        elif matches(self.ignore, session, start.key):
            report.ignored += 1
        else:
            return False
        return True


def import_paths(
    log: Log, paths: Iterable[Path], options: ImportOptions | None = None, report: ImportReport | None = None
) -> ImportReport:
    options, report = options or ImportOptions(), report or ImportReport()
    files = places.files_under(map(Path, paths), report.problems.append)
    reader = Reader(report.problems.append)
    importer = _Importer(Stored(log, options.dry_run), report, options.limit)
    # Which session a transcript is depends on what is stored, so imports take turns.
    with nullcontext() if options.dry_run or not files else log.store.lock("import"):
        for done, (path, named) in enumerate(files.items(), 1):
            for transcript in reader.read(path, named=named):
                start, last_active = transcript.start, partial(_last_active, transcript, path)
                if not options.leave_out(transcript.session_id, start, last_active, report):
                    transcript.events[0] = structs.replace(start, project=options.project or start.project)
                    importer.offer(transcript, path)
                if importer.full:
                    return report
            if options.progress:
                options.progress(done, len(files))
        importer.finish()
    return report


def _last_active(transcript: Transcript, path: Path) -> float:
    return max(node.at or 0 for node in nodes_of(transcript.events)) / 1000 or path.stat().st_mtime


class _Importer:
    """A new fork waits for the rest of its folder, so that its parent gets to keep what they share."""

    def __init__(self, store: "Stored", report: ImportReport, limit: int | None) -> None:
        self._store = store
        self._forks = Forks(store)
        self._report = report
        self._limit = limit
        self._waiting: list[tuple[Transcript, Path]] = []

    @property
    def full(self) -> bool:
        return self._report.reached(self._limit)

    def offer(self, transcript: Transcript, path: Path) -> None:
        if self._waiting and self._waiting[-1][1].parent != path.parent:
            self.finish()
        self._import(transcript, path, may_wait=True)

    def finish(self) -> None:
        waiting, self._waiting = self._waiting, []
        for transcript, path in sorted(waiting, key=lambda fork: fork[0].start.at or 0):
            self._import(transcript, path, may_wait=False)

    def _import(self, transcript: Transcript, path: Path, *, may_wait: bool) -> None:
        if self.full:
            return
        report = self._report
        try:
            if not (plan := self._store.forgotten.plan(transcript, self._store.read, self._forks)):
                report.forgotten += 1
                return
            if may_wait and plan.is_new and plan.start.relation == "fork":
                self._waiting.append((transcript, path))
                return
            added = self._store.append(plan.session_id, plan.events) if plan.events else 0
        except EvolveError as error:
            report.problems.append(Problem(path, None, f"{transcript.session_id}: {error}", "error"))
            return
        if not added:
            report.unchanged += 1
            return
        self._forks.note(plan.session_id, plan.start, plan.events)
        report.events += added
        report.sessions += plan.is_new
        report.grown += not plan.is_new
        if plan.is_new and plan.session_id != transcript.session_id and not transcript.keyless:
            report.renamed[plan.session_id] = str(path)


class Stored:
    """The log as an import sees it. A dry run keeps what it would have added in memory."""

    def __init__(self, log: Log, dry_run: bool, among: Collection[str] | None = None) -> None:
        """Relatives are looked for `among` these sessions, or else among all."""
        self._log = log
        self.forgotten = ForgottenFilter(log)
        self._among = among
        self._dry_run = dry_run
        self._pending: dict[str, list[Event]] = {}

    def read(self, session: str) -> list[Event]:
        return self._log.read(session) + self._pending.get(session, [])

    def append(self, session: str, events: list[Event]) -> int:
        if not self._dry_run:
            return self._log.append(session, events)
        self._pending.setdefault(session, []).extend(events)
        return len(events)

    # A damaged relative must not fail another session. At worst, their common history is stored twice.

    def starts(self, host: str) -> dict[str, SessionStarted]:
        found = {}
        for session in self._log.sessions() if self._among is None else self._among:
            with suppress(EvolveError):
                if session.startswith(f"{host}:") and (start := self._log.start(session)):
                    found[session] = start
        return found

    def lost(self, start: SessionStarted, nodes: Sequence[Node], family: Iterable[str]) -> list[Node]:
        return self.forgotten.copied(start, nodes, family)

    def nodes(self, session: str) -> list[Node]:
        try:
            return nodes_of(self.read(session))
        except EvolveError:
            return []
