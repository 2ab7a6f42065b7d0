"""The fold from one session's events to its rows."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import msgspec

from evolve import ids
from evolve.events import (
    Boundary,
    Cut,
    Event,
    Injection,
    Message,
    Reduction,
    Routing,
    SessionStarted,
    Summary,
    ToolCall,
    Usage,
)
from evolve.folds.actions import is_recall, plain_arguments
from evolve.folds.order import Thread
from evolve.folds.timeline import Moment, Timeline, joined
from evolve.learning.learner import Corrected, Finding, Learner, Signal
from evolve.settings import Settings
from evolve.tokens import PER_MESSAGE, shorten, size, tokens

Rows = dict[str, list[tuple[Any, ...]]]
"""By table, with columns in the order of `tables.py`."""

_YEAR_9999 = 253_402_214_400_000


class Unsettled(Exception):
    """An event changes a row from before the checkpoint, so the session must be folded from its start."""


class State(msgspec.Struct):
    """What the fold carries from one turn to the next."""

    thread: Thread = msgspec.field(default_factory=Thread)
    timeline: Timeline = msgspec.field(default_factory=Timeline)
    learner: Learner = msgspec.field(default_factory=Learner)
    start: SessionStarted | None = None
    title: str | None = None
    first_at: int | None = None
    tokens: int = 0


def time(at: int | None) -> int | None:
    return at if at is not None and 0 < at < _YEAR_9999 else None


def _searchable_calls(message: Message) -> str | None:
    """Without JSON's escapes, and without recall's calls, which would find themselves."""
    lines = [
        f"{block.tool}: {plain_arguments(block.arguments)}"
        for block in message.blocks
        if type(block) is ToolCall and not is_recall(block.tool)
    ]
    return "\n".join(lines) or None


class SessionFold:
    """Takes events in conversation order, from the start or from a saved `State`."""

    def __init__(
        self, session: str, settings: Settings, state: State, abandoned: Collection[str] = ()
    ) -> None:
        self.session, self.settings, self.state, self.abandoned = session, settings, state, abandoned
        self.settled = state.timeline.count
        """Rows with a lower `seq` are in the tables already."""
        self._rows: Rows = defaultdict(list)
        # Rows that a later event may still replace, by their key.
        self._messages: dict[int, tuple[Moment, Message, list[str], int]] = {}
        self._calls: dict[tuple[int, int], tuple[Any, ...]] = {}
        self._usage: dict[int, Usage] = {}
        self._summaries: dict[str, tuple[int, Summary]] = {}
        self._corrections: dict[int, Corrected] = {}

    def add(self, event: Event) -> None:
        state = self.state
        state.thread.add(event)
        moment = state.timeline.add(event)
        seq = self._own(moment.seq)
        match moment.event:
            case Message() as message:
                self._message(moment, message)
            case SessionStarted() as start:
                state.start = state.start or start
            case Usage() as usage:
                self._usage[self._own(state.timeline.response_seq)] = usage
            case Summary() as summary:
                self._summaries[summary.summary_id] = seq, summary
            case Reduction(message_id=message_id, reducer=reducer, text=text):
                self._rows["reductions"].append((message_id, self.session, seq, reducer, text, tokens(text)))
            case Injection(type=kind, text=text, sources=sources):
                self._rows["injections"].append((self.session, seq, moment.task, kind, text, sources))
            case Cut(summaries=summaries, notes=notes) if event.id not in self.abandoned:
                self._milestone(seq, event, "cut", summaries, tokens(notes))
            case Boundary(reason=reason) if event.id not in self.abandoned:
                self._milestone(seq, event, reason, (), 0)
            case Routing(skills=skills):
                self._rows["routings"] += [(self.session, seq, moment.task, skill) for skill in skills]
        if findings := state.learner.add(moment, self.settings):
            self._found(findings)

    def final_messages(self) -> list[tuple[Any, ...]]:
        """Hands over the rows that no later event can change, so that a long session need not hold them."""
        return self._messages_before(self.state.timeline.response_seq)

    def _messages_before(self, end: int) -> list[tuple[Any, ...]]:
        session, rows = self.session, []
        for seq in [seq for seq in self._messages if seq < end]:
            moment, message, parts, count = self._messages.pop(seq)
            rows.append(
                (
                    ids.message_id(session, message.id),
                    session,
                    seq,
                    moment.turn,
                    moment.task,
                    moment.conversation,
                    message.role,
                    message.origin,
                    message.text,
                    _searchable_calls(message),
                    message.thinking or None,
                    count,
                    time(message.at),
                    message.id in self.abandoned,
                    message.aside,
                    parts,
                )
            )
        return rows

    def finish(self) -> Rows:
        self._found(self.state.learner.finish(self.settings))
        rows, session, state = self._rows, self.session, self.state
        rows["messages"] = self._messages_before(state.timeline.count)
        rows["messages"] += self._awaited()
        rows["tool_calls"] = list(self._calls.values())
        rows["usage"] = [
            (
                session,
                seq,
                u.model,
                u.input_tokens,
                u.output_tokens,
                u.cache_read_tokens,
                u.cache_write_tokens,
            )
            for seq, u in self._usage.items()
        ]
        for name, (seq, s) in self._summaries.items():
            rows["summaries"].append(
                (name, session, seq, s.depth, s.text, tokens(s.text), s.model, s.fallback, time(s.at))
            )
            rows["summary_sources"] += [(name, source, n, session) for n, source in enumerate(s.sources)]
        rows["corrections"] = [
            (session, seq, c.text, c.explicit, c.cue) for seq, c in self._corrections.items()
        ]
        if start := state.start:
            rows["sessions"].append(
                (
                    *(session, start.host, start.project, start.parent_id, start.relation, start.key),
                    *(start.agent, start.cwd, start.source, state.title, time(start.at) or state.first_at),
                    *(time(state.timeline.last_at), state.timeline.count, state.tokens),
                )
            )
        return rows

    def _awaited(self) -> Iterator[tuple[Any, ...]]:
        """Results that only a hook has seen so far. The model may have been told to expand them."""
        line = self.state.timeline
        whole = [(seen, seen.text) for seen in line.observed.values() if seen.text is not None]
        for seq, (seen, text) in enumerate(whole, line.count):
            yield (
                *(seen.id, self.session, seq, line.turn, line.task, line.conversation, "tool", "tool"),
                *(text, None, None, PER_MESSAGE + tokens(text), time(seen.at), False, True, [seen.id]),
            )

    def _milestone(self, seq: int, event: Event, kind: str, summaries: tuple[str, ...], notes: int) -> None:
        self._rows["internal.milestones"].append((self.session, seq, event.id, kind, summaries, notes))

    def _own(self, seq: int) -> int:
        if self.settled and seq < self.settled:
            raise Unsettled
        return seq

    def _message(self, moment: Moment, message: Message) -> None:
        state = self.state
        if moment.continues:
            first, response, parts, before = self._messages[moment.seq]
            whole, parts = joined(response, message), [*parts, message.id]
        else:
            first, whole, before = moment, message, 0
            parts = [message.id, moment.observation.id] if moment.observation else [message.id]
        count = size(whole)
        self._messages[moment.seq] = first, whole, parts, count
        state.tokens += count - before
        state.first_at = state.first_at or time(message.at)
        briefed = state.start is not None and state.start.relation == "subagent" and message.role == "user"
        if not state.title and (briefed or message.origin == "human"):
            state.title = shorten(message.text, 25)

        for call in moment.calls:
            action = call.action
            self._calls[call.seq, call.position] = (
                *(self.session, call.seq, call.position, call.call_id, call.tool, call.arguments),
                *(action.kind, action.command or None, next(iter(action.paths), None), None, False, None),
            )
        if result := moment.result:
            key = self._own(result.call.seq), result.call.position
            self._calls[key] = (*self._calls[key][:-3], moment.seq, result.is_error, result.exit_code)

    def _found(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            seq = self._own(finding.seq)
            if isinstance(finding, Signal):
                self._rows["stuck_signals"].append((self.session, seq, finding.kind, finding.evidence))
            elif isinstance(finding, Corrected):
                self._corrections[seq] = finding
            else:
                project = self.state.start.project if self.state.start else None
                lesson = msgspec.msgpack.encode(finding)
                self._rows["internal.lessons"].append((self.session, seq, project, lesson))
