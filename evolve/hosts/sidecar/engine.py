"""The engine behind the plugins: each request of the protocol, on the session that it names."""

import logging
from collections.abc import Callable

from msgspec import Struct, structs

from evolve.context.assembly import total
from evolve.errors import InvalidInput
from evolve.events import ToolCall
from evolve.formats import content
from evolve.formats.fields import arguments_text
from evolve.formats.transcripts.hosts import FORMATS, fork_style
from evolve.formats.transcripts.transcript import Listing, Parser
from evolve.hosts import intake
from evolve.hosts.sidecar import protocol as p
from evolve.hosts.sidecar.items import HostMessages
from evolve.memory import Memory
from evolve.session.inheritance import Inheritance
from evolve.session.session import LEAST_SHARE, LiveSession
from evolve.settings import Settings
from evolve.upkeep.doctor import examine_session

FromUser = p.RunCommand | p.Explore | p.RunBench | p.Runs
_AT_OPENING = ("ignore_session_patterns", "stateless_session_patterns", "new_session_retain_depth", "stuck")
"""The settings that a session takes once."""


class _PluginSession(Struct):
    session: LiveSession
    parser: Parser
    entries: HostMessages
    position: int


class Engine:
    def __init__(
        self,
        host: p.HostName,
        memory: Memory,
        settings: Settings,
        front: Callable[[LiveSession, FromUser], Struct],
    ) -> None:
        self._host, self._memory, self._settings, self._front = host, memory, settings, front
        self._followed: dict[str, _PluginSession] = {}
        self._unmined = False
        self._outgrown: int | None = None
        """The budget that the user was told is too small."""

    def handle(self, request: p.About) -> Struct:
        if isinstance(request, p.RecordTranscript):
            return p.RecordedEvents(self._record(request))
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
            case p.Assemble() if session.ignored:
                return p.Assembled(None)
            case p.Assemble():
                self._charge(session, request.overhead)
                shown = session.context(request.budget, request.prompt)
                return p.Assembled(list(followed.entries.items(shown)), total(shown), session.narrator.due)
            case p.Maintain():
                return p.Maintained(session.narrator.narrate())
            case p.Compact():
                return _compact(session, request.budget)
            case p.CallTool():
                return p.Said(session.recall(request.name, arguments_text(request.arguments)))
            case p.RunCommand():
                self._unmined = True
                return self._front(session, request)
            case p.Explore() | p.RunBench() | p.Runs():
                return self._front(session, request)
            case p.Control():
                return _control(session, request.operation)
            case p.Close():
                self._followed.pop(request.session).session.close()
        return p.Done()

    def change(self, settings: Settings) -> None:
        before, self._settings = self._settings, settings
        sessions = [followed.session for followed in list(self._followed.values())]
        for session in sessions:
            session.change(settings)
        late = [key for key in _AT_OPENING if getattr(before, key) != getattr(settings, key)]
        if late and sessions:
            _tell(
                f"the change of {', '.join(late)} holds for new sessions, and for open ones after a restart"
            )

    def close(self) -> None:
        try:
            while self._followed:
                self._followed.popitem()[1].session.close()
        finally:
            self._memory.close()

    def _record(self, request: p.RecordTranscript) -> int:
        # Out of the table while it works: after a failure, the parser is ahead of the log.
        followed = self._followed.pop(request.session, None)
        if request.position == 0:
            earlier, listing = followed, Listing(request.key, request.spawned_by, request.previous)
            parser = FORMATS[self._host].parser(listing)
            parsed = intake.parse(parser, request.records)
            if not parser.session_id:
                raise InvalidInput("a transcript starts with its header")
            plan = intake.plan(self._memory.log, self._host, parser, parsed)
            start = structs.replace(plan.start, key=request.key or plan.start.key)
            session = LiveSession(self._memory, plan.session_id, start, self._settings)
            session.ahead = earlier.session.ahead if earlier else session.ahead
            # Where the parser passes over what a fork inherited, the plugin puts that back.
            copied = session.stored and fork_style(self._host) != "marked"
            session.inheritance = Inheritance(start, parsed if copied else ())
            followed = _PluginSession(session, parser, HostMessages(), 0)
            events = plan.events if session.stored else parsed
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

    def _charge(self, session: LiveSession, overhead: int) -> None:
        session.overhead, budget = overhead, self._settings.budget
        if overhead > (1 - LEAST_SHARE) * budget and self._outgrown != budget:
            self._outgrown = budget
            _tell(
                f"the host's own prompt and tools take {overhead:,} tokens of a budget of {budget:,}. The "
                f"history gets {session.budget:,} all the same, so requests can exceed the budget. Raise it"
            )

    def _opened(self) -> None:
        """Sessions stay open for days in a gateway, and a new one should know what they have learned."""
        self._memory.log.store.note(self._host, "loaded")
        if self._unmined and self._settings.evolution.enabled:
            self._unmined = False
            self._memory.task_ended()


def _tell(text: str) -> None:
    logging.getLogger("evolve").warning("%s", text)


def _screen(session: LiveSession, seen: p.Screen) -> p.Screened:
    call = ToolCall(seen.call_id, seen.tool, arguments_text(seen.arguments))
    shorter, resets = session.screen(
        call, content.result(seen.call_id, seen.text, seen.is_error, seen.exit_code)
    )
    if not resets:
        return p.Screened(shorter)
    return p.Screened("\n\n".join([shorter or seen.text, *(reset.text for reset in resets)]))


def _compact(session: LiveSession, room: int | None) -> p.Compacted:
    before, after = session.compact(room)
    return p.Compacted(after < before, before, after, "\n".join(session.status().summaries) or None)


def _control(session: LiveSession, operation: str) -> p.Controlled:
    if operation == "status":
        count = session.status().messages if session.stored else 0
        return p.Controlled(operation, True, active=session.stored, message_count=count)
    if operation == "doctor":
        found = examine_session(session.log, session.id)
        warnings = ["The session's log is damaged. Run `evolve doctor`."] if found.damage else []
        warnings += [f"{n} summaries were made without the model." for n in found.fell_back.values()]
        return p.Controlled(operation, not warnings, warnings=warnings)
    return p.Controlled(operation[:80], False, reason_code="unsupported_operation")
