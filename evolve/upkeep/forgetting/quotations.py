"""From a stream that stays, and the marks of what is forgotten, to the events that must change."""

from collections.abc import Callable, Collection, Iterator, Sequence

import msgspec
from msgspec import structs

from evolve.context.summariser import summarise
from evolve.context.window import Window
from evolve.events import (
    DECISIONS,
    ERASED,
    Correction,
    Cut,
    Event,
    Evidence,
    Injection,
    Message,
    Observation,
    Proposal,
    Reduction,
    Retraction,
    Summary,
    Teaching,
    Text,
    Title,
    Verdict,
    Withdrawal,
)
from evolve.folds.actions import plain_arguments
from evolve.folds.timeline import Moment, moments
from evolve.ids import message_id
from evolve.settings import Settings
from evolve.tokens import tokens
from evolve.upkeep.forgetting.marks import name_key, quotable
from evolve.upkeep.forgetting.outputs import (
    exported_in,
    files_written,
    runs_evolve,
    sessions_shown,
    without_lines,
)
from evolve.upkeep.forgetting.traces import named_in


def erased(
    session: str, events: Sequence[Event], marks: Collection[str], earlier: Collection[str] = ()
) -> dict[str, Event]:
    """By id, each event that quotes what is forgotten, without the quotation.

    `earlier` are the ids of events that have lost theirs, and on which later ones may have drawn before.
    """
    if session == DECISIONS:
        found = list(_decisions(events, marks))
    elif earlier or any(may_quote(event, marks) for event in events):
        found = _Quoter(session, events, marks, earlier).erased()
    else:
        return {}
    stored = {event.id: event for event in events}
    return {event.id: event for event in found if event != stored[event.id]}


def may_quote(event: Event, marks: Collection[str]) -> bool:
    """A quick first test."""
    if any(name in marks for name in named_in(msgspec.json.encode(event))):
        return True
    if not isinstance(event, Message):
        return False
    commands = (plain_arguments(call.arguments) for call in event.calls if "evolve" in call.arguments)
    names = [*exported_in(event.text), *(name for command in commands for name in sessions_shown(command))]
    return any(name_key(name) in marks for name in names)


def blanked(message: Message) -> Message:
    """A copy of a forgotten message. Its calls keep their results."""
    calls = (structs.replace(call, arguments="{}") for call in message.calls)
    return structs.replace(message, blocks=(Text(ERASED), *calls), extra=None)


