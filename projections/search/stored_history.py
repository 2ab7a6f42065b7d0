"""Recall's `History`, over the tables and the index."""

from collections import defaultdict
from collections.abc import Sequence

from evolve.errors import NotFound
from evolve.events import Message, Observation
from evolve.folds.timeline import conversation
from evolve.formats import content
from evolve.ids import message_id
from evolve.projections.build.projector import Projector
from evolve.projections.search import scope
from evolve.projections.search.index import SearchIndex
from evolve.projections.search.reach import reached
from evolve.projections.search.searching import search
from evolve.recall.history import Hits, Item, Query, Reach

_ITEMS = """(
    select message_id as id, session_id, origin, tokens, null::int as depth, created_at, sender from messages
    union all
    select summary_id, session_id, 'summary', tokens, depth, created_at, null from summaries
)"""
_IN_BLOB = """
select message_id from messages join events using (session_id) where blob = $id and event_id in event_ids
"""
_OBSERVED = "select message_id from messages where role = 'tool' and $id in event_ids"
"""A result that was shortened before its host recorded it was named by its observation."""
_AWAITED = """
select event_id, session_id, 'tool', 0 from internal.events where kind = 'observation' and event_id = $id
"""
"""The model can ask for such a result before the host has recorded it."""


class StoredHistory:
    def __init__(self, projector: Projector) -> None:
        self._projector, self._index = projector, SearchIndex(projector.log, projector.warn)

    def search(self, query: Query, reach: Reach | None) -> Hits:
        return search(self._index, self._projector.reading, query, reach, self._projector.wait_seconds)

    def around(self, message: Item, count: int) -> list[Item]:
        query = f"""
            select items.* from {_ITEMS} items join messages on id = message_id
            where messages.session_id = $session
                and abs(seq - (select seq from messages where message_id = $id)) <= $count order by seq"""
        with self._projector.reading() as connection:
            values = {"session": message.session_id, "id": message.id, "count": count}
            return [Item(*row) for row in connection.execute(query, values).fetchall()]

    def find(self, id: str, reach: Reach | None) -> Item:
        wanted = f"in ({_IN_BLOB})" if len(id) == 64 else "= $id"
        with self._projector.reading() as connection:
            row = connection.execute(f"from {_ITEMS} where id {wanted}", {"id": id}).fetchone()
            row = row or connection.execute(f"from {_ITEMS} where id in ({_OBSERVED})", {"id": id}).fetchone()
            row = row or connection.execute(_AWAITED, {"id": id}).fetchone()
            # What is out of reach is answered like what does not exist.
            if row is None or (reach and row[1] not in reached(scope.sessions_in(connection), reach)):
                raise NotFound(f"there is no message or summary {id!r:.80}")
        return Item(*row)

    def under(self, summary: Item, *, levels: int | None, messages: bool) -> list[Item]:
        edges = "select summary_id, source_id from summary_sources where session_id = ? order by position"
        with self._projector.reading() as connection:
            rows = connection.execute(f"from {_ITEMS} where session_id = ?", [summary.session_id]).fetchall()
            items, sources = {row[0]: Item(*row) for row in rows}, defaultdict[str, list[Item]](list)
            for parent, source in connection.execute(edges, [summary.session_id]).fetchall():
                sources[parent] += [items[source]] if source in items else []

        found, stack, seen = [], [(summary, 0)], set[str]()
        while stack:
            item, level = stack.pop()
            if item.id in seen:
                continue
            seen.add(item.id)
            if item.depth is None or level == levels or (item.depth == 0 and not messages):
                found.append(item)
            else:
                stack += [(source, level + 1) for source in reversed(sources[item.id])]
        return found

    def originals(self, item: Item, around: int = 0) -> list[tuple[str, Message]]:
        """The item's messages from the log itself, which also has their images and signatures."""
        wanted = (
            self.around(item, around) if item.depth is None else self.under(item, levels=None, messages=True)
        )
        events = self._projector.log.read(item.session_id)
        by_id = {message_id(item.session_id, m.id): m for m in conversation(events, everything=True)}
        by_id |= {
            seen.id: content.result(seen.call_id, seen.text, exit_code=seen.exit_code)
            for seen in events
            if isinstance(seen, Observation) and seen.id == item.id
        }
        return [(source.id, by_id[source.id]) for source in wanted]

    def texts(self, items: Sequence[Item]) -> list[str]:
        query = """
            select message_id,
                concat_ws(chr(10), nullif(text, ''), '[calls] ' || calls, '[reasoning] ' || thinking)
            from messages where message_id in (select unnest($ids::varchar[]))
            union all
            select summary_id, text from summaries where summary_id in (select unnest($ids::varchar[]))"""
        with self._projector.reading() as connection:
            found = dict(connection.execute(query, {"ids": [item.id for item in items]}).fetchall())
        return [found[item.id] if item.id in found else self._observed(item) for item in items]

    def _observed(self, item: Item) -> str:
        events = self._projector.log.read(item.session_id)
        return next((e.text or "" for e in events if isinstance(e, Observation) and e.id == item.id), "")
