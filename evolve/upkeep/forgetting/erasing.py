"""One forgetting, from the user's word to the last byte.

The job is on disk before anything is erased, and holds all that is needed to go on: the tombstones, and the
edits to other sessions. So it does not matter what has gone by the time that it is taken up again.
"""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import msgspec
from msgspec import Struct

from evolve.errors import DamagedLog
from evolve.events import DECISIONS, ERASED, Erasure, Event, Proposal, Verdict
from evolve.files import sync, write_atomically
from evolve.ids import digest
from evolve.learning.lessons import published
from evolve.learning.lessons.mutations import mutations_of
from evolve.log import rewriting
from evolve.log.log import Log
from evolve.log.tombstones import Tombstone
from evolve.upkeep.forgetting import derived, marks, quotations
from evolve.upkeep.forgetting.choosing import Families, readable


class ErasingJob(Struct):
    stones: set[Tombstone] = set()
    marks: list[list[str]] = []
    """Each list becomes a file."""
    edits: dict[str, dict[str, Event]] = {}
    """By session and id, what takes the place of each event that held a quotation."""


class ErasingReport(Struct):
    sessions: list[str] = []
    events: int = 0
    experiences: list[str] = []
    """Those that the sessions were evidence for."""
    skills: list[str] = []
    """The ids of the mutations that were drafted from those."""
    quotations: dict[str, int] = {}
    """By session that stays, the events that lose some text."""
    forks: list[str] = []
    """The relatives that stay."""
    unreached: list[str] = []


def preview(log: Log, families: Families, sessions: Sequence[str]) -> ErasingReport:
    """What `forget` would do. Nothing is written."""
    job, outcome = ErasingJob(), ErasingReport()
    _take_on(log, families, sessions, job, outcome)
    _trace(log, job, outcome)
    return outcome


def forget(
    log: Log, families: Families, sessions: Sequence[str], also: ErasingJob | None = None
) -> ErasingReport:
    """`also` has the tombstones of another store."""
    with _alone(log):
        job, outcome = _saved(log), ErasingReport()
        if also:
            job.stones |= also.stones
            job.marks += also.marks
        _take_on(log, families, sessions, job, outcome)
        _save(log, job)
        _carry_out(log, job, outcome)
    return outcome


def finish(log: Log) -> ErasingReport | None:
    """Take up a job that was cut short, if there is one."""
    if not log.tombstones.unfinished.exists():
        return None
    outcome = ErasingReport()
    with _alone(log):
        if log.tombstones.unfinished.exists():  # else it was under way
            _carry_out(log, _saved(log), outcome)
    return outcome


@contextmanager
def _alone(log: Log) -> Iterator[None]:
    """Agents go on writing. The doctor, sealing, the tables and the user's decisions wait."""
    lock = log.store.lock
    with lock("doctor"), lock("seal"), lock("projections"), lock("decisions"):
        log.check_format()
        yield


def _saved(log: Log) -> ErasingJob:
    path = log.tombstones.unfinished
    try:
        return msgspec.json.decode(path.read_bytes(), type=ErasingJob) if path.exists() else ErasingJob()
    except (msgspec.DecodeError, ValueError) as error:
        raise DamagedLog(f"{path} cannot be read: {error}. Remove it, and forget again") from None


def _save(log: Log, job: ErasingJob) -> None:
    write_atomically(log.tombstones.unfinished, msgspec.json.encode(job))
    sync(log.store.log)


def _take_on(
    log: Log, families: Families, sessions: Sequence[str], job: ErasingJob, outcome: ErasingReport
) -> None:
    going, found, sources = set(sessions), set[str](), set[str]()
    lessons: dict[str, str] = {}
    taught = {
        experience.experience_id
        for project in published.all_published(log.store).values()
        for experience in project.experiences
        if any(source.session_id in going for source in experience.evidence)
    }
    for session in sessions:
        events, start = readable(log, session), families.starts[session]
        is_copy = families.is_copy(session) and marks.base_name(session) not in going
        job.stones.add(marks.tombstone(session, events, is_copy=is_copy))
        job.edits.pop(session, None)
        found.update(marks.quotable(session, events), marks.copyable(session, events))
        lessons |= marks.taught(events)
        outcome.events += len(events)
        sources.update([start.source] if start and start.source else [])
    taught |= lessons.keys()
    job.marks.append(sorted({*found, *taught, *derived.shown_as(log, lessons.values())}))
    outcome.sessions, outcome.experiences = list(sessions), sorted(taught)
    outcome.forks = families.forks_of(sessions)
    outcome.unreached += [f"{source}: the host's own file" for source in sorted(sources)]


