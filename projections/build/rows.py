"""The fold from one session's events to its rows, apart from corrections and lessons."""

from collections.abc import Iterator

import msgspec

from evolve import ids
from evolve.events import (
    Boundary,
    Cut,
    Injection,
    Message,
    Reduction,
    Routing,
    SessionStarted,
    Summary,
    Text,
    Title,
    ToolCall,
    Usage,
)
from evolve.folds.actions import is_recall, plain_arguments
from evolve.folds.audience import Chat
from evolve.folds.timeline import Moment, Timeline, joined
from evolve.learning.stuck.detector import Detector
from evolve.projections import tables
from evolve.projections.tables import MessageRow, TableRow, ToolCallRow
from evolve.settings import Stuck
from evolve.tokens import PER_MESSAGE, shorten, size, tokens

_YEAR_9999 = 253_402_214_400_000
_TELLING = 4
"""Tokens of a title."""


class Unsettled(Exception):
    """An event changes a row from before the checkpoint, so the session must be folded from its start."""


class RowsState(msgspec.Struct):
    """What the fold carries from one turn to the next."""

    timeline: Timeline = msgspec.field(default_factory=Timeline)
    detector: Detector = msgspec.field(default_factory=Detector)
    start: SessionStarted | None = None
    chat: Chat = Chat()
    title: str | None = None
    titled: bool = False
    """For good. A "yes" or a "hi" stands only until a message that says more."""
    first_at: int | None = None
    tokens: int = 0


def still_open(seq: int, settled: int) -> int:
    """`seq`, if its rows can still be changed."""
    if settled and seq < settled:
        raise Unsettled
    return seq


def time(at: int | None) -> int | None:
    return at if at is not None and 0 < at < _YEAR_9999 else None


def _searchable_calls(message: Message) -> str | None:
    """Without JSON's escapes, and without recall's calls, which would find themselves."""
    lines = [
        f"{block.tool}: {plain_arguments(block.arguments)}"
        for block in message.blocks
        if type(block) is ToolCall and not is_recall(block.tool, block.arguments)
    ]
    return "\n".join(lines) or None


class _Response(msgspec.Struct):
    """A message, to which further parts may yet be joined."""

    first: Moment
    whole: Message
    event_ids: list[str]
    tokens: int = 0


