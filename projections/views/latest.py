"""The window of a long session, without the seconds that folding all of it takes.

The tables say where the latest cut left off, and the live session's own window is given only the events that
can still matter. Cuts and boundaries are placed by arrival, so one that a gap filled late or a rewind has
moved or voided may still count here.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from msgspec import structs

from evolve.context.facts import Facts
from evolve.context.window import Node, Window
from evolve.events import Cut, Event, Injection, Message, Summary
from evolve.folds.timeline import Timeline
from evolve.log import records
from evolve.log.blobs import Blobs
from evolve.log.log import Log
from evolve.projections.connections import Connection
from evolve.projections.sql import Row, fetch
from evolve.projections.tables import TEXT_MARK
from evolve.projections.views.milestones import Milestone
from evolve.settings import Settings

_STRETCH = 8192

_PLACED = """
select log_offset, kind, seq, task, coalesce(abandoned, false) as abandoned
from (
    select log_offset, kind, coalesce(seq, max(seq) over (order by log_offset), -1) as seq
    from (select log_offset, kind, event_id from events where session_id = $id)
    left join (select unnest(event_ids) as event_id, seq from messages where session_id = $id)
        using (event_id)
) left join (select seq, task, abandoned from messages where session_id = $id) using (seq)
"""
"""Each event with its own message, or else with the furthest one that had arrived before it."""

_WANTED = f"""
with standing as (
    select message_id, seq from messages where session_id = $id and role = 'system'
        and (seq > $gone or message_id not in (select source_id from summary_sources where session_id = $id))
)
select log_offset, seq, coalesce(task, 0) from ({_PLACED})
where not abandoned and (
    kind = 'boundary' or kind = 'withdrawal' or log_offset = $cut
    or (kind in ('message', 'observation', 'reduction') and seq >= $start)
    or (kind = 'injection' and task >= $task)
    or (kind = 'message' and seq in (select seq from standing))
    or (kind = 'reduction' and seq in (select r.seq from reductions r join standing using (message_id))))
order by seq, kind <> 'observation', log_offset
"""
_UNPROMPTED = """
select seq - 1 from (
    select seq, first_value(if(abandoned or aside, null, role) ignore nulls)
        over (order by seq rows between current row and 100 following) as next
    from messages where session_id = $id
) where next <> 'system' and seq - 1 in (select unnest($resets::int[]))
"""
"""The resets that no new system message follows at once. The window cannot tell from a few events."""
_SUMMARIES = """
select data, blob from events
where session_id = $id and kind = 'summary' and log_offset < $cut and (data ->> 'summary_id') in $names
order by log_offset
"""


def latest_window(
    connection: Connection,
    log: Log,
    session_id: str,
    settings: Settings,
    cut: Milestone | None,
    gone: int,
    start: int,
) -> Window:
    """With the messages from `start` on. Those up to `gone` have left the context, by `cut` or a boundary."""
    query = "select coalesce(max(task), 0) from messages where session_id = ? and seq <= ?"
    first_task = connection.execute(query, [session_id, start]).fetchall()[0][0]
    values = {"id": session_id, "cut": cut.log_offset if cut else -1}
    places = {"gone": gone, "start": start, "task": first_task}
    wanted = connection.execute(_WANTED, values | places).fetchall()
    events = _events(connection, log, session_id, [offset for offset, _, _ in wanted])
    resets = [seq for offset, seq, _ in wanted if getattr(events[offset], "reason", "") == "reset"]
    unprompted = resets and connection.execute(_UNPROMPTED, {"id": session_id, "resets": resets}).fetchall()
    window, timeline = Window(session_id, task=first_task), Timeline()
    for offset, seq, task in wanted:
        event = events[offset]
        if isinstance(event, Injection) and event.type == "reset" and seq < start - 1:
            continue
        if isinstance(event, Cut):
            worded = _worded(connection, log, values, list(event.summaries))
            window.draft = [Node(worded[name], Facts()) for name in event.summaries if name in worded]
        window.add(structs.replace(timeline.add(event), task=max(task, first_task)), settings)
        window.just_reset &= (seq,) not in unprompted
        if cut and offset < cut.log_offset and seq <= gone and window.tail and _stays(event):
            window.drafted = len(window.tail)
    return window


def _worded(connection: Connection, log: Log, values: Row, names: list[str]) -> dict[str, Summary]:
    """As they were at the cut. The table has the latest wording, and is quicker if that is the same."""
    later = "select 1 from events where session_id = $id and kind = 'summary' and log_offset > $cut limit 1"
    if connection.execute(later, values).fetchall():
        rows = connection.execute(_SUMMARIES, values | {"names": names}).fetchall()
        return {s.summary_id: s for row in rows if isinstance(s := _event(log, *row), Summary)}
    query = "select summary_id, depth, text from summaries where summary_id in ?"
    latest = fetch(connection, query, [names])
    return {row["summary_id"]: Summary(id="", sources=(), **row) for row in latest}


def _stays(event: Event) -> bool:
    """A cut moves it in front of the fresh tail."""
    return isinstance(event, Message) or (isinstance(event, Injection) and event.type != "reset")


def _events(connection: Connection, log: Log, session_id: str, offsets: Sequence[int]) -> dict[int, Event]:
    """As the view `events` has them. Its join would unpack the text of the whole session."""

    def rows(select: str, key: str, wanted: Iterable[int]) -> Iterator[tuple[Any, ...]]:
        # A query for each stretch, so that DuckDB skips the rows between them.
        for _, stretch in groupby(sorted(wanted), lambda number: number // _STRETCH):
            numbers = list(stretch)
            query = f"{select} where session_id = ? and {key} between ? and ? and {key} in ?"
            yield from connection.execute(query, [session_id, numbers[0], numbers[-1], numbers]).fetchall()

    stored = list(rows("select log_offset, data, blob, text_seq from internal.events", "log_offset", offsets))
    seqs = {seq for *_, seq in stored if seq is not None}
    texts = dict(rows("select seq, to_json(text) from messages", "seq", seqs))
    mark = TEXT_MARK.decode()
    return {at: _event(log, data.replace(mark, texts.get(seq, "")), blob) for at, data, blob, seq in stored}


def _event(log: Log, data: str, blob: str | None) -> Event:
    return records.decode(Blobs(log.root / "blobs").get(blob) if blob else data.encode())
