"""What a run of messages comes down to. Facts add up, so a deeper summary never rereads its messages."""

from collections.abc import Sequence

from msgspec import Struct

from evolve.context.entries import Entry
from evolve.context.names import names_in
from evolve.context.reducers.kinds import FAILURE
from evolve.tokens import head, shorten, tokens

_SAID_TOKENS = 1000
_KEPT = {"remarks": 1000, "files": 200, "runs": 60}
"""Facts are bounded: the oldest go, and remain one expansion away."""


class Remark(Struct, frozen=True):
    """Something the human said, the brief that a subagent got, or how the agent ended a turn."""

    id: str
    speaker: str
    text: str
    whole: bool


class File(Struct, frozen=True):
    id: str
    changed: bool
    names: tuple[str, ...]


class Run(Struct, frozen=True):
    """The latest outcome of a command or another call."""

    id: str
    failed: bool
    outcome: str


class Facts(Struct):
    messages: int = 0
    first_at: int | None = None
    last_at: int | None = None
    remarks: list[Remark] = []
    files: dict[str, File] = {}
    runs: dict[str, Run] = {}


def facts_of(entries: Sequence[Entry]) -> Facts:
    facts = Facts(len(entries), entries[0].message.at, entries[-1].message.at)
    for entry in entries:
        message = entry.whole
        if message.origin == "evolve":
            continue
        if entry.answer:
            _note_result(facts, entry)
        elif not (text := message.text.strip()):
            continue
        elif message.origin == "human":
            facts.remarks.append(
                Remark(entry.id, "user", head(text, _SAID_TOKENS), tokens(text) <= _SAID_TOKENS)
            )
        elif message.role == "assistant" and not message.calls:
            facts.remarks.append(Remark(entry.id, "agent", shorten(text, 60), False))
        elif message.role == "user" and entry.seq <= 2 and not text.startswith(("<", "#")):
            facts.remarks.append(Remark(entry.id, "brief", shorten(text, _SAID_TOKENS), False))
    return combined([facts])


def combined(parts: Sequence[Facts]) -> Facts:
    facts = Facts(sum(part.messages for part in parts), parts[0].first_at, parts[-1].last_at)
    for part in parts:
        facts.remarks += part.remarks
        for path, file in part.files.items():
            _note_file(facts, path, file)
        for command, run in part.runs.items():
            facts.runs.pop(command, None)
            facts.runs[command] = run
    del facts.remarks[1 : -_KEPT["remarks"]]  # the first is the task itself
    for index, remark in enumerate(facts.remarks[1:-20], 1):
        if len(remark.text) > 500:
            facts.remarks[index] = Remark(remark.id, remark.speaker, remark.text[:500], False)
    facts.files = dict(list(facts.files.items())[-_KEPT["files"] :])
    facts.runs = dict(list(facts.runs.items())[-_KEPT["runs"] :])
    return facts


def _note_file(facts: Facts, path: str, file: File) -> None:
    if old := facts.files.pop(path, None):
        names = tuple(dict.fromkeys(file.names + old.names))[:6]
        file = File(
            file.id if file.changed or not old.changed else old.id, file.changed or old.changed, names
        )
    facts.files[path] = file


def _note_result(facts: Facts, entry: Entry) -> None:
    assert entry.answer
    answer, action, text = entry.answer, entry.answer.action, entry.whole.text
    label = (
        action.command if action.kind == "shell" else " ".join([answer.tool, action.command, *action.paths])
    )
    label = shorten(label, 30)
    facts.runs.pop(label, None)
    if answer.failed:
        status = f"exit {answer.exit_code}" if answer.exit_code else "failed"
        facts.runs[label or answer.tool] = Run(entry.id, True, f"{status}: {shorten(_reason(text), 35)}")
    elif action.kind in ("read", "edit"):
        for path in action.paths:
            names = [name for name in names_in(action.written) if name not in action.quoted]
            _note_file(facts, shorten(path, 60), File(entry.id, action.kind == "edit", tuple(names[:6])))
    elif action.kind == "shell" and label:
        last = text[-2000:].strip().rpartition("\n")[2]
        facts.runs[label] = Run(entry.id, False, shorten("" if last == "Output:" else last, 15))


def _reason(text: str) -> str:
    """The line of a failure that says the most: the first that sounds like one, else the last."""
    lines = [line for line in text[-20_000:].split("\n") if line.strip() and "xit code" not in line[:20]]
    output = lines[lines.index("Output:") + 1 :] if "Output:" in lines else lines
    sounding = [line for line in output if FAILURE.search(line[:400]) and not line.startswith("Traceback")]
    return next(iter(sounding or output[-1:]), "")
