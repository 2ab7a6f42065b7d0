"""What the model sees now in a stored session, and what each part costs. It appends nothing."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal, get_args

from msgspec import Struct

from evolve import ids
from evolve.context.assembly import shown_entries, shown_summaries
from evolve.context.window import Window
from evolve.errors import NotFound
from evolve.events import Message
from evolve.folds.actions import readable
from evolve.log.log import Log
from evolve.projections.build.projector import Projector
from evolve.projections.connections import Connection
from evolve.projections.views.dag import spans
from evolve.projections.views.latest import latest_window
from evolve.projections.views.milestones import milestones
from evolve.projections.views.sizes import SHOWN, forgets
from evolve.session.state import fold
from evolve.settings import Settings
from evolve.tokens import PER_MESSAGE, shorten, tokens

Kind = Literal["system", "summary", "notes", "injection", "user", "assistant", "tool"]

MOST_LISTED = 1000
"""Messages. Earlier ones that are still in the context are only counted."""
MOST_FOLDED = 200_000
"""Tokens. Of a session that has more, or more messages than are listed, only the end is folded."""

_UNLISTED = f"""
select role, count(*), sum(tokens) from ({SHOWN})
where role <> 'system' and seq > $gone and seq < $start group by role
"""


class Part(Struct, frozen=True):
    """One message of the context."""

    kind: Kind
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
    by_kind: dict[Kind, int]
    cuts: int
    parts: list[Part]
    """In the order sent."""
    unlisted: int
    """How many more messages precede the latest `MOST_LISTED`. The totals include them."""


def context_of(log: Log, session_id: str, settings: Settings) -> Context:
    with Projector(log, settings).reading() as connection:
        return context_in(connection, log, session_id, settings)


def context_in(connection: Connection, log: Log, session_id: str, settings: Settings) -> Context:
    """For a caller that has the tables open."""
    query = "select message_count, token_count from sessions where session_id = ?"
    if not (row := connection.execute(query, [session_id]).fetchone()):
        raise NotFound(f"there is no session {session_id!r:.80}")
    count, stored = row
    passed = milestones(connection, session_id)
    cuts = [milestone for milestone in passed if milestone.kind == "cut"]
    if count <= MOST_LISTED and stored <= MOST_FOLDED:
        window, unlisted = fold(session_id, log.read(session_id), settings).window, []
    else:
        dag = spans(connection, session_id)
        covered = [dag[name].last for cut in cuts[-1:] for name in cut.summaries if name in dag]
        gone = max([-1, *covered, *(m.seq for m in passed if forgets(m, settings.new_session_retain_depth))])
        start = _step_at(connection, session_id, gone + 1, count - MOST_LISTED)
        window = latest_window(connection, log, session_id, settings, cuts[-1] if cuts else None, gone, start)
        unlisted = connection.execute(_UNLISTED, {"id": session_id, "gone": gone, "start": start}).fetchall()
    parts = list(_parts(window))
    totals = Counter({role: size for role, _, size in unlisted})
    for part in parts:
        totals[part.kind] += part.tokens
    by_kind = {kind: totals[kind] for kind in get_args(Kind) if totals[kind]}
    hidden = sum(count for _, count, _ in unlisted)
    return Context(session_id, settings.budget, totals.total(), by_kind, len(cuts), parts, hidden)


def _step_at(connection: Connection, session_id: str, first: int, wanted: int) -> int:
    """Where the listed messages begin: not between a call and its result."""
    query = "select min(seq) from messages where session_id = ? and seq >= ? and role <> 'tool'"
    found = connection.execute(query, [session_id, wanted]).fetchall()[0][0]
    return first if wanted <= first else int(found or wanted)


def _parts(window: Window) -> Iterator[Part]:
    """In the order of `assemble`, which keeps no track of where each message came from."""
    entries = window.system + window.offers + window.tail
    reduced = {entry.id for entry in entries if entry.original}

    def part(message: Message, size: int) -> Part:
        if message.origin == "evolve" and (message.role == "user" or not message.id):
            return Part("injection" if message.id else "tool", None, size, _own_text(message))
        name = ids.message_id(window.session, message.id)
        calls = "".join(f"[{call.tool}] " for call in message.calls[:3] if not message.text)
        return Part(message.role, name, size, shorten(calls + readable(message), 60), name in reduced)

    yield from (part(*shown) for shown in shown_entries(window.system))
    for node, (_, size) in zip(window.front, shown_summaries(window.front), strict=True):
        yield Part("summary", node.summary.summary_id, size, shorten(node.summary.text, 60))
    if window.notes:
        yield Part("notes", None, PER_MESSAGE + tokens(window.notes), window.notes)
    yield from (part(*shown) for shown in shown_entries(window.offers + window.tail))


def _own_text(message: Message) -> str:
    """An injection is short. A result that lost its call is not, and it names its own id first."""
    return message.text if message.id else shorten(message.text, 250)
