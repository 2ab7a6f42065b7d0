"""Merges other stores into this one. Nothing is written to them."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from msgspec import structs

from evolve.errors import EvolveError, InvalidInput
from evolve.events import (
    DECISIONS,
    Claim,
    Event,
    Evidence,
    ForeignVerdict,
    Proposal,
    Retraction,
    SessionStarted,
    SkillFile,
    Teaching,
    Unknown,
    Verdict,
)
from evolve.folds.matching import nodes_of
from evolve.formats.transcripts.kinship import as_said
from evolve.formats.transcripts.transcript import Problem
from evolve.ids import digest
from evolve.importing import reconcile, union
from evolve.importing.forks import Forks
from evolve.importing.ingest import ImportOptions, ImportReport
from evolve.importing.stored import Stored
from evolve.log import records
from evolve.log.log import Log
from evolve.store.layout import home_of
from evolve.upkeep.forgetting import backups, elsewhere, erasing, marks, quotations
from evolve.upkeep.forgetting.choosing import Families, last_active, readable


def merge(log: Log, path: Path, options: ImportOptions, report: ImportReport) -> None:
    """`path` is a store or a backup."""
    try:
        with _opened(path) as source, nullcontext() if options.dry_run else log.store.lock("import"):
            _Merge(source, path, log, options, report).run()
    except EvolveError as error:
        report.problems.append(Problem(path, None, str(error), "error"))


@contextmanager
def _opened(path: Path) -> Iterator[Log]:
    if home := home_of(path):
        yield Log(home)
        return
    from evolve.upkeep.backup import restore

    with TemporaryDirectory(prefix="evolve-merge-") as scratch:
        restore(Path(scratch), path)
        yield Log(Path(scratch))


class _Merge:
    def __init__(
        self, source: Log, path: Path, log: Log, options: ImportOptions, report: ImportReport
    ) -> None:
        self._source, self._path, self._log, self._options, self._report = source, path, log, options, report
        self._stored = Stored(log, options.dry_run)
        self._forks = Forks(self._stored)
        self._namesakes: dict[str, list[str]] = defaultdict(list)
        self._paired: set[str] = set()
        self._marks: set[str] = set()
        """Of what the other store has yet to erase."""
        self._renamed: dict[str, tuple[str, dict[str, str]]] = {}
        """For a session there, its id here and those of its events that differ."""

    def run(self) -> None:
        sessions = [session for session in self._source.sessions() if session != DECISIONS]
        for path in self._source.unreadable:
            self._report.problems.append(Problem(path, None, "too damaged to tell whose it is", "error"))
        self._take_tombstones()
        for session in self._log.sessions():
            self._namesakes[marks.base_name(session)].append(session)
        for done, session in enumerate(sessions, 1):
            if self._report.reached(self._options.limit):
                break
            try:
                self._take(session)
            except EvolveError as error:
                self._report.problems.append(Problem(self._path, None, f"{session}: {error}", "error"))
            if self._options.progress:
                self._options.progress(done, len(sessions))
        self._take_decisions()

    def _take_tombstones(self) -> None:
        """Without the user's yes, only those that erase nothing here."""
        log, ours, theirs, report = self._log, self._log.tombstones, self._source.tombstones, self._report
        if theirs.unfinished.exists():
            raise InvalidInput(
                "an erasing was cut short there; `evolve forget --home` with that store ends it"
            )
        self._marks.update(*ours.marks_in(set(ours.files("marks")) - set(theirs.files("marks"))))
        job = elsewhere.news(ours, theirs, same_store=False)
        if not (job.stones or job.marks):
            return
        families = Families(log, saving=not self._options.dry_run)
        dead = elsewhere.meant(log, families, job)
        would = erasing.preview(log, families, dead, job)
        lost = sorted({*dead, *backups.keeping(log, {stone.name for stone in job.stones})})
        would.sessions = lost
        if self._options.dry_run:
            report.erased += lost
        elif not (lost or would.quotations):
            for part in job.marks:
                ours.add("marks", part)
            ours.add("sessions", job.stones)
        elif self._options.consent(would):
            report.erased += lost
            for skill in erasing.forget(log, families, dead, job).skills:
                reason = f"the skill {skill} is erased and withdrawn: it drew on a session forgotten there"
                report.problems.append(Problem(self._path, None, reason))
        else:
            report.forgotten_there += [*lost, *sorted(would.quotations.keys() - set(lost))]

    def _read(self, session: str) -> tuple[list[Event], dict[str, tuple[Event, bytes]]]:
        """Its events less their quotations, and each one as it is stored."""
        stream = self._source.stream(session)
        found = [(records.decode(data := stream.data(record)), data) for record, _ in stream.scan()]
        events = [event for event, _ in found]
        edits = quotations.erased(session, events, self._marks) if self._marks else {}
        return [edits.get(event.id, event) for event in events], {pair[0].id: pair for pair in found}

    def _take(self, source: str) -> None:
        (events, originals), options, report = self._read(source), self._options, self._report
        if not events or not isinstance(start := events[0], SessionStarted):
            raise InvalidInput("it does not open with its session event")
        if options.leave_out(source, start, lambda: last_active(self._source, source), report):
            return
        parent = start.parent_id and self._renamed.get(start.parent_id, (start.parent_id,))[0]
        events[0] = start = structs.replace(start, project=options.project or start.project, parent_id=parent)
        if (session := self._session_for(source, events)) is None:
            report.forgotten += 1
            return
        stream = self._log.stream(session)
        with nullcontext() if options.dry_run else stream.locked():
            ours = self._stored.read(session) if options.dry_run else stream.read()
            united = union.unite(source, self._own_part(session, events, ours), session, ours)
            if options.dry_run:
                self._stored.append(session, list(united.added.values()))
            else:
                stream.write(
                    [
                        _as_stored(event, *originals[id]) if id in originals else event
                        for id, event in united.added.items()
                    ]
                )
        stream.sync()
        self._paired.add(session)
        self._renamed[source] = session, {old: new for old, new in united.names.items() if old != new}
        added = list(united.added.values())
        report.events += len(added)
        report.unchanged += not added
        report.grown += bool(added and ours)
        if added:
            first = (ours or added)[0]
            self._forks.note(session, first if isinstance(first, SessionStarted) else start, added)
        if added and not ours:
            report.sessions += 1
            self._namesakes[marks.base_name(session)].append(session)
            if session != source:
                report.renamed[session] = str(self._path)

    def _session_for(self, source: str, events: list[Event]) -> str | None:
        """The one that is this conversation, or else a free id. None if it has been forgotten."""
        base, cover = marks.base_name(source), self._log.tombstones.cover
        partings = {}
        for session in sorted(self._namesakes[base], key=lambda name: name != source):
            if session in self._paired:  # what the other store keeps apart stays apart
                partings[session] = ""
                continue
            ours = self._stored.read(session)
            parting = union.parting(self._own_part(session, events, ours), ours)
            if parting is None or (session == source and _are_parts(events, ours)):
                return session
            partings[session] = parting
        session = source
        if source in partings or (cover(source) and not marks.is_unique(base)):
            session = f"{base}~{digest(source, partings.get(source) or marks.opening(events), size=5)}"
        gone = self._stored.forgotten
        return None if gone.has(session, events) or gone.recognises(source, events) else session

    def _own_part(self, session: str, events: list[Event], ours: list[Event]) -> list[Event]:
        """Less what a relative holds here. If one holds it in the other store, it is left out already."""
        start = events[0]
        assert isinstance(start, SessionStarted)
        placed = (self._placed(session, e, events, ours) if isinstance(e, Claim) else [e] for e in events)
        events = as_said(list({event.id: event for part in placed for event in part}.values()))
        if not ours:
            own = self._forks.own_part(session, start, events)
            return own if len(own) == len(events) or reconcile.has_own_part(own) else []
        stored = ours[0] if isinstance(ours[0], SessionStarted) else start
        return [start, *self._forks.rest_of(session, stored, events[1:], nodes_of(ours), start.inherited)]

    def _placed(self, session: str, claim: Claim, events: list[Event], ours: list[Event]) -> list[Event]:
        """Here another of its forks may hold those messages."""
        start = events[0]
        assert isinstance(start, SessionStarted)
        ids = set(claim.events)
        claimed = [node for node in nodes_of(readable(self._source, claim.holder)) if node.id in ids]
        found = self._forks.claims(session, start, [*claimed, *nodes_of(events)])
        moved = (c for first, c in found.items() if first in ids and c.holder != claim.holder)
        kept = [claim] if self._holds_here(claim, ours) else []
        return [*(structs.replace(other, follows=claim.follows) for other in moved), *kept]

    def _holds_here(self, claim: Claim, ours: list[Event]) -> bool:
        """Here the original may have come first, and so have those messages itself."""
        if theirs := self._stored.nodes(claim.holder):
            return not {node.id for node in theirs}.isdisjoint(claim.events)
        return not {node.id for node in nodes_of(ours)}.issuperset(claim.events)

    def _take_decisions(self) -> None:
        """Only this store's user can approve, so the other's verdicts come as a record."""
        events, originals = self._read(DECISIONS)
        events = [event for event in events if not isinstance(event, SkillFile)]  # another store keeps those
        stream = self._log.stream(DECISIONS)
        if not events:
            return
        with nullcontext() if self._options.dry_run else stream.locked():
            known = {event.id for event in stream.read()}
            new = [self._decision(event) for event in events if event.id not in known]
            self._report.events += len(new)
            if not self._options.dry_run:
                stream.write([_as_stored(event, *originals[event.id]) for event in new])
        stream.sync()

    def _decision(self, event: Event) -> Event:
        if isinstance(event, Verdict):
            return ForeignVerdict(
                id=event.id, at=event.at, mutation_id=event.mutation_id, verdict=event.verdict
            )
        if isinstance(event, Retraction | Proposal | Teaching):
            return structs.replace(event, evidence=tuple(map(self._evidence, event.evidence)))
        return event

    def _evidence(self, cited: Evidence) -> Evidence:
        session, names = self._renamed.get(cited.session_id, (cited.session_id, {}))
        return Evidence(session, names.get(cited.event_id, cited.event_id))


def _are_parts(theirs: list[Event], ours: list[Event]) -> bool:
    """Of one transcript. They need not overlap, where a relative holds its opening in only one store."""
    there, here = theirs[0], ours[0] if ours else None
    if not (isinstance(there, SessionStarted) and isinstance(here, SessionStarted)):
        return False
    apart = {node.id for node in nodes_of(theirs)}.isdisjoint(node.id for node in nodes_of(ours))
    return apart and there.at is not None and there.at == here.at and there.inherited != here.inherited


def _as_stored(event: Event, original: Event, data: bytes) -> Event | bytes:
    """Byte for byte where possible, which keeps the kinds and fields of a later release."""
    if event == original:
        return data
    if isinstance(event, Unknown):
        fields = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
        return msgspec.json.encode({**fields, "id": event.id})
    return event
