"""Where in a conversation its cuts and boundaries fall. The tables hold them only as raw events."""

from msgspec import Struct

from evolve.projections.database import Connection

PLACED = """
select log_offset, kind, seq, task, coalesce(abandoned, false) as abandoned
from (
    select log_offset, kind, coalesce(seq, max(seq) over (order by log_offset), -1) as seq
    from (select log_offset, kind, event_id from events where session_id = $id)
    left join (select unnest(event_ids) as event_id, seq from messages where session_id = $id)
        using (event_id)
) left join (select seq, task, abandoned from messages where session_id = $id) using (seq)
"""
"""Each event with its own message, or else with the furthest one that had arrived before it."""

# A cut ends with its notes. They are nearly all of it, and parsing them would take seconds.
_MILESTONES = f"""
with heads as materialized (
    select log_offset, rtrim(split_part(data, ',"notes":', 1), '}}') || '}}' as head, strlen(data) as size
    from events where session_id = $id and kind in ('cut', 'boundary')
)
select seq, log_offset, coalesce(head ->> 'reason', kind), coalesce(head ->> '$.summaries[*]', []),
    (size - strlen(head)) // 4
from heads join ({PLACED}) using (log_offset) where not abandoned order by seq, log_offset
"""


class Milestone(Struct, frozen=True):
    seq: int
    """The message that it follows."""
    log_offset: int
    kind: str
    """`cut`, or a boundary's reason."""
    summaries: list[str]
    notes: int
    """Their tokens, roughly."""


def milestones(connection: Connection, session_id: str) -> list[Milestone]:
    return [Milestone(*row) for row in connection.execute(_MILESTONES, {"id": session_id}).fetchall()]