def _trace(log: Log, job: ErasingJob, outcome: ErasingReport) -> set[str]:
    """Adds the edits to the job, also for quotations of quotations. Returns all the marks."""
    named = {}
    for session in sorted(log.sessions().keys() - set(outcome.sessions)):
        try:
            named[session] = derived.named_by(log, session)
        except DamagedLog as error:
            outcome.unreached.append(f"{session}: not searched for quotations, because {error}")
    outcome.unreached += [f"{path}: too damaged to tell whose it is" for path in log.unreadable]
    outcome.unreached += [
        f"{path}: a backup, or files set aside" for path in sorted(log.store.backups.glob("*"))
    ]

    first = {mark for part in job.marks for mark in part}
    known, fresh, earlier = set(first), first, dict(job.edits)
    while fresh:
        sought, fresh = fresh, set()
        for session, names in named.items():
            if session == DECISIONS or session in earlier or not sought.isdisjoint(names):
                edits = earlier.get(session, {})
                if edits := edits | _further(session, log.read(session), known, edits):
                    job.edits[session] = edits
                    fresh |= {*marks.quotable(session, edits.values()), *_skills(edits)} - known
        known |= fresh
    job.marks.append(sorted(known - first))
    outcome.quotations = {session: len(edits) for session, edits in sorted(job.edits.items())}
    outcome.skills = _skills(job.edits.get(DECISIONS, {}))
    return known


def _further(
    session: str, events: list[Event], known: Collection[str], edits: dict[str, Event]
) -> dict[str, Event]:
    return quotations.erased(session, [edits.get(event.id, event) for event in events], known, edits)


def _skills(edits: dict[str, Event]) -> list[str]:
    return [event.id for event in edits.values() if isinstance(event, Proposal) and event.text == ERASED]


def _carry_out(log: Log, job: ErasingJob, outcome: ErasingReport) -> None:
    for part in job.marks:
        log.tombstones.add("marks", part)
    log.tombstones.add("sessions", job.stones)
    derived.drop_projections(log.store)  # so that no further session is shown its lessons
    rewriting.remove_hot_files(log)

    known = _trace(log, job, outcome)
    _save(log, job)
    log.tombstones.add("marks", job.marks[-1])
    damage = rewriting.rewrite_segments(log, job.edits)
    for session, edits in job.edits.items():
        try:
            _rewrite_tail(log, session, known, edits)
        except DamagedLog as error:
            damage.append(str(error))
    _withdraw(log, outcome.skills)
    derived.drop_projections(log.store)  # snapshots and bookmarks that were saved meanwhile
    derived.clear_runs(log, known)
    try:
        rewriting.remove_unnamed(log)
    except DamagedLog as error:
        damage.append(str(error))
    if damage:
        raise DamagedLog(
            f"the erasing is not finished, because {damage[0]}. Run `evolve doctor --repair`, then this again"
        )
    log.tombstones.unfinished.unlink()
    sync(log.tombstones.folder)


def _rewrite_tail(log: Log, session: str, known: Collection[str], edits: dict[str, Event]) -> None:
    """Also what the session has made of its quotations since they were traced."""
    stream = log.stream(session)
    with stream.locked():
        edits = _further(session, stream.read(), known, edits) | edits
        rewriting.rewrite_hot_file(log, session, edits)
        stream = log.stream(session)
        stream.read()
        if session != DECISIONS:
            stream.write([Erasure(id=f"@{stream.cursor.offset}", at=time.time_ns() // 1_000_000)])
    stream.sync()


def _withdraw(log: Log, skills: Collection[str]) -> None:
    """A skill without its text is neither in force nor waiting, and no rollback brings it back."""
    now, verdicts = time.time_ns() // 1_000_000, []
    for name, mutation in mutations_of(log.read(DECISIONS) if skills else ()).items():
        if name in skills and mutation.status not in ("rejected", "rolled_back"):
            verdicts.append(
                Verdict(
                    id="dec_" + digest(str(now), name),
                    at=now,
                    mutation_id=name,
                    verdict="rolled_back" if mutation.approval else "rejected",
                )
            )
    if verdicts:
        log.append(DECISIONS, verdicts)
