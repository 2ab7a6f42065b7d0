"""Which system messages outlive a cut."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from evolve.context.entries import Entry
from evolve.context.window import Window
from evolve.events import Reduction

_SHORTEST_PROMPT = 400
"""Characters. Shorter ones are notices, which look alike and still say different things."""


@lru_cache(maxsize=64)
def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _is_version_of(entry: Entry, others: Sequence[Entry]) -> bool:
    """As when a loop sends its prompt again with today's date in it."""
    text = entry.whole.text
    if len(text) < _SHORTEST_PROMPT:
        return False
    own = _words(text)
    theirs = (_words(o.whole.text) for o in others if abs(len(o.whole.text) - len(text)) <= len(text) // 5)
    return any(len(own ^ words) <= max(len(own | words) // 10, 2) for words in theirs)


def _room(kept: Sequence[Entry], limit: int) -> int:
    """Beside the largest, they may take a quarter of the budget."""
    sizes = [entry.tokens for entry in kept if entry.message.blocks]
    return limit // 4 + max(sizes, default=0) - sum(sizes)


def kept_system(window: Window, limit: int) -> list[Entry]:
    """The opening ones, the latest version of each, and of the other new ones the latest that have room."""
    drafted = [entry for entry in window.tail[: window.drafted] if entry.id not in window.sources]
    kept = window.system + [entry for entry in drafted if entry.message.role == "system"]
    texts, opening, later = {entry.whole.text for entry in kept}, not window.draft, list[Entry]()
    for entry in window.tail[window.drafted :]:
        opening &= entry.message.role == "system"
        if entry.message.role == "system" and entry.whole.text not in texts:
            (kept if opening else later).append(entry)
            texts.add(entry.whole.text)

    room = _room(kept, limit) if kept else limit * 3 // 4
    chosen: list[Entry] = []
    for entry in reversed(later):
        if entry.tokens <= room:
            chosen.append(entry)
            room -= entry.tokens
        elif _is_version_of(entry, kept) and not _is_version_of(entry, chosen):
            chosen.append(entry)
    return kept + chosen[::-1]


def retire_old_versions(window: Window, limit: int) -> Iterator[Reduction]:
    """Oldest first, and only while they crowd the context. They leave no stub, since stubs would pile up."""
    kept = kept_system(window, limit)
    for index, entry in enumerate(kept):
        if _room(kept, limit) >= 0:
            return
        if entry.message.blocks and _is_version_of(entry, kept[index + 1 :]):
            yield Reduction(id="", message_id=entry.id, reducer="replaced", text="")
