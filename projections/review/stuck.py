"""Stuck signals: those that fired, and those that other thresholds would have given."""

from collections.abc import Container, Mapping, Sequence
from datetime import datetime
from typing import Literal

from msgspec import Struct

from evolve.errors import InvalidInput, NotFound
from evolve.events import Evidence, Proposal
from evolve.learning.findings import Signal
from evolve.learning.stuck.sweep import THRESHOLDS, signals_by_turn, trials
from evolve.projections.build.projector import Projector
from evolve.projections.connections import Connection
from evolve.projections.review import mutations
from evolve.projections.review.evidence import moments_unless_damaged
from evolve.projections.sql import Row, fetch
from evolve.projections.views.browse import PREVIEW, in_project, page

_CALLS = 10
_EXAMPLES = 20

# A reset answers a signal if it comes later in the same turn.
_SIGNALS = """
    from (
        select s.*, m.message_id, m.created_at, (
            select arg_min(i.text, i.seq) from injections i join messages shown using (session_id, seq)
            where i.type = 'reset' and i.session_id = s.session_id and i.seq >= s.seq and shown.turn = m.turn
        ) as reset
        from stuck_signals s join messages m using (session_id, seq)
    )"""


class TurnChange(Struct):
    """The first signal of a turn that is stuck under only one of two sets of thresholds."""

    change: Literal["gained", "lost"]
    session_id: str
    seq: int
    event_id: str
    evidence: str


class ThresholdTrial(Struct):
    thresholds: dict[str, int]
    signals: int = 0
    sessions: int = 0
    gained: int = 0
    """Turns with a signal that have none under the present thresholds."""
    lost: int = 0
    examples: list[TurnChange] = []


class Sweep(Struct):
    sessions: int
    calls: int
    trials: list[ThresholdTrial]
    """The first has the present thresholds."""


def signals(
    connection: Connection,
    *,
    session_id: str | None = None,
    project: str | None = None,
    kind: str | None = None,
    since: datetime | None = None,
    limit: int,
    offset: int = 0,
) -> list[Row]:
    filters = {
        "session_id = ?": session_id,
        "kind = ?": kind,
        "created_at >= ?": since,
        **in_project(project),
    }
    return page(
        connection, _SIGNALS, filters, "created_at desc nulls last, session_id, seq desc", limit, offset
    )


def signal(connection: Connection, session_id: str, seq: int | None = None) -> Row:
    """One signal, by default the session's latest, with the calls that led up to it."""
    found = page(connection, _SIGNALS, {"session_id = ?": session_id, "seq = ?": seq}, "seq desc", 1)
    if not found:
        where = session_id if seq is None else f"{session_id} at {seq}"
        raise NotFound(f"there is no stuck signal in {where}; `evolve stuck list` shows them")
    query = f"""
        select m.seq, m.message_id, c.tool, left(coalesce(c.command, c.arguments), {PREVIEW}) as call,
            c.is_error, left(m.text, {PREVIEW}) as result
        from tool_calls c join messages m on m.session_id = c.session_id and m.seq = c.result_seq
        where c.session_id = ? and m.seq <= ? order by m.seq desc limit {_CALLS}"""
    return found[0] | {"calls": fetch(connection, query, [session_id, found[0]["seq"]])[::-1]}


def sweep(
    projector: Projector,
    asked: Mapping[str, Sequence[int]],
    *,
    session_id: str | None = None,
    project: str | None = None,
) -> Sweep:
    """Run the detector over the stored sessions again, once for each combination of the values asked for."""
    limits = trials(projector.settings, asked)
    results = [ThresholdTrial({name: getattr(stuck, name) for name in THRESHOLDS}) for stuck in limits]
    with projector.reading() as connection:
        select = "from (select session_id, count(*) as calls from tool_calls group by all)"
        filters = {"session_id = ?": session_id, **in_project(project)}
        sessions = page(connection, select, filters, "session_id", 2**62)
    for session in (row["session_id"] for row in sessions):
        found = signals_by_turn(moments_unless_damaged(projector, session), limits)
        for trial, turns in zip(results, found, strict=True):
            gained = _changes("gained", session, turns, found[0])
            lost = _changes("lost", session, found[0], turns)
            trial.signals += sum(map(len, turns.values()))
            trial.sessions += bool(turns)
            trial.gained += len(gained)
            trial.lost += len(lost)
            trial.examples = [*trial.examples, *gained, *lost][:_EXAMPLES]
    return Sweep(len(sessions), sum(row["calls"] for row in sessions), results)


def _changes(
    change: Literal["gained", "lost"], session: str, turns: Mapping[int, list[Signal]], others: Container[int]
) -> list[TurnChange]:
    first = [found[0] for turn, found in turns.items() if turn not in others]
    return [TurnChange(change, session, one.seq, one.event_ids[-1], one.evidence) for one in first]


def propose(projector: Projector, swept: Sweep) -> list[Row]:
    """A mutation for each threshold in which a sweep's one trial differs from the present."""
    if len(swept.trials) != 2:
        raise InvalidInput("to propose a change, give one new value for each threshold that is to change")
    now, trial = swept.trials
    changed = {f"stuck.{name}": n for name, n in trial.thresholds.items() if n != now.thresholds[name]}
    reason = (
        f"With {', '.join(f'{key} = {n}' for key, n in changed.items())}, {swept.calls:,} stored calls give"
        f" {trial.signals:,} signals in place of {now.signals:,}."
        f" Stuck turns: {trial.gained:,} gained, {trial.lost:,} lost."
    )
    evidence = tuple(Evidence(c.session_id, c.event_id) for c in trial.examples)
    return mutations.propose(
        projector,
        [
            Proposal(id="", type="setting", name=key, text=str(n), reason=reason, evidence=evidence)
            for key, n in changed.items()
        ],
    )
