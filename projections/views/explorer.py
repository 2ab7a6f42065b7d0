"""What the model sees now in a stored session, and what each part costs. It appends nothing."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Literal, get_args

from msgspec import Struct

from evolve import ids
from evolve.context.assembly import Shown, shown_entries, shown_summaries
from evolve.context.window import Window
from evolve.errors import NotFound
from evolve.events import Message
from evolve.folds.actions import readable
from evolve.log.log import Log
from evolve.session.journal import Journal
from evolve.settings import Settings
from evolve.tokens import PER_MESSAGE, shorten, tokens

PartKind = Literal["system", "summary", "notes", "injection", "user", "assistant", "tool"]

MOST_LISTED = 1000
"""Messages. Earlier ones that are still in the context are only counted."""


class Part(Struct, frozen=True):
    """One message of the context."""

    kind: PartKind
    id: str | None
    """The stored message or summary, if it is one."""
    tokens: int
    text: str
    """Its start, if it has an `id` that opens the rest."""
    reduced: bool = False


class Context(Struct, frozen=True):
    session_id: str
    budget: int
    """The setting. The log does not say which budget a session ran with."""
    tokens: int
    by_kind: dict[PartKind, int]
    cuts: int
    parts: list[Part]
    """In the order sent."""
    unlisted: int
    """How many more messages precede the latest `MOST_LISTED`. The totals include them."""


def context_of(log: Log, session_id: str, settings: Settings) -> Context:
    if (stamp := log.sessions().get(session_id)) is None:
        raise NotFound(f"there is no session {session_id!r:.80}")
    return _context(log.home, session_id, stamp, settings)


@lru_cache(maxsize=8)
def _context(home: Path, session_id: str, _stamp: str, settings: Settings) -> Context:
    """Kept until the log changes, since a long session without a snapshot takes seconds to fold."""
    window = Journal(Log(home), session_id, settings).peek().window
    entries = shown_entries(window.offers + window.tail)
    unlisted, listed = entries[:-MOST_LISTED], entries[-MOST_LISTED:]
    parts, totals = list(_parts(window, listed)), Counter[PartKind]()
    for kind, size in [
        *((_kind(message), size) for message, size in unlisted),
        *((p.kind, p.tokens) for p in parts),
    ]:
        totals[kind] += size
    by_kind = {kind: totals[kind] for kind in get_args(PartKind) if totals[kind]}
    return Context(session_id, settings.budget, totals.total(), by_kind, window.cuts, parts, len(unlisted))


def _kind(message: Message) -> PartKind:
    if message.origin == "evolve" and (message.role == "user" or not message.id):
        return "injection" if message.id else "tool"
    return message.role


def _parts(window: Window, listed: list[Shown]) -> Iterator[Part]:
    """In the order of `assemble`, which keeps no track of where each message came from."""
    entries = window.system + window.offers + window.tail
    reduced = {entry.id for entry in entries if entry.original}

    def part(message: Message, size: int) -> Part:
        if message.origin == "evolve" and (message.role == "user" or not message.id):
            return Part(_kind(message), None, size, _own_text(message))
        name = ids.message_id(window.session, message.id)
        calls = "".join(f"[{call.tool}] " for call in message.calls[:3] if not message.text)
        return Part(message.role, name, size, shorten(calls + readable(message), 60), name in reduced)

    yield from (part(*shown) for shown in shown_entries(window.system))
    for node, (_, size) in zip(window.front, shown_summaries(window.front), strict=True):
        yield Part("summary", node.summary.summary_id, size, shorten(node.summary.text, 60))
    if window.notes:
        yield Part("notes", None, PER_MESSAGE + tokens(window.notes), window.notes)
    yield from (part(*shown) for shown in listed)


def _own_text(message: Message) -> str:
    """An injection is short. A result that lost its call is not, and it names its own id first."""
    return message.text if message.id else shorten(message.text, 250)
