"""How large a session's context was as it went on, in few enough points to draw."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from evolve.projections.connections import Connection
from evolve.projections.views.dag import SummarySpan
from evolve.projections.views.milestones import Milestone
from evolve.settings import Settings

_SHOWN = """
select seq, role, origin, tokens as original_tokens, coalesce(reduced, tokens) as tokens
from messages left join (
    select message_id, min(tokens) as reduced from reductions where session_id = $id group by message_id
) using (message_id)
where session_id = $id and not abandoned and not aside
"""
"""The messages that can be in a context, at the size at which the model saw them."""

# An ASOF join would be shorter, but DuckDB runs it as a nested loop here.
_LOGGED = f"""
with sums as materialized (
    select seq, sum(tokens) over (order by seq) as so_far,
        sum(if(role = 'system', 0, tokens)) over (order by seq) as leaving
    from (select seq from messages where session_id = $id) left join ({_SHOWN}) using (seq)
), steps as (
    select since, carried - coalesce(leaving, 0) as change
    from (select unnest($since::int[]) as since, unnest($gone::int[]) as gone, unnest($kept::int[]) carried)
    left join sums on gone = seq
)
select seq, coalesce(so_far, 0) + coalesce(last_value(change ignore nulls) over (order by seq), 0) as size
from sums left join steps on seq = since
"""
_REPORTED = "select seq, input_tokens as size from usage where session_id = $id and input_tokens > 0"

_STRETCHES = 300

Points = list[tuple[int, int]]
"""Each a `seq` and tokens."""


class Sizes(Struct, frozen=True):
    logged: Points
    """By the ruler, after the logged reductions and cuts. It leaves out injections and wrappers."""
    reported: Points
    """By the provider, where the host passed that on."""


def sizes(
    connection: Connection,
    session_id: str,
    passed: Sequence[Milestone],
    dag: dict[str, SummarySpan],
    settings: Settings,
) -> Sizes:
    steps = {since: step for since, *step in _steps(passed, dag, settings.new_session_retain_depth)}
    values = {
        "since": list(steps),
        "gone": [gone for gone, _ in steps.values()],
        "kept": [kept for _, kept in steps.values()],
    }
    return Sizes(
        _thinned(connection, _LOGGED, values | {"id": session_id}),
        _thinned(connection, _REPORTED, {"id": session_id}),
    )


def _steps(
    passed: Sequence[Milestone], dag: dict[str, SummarySpan], retain: int
) -> Iterator[tuple[int, int, int]]:
    """From which message on, the messages up to which one are gone, and what stands in for them."""
    front, gone = list[SummarySpan](), -1
    for milestone in passed:
        if milestone.kind == "cut":
            front = [dag[name] for name in milestone.summaries if name in dag]
            gone = max([gone, *(span.last for span in front)])
            yield milestone.seq, gone, sum(span.tokens for span in front) + milestone.notes
        elif _forgets(milestone, retain):
            front = [span for span in front if milestone.kind == "new" and span.depth >= retain]
            gone = milestone.seq
            yield gone + 1, gone, sum(span.tokens for span in front)


def _forgets(milestone: Milestone, retain: int) -> bool:
    return milestone.kind == "reset" or (milestone.kind == "new" and retain != -1)


def _thinned(connection: Connection, series: str, values: dict[str, object]) -> Points:
    """The highest, lowest and last point of each stretch, so that no peak or cut is lost."""
    query = f"""
        select distinct unnest(points) from (
            select [arg_max([seq, size], size), arg_min([seq, size], size), max([seq, size])] as points
            from ({series})
            group by seq::bigint * {_STRETCHES} // (select max(seq) + 1 from messages where session_id = $id)
        ) order by 1"""
    return [(seq, size) for ((seq, size),) in connection.execute(query, values).fetchall()]
