"""The reducers, within what a host takes from a hook."""

from msgspec import structs

from evolve.context.entries import Entry
from evolve.context.passages import printed_file
from evolve.context.reducers.reduce import shrink
from evolve.events import Reduction
from evolve.hosts.hooks.payload import Replaceable

_NOT_EDITED = (".log", ".out", ".output", ".jsonl", ".ndjson", ".csv", ".tsv")
_LEAST_TOKENS = 100
"""In fewer, little but the notice would be left."""


def shortened(whole: Replaceable, entry: Entry, limit: int, most: int) -> Reduction | None:
    """A `Reducer`, once it has the first."""
    if _is_file(entry):
        return None
    reduction, room = shrink(entry, limit, most), whole.room - len(whole.heading.encode())
    size = room // 4
    while reduction and len(reduction.text.encode()) > room:
        reduction = shrink(entry, min(limit, size), min(most, size)) if size >= _LEAST_TOKENS else None
        size = size * 3 // 4  # a token may take more than four bytes
    return reduction and structs.replace(reduction, text=whole.heading + reduction.text)


def _is_file(entry: Entry) -> bool:
    """An edit quotes its file, and no hook can bring the lines back into an earlier result."""
    if not entry.answer:
        return False
    printed = "" if entry.answer.failed else printed_file(entry.answer.action)
    return entry.answer.action.kind == "read" or bool(printed and not printed.endswith(_NOT_EDITED))
