"""A hook gets a tool's data, and the transcript gets the host's words for it. The detector compares words.

So a call that brings the same data as a recent one stands in with the words that the recent one got.
"""

from collections.abc import Iterable

from msgspec import Struct

from evolve.events import Event, Message, Observation, ToolCall
from evolve.ids import digest

_RECENT = 24
_LONGEST = 100_000


class RecentResults(Struct):
    data: dict[str, str] = {}
    """By call id, a hash of the tool and what it brought."""
    words: dict[str, str] = {}
    """By call id, the result in the log."""
    failures: list[str] = []
    """Hashes of the words that were flagged as errors."""

    def note(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Message | Observation) and event.call_id:
                self.words.setdefault(event.call_id, (event.text or "")[:_LONGEST])
            if isinstance(event, Message) and event.is_error:
                self.failures.append(digest(event.text))
        self.words, self.failures = dict(list(self.words.items())[-_RECENT:]), self.failures[-_RECENT:]

    def failed(self, words: str) -> bool:
        return digest(words) in self.failures

    def of(self, call: ToolCall, data: str) -> str:
        mark = digest(call.tool, data)
        alike = [id for id, other in self.data.items() if other == mark and id in self.words]
        self.data = dict([*self.data.items(), (call.call_id, mark)][-_RECENT:])
        return self.words[alike[-1]] if alike else data
