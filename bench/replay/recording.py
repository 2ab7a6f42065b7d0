"""A session as a replay walks it, and what each of its requests needs from the messages before it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from itertools import pairwise

import msgspec
from ahocorasick_rs import AhoCorasick
from msgspec import Struct, structs

from evolve.bench.report import NeedKind, Recorded, Share
from evolve.context.entries import Entry, answer_of
from evolve.context.plans import Plans
from evolve.events import Boundary, Event, Message, Text, ToolCall, Usage
from evolve.folds.actions import action_of, plain_arguments, readable
from evolve.folds.order import arrange
from evolve.folds.statements import sentences
from evolve.folds.timeline import Timeline, joined
from evolve.projections.prices import Billed
from evolve.settings import Settings

_WORD = re.compile(r"[A-Za-z0-9_.-]{6,}")
_DISTINCTIVE = re.compile(r"[_.]|[a-z][A-Z]|[A-Za-z][0-9]|[0-9][A-Za-z]")


class Need(Struct, frozen=True, order=True):
    """Something from earlier in the session that a request should still hold."""

    kind: NeedKind
    text: str


class Finder:
    """Finds any of many texts in one pass."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._texts = list(set(texts))
        self._automaton = AhoCorasick(self._texts)

    def __reduce__(self) -> tuple[type["Finder"], tuple[list[str]]]:
        return Finder, (self._texts,)

    def within(self, text: str) -> set[str]:
        matches = self._automaton.find_matches_as_indexes(text, overlapping=True)
        return {self._texts[index] for index, _, _ in matches}


class Recording(Struct):
    session_id: str
    events: list[Message | Boundary]
    """Text and tool calls only, each response whole, without evolve's or the host's compression."""
    needs: dict[int, list[Need]]
    """By the place of each response in `events`. It also needs the `user_words` of all before it."""
    finder: Finder
    """For all that is ever needed."""
    recorded: Recorded
    fingerprint: str
    dialogue: set[str] = set()
    billed: dict[int, Billed] = {}
    """What the provider reported, by the place of each response."""


def literals(text: str) -> set[str]:
    words = {word.strip(".-") for word in _WORD.findall(text)}
    return {word for word in words if len(word) >= 6 and _DISTINCTIVE.search(word)}


def quoted_lines(response: Message) -> set[str]:
    quoted = (action_of(call.tool, call.arguments).quoted for call in response.calls)
    return {line for text in quoted for line in map(str.strip, text.split("\n")) if len(line) >= 20}


def user_words(event: Event) -> str | None:
    said = event.text.strip() if isinstance(event, Message) and event.origin == "human" else ""
    return said if 20 <= len(said) <= 400 else None


def cold_requests(recorded: Recording, settings: Settings) -> set[int]:
    """The places of those that came after the provider's cache had lapsed."""
    events = recorded.events
    return {
        now
        for last, now in pairwise(recorded.needs)
        if settings.cache_lapses(events[last].at, events[now - 1].at)
    }


def spoken(event: Event) -> set[str]:
    """The telling sentences of a person's message, or of a reply that ends the agent's turn."""
    if not isinstance(event, Message) or event.origin not in ("human", "model") or event.calls:
        return set()
    return _telling(event.text)


def _telling(text: str) -> set[str]:
    return {line for sentence in sentences(text) if len(line := sentence.text.strip()) >= 40}


def recording(session_id: str, arrived: Sequence[Event]) -> Recording:
    events, outcomes, billed = _walked(arrived)
    messages = [event for event in events if isinstance(event, Message)]
    needs = _needs(events)
    wanted = [need.text for some in needs.values() for need in some]
    dialogue = set[str]().union(*map(spoken, messages))
    turns = sum(message.origin == "human" for message in messages)
    content = [(e.role, e.origin, e.blocks) if isinstance(e, Message) else e.reason for e in events]
    return Recording(
        session_id,
        events,
        needs,
        Finder([*wanted, *dialogue, *filter(None, map(user_words, messages))]),
        Recorded(len(needs), turns, Share(sum(outcomes), len(outcomes))),
        sha256(msgspec.json.encode(content)).hexdigest()[:16],
        dialogue,
        billed,
    )


def _walked(arrived: Sequence[Event]) -> tuple[list[Message | Boundary], list[bool], dict[int, Billed]]:
    """The conversation, whether each of its calls succeeded, and its responses' usage."""
    events: list[Message | Boundary] = []
    places: dict[int, int] = {}
    outcomes: list[bool] = []
    billed: dict[int, Billed] = {}
    timeline = Timeline()
    for moment in timeline.walk(arrange(arrived)):
        if moment.abandoned:
            continue
        if isinstance(event := moment.event, Boundary):
            events.append(event)
        elif isinstance(event, Usage) and not event.response and timeline.response_seq in places:
            billed[places[timeline.response_seq]] = Billed.of(event)
        elif isinstance(event, Message) and not event.aside:
            outcomes += [not moment.result.is_error] if moment.result else []
            blocks = tuple(
                structs.replace(block, extra=None)
                for block in event.blocks
                if isinstance(block, Text | ToolCall)
            )
            origin = "tool" if moment.result else event.origin  # the replay's own walk tells recall's apart
            message = structs.replace(event, blocks=blocks, origin=origin, extra=None, form=None)
            if moment.seq in places and isinstance(first := events[places[moment.seq]], Message):
                events[places[moment.seq]] = joined(first, message)
            else:
                places[moment.seq] = len(events)
                events.append(message)
    return events, outcomes, billed


def _needs(events: Sequence[Message | Boundary]) -> dict[int, list[Need]]:
    messages = {place: event for place, event in enumerate(events) if isinstance(event, Message)}
    quoted = {place: quoted_lines(m) for place, m in messages.items() if m.role == "assistant" and m.blocks}
    finder = Finder(line for lines in quoted.values() for line in lines)
    needs: dict[int, list[Need]] = {}
    seen_literals, seen_lines, planned = set[str](), set[str](), dict(_planned(events))
    for place, message in messages.items():
        if place in quoted:
            used = literals("\n".join(plain_arguments(call.arguments) for call in message.calls))
            needs[place] = [Need("literals", word) for word in sorted(used & seen_literals)]
            needs[place] += [Need("lines", line) for line in sorted(quoted[place] & seen_lines)]
            needs[place] += planned[place]
        text = readable(message)
        seen_literals |= literals(text)
        seen_lines |= finder.within(text)
    return needs


def _planned(events: Sequence[Message | Boundary]) -> Iterator[tuple[int, list[Need]]]:
    """At each place, the open to-dos and the sentences of the latest approved plan."""
    timeline, plans, calling, needs = Timeline(), Plans(), dict[int, Entry](), list[Need]()
    for place, event in enumerate(events):
        yield place, needs
        moment = timeline.add(event)
        if isinstance(event, Boundary):
            plans, needs = (Plans(), []) if event.reason in ("new", "reset") else (plans, needs)
            continue
        entry, before = (
            Entry(event.id, moment.seq, event, 0, answer=answer_of(moment)),
            (plans.source, plans.written),
        )
        calling |= {moment.seq: entry} if event.calls else {}
        if entry.answer and entry.answer.seq in calling:
            plans.absorb(calling[entry.answer.seq], entry)
        if before != (plans.source, plans.written):
            items = {todo.text for todo in plans.todos.values() if todo.is_open}
            needs = [
                Need("plan", text)
                for text in sorted(items | _telling(plans.written.text if plans.written else ""))
            ]
