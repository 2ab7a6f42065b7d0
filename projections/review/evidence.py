"""Reading sessions and their evidence, and recording the user's decisions."""

from collections.abc import Iterable, Iterator

from evolve.errors import DamagedLog, InvalidInput, NotFound
from evolve.events import Evidence
from evolve.folds.timeline import Moment, moments
from evolve.projections.build.projector import Projector
from evolve.projections.connections import Connection
from evolve.projections.sql import Row, fetch
from evolve.projections.views.browse import PREVIEW


def moments_unless_damaged(projector: Projector, session_id: str) -> Iterator[Moment]:
    try:
        return moments(projector.log.read(session_id))
    except DamagedLog as error:
        projector.warn(f"{session_id} is left out: {error}")
        return iter(())


def cited(connection: Connection, evidence: Iterable[Evidence]) -> list[Row]:
    """The start of each message, and the call that it answers. One that is gone has only its session."""
    pairs = list(evidence)
    query = f"""
        select cited.session_id, m.seq, m.message_id, m.origin, m.sender, m.created_at,
            left(coalesce(c.command, c.tool), {PREVIEW}) as call, left(m.text, {PREVIEW}) as text
        from (select unnest($sessions::varchar[]) as session_id, unnest($events::varchar[]) as event_id) cited
        left join messages m on m.session_id = cited.session_id and list_contains(m.event_ids, event_id)
        left join tool_calls c on c.session_id = m.session_id and c.result_seq = m.seq
        order by m.created_at, cited.session_id, m.seq"""
    return fetch(
        connection, query, {"sessions": [e.session_id for e in pairs], "events": [e.event_id for e in pairs]}
    )


def only(name: str, ids: Iterable[str], what: str, listing: str) -> str:
    """The id that starts with `name`, which may leave out the prefix."""
    found = [id for id in ids if name and (id.startswith(name) or id.partition("_")[2].startswith(name))]
    if not found:
        raise NotFound(f"there is no {what} {name!r}; `evolve {listing}` shows them")
    if len(found) > 1:
        raise InvalidInput(f"{name!r} is the start of several ids: {', '.join(sorted(found)[:5])}")
    return found[0]
