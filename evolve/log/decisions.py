"""Adding to the store's stream of decisions."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import structs

from evolve.events import DECISIONS, Event, Teaching
from evolve.ids import digest
from evolve.log.log import Log


@contextmanager
def deciding(log: Log) -> Iterator[list[Event]]:
    """The decisions so far. Those added to the list are stored. Reading the tables then publishes them."""
    with log.store.lock("decisions", 60):
        decisions = log.read(DECISIONS)
        known = len(decisions)
        yield decisions
        now = time.time_ns() // 1_000_000
        stamped = [
            structs.replace(event, id=event.id or "dec_" + digest(str(now), str(offset), repr(event)), at=now)
            for offset, event in enumerate(decisions[known:], known)
        ]
        log.append(DECISIONS, stamped)


def teach(log: Log, teaching: Teaching) -> Teaching:
    """With its id. A model that states the same again adds nothing, and so cannot undo a retraction."""
    now = str(time.time_ns()) if teaching.by == "user" else ""
    named = [teaching.text, teaching.quotation, teaching.project, teaching.agent, teaching.party, now]
    teaching = structs.replace(teaching, id="dec_" + digest(*(part or "" for part in named)))
    with deciding(log) as decisions:
        # A session may have been forgotten while a model was reading it.
        is_forgotten = any(log.tombstones.cover(source.session_id) for source in teaching.evidence)
        if not is_forgotten and all(event.id != teaching.id for event in decisions):
            decisions.append(teaching)
    return teaching
