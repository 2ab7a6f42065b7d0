"""The working set: the passages and names that the agent is likely to need again after a cut."""

from collections.abc import Sequence

from msgspec import Struct

from evolve.context.entries import Entry


class WorkingSet(Struct):
    def absorb(self, entries: Sequence[Entry]) -> None:
        pass

    def notes(self, visible: Sequence[Entry], summaries: str, limit: int) -> str:
        return ""
