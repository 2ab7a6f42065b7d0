"""The engine behind the plugins: each request of the protocol, on the session that it names."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct, structs

from evolve.context.assembly import shown_summaries, total
from evolve.context.reducers.reduce import shrink
from evolve.errors import InvalidInput
from evolve.events import ToolCall
from evolve.formats import content
from evolve.formats.fields import arguments_text
from evolve.formats.transcripts.dsh import Dsh
from evolve.formats.transcripts.openclaw import Listing, OpenClaw
from evolve.formats.transcripts.transcript import Parser
from evolve.hosts import intake
from evolve.hosts.sidecar import protocol as p
from evolve.hosts.sidecar.items import Entries
from evolve.memory import OpenStore
from evolve.session.driver import Driver
from evolve.session.inheritance import Inheritance
from evolve.session.session import HostSession
from evolve.settings import Settings
from evolve.store import heartbeats
from evolve.upkeep.doctor import examine_session

FromUser = p.Command | p.Explore | p.Bench | p.Runs
Front = Callable[[HostSession, FromUser], Struct]
"""Answers the slash command, the panel and the tab, which need the layers above this one."""


class _Followed(Struct):
    session: HostSession
    parser: Parser
    entries: Entries
    position: int


class Engine:
    def __init__(self, host: p.Host, store: OpenStore, settings: Settings, front: Front) -> None:
        self._host, self._store, self._settings, self._front = host, store, settings, front
        self._followed: dict[str, _Followed] = {}
        self._unmined = False

    @property
    def _home(self) -> Path:
        return self._store.log.home

    def handle(self, request: p.About) -> Struct:
        if isinstance(request, p.Record):
            return p.Recorded(self._record(request))
        if not (followed := self._followed.get(request.session)):
            if isinstance(request, p.Control):
                return p.Controlled(request.operation, False, reason_code="conversation_unavailable")
            if isinstance(request, p.Close):
                return p.Done()
            raise InvalidInput(f"session {request.session!r:.80} has sent no records")
        session = followed.session
        match request:
            case p.Observe():
                session.observe(request.call_id, request.text, request.exit_code)
            case p.Screen():
                return _screen(session, request)
            case p.Assemble() if session.driver.ignored:
                return p.Assembled(None)
            case p.Assemble():
                shown, due = session.context(request.budget, request.prompt)
                return p.Assembled(list(followed.entries.items(shown)), total(shown), due)
            case p.Maintain():
                return p.Maintained(session.driver.narrate())
            case p.Compact():
                return _compact(session, request.budget)
            case p.Call():
                return p.Said(session.driver.recall(request.name, arguments_text(request.arguments)))
            case p.Command():
                self._unmined = True
                return self._front(session, request)
            case p.Explore() | p.Bench() | p.Runs():
                return self._front(session, request)
            case p.Control():
                return _control(session, request.operation)
            case p.Close():
                self._followed.pop(request.session).session.close()
        return p.Done()

    def close(self) -> None:
        try:
            while self._followed:
                self._followed.popitem()[1].session.close()
        finally:
            self._store.wait()

    def _record(self, request: p.Record) -> int:
        # Out of the table while it works: after a failure, the parser is ahead of the log.
        followed = self._followed.pop(request.session, None)
        if request.position == 0:
            earlier, listing = followed, Listing(request.key, request.spawned_by, request.previous)
            parser = Dsh() if self._host == "dsh" else OpenClaw(listing)
            parsed = intake.parse(parser, request.records)
            if not parser.session_id:
                raise InvalidInput("a transcript starts with its header")
            plan = intake.plan(self._store.log, self._host, parser, parsed)
            start = structs.replace(plan.start, key=request.key or plan.start.key)
            driver = Driver(self._store, plan.session_id, start, self._settings, shrink)
            # DSH's parser passes over what a fork inherited, and its plugin puts that back.
            inheritance = Inheritance(start, parsed if driver.stored and self._host != "dsh" else ())
            session = HostSession(driver, earlier.session.ahead if earlier else None, inheritance)
            followed = _Followed(session, parser, Entries(), 0)
            events = plan.events if driver.stored else parsed
            self._opened()
        elif followed and followed.position == request.position:
            events = parsed = intake.parse(followed.parser, request.records)
        else:
            raise InvalidInput(f"the records of session {request.session!r:.80} must start over from 0")
        count = followed.session.record(events)
        followed.entries.note(parsed)
        followed.position += len(request.records)
        self._followed[request.session] = followed
        self._unmined |= count > 0
        return count

    def _opened(self) -> None:
        """Sessions stay open for days in a gateway, and a new one should know what they have learned."""
        heartbeats.beat(self._home, self._host, "loaded")
        if self._unmined and self._settings.evolution.enabled:
            self._unmined = False
            self._store.task_ended()


def _screen(session: HostSession, seen: p.Screen) -> p.Screened:
    call = ToolCall(seen.call_id, seen.tool, arguments_text(seen.arguments))
    shorter, resets = session.screen(
        call, content.result(seen.call_id, seen.text, seen.is_error, seen.exit_code)
    )
    if not resets:
        return p.Screened(shorter)
    return p.Screened("\n\n".join([shorter or seen.text, *(reset.text for reset in resets)]))


def _compact(session: HostSession, room: int | None) -> p.Compacted:
    before, after = session.compact(room)
    with session.driver.journal.turn():
        front = shown_summaries(session.driver.journal.live().window.front)
    return p.Compacted(after < before, before, after, "\n".join(said.text for said, _ in front) or None)


def _control(session: HostSession, operation: str) -> p.Controlled:
    driver = session.driver
    if operation == "status":
        with driver.journal.turn():
            count = driver.journal.live().timeline.count if driver.stored else 0
        return p.Controlled(operation, True, active=driver.stored, message_count=count)
    if operation == "doctor":
        found = examine_session(driver.store.log, driver.id)
        warnings = ["The session's log is damaged. Run `evolve doctor`."] if found.damage else []
        warnings += [f"{n} summaries were made without the model." for n in found.fell_back.values()]
        return p.Controlled(operation, not warnings, warnings=warnings)
    return p.Controlled(operation[:80], False, reason_code="unsupported_operation")
