"""Recognises the JSON values of a file as some host's, and feeds them to that host's parser."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from evolve.errors import InvalidInput
from evolve.formats import fields
from evolve.formats.transcripts import atif, message_lists
from evolve.formats.transcripts.hosts import FORMATS
from evolve.formats.transcripts.transcript import LOST, HostRecord, Listing, Parser, Transcript, Warn, fed

Values = Iterator[tuple[int, Any]]
"""JSON values, each with its line."""
Listings = Callable[[str], Listing | None]
"""Looks up a session by its id."""

_MOST_STRAYS = 200
"""A format must show within so many values."""


class Unrecognised(InvalidInput):
    pass


def transcripts_in(values: Values, warn: Warn, listing: Listings) -> Iterator[Transcript]:
    values, passed = _unwrapped(values), list[tuple[int, Any]]()
    for line, value in islice(values, _MOST_STRAYS):
        if parser := _parser_for(fields.table(value), listing):
            for number, stray in passed:
                if stray is not LOST:
                    warn(number, "the record comes before the session's first")
            return parsed(parser, chain([(line, value)], values), warn)
        passed.append((line, value))
        if message_lists.is_message(value):
            return _message_lines(chain(passed, values), warn)
        if atif.recognises(fields.table(value)) or message_lists.conversation_in(value):
            return _documents(chain(passed, values), warn)
    raise Unrecognised("its JSON is in no format that evolve knows" if passed else "it holds no records")


def _parser_for(record: HostRecord, listing: Listings) -> Parser | None:
    found = next((known for known in FORMATS.values() if known.recognises(record)), None)
    return found.parser(listing(str(record.get("id"))) or Listing()) if found else None


def parsed(parser: Parser, records: Iterable[tuple[int, Any]], warn: Warn) -> Iterator[Transcript]:
    if events := fed(parser, records, warn):
        yield Transcript(parser.session_id, events)


def _unwrapped(values: Values) -> Values:
    """An array that is not a list of messages holds what would otherwise be the file's lines."""
    for line, value in values:
        if isinstance(value, list) and not message_lists.conversation_in(value):
            yield from ((line, item) for item in value)
        else:
            yield line, value


def _within(line: int, what: str, warn: Warn) -> Warn:
    return lambda number, reason: warn(line, f"{what} {number}: {reason}")


def _message_lines(values: Values, warn: Warn) -> Iterator[Transcript]:
    numbered = list(values)
    parser = message_lists.MessageList({"messages": [message for _, message in numbered]})
    yield parser.transcript(fed(parser, numbered, warn), 0)


def _documents(values: Values, warn: Warn) -> Iterator[Transcript]:
    for index, (line, value) in enumerate(values):
        if atif.recognises(fields.table(value)):
            yield from _trajectory(value, None, _within(line, "step", warn))
        elif conversation := message_lists.conversation_in(value):
            parser = message_lists.MessageList(conversation)
            messages = enumerate(conversation["messages"], 1)
            yield parser.transcript(fed(parser, messages, _within(line, "message", warn)), index)
        elif value is not LOST:
            warn(line, "not a conversation")


def _trajectory(document: Any, parent_id: str | None, warn: Warn) -> Iterator[Transcript]:
    parser = atif.Atif(parent_id)
    yield from parsed(parser, enumerate([document, *fields.items(document.get("steps"))]), warn)
    for child in fields.items(document.get("subagent_trajectories")):
        yield from _trajectory(fields.table(child), parser.session_id, warn)
