"""The block that follows the summaries: the state of the task, what was done, and the lines still in use."""

from collections.abc import Sequence
from copy import deepcopy

from msgspec import Struct, field

from evolve.context.entries import Entry
from evolve.context.passages import Passages
from evolve.context.quoting import wrap
from evolve.context.rereads import Hidden
from evolve.context.task import TaskState
from evolve.context.work import Work
from evolve.folds.actions import readable
from evolve.tokens import PER_MESSAGE, tokens

_TASK, _WORK, _MOST_WORK = 0.33, 0.13, 2000
"""Their shares of the notes. The lines of files get what they leave."""
_KEPT_TITLE = "Fetched again after it was hidden, so it is kept:"
_FILES_TITLE = "Passages of files, as last read or written. The files may have changed since."
_FRAME = 45


class WorkingSet(Struct):
    """Takes the messages as they go under a summary."""

    task: TaskState = field(default_factory=TaskState)
    work: Work = field(default_factory=Work)
    passages: Passages = field(default_factory=Passages)
    hidden: Hidden = field(default_factory=Hidden)

    def absorb(self, entries: Sequence[Entry]) -> None:
        self.task.absorb(entries)
        self.work.absorb(entries)
        self.passages.absorb(entries)

    def state(self, later: Sequence[Entry], elsewhere: str, task_limit: int, work_limit: int) -> list[str]:
        """As it is after the `later` messages, which no summary has yet."""
        task, work = deepcopy((self.task, self.work))
        task.absorb(later)
        work.absorb(later)
        return task.lines(elsewhere, task_limit) + work.lines(work_limit)

    def notes(self, visible: Sequence[Entry], summaries: str, limit: int) -> str:
        """At most `limit` tokens, hardly any of them spent on what the context holds anyway."""
        text = "\n".join([summaries, *(readable(entry.message) for entry in visible)])
        later, room = [e for e in visible if e.seq > self.work.seq and not e.injected], limit - _FRAME
        while room > 20:
            work_limit = int(min(max(_WORK * room, min(250, room / 2)), _MOST_WORK))
            lines = self.state(later, text, int(_TASK * room), work_limit)
            if kept := self.hidden.kept(visible, (room - tokens("\n".join(lines))) * 2 // 3):
                lines += [_KEPT_TITLE, *kept]
            said = "\n".join(lines)
            files = self.passages.show(later, f"{text}\n{said}", room - tokens(said))
            body = "\n".join([*lines, *([_FILES_TITLE, files] if files else [])])
            if tokens(notes := wrap("notes", f"\n{body}\n") if body else "") + PER_MESSAGE <= limit:
                return notes
            room = room * 3 // 4  # escapes can outgrow the estimate
        return ""