class _Quoter:
    def __init__(
        self, session: str, events: Sequence[Event], marks: Collection[str], earlier: Collection[str]
    ) -> None:
        self._session, self._marks, self._earlier = session, marks, earlier
        self._events = events
        self._stored = {event.id: event for event in events}
        # A namesake that was forgotten in another store had the same ids.
        self._own = set(quotable(session, events))
        self._gone = set(quotable(session, (event for event in events if event.id in earlier)))
        self._injected = [e.text for e in events if isinstance(e, Injection) and self._names(e.sources)]
        self._in_notes = self._after_erased = False
        self._lost_words = any(
            isinstance(e, Message) and e.role == "user" and e.text == ERASED for e in events
        )
        self._trimmed: set[str] = set()
        """The results that have only lost some lines."""
        self._saved: dict[str, bool] = {}
        """The names of the files that have evolve's output, and whether it was of a forgotten session."""

    def erased(self) -> list[Event]:
        found: dict[str, Event] = {}
        for moment in moments(self._events):
            for event in self._without(moment):
                found[event.id] = event
                self._gone.update(quotable(self._session, [event]))
            if moment.event.id in found or moment.event.id in self._earlier:
                # Notes take nothing from recall's results.
                self._in_notes |= isinstance(moment.event, Message) and moment.event.origin != "evolve"
        return list((found | self._summarised_again(found)).values())

    def _names(self, names: Collection[str]) -> bool:
        return any(name in self._gone or (name in self._marks and name not in self._own) for name in names)

    def _quotes(self, text: str) -> bool:
        return self._names(named_in(text.encode()))

    def _is_about_erased(self, reset: Injection) -> bool:
        return any(message_id(self._session, source) in self._gone for source in reset.sources)

    def _without(self, moment: Moment) -> Iterator[Event]:
        match event := self._stored[moment.event.id]:
            case Message():
                yield from self._message(event, moment)
            case Injection() if self._names(event.sources) or self._is_about_erased(event):
                yield structs.replace(event, text=ERASED)
            case Withdrawal() if event.text and message_id(self._session, event.injection_id) in self._gone:
                yield structs.replace(event, text=ERASED)
            case Observation(text=str(text)) if self._quotes(text) and event.id not in self._earlier:
                yield structs.replace(event, text=without_lines(text, self._quotes))
            case Title() if self._lost_words or self._quotes(event.text):
                yield structs.replace(event, text=ERASED)
            case Correction() if self._after_erased:
                yield structs.replace(event, text=ERASED)
            case Reduction() if event.message_id in self._trimmed:
                yield structs.replace(event, text=without_lines(event.text, self._quotes))
            case Reduction() if event.message_id in self._gone or self._quotes(event.text):
                yield structs.replace(event, text=ERASED)
            case Summary() if self._names(event.sources) or self._quotes(event.text):
                yield structs.replace(event, text=ERASED, model=None)
            case Cut() if self._in_notes:
                yield structs.replace(event, notes="")

    def _message(self, message: Message, moment: Moment) -> Iterator[Event]:
        seen, name = moment.observation, message_id(self._session, message.id)
        if message.origin == "human":
            self._after_erased = message.text == ERASED
        if seen and seen.text is not None and message.id in self._earlier and message.text == ERASED:
            yield structs.replace(seen, text=ERASED)
        if message.interjected and message.after in self._earlier:
            yield blanked(message)
        elif message.role == "tool" and self._is_copy(message, moment):
            yield structs.replace(message, blocks=(Text(ERASED),), extra=None)
            if seen and seen.text is not None:
                yield structs.replace(seen, text=ERASED)
        elif any(text in message.text for text in self._injected):  # a host stored what it was to show
            yield _reworded(message, self._cleared)
        elif message.role == "tool" and self._quotes(f"{message.text} {seen.text if seen else ''}"):
            self._trimmed.add(name)
            yield _reworded(message, lambda text: without_lines(text, self._quotes))
        elif message.role == "tool" and name in self._gone and message.text != ERASED:
            self._trimmed.add(name)

    def _is_copy(self, result: Message, moment: Moment) -> bool:
        """Whether evolve made it from what is forgotten. It then has nothing that is not stored elsewhere."""
        seen, call = moment.observation, moment.result.call if moment.result else None
        text, asked = (
            f"{result.text}\n{seen.text if seen else ''}",
            plain_arguments(call.arguments) if call else "",
        )
        command = call.action.command if call and call.action.kind == "shell" else ""
        read = [forgotten for file, forgotten in self._saved.items() if file in asked]
        named = any(
            name_key(n) in self._marks and n not in self._session
            for n in (*sessions_shown(command), *exported_in(text))
        )
        ours = not call or call.action.kind == "recall" or runs_evolve(command)
        named |= ours and self._quotes(asked)
        self._saved |= dict.fromkeys(files_written(command), named) if runs_evolve(command) else {}
        return named or any(read) or ((ours or bool(read)) and self._quotes(text))

    def _cleared(self, text: str) -> str:
        for injected in self._injected:
            text = text.replace(injected, ERASED)
        return without_lines(text, self._quotes)

    def _summarised_again(self, found: dict[str, Event]) -> dict[str, Event]:
        """So that the session keeps its context. One that is out of line stays without a text."""
        again: dict[str, Event] = {}
        if not any(isinstance(event, Summary) for event in found.values()):
            return again
        window, settings = Window(self._session), Settings()
        for moment in moments([found.get(event.id, event) for event in self._events]):
            window.add(moment, settings)
            event, stored = moment.event, self._stored[moment.event.id]
            if event.id in found and isinstance(stored, Summary) and isinstance(event, Summary):
                for node in (node for node in window.draft if node.summary is event):
                    text = summarise(node.facts, tokens(stored.text) + tokens(ERASED))
                    again[event.id] = structs.replace(event, text=text or ERASED)
        return again


def _reworded(message: Message, change: Callable[[str], str]) -> Message:
    blocks = (Text(change(block.text)) if isinstance(block, Text) else block for block in message.blocks)
    return structs.replace(message, blocks=tuple(blocks))


def _decisions(events: Sequence[Event], marks: Collection[str]) -> Iterator[Event]:
    def rest(evidence: tuple[Evidence, ...]) -> tuple[Evidence, ...]:
        return tuple(one for one in evidence if message_id(one.session_id, one.event_id) not in marks)

    skills: dict[str, str] = {}
    for event in events:
        if isinstance(event, Retraction):
            if event.experience_id in marks or rest(event.evidence) != event.evidence:
                yield structs.replace(event, evidence=rest(event.evidence), reason=event.reason and ERASED)
        elif isinstance(event, Teaching):
            gone = any(name_key(one.session_id) in marks for one in event.evidence)
            if gone or rest(event.evidence) != event.evidence:
                yield structs.replace(event, text=ERASED, quotation="", evidence=())
        elif isinstance(event, Proposal):
            kept = structs.replace(event, evidence=rest(event.evidence))
            if event.type == "skill" and (kept != event or any(name in marks for name in event.experiences)):
                skills[event.id] = event.text
                kept = structs.replace(kept, text=ERASED)
            yield kept
        elif isinstance(event, Verdict):
            yield structs.replace(
                event,
                text=ERASED if event.text and event.mutation_id in skills else event.text,
                previous=ERASED if event.previous in skills.values() else event.previous,
            )
