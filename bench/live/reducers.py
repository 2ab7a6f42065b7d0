"""What the on arm can shrink tool results with. A host can pass `run_live` a `Reducer` of its own."""

from evolve.bench.replay.baselines import head_and_tail
from evolve.context.compaction import Reducer
from evolve.context.entries import Entry
from evolve.context.reducers.reduce import shrink
from evolve.events import Reduction


def _head_and_tail(entry: Entry, limit: int, most: int) -> Reduction | None:
    text = head_and_tail(entry.message.text)
    return Reduction(id="", message_id=entry.id, reducer="head-tail", text=text) if text else None


REDUCERS: dict[str, Reducer] = {"evolve": shrink, "head-tail": _head_and_tail}
