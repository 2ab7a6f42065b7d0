"""A session's summaries, each with the stretch of messages that it stands for."""

from msgspec import Struct

from evolve.projections.connections import Connection

_NODES = """
select summary_id, any_value(s.depth), any_value(s.tokens),
    coalesce(list(source_id order by position) filter (m.seq is null), []),
    min(m.seq), max(m.seq), count(m.seq), coalesce(sum(m.tokens), 0)
from summaries s join summary_sources using (summary_id)
left join (from messages where session_id = $id) m on message_id = source_id
where s.session_id = $id group by summary_id order by 2, 5, 1
"""


class SummarySpan(Struct, frozen=True):
    summary_id: str
    depth: int
    tokens: int
    children: list[str]
    """The summaries that it was made from."""
    first: int
    last: int
    """The `seq` of the first and last message under it."""
    messages: int
    original_tokens: int


def spans(connection: Connection, session_id: str) -> dict[str, SummarySpan]:
    """Leaves first. A summary whose sources are all gone is left out."""
    found: dict[str, SummarySpan] = {}
    for name, depth, tokens, sources, *own in connection.execute(_NODES, {"id": session_id}).fetchall():
        if under := [found[source] for source in sources if source in found]:
            own = [
                min(span.first for span in under),
                max(span.last for span in under),
                sum(span.messages for span in under),
                sum(span.original_tokens for span in under),
            ]
        if own[2]:
            found[name] = SummarySpan(name, depth, tokens, [span.summary_id for span in under], *own)
    return found


def below(known: dict[str, SummarySpan], summary_id: str) -> list[SummarySpan]:
    """The summary, and every summary under it."""
    found = [known[summary_id]]
    for span in found:
        found += [known[child] for child in span.children]
    return found
