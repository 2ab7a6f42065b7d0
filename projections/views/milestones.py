"""Where in a conversation its cuts and boundaries fall."""

from msgspec import Struct

from evolve.projections.connections import Connection

_MILESTONES = """
select seq, log_offset, kind, summaries, notes
from internal.milestones join (
    select event_id, log_offset from events where session_id = $id and kind in ('cut', 'boundary')
) using (event_id)
where session_id = $id order by seq, log_offset
"""


class Milestone(Struct, frozen=True):
    seq: int
    """The message that it follows."""
    log_offset: int
    kind: str
    """`cut`, or a boundary's reason."""
    summaries: list[str]
    notes: int
    """Their tokens."""


def milestones(connection: Connection, session_id: str) -> list[Milestone]:
    return [Milestone(*row) for row in connection.execute(_MILESTONES, {"id": session_id}).fetchall()]
