"""Stores transcripts in the log."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from datetime import datetime
from functools import partial
from pathlib import Path

from msgspec import Struct, structs

from evolve.errors import EvolveError
from evolve.events import SessionStarted
from evolve.folds.matching import nodes_of
from evolve.formats.transcripts.transcript import Problem, Transcript
from evolve.importing import places
from evolve.importing.forks import Forks
from evolve.importing.lists import Lists
from evolve.importing.reader import Reader
from evolve.importing.seen import Seen, SeenSession
from evolve.importing.stored import Stored
from evolve.log.log import Log
from evolve.settings import matches
from evolve.upkeep.forgetting.report import ErasingReport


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
    forgotten_there: list[str] = []
    """Those that stay, for want of the user's yes."""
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
    excluded: Callable[[str], Sequence[str]] = lambda _: ()
    """For a host, the patterns of its plugin's own settings."""
    consent: Callable[[ErasingReport], bool] = lambda _: False
    """Whether to erase here what a merged store has forgotten."""

    def leave_out(
        self,
        session: str,
        start: SessionStarted,
        last_active: Callable[[], float],
        report: ImportReport,
        *,
        named: bool = True,
    ) -> bool:
        """Whether to, in which case the report counts it."""
        theirs = self.excluded(start.host)
        # An agent's session whose key is lost may be one of those, unless the user points at its file.
        may_be_theirs = theirs and start.agent and not start.key and not named
        if self.since and last_active() < self.since.timestamp():
            report.older += 1
        elif may_be_theirs or matches([*self.ignore, *theirs], session, start.key):
            report.ignored += 1
        else:
            return False
        return True


def import_paths(
    log: Log, paths: Iterable[Path], options: ImportOptions | None = None, report: ImportReport | None = None
) -> ImportReport:
    options, report = options or ImportOptions(), report or ImportReport()
    files = places.files_under(map(Path, paths), report.problems.append)
    # Which session a transcript is depends on what is stored, so imports take turns.
    with nullcontext() if options.dry_run or not files else log.store.lock("import"):
        importer = _Importer(Stored(log, options.dry_run), report, options)
        for done, (path, named) in enumerate(files.items(), 1):
            importer.read(path, named=named)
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

    def __init__(self, store: Stored, report: ImportReport, options: ImportOptions) -> None:
        self._store, self._report, self._options = store, report, options
        self._forks, self._lists, self._seen = Forks(store), Lists(store), Seen(store)
        self._reader = Reader(report.problems.append)
        self._waiting: list[tuple[Transcript, Path, SeenSession]] = []

    @property
    def full(self) -> bool:
        return self._report.reached(self._options.limit)

    def read(self, path: Path, *, named: bool) -> None:
        options, report = self._options, self._report
        if (file := self._seen.unchanged(path)) and (file.sessions or not named):
            report.problems += [
                Problem(path, at, why, "note" if note else "warning") for at, why, note in file.remarks
            ]
            for seen in file.sessions:
                report.unchanged += not options.leave_out(
                    seen.name, seen.start, partial(float, seen.last_active), report, named=named
                )
            return
        if self._waiting and self._waiting[-1][1].parent != path.parent:
            self._import_forks()
        file, earlier = self._seen.reading(path), len(report.problems)
        for transcript in self._reader.read(path, named=named):
            start = transcript.start
            file.sessions.append(
                seen := SeenSession(transcript.session_id, start, _last_active(transcript, path))
            )
            if not options.leave_out(seen.name, start, partial(float, seen.last_active), report, named=named):
                transcript.events[0] = structs.replace(start, project=options.project or start.project)
                self._import(transcript, path, seen, may_wait=True)
            if self.full:
                return
        file.remarks = [(p.line, p.reason, p.level == "note") for p in report.problems[earlier:]]
        if not file.sessions and not all(note for _, _, note in file.remarks):
            file.state = ()  # it may have been unreadable only for now

    def finish(self) -> None:
        self._import_forks()
        if not self._options.dry_run:
            self._seen.save(problem.path for problem in self._report.problems if problem.level == "error")

    def _import_forks(self) -> None:
        waiting, self._waiting = self._waiting, []
        for fork in sorted(waiting, key=lambda fork: fork[0].start.at or 0):
            self._import(*fork, may_wait=False)

    def _import(self, transcript: Transcript, path: Path, seen: SeenSession, *, may_wait: bool) -> None:
        if self.full:
            return
        report = self._report
        try:
            if transcript.keyless and (known := self._lists.stored_as(transcript, path)):
                transcript.session_id, transcript.former_id = known, None
            if not (plan := self._store.forgotten.plan(transcript, self._store.read, self._forks)):
                report.forgotten += 1
                return
            if may_wait and plan.is_new and plan.start.relation == "fork":
                self._waiting.append((transcript, path, seen))
                return
            added = self._store.append(plan.session_id, plan.events) if plan.events else 0
        except EvolveError as error:
            report.problems.append(Problem(path, None, f"{transcript.session_id}: {error}", "error"))
            return
        self._lists.take(plan.session_id)
        seen.stored_as = plan.session_id
        if not added:
            report.unchanged += 1
            return
        self._forks.note(plan.session_id, plan.start, plan.events)
        report.events += added
        report.sessions += plan.is_new
        report.grown += not plan.is_new
        if plan.is_new and plan.session_id != transcript.session_id and not transcript.keyless:
            report.renamed[plan.session_id] = str(path)
