"""One forgetting, from the user's word to the last byte.

The job is on disk before anything is erased, and holds all that is needed to go on: the tombstones, and the
edits to other sessions. So it does not matter what has gone by the time that it is taken up again.
"""

import shutil
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import partial
from pathlib import Path

from evolve.errors import DamagedLog
from evolve.events import DECISIONS, Erasure, Event, Verdict
from evolve.files import sync
from evolve.ids import digest
from evolve.learning.lessons.mutations import mutations_of
from evolve.log import records, rescue, rewriting
from evolve.log.log import Log
from evolve.log.tombstones import Tombstones
from evolve.upkeep import skill_files
from evolve.upkeep.catalogue import Catalogue
from evolve.upkeep.forgetting import backups, derived, elsewhere, quotations, tracing
from evolve.upkeep.forgetting.choosing import Families, readable
from evolve.upkeep.forgetting.job import ErasingJob
from evolve.upkeep.forgetting.report import ErasingReport

Purge = Callable[[Collection[str]], Collection[Path]]
"""Copies the tables without these sessions, and returns the new files. Without one, all must be rebuilt."""


def preview(
    log: Log, families: Families, sessions: Sequence[str], also: ErasingJob | None = None
) -> ErasingReport:
    """What `forget` would do. The log is not written."""
    job = deepcopy(also) or ErasingJob()
    outcome = tracing.take_on(log, families, sessions, job)
    tracing.trace(log, families, job, outcome)
    return outcome


def forget(
    log: Log,
    families: Families,
    sessions: Sequence[str],
    also: ErasingJob | None = None,
    purge: Purge | None = None,
) -> ErasingReport:
    """`also` has the tombstones of another log."""
    with _alone(log):
        job = ErasingJob.unfinished(log.tombstones)
        if also:
            job.stones |= also.stones
            job.marks += also.marks
        outcome = tracing.take_on(log, families, sessions, job)
        job.save(log.tombstones)
        _carry_out(log, job, outcome, purge)
    return outcome


def finish(log: Log) -> ErasingReport | None:
    """Take up a job that was cut short, if there is one."""
    if not log.tombstones.unfinished.exists():
        return None
    outcome = ErasingReport()
    with _alone(log):
        if log.tombstones.unfinished.exists():  # else it was under way
            _carry_out(log, ErasingJob.unfinished(log.tombstones), outcome)
    return outcome


def follow(backup: Log, tombstones: Tombstones) -> list[str]:
    """Have a store's earlier log forget all that the store has. Returns the sessions that go."""
    job = elsewhere.news(backup.tombstones, tombstones, same_store=True)
    if not (job.stones or job.marks or backup.tombstones.unfinished.exists()):
        return []
    families = Families(backup)
    return forget(backup, families, elsewhere.meant(backup, families, job), job).sessions


@contextmanager
def _alone(log: Log) -> Iterator[None]:
    """Agents go on writing. The doctor, sealing, the tables, the index and the user's decisions wait."""
    lock = log.store.lock
    with lock("doctor"), lock("seal"), lock("projections"), lock("search"), lock("decisions"):
        log.check_format()
        yield


def _carry_out(log: Log, job: ErasingJob, outcome: ErasingReport, purge: Purge | None = None) -> None:
    store, stones = log.store, log.tombstones
    log.tombstones.add_spares()
    for part in job.marks:
        log.tombstones.add("marks", part)
    log.tombstones.add("sessions", job.stones)
    shutil.rmtree(store.lessons, ignore_errors=True)  # so that no further session is shown them
    rewriting.remove_hot_files(log)
    damage = _hand_over(log, job)
    Catalogue(log).drop(job.handovers)

    families = Families(log)
    known, catalogue = tracing.trace(log, families, job, outcome), families.catalogue
    job.handovers = job.handovers if damage else {}
    job.save(log.tombstones)
    log.tombstones.add("marks", job.marks[-1])
    damage += rewriting.rewrite_segments(log, job.edits)
    for session, edits in job.edits.items():
        with _noting(damage):
            _rewrite_tail(log, session, edits, known)
    _rewrite_rescued(log, known)
    _withdraw(log, outcome.skills)

    changed = {*job.sessions, *job.edits, *outcome.handed_over, *catalogue.damaged}
    catalogue.drop(changed)
    untouched = [store.snapshot(session) for session in log.sessions().keys() - changed] if purge else []
    derived.drop_projections(store, {store.catalogue, *untouched, *(purge(changed) if purge else ())})
    derived.clear_runs(log, known)
    backups.remove_scratch(store)
    for path in map(Path, list(outcome.backups)):
        for why in backups.erase_in(path, changed, stones.names(), partial(follow, tombstones=stones)):
            outcome.backups.remove(str(path))
            outcome.unreached.append(why)
    with _noting(damage):
        rewriting.remove_unnamed(log)
    if damage:
        raise DamagedLog(
            f"the erasing is not finished, because {damage[0]}. Run `evolve doctor --repair`, then this again"
        )
    log.tombstones.unfinished.unlink()
    sync(log.tombstones.folder)


@contextmanager
def _noting(damage: list[str]) -> Iterator[None]:
    try:
        yield
    except DamagedLog as error:
        damage.append(str(error))


def _hand_over(log: Log, job: ErasingJob) -> list[str]:
    """Returns what damage prevented."""
    edits = {session: handover.edits for session, handover in job.handovers.items()}
    damage = rewriting.rewrite_segments(log, edits) if edits else []
    for session, handover in job.handovers.items():
        with _noting(damage):
            log.append(session, handover.events)
            _rewrite_tail(log, session, handover.edits)
    return damage


def _rewrite_tail(log: Log, session: str, edits: dict[str, Event], known: Collection[str] = ()) -> None:
    """With the `known` marks, also what the session has made of its quotations since they were traced."""
    stream = log.stream(session)
    with stream.locked():
        events = stream.read()
        later = tracing.further(session, events, known, edits) if known else {}
        rewriting.rewrite_lines(log, stream.path, session, later | edits)
        stream = log.stream(session)
        stream.read()
        if session != DECISIONS:
            stream.write([Erasure(id=f"@{stream.cursor.offset}", at=time.time_ns() // 1_000_000)])
    stream.sync()


def _rewrite_rescued(log: Log, known: Collection[str]) -> None:
    for session, found in rescue.rescued(log).items():
        events = {event.id: event for event in readable(log, session)}
        for record in found:
            with suppress(DamagedLog):
                event = records.decode(log.blobs.whole(record))
                events[event.id] = event
        edits = quotations.erased(session, list(events.values()), known)
        rewriting.rewrite_lines(log, rescue.path_of(log, session), session, edits)


def _withdraw(log: Log, skills: Collection[str]) -> None:
    """A skill without its text is neither in force nor waiting, and no rollback brings it back."""
    now, verdicts, decisions = time.time_ns() // 1_000_000, [], log.read(DECISIONS) if skills else []
    for path, written in skill_files.untouched(decisions):
        if written.mutation_id in skills:
            skill_files.remove(path)
    for name, mutation in mutations_of(decisions).items():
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
