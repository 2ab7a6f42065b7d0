"""`evolve usage`."""

from typing import Any

import click

from evolve.cli import store
from evolve.cli.options import common, session_option, time_option
from evolve.cli.output import Fields, print_json, print_table, say
from evolve.projections.prices import LIST_PRICES, dollars
from evolve.projections.views.spending import GROUPINGS, Grouping, Spent, gaps, spending, titles


@click.command()
@click.option("--by", type=click.Choice(GROUPINGS), default="day", show_default=True, help="A row for each.")
@time_option("--since", "Only responses from then on.")
@time_option("--before", "Only responses before then.")
@store.project_option
@click.option("--host", help="Only this host, such as claude-code.")
@session_option
@common
def usage(by: Grouping, session: str | None, as_json: bool, **filters: Any) -> None:
    """Show the tokens that providers reported, and what they cost at list prices.

    The prices come with evolve, and need no network. The setting model_prices overrides them.
    """
    session_id, own_prices = store.session_named(session), store.settings().model_prices
    with store.tables() as connection:
        spent = spending(connection, own_prices, [by], session_id=session_id, **filters)
        below = None
        if session_id and not as_json:
            below = spending(connection, own_prices, [], parent_id=session_id, **filters)
        titled = titles(connection)
    key = "session_id" if by == "session" else by

    def label(name: str | None) -> dict[str, str | None]:
        return {key: name} | ({"title": titled.get(name)} if by == "session" else {})

    rows = spent.groups[by].items()
    if as_json:
        print_json([label(name) | row.figures() for name, row in rows])
    elif not rows:
        say("\n".join(["No usage is recorded for that.", *gaps(spent)]) if titled else store.EMPTY)
    else:
        table = [{**label(name or "(unknown)"), **_cells(row)} for name, row in rows]
        table.append({**label("Total"), **_cells(spent.total)})
        print_table(table, width=60, right=_cells(spent.total))
        more = (
            [f"Its subagents cost {below.total.cost_text} more."] if below and below.total.responses else []
        )
        say("\n".join(["", *_parts(spent.total), *more, *gaps(spent), LIST_PRICES]))


def _cells(spent: Spent) -> Fields:
    return {
        "responses": f"{spent.responses:,}",
        "uncached": f"{spent.uncached_tokens:,}",
        "cache read": f"{spent.cache_read_tokens:,}",
        "cache write": f"{spent.cache_write_tokens:,}",
        "output": f"{spent.output_tokens:,}",
        "in loops": spent.loop_text,
        "cost": spent.cost_text,
    }


def _parts(total: Spent) -> list[str]:
    if total.cost is None:
        return []
    return [
        f"Uncached input cost {dollars(total.uncached_cost)}, cache reads {dollars(total.cache_read_cost)}, "
        f"cache writes {dollars(total.cache_write_cost)} and output {dollars(total.output_cost)}."
    ]
