"""Recognises the JSON values of a file as some host's, and feeds them to that host's parser."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any

from evolve.errors import InvalidInput
from evolve.events import Event
from evolve.importers import atif, claude_code, codex, dsh, fields, lists, openclaw
from evolve.importers.reading import Warn
from evolve.importers.transcript import Parser, Transcript

Values = Iterator[tuple[int, Any]]
"""JSON values, each with its line."""

_PATIENCE = 200
"""A format must show within so many values."""


class Unrecognised(InvalidInput):
    pass


def transcripts_in(
    values: Values, warn: Warn, listing: Callable[[Any], openclaw.Listing | None]
) -> Iterator[Transcript]:
    """`listing` looks up an OpenClaw session by its id."""
    values, passed = _unwrapped(values), []
    for line, value in islice(values, _PATIENCE):
        record, rest = fields.table(value), chain([(line, value)], values)
        parser: Parser | None = None
        if dsh.recognises(record):
            parser = dsh.Dsh()
        elif openclaw.recognises(record):
            parser = openclaw.OpenClaw(listing(record["id"]))
        elif codex.recognises(record):
            parser = codex.Codex()
        elif claude_code.recognises(record):
            parser = claude_code.ClaudeCode()
        elif not (atif.recognises(record) or lists.is_message(value) or lists.conversation_in(value)):
            passed.append((line, record))
            continue
        for line, record in passed:
            if not claude_code.is_bookkeeping(record):
                warn(line, "no message, or before the session's header")
        if parser:
            return parsed(parser, rest, warn)
        return _message_lines(rest, warn) if lists.is_message(value) else _documents(rest, warn)
    if passed and all(claude_code.is_bookkeeping(record) for _, record in passed):
        return iter(())
    raise Unrecognised(
        "its JSON is in no transcript format that evolve knows" if passed else "it holds no JSON"
    )


def parsed(parser: Parser, records: Iterable[tuple[int, Any]], warn: Warn) -> Iterator[Transcript]:
    if events := _fed(parser, records, warn):
        yield Transcript(parser.session_id, events, linear=parser.linear)


def _fed(parser: Parser, records: Iterable[tuple[int, Any]], warn: Warn) -> list[Event]:
    events: list[Event] = []
    for line, record in records:
        try:
            if not isinstance(record, dict):
                raise InvalidInput("the record is not a JSON object")
            events += parser.feed(record)
        except InvalidInput as error:
            warn(line, str(error))
    return events


def _unwrapped(values: Values) -> Values:
    """An array that is not a list of messages holds what would otherwise be the file's lines."""
    for line, value in values:
        if isinstance(value, list) and not lists.conversation_in(value):
            yield from ((line, item) for item in value)
        else:
            yield line, value


def _within(line: int, what: str, warn: Warn) -> Warn:
    return lambda number, reason: warn(line, f"{what} {number}: {reason}")


def _message_lines(values: Values, warn: Warn) -> Iterator[Transcript]:
    numbered = list(values)
    parser = lists.MessageList({"messages": [message for _, message in numbered]})
    yield parser.transcript(_fed(parser, numbered, warn), 0)


def _documents(values: Values, warn: Warn) -> Iterator[Transcript]:
    for index, (line, value) in enumerate(values):
        if atif.recognises(fields.table(value)):
            yield from _trajectory(value, None, _within(line, "step", warn))
        elif conversation := lists.conversation_in(value):
            parser = lists.MessageList(conversation)
            messages = enumerate(conversation["messages"], 1)
            yield parser.transcript(_fed(parser, messages, _within(line, "message", warn)), index)
        else:
            warn(line, "not a conversation")


def _trajectory(document: Any, parent_id: str | None, warn: Warn) -> Iterator[Transcript]:
    parser = atif.Atif(parent_id)
    yield from parsed(parser, enumerate([document, *fields.items(document.get("steps"))]), warn)
    for child in fields.items(document.get("subagent_trajectories")):
        yield from _trajectory(fields.table(child), parser.session_id, warn)
