"""A context in terms of the host's own messages, which keep whatever it and its provider put in them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from evolve.context.assembly import Shown
from evolve.events import Event, Message
from evolve.folds.matching import fingerprint
from evolve.formats.openai import to_chat
from evolve.hosts.sidecar.protocol import ContextItem


class HostMessages:
    """The messages that the host has, each as the pieces that its parser made of it."""

    def __init__(self) -> None:
        self._pieces: dict[str, list[str]] = {}
        self._entry_of: dict[str, str] = {}

    def note(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Message) and not event.aside:
                entry = self._entry_of[event.id] = event.id.partition("/")[0]
                if not event.interjected:
                    self._pieces.setdefault(entry, []).append(fingerprint(event))

    def items(self, shown: Sequence[Shown]) -> Iterator[ContextItem]:
        there = {message.id for message, _ in shown}  # a result has the words that were typed into it
        messages = (message for message, _ in shown if not (message.interjected and message.after in there))
        for entry, run in groupby(messages, lambda m: None if m.interjected else self._entry_of.get(m.id)):
            pieces = list(run)
            if entry and [fingerprint(piece) for piece in pieces] == self._pieces[entry]:
                yield ContextItem(entry)
            else:
                whole = entry if entry and len(self._pieces[entry]) == 1 else None
                yield from (ContextItem(whole, to_chat(piece), piece.at) for piece in pieces)
