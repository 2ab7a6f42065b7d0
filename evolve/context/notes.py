"""The working set: what the agent is likely to need again from the messages that a cut takes away."""

from collections.abc import Sequence

from msgspec import Struct, field

from evolve.context.entries import Entry
from evolve.context.names import Names
from evolve.context.passages import Passages
from evolve.context.quoting import wrap
from evolve.folds.actions import readable
from evolve.tokens import PER_MESSAGE, tokens

_NAMES = 0.16
"""Their share of the notes. They also get whatever the passages leave."""
_FILES_TITLE = "Passages of files, as last read or written. The files may have changed since."
_NAMES_TITLE = "Other names in use, by where they were seen:"
_FRAME = 60


class WorkingSet(Struct):
    passages: Passages = field(default_factory=Passages)
    names: Names = field(default_factory=Names)
    seq: int = 0

    def absorb(self, entries: Sequence[Entry]) -> None:
        self.seq = entries[-1].seq
        entries = [entry for entry in entries if entry.message.origin != "evolve"]
        self.passages.absorb(entries)
        self.names.absorb(entries)

    def notes(self, visible: Sequence[Entry], summaries: str, limit: int) -> str:
        """At most `limit` tokens, none of them spent on what the context holds anyway."""
        text = "\n".join([summaries, *(readable(entry.message) for entry in visible)])
        now, room = max([self.seq, *(entry.seq for entry in visible)]), limit - _FRAME
        files = self.passages.show(visible, text, now, int(room * (1 - _NAMES)))
        names = self.names.show(f"{text}\n{files}", now, room - tokens(files))
        sections = [
            f"{title}\n{body}\n" for title, body in ((_FILES_TITLE, files), (_NAMES_TITLE, names)) if body
        ]
        notes = wrap("notes", "\n" + "".join(sections)) if sections else ""
        return notes if tokens(notes) + PER_MESSAGE <= limit else ""  # escapes can outgrow the estimate
