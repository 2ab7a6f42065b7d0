"""Works out an erasing: what goes with some sessions, and which events elsewhere must change."""

from collections.abc import Collection, Sequence

from evolve.events import DECISIONS, ERASED, Event, Message, Proposal, Teaching
from evolve.formats.transcripts.kinship import said_in
from evolve.learning.lessons import published
from evolve.learning.lessons.teachings import experience_of
from evolve.log.log import Log
from evolve.upkeep.forgetting import backups, derived, marks, quotations
from evolve.upkeep.forgetting.choosing import Families
from evolve.upkeep.forgetting.job import ErasingJob
from evolve.upkeep.forgetting.report import ErasingReport
from evolve.upkeep.forgetting.sharing import Shares
from evolve.upkeep.forgetting.traces import RAN_EVOLVE


def take_on(log: Log, families: Families, sessions: Sequence[str], job: ErasingJob) -> ErasingReport:
    """Adds the sessions to the job."""
    going, found, sources = set(sessions), set[str](), set[str]()
    shares, outcome, lessons = Shares(log, families, going), ErasingReport(), dict[str, str]()
    taught = {
        experience.experience_id
        for project in published.all_published(log.store).values()
        for experience in project.experiences
        if any(source.session_id in going for source in experience.evidence)
    }
    for session in sessions:
        events, start = shares.events(session), families.starts[session]
        is_copy = families.is_copy(session) and marks.base_name(session) not in going
        job.stones.add(marks.tombstone(session, events, is_copy=is_copy))
        job.edits.pop(session, None)
        found.update(marks.quotable(session, events), marks.nameable(session))
        found.update(shares.marks(session), marks.listable(session, events))
        lessons |= marks.taught(events)
        taught.update(derived.shown_earlier(log, families.catalogue, events))
        for holder, nodes in shares.held_elsewhere(session).items():
            if holder not in going:
                blanks = {node.id: quotations.blanked(node) for node in nodes if isinstance(node, Message)}
                job.edits[holder] = job.edits.get(holder, {}) | blanks
                lessons |= marks.taught([*events[:1], *nodes])
        outcome.events += len(events)
        sources.update([start.source] if start and start.source else [])
    taught |= lessons.keys()
    job.marks.append(sorted({*found, *taught, *derived.shown_as(log, families.catalogue, lessons.values())}))
    job.handovers |= shares.handovers()
    job.sessions |= going
    outcome.sessions, outcome.experiences = list(sessions), sorted(taught)
    outcome.handed_over = {name: len(said_in(given.events)) for name, given in job.handovers.items()}
    outcome.forks = families.forks_of(sessions)
    outcome.unreached += [f"{source}: the host's own file" for source in sorted(sources)]
    outcome.unreached += [
        f"{start.parent_id}: the original of {session}, whose own messages an import would store"
        for session in sessions
        if (start := families.starts[session])
        and start.relation == "fork"
        and start.parent_id not in families.starts
        and not log.tombstones.cover(start.parent_id)
    ]
    return outcome


def trace(log: Log, families: Families, job: ErasingJob, outcome: ErasingReport) -> set[str]:
    """Adds the edits to the job, also for quotations of quotations. Returns all the marks."""
    catalogue, shares = families.catalogue, Shares(log, families, job.sessions)
    staying = catalogue.catch_up(lambda session: session not in job.sessions).keys()
    damaged = {session: why for session, why in catalogue.damaged.items() if session in staying}
    outcome.unreached += [f"{s}: not searched for quotations, because {why}" for s, why in damaged.items()]
    outcome.unreached += [f"{path}: too damaged to tell whose it is" for path in log.unreadable]

    first = {mark for part in job.marks for mark in part}
    known, fresh, earlier = set(first), first | {RAN_EVOLVE}, dict(job.edits)
    while fresh:
        holding = {session for sessions in catalogue.holding(fresh).values() for session in sessions}
        fresh = set()
        for session in sorted({*holding, *earlier, DECISIONS} & staying - damaged.keys()):
            events, edits = log.read(session), earlier.get(session, {})
            copies = (n for n in shares.copies(session, known) if isinstance(n, Message) and n.text != ERASED)
            edits = {message.id: quotations.blanked(message) for message in copies} | edits
            if edits := edits | further(session, events, known, edits):
                job.edits[session] = edits
                fresh |= {*marks.quotable(session, edits.values()), *_skills(edits), *_stated(edits)} - known
        known |= fresh
    job.marks.append(sorted(known - first))
    outcome.quotations = {session: len(edits) for session, edits in sorted(job.edits.items())}
    outcome.skills = _skills(job.edits.get(DECISIONS, {}))
    outcome.experiences = sorted({*outcome.experiences, *_stated(job.edits.get(DECISIONS, {}))})
    for path in backups.affected(log, catalogue, job.sessions | job.edits.keys()):
        if backups.is_ours(path):
            outcome.backups.append(str(path))
        else:
            outcome.unreached.append(f"{path}: not a backup that evolve made")
    return known


def further(
    session: str, events: list[Event], known: Collection[str], edits: dict[str, Event]
) -> dict[str, Event]:
    return quotations.erased(session, [edits.get(event.id, event) for event in events], known, edits)


def _skills(edits: dict[str, Event]) -> list[str]:
    return [event.id for event in edits.values() if isinstance(event, Proposal) and event.text == ERASED]


def _stated(edits: dict[str, Event]) -> list[str]:
    return [experience_of(event) for event in edits.values() if isinstance(event, Teaching)]