class SessionFold:
    """Takes the moments of `state.timeline`, from the start or from a saved state."""

    def __init__(self, session: str, limits: Stuck | None, state: RowsState) -> None:
        """Without `limits` it looks for no loops."""
        self.session, self.limits, self.state = session, limits, state
        self.settled = state.timeline.count
        """Rows with a lower `seq` are in the tables already."""
        self._rows: list[TableRow] = []
        # What a later event may still change, by its key.
        self._messages: dict[int, _Response] = {}
        self._calls: dict[tuple[int, int], ToolCallRow] = {}
        self._usage: dict[int, tables.UsageRow] = {}
        self._looping: set[int] = set()
        self._aside_responses: dict[str, int] = {}
        self._summaries: dict[str, tuple[int, Summary]] = {}

    def add(self, moment: Moment) -> None:
        state, session, rows = self.state, self.session, self._rows
        seq = still_open(moment.seq, self.settled)
        state.chat = state.chat.after(moment.event)
        match moment.event:
            case Message() as message:
                self._message(moment, message)
            case SessionStarted() as start:
                state.start = state.start or start
            case Title(text=text):
                state.title, state.titled = shorten(text, 50), True
            case Usage() as used:
                aside = used.response
                seq = (
                    self._aside_responses.setdefault(aside, seq)
                    if aside
                    else still_open(state.timeline.response_seq, self.settled)
                )
                counts = (
                    used.input_tokens,
                    used.output_tokens,
                    used.cache_read_tokens,
                    used.cache_write_tokens,
                    used.cache_write_1h_tokens,
                )
                self._usage[seq] = tables.UsageRow(session, seq, used.model, *counts, used.speed)
            case Summary() as summary:
                self._summaries[summary.summary_id] = seq, summary
            case Reduction(message_id=message_id, reducer=reducer, text=text):
                rows.append(tables.ReductionRow(message_id, session, seq, reducer, text, tokens(text)))
            case Injection(type=kind, text=text, sources=sources):
                rows.append(tables.InjectionRow(session, seq, moment.task, kind, text, sources))
            case Cut(id=id, summaries=summaries, notes=notes) if not moment.abandoned:
                rows.append(tables.MilestoneRow(session, seq, id, "cut", summaries, tokens(notes)))
            case Boundary(id=id, reason=reason) if not moment.abandoned:
                rows.append(tables.MilestoneRow(session, seq, id, reason, (), 0))
            case Routing(skills=skills):
                rows += [tables.RoutingRow(session, seq, moment.task, skill) for skill in skills]
        if self.limits:
            self._watch(moment, self.limits)

    def final_messages(self) -> list[TableRow]:
        """Hands over the rows that no later event can change, so that a long session need not hold them."""
        return self._messages_before(self.state.timeline.response_seq)

    def finish(self) -> list[TableRow]:
        rows, session, state = self._rows, self.session, self.state
        rows += [*self._messages_before(state.timeline.count), *self._awaited()]
        for used in self._usage.values():
            used.in_loop = used.seq in self._looping
        rows += [*self._calls.values(), *self._usage.values()]
        for name, (seq, s) in self._summaries.items():
            worded = s.text, tokens(s.text), s.model, s.fallback
            rows.append(tables.SummaryRow(name, session, seq, s.depth, *worded, time(s.at)))
            rows += [tables.SummarySourceRow(name, source, n, session) for n, source in enumerate(s.sources)]
        if start := state.start:
            if state.chat != Chat():
                rows.append(tables.ChatRow(session, start.project, msgspec.msgpack.encode(state.chat)))
            rows.append(
                tables.SessionRow(
                    *(session, start.program or start.host, start.project, start.parent_id, start.relation),
                    *(start.key, start.agent, start.cwd, start.source, state.title),
                    started_at=time(start.at) or state.first_at,
                    ended_at=time(state.timeline.last_at),
                    message_count=state.timeline.count,
                    token_count=state.tokens,
                )
            )
        return rows

    def _watch(self, moment: Moment, limits: Stuck) -> None:
        detector = self.state.detector
        if signal := detector.add(moment, limits):
            self._rows.append(tables.StuckSignalRow(self.session, signal.seq, signal.kind, signal.evidence))
        if moment.result and detector.loop:
            self._looping.add(moment.result.call.seq)
        elif detector.replies.loop and detector.replies.loop.seq == moment.seq:
            self._looping.add(moment.seq)

    def _messages_before(self, end: int) -> list[TableRow]:
        return [self._row(self._messages.pop(seq)) for seq in [seq for seq in self._messages if seq < end]]

    def _row(self, response: _Response) -> MessageRow:
        moment, message = response.first, response.whole
        return MessageRow(
            message_id=ids.message_id(self.session, message.id),
            session_id=self.session,
            seq=moment.seq,
            turn=moment.turn,
            task=moment.task,
            conversation=moment.conversation,
            role=message.role,
            origin=message.origin,
            text=message.text,
            calls=_searchable_calls(message),
            thinking=message.thinking or None,
            tokens=response.tokens,
            created_at=time(message.at),
            abandoned=moment.abandoned,
            aside=message.aside,
            event_ids=response.event_ids,
            sender=(message.sender and message.sender.label) or None,
        )

    def _awaited(self) -> Iterator[MessageRow]:
        """Results that only a hook has seen so far. The model may have been told to expand them."""
        line = self.state.timeline
        whole = [(seen, seen.text) for seen in line.observed.values() if seen.text is not None]
        for seq, (seen, text) in enumerate(whole, line.count):
            result = Message(id="", at=seen.at, role="tool", origin="tool", blocks=(Text(text),), aside=True)
            moment = Moment(result, seq, line.turn, line.task, line.conversation)
            row = self._row(_Response(moment, result, [seen.id], PER_MESSAGE + tokens(text)))
            yield msgspec.structs.replace(row, message_id=seen.id)

    def _message(self, moment: Moment, message: Message) -> None:
        state = self.state
        if moment.continues:
            response = self._messages[moment.seq]
            response.whole = joined(response.whole, message)
            response.event_ids.append(message.id)
        else:
            parts = [message.id, moment.observation.id] if moment.observation else [message.id]
            response = self._messages[moment.seq] = _Response(moment, message, parts)
        before, response.tokens = response.tokens, size(response.whole)
        state.tokens += response.tokens - before
        state.first_at = state.first_at or time(message.at)
        briefed = state.start is not None and state.start.relation == "subagent" and message.role == "user"
        if not state.titled and (briefed or message.origin == "human"):
            title = shorten(message.text, 25)
            state.titled = tokens(title) >= _TELLING
            state.title = title if state.titled or not state.title else state.title
        for call in moment.calls:
            self._calls[call.seq, call.position] = ToolCallRow(
                *(self.session, call.seq, call.position, call.call_id, call.tool, call.arguments),
                kind=call.action.kind,
                command=call.action.command or None,
                path=next(iter(call.action.paths), None),
            )
        if result := moment.result:
            row = self._calls[still_open(result.call.seq, self.settled), result.call.position]
            row.result_seq, row.is_error, row.exit_code = moment.seq, result.is_error, result.exit_code
            row.rejected = result.rejected
