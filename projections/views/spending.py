"""What the stored responses cost, added up by day, month, model, project, host or session."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Literal, get_args

from msgspec import Struct, structs

from evolve.projections.connections import Connection
from evolve.projections.prices import Billed, Cost, cost_of, dollars, rates_for, slot_of
from evolve.settings import ModelPrice

Grouping = Literal["day", "month", "model", "project", "host", "session"]
GROUPINGS: tuple[Grouping, ...] = get_args(Grouping)
PERIODS = {"day": "%Y-%m-%d", "month": "%Y-%m"}

_RESPONSES = """
    from (
        select u.*, s.project, s.host, coalesce(m.created_at, s.started_at) as answered_at
        from usage u join sessions s using (session_id) left join messages m using (session_id, seq)
    )
    select project, host, session_id, in_loop, model, epoch_ms(answered_at), speed,
        input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cache_write_1h_tokens"""


class Spent(Struct):
    """Costs are in dollars, of the responses that have a price. They are None if none has."""

    responses: int = 0
    input_tokens: int = 0
    """The whole prompts: the next three together."""
    uncached_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    uncached_cost: float | None = None
    cache_read_cost: float | None = None
    cache_write_cost: float | None = None
    output_cost: float | None = None
    loop_cost: float | None = None
    loop_responses: int = 0
    unpriced_responses: int = 0

    def add(self, billed: Billed, cost: Cost | None, in_loop: bool) -> None:
        self.responses += 1
        self.loop_responses += in_loop
        self.input_tokens += billed.input_tokens
        self.uncached_tokens += billed.uncached_tokens
        self.cache_read_tokens += billed.cache_read_tokens
        self.cache_write_tokens += billed.cache_write_tokens
        self.output_tokens += billed.output_tokens
        if cost is None:
            self.unpriced_responses += 1
            return
        self.cost = (self.cost or 0) + sum(cost)
        self.uncached_cost = (self.uncached_cost or 0) + cost.uncached
        self.cache_read_cost = (self.cache_read_cost or 0) + cost.cache_read
        self.cache_write_cost = (self.cache_write_cost or 0) + cost.cache_write
        self.output_cost = (self.output_cost or 0) + cost.output
        self.loop_cost = (self.loop_cost or 0) + sum(cost) * in_loop

    @property
    def cost_text(self) -> str:
        return ("≥ " if self.cost is not None and self.unpriced_responses else "") + dollars(self.cost)

    @property
    def loop_text(self) -> str:
        if not self.loop_responses:
            return ""
        return dollars(self.loop_cost or (None if self.unpriced_responses else 0))

    def figures(self) -> dict[str, int | float | None]:
        """Without the noise that adding floats leaves."""
        return {name: value and round(value, 8) for name, value in structs.asdict(self).items()}


_OF_SUBAGENTS = (
    "session_id in (select session_id from sessions where relation = 'subagent' and parent_id = ?)"
)


class Breakdown(Struct):
    total: Spent
    groups: dict[Grouping, dict[str | None, Spent]]
    """Periods are in order of time, and the others have the dearest first. None is for what lacks a name."""
    unpriced: list[str | None]
    """The models that have no price, the most used first."""
    unreported: int
    """Sessions with responses, of which the host recorded no usage."""


def spending(
    connection: Connection,
    own_prices: Sequence[ModelPrice],
    by: Sequence[Grouping],
    *,
    since: datetime | None = None,
    before: datetime | None = None,
    project: str | None = None,
    host: str | None = None,
    session_id: str | None = None,
    parent_id: str | None = None,
) -> Breakdown:
    """Each response is priced alone, since a price can depend on its time and on its prompt's size."""
    filters = {
        "answered_at >= ?": since,
        "answered_at < ?": before,
        "is_project(project, ?)": project,
        "host = ?": host,
        "session_id = ?": session_id,
        _OF_SUBAGENTS: parent_id,
    }
    used = {test: value for test, value in filters.items() if value is not None}
    where, values = " and ".join(used) or "true", list(used.values())
    total, unpriced = Spent(), Counter[str | None]()
    groups = {grouping: defaultdict[str | None, Spent](Spent) for grouping in by}
    for names, billed, in_loop in _responses(connection.execute(f"{_RESPONSES} where {where}", values)):
        rates = rates_for(billed, own_prices)
        cost = cost_of(billed, rates) if rates else None
        if cost is None:
            unpriced[billed.model] += 1
        total.add(billed, cost, in_loop)
        for grouping, group in groups.items():
            group[names[grouping]].add(billed, cost, in_loop)
    query = f"""
        select count(distinct session_id) from (
            select session_id, project, host, coalesce(created_at, started_at) as answered_at
            from messages join sessions using (session_id) anti join usage using (session_id)
            where origin = 'model'
        ) where {where}"""
    ((unreported,),) = connection.execute(query, values).fetchall()
    ordered = {grouping: _ordered(grouping, group) for grouping, group in groups.items()}
    return Breakdown(total, ordered, [model for model, _ in unpriced.most_common()], unreported)


def _responses(result: Connection) -> Iterator[tuple[dict[str, str | None], Billed, bool]]:
    """Each with its name in every grouping, and whether it was inside a loop."""
    while rows := result.fetchmany(4096):
        for project, host, session, in_loop, *counts in rows:
            billed = Billed(*counts)
            names = {"model": billed.model, "project": project, "host": host, "session": session}
            yield names | _periods(slot_of(billed.at)), billed, in_loop


@lru_cache(4096)
def _periods(slot: int | None) -> dict[str, str | None]:
    """In local time."""
    moment = datetime.fromtimestamp(slot / 1000) if slot else None
    return {name: moment.strftime(style) if moment else None for name, style in PERIODS.items()}


def _ordered(by: Grouping, group: dict[str | None, Spent]) -> dict[str | None, Spent]:
    names = sorted(group, key=lambda name: (name is None, name))
    if by not in PERIODS:
        names.sort(key=lambda name: -round(group[name].cost or 0, 8))
    return {name: group[name] for name in names}


def titles(connection: Connection) -> dict[str | None, str | None]:
    return dict(connection.execute("select session_id, title from sessions").fetchall())


def gaps(spent: Breakdown) -> list[str]:
    """What the costs leave out, in words."""
    said = []
    if spent.unpriced:
        models = ", ".join(model or "no model named" for model in spent.unpriced)
        models += f" ({spent.total.unpriced_responses:,} of {spent.total.responses:,} responses)"
        said.append(f"Left out as unpriced: {models}. The setting model_prices takes your own.")
    if spent.unreported:
        said.append(f"Sessions left out because their host recorded no usage: {spent.unreported:,}.")
    return said
