"""What a run of messages comes down to. Facts add up, so a deeper summary never rereads its messages."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from msgspec import Struct

from evolve.context.entries import Entry
from evolve.context.highlights import conclusions_in, logged_errors_in
from evolve.context.names import names_in
from evolve.context.passages import file_of, printed_file
from evolve.context.reducers.kinds import FAILURE
from evolve.folds.results import unframed
from evolve.tokens import head, shorten, tokens

_CHANGE_FOLDER = re.compile(r"\Acd \S+ *(?:&&|;)\s*")
_LOOKS = re.compile(
    r"(?:cat|sed -n|nl|head|tail|ls|find|grep|rg|wc|pwd|which|git (?:diff|log|show|status))\b"
)
_VERDICT = re.compile(r"\b(?:pass(?:ed)?|ok|success\w*|done|built|created|added|changed|\d+ \w+)\b", re.I)
_DEFINES = re.compile(
    r"\b(?:def|class|func(?: \([^)\n]{1,80}\))?|function|fn|type|interface) (\w{3,60})(?= ?[(:={<]| struct)"
)
_SAID_TOKENS = 8000
_KEPT = {"remarks": 1000, "replies": 10, "files": 200, "runs": 60, "highlights": 30}
"""Facts are bounded: the oldest go, and remain one expansion away."""


class Remark(Struct, frozen=True):
    """Something the human said, the brief that a subagent got, or how the agent ended a turn."""

    id: str
    speaker: str
    text: str
    whole: bool


class FileUse(Struct, frozen=True):
    id: str
    changed: bool
    names: tuple[str, ...]


class Run(Struct, frozen=True):
    """The latest outcome of a command or another call."""

    id: str
    failed: bool
    outcome: str
    path: str = ""
    """The file that a failed read or edit was about."""
    only_looked: bool = False


class Facts(Struct):
    messages: int = 0
    first_at: int | None = None
    last_at: int | None = None
    remarks: list[Remark] = []
    files: dict[str, FileUse] = {}
    runs: dict[str, Run] = {}
    highlights: dict[str, str] = {}
    """What the agent concluded and what logs reported, each with its message's id."""


def facts_of(entries: Sequence[Entry]) -> Facts:
    facts = Facts(len(entries), entries[0].message.at, entries[-1].message.at)
    for entry in entries:
        message = entry.whole
        if message.origin == "evolve":
            continue
        if message.origin == "model":
            facts.highlights |= {f"agent: {said}": entry.id for said in conclusions_in(message.text)}
        if entry.answer:
            _note_result(facts, entry)
        elif not (text := message.text.strip()):
            continue
        elif message.origin == "human":
            facts.remarks.append(
                Remark(entry.id, "user", head(text, _SAID_TOKENS), tokens(text) <= _SAID_TOKENS)
            )
        elif message.role == "assistant" and not message.calls:
            facts.remarks.append(Remark(entry.id, "agent", shorten(text, 70), False))
        elif message.role == "user" and entry.seq <= 2 and not text.startswith(("<", "#")):
            facts.remarks.append(Remark(entry.id, "brief", shorten(text, _SAID_TOKENS), False))
    return combined([facts])


def combined(parts: Sequence[Facts]) -> Facts:
    facts = Facts(sum(part.messages for part in parts), parts[0].first_at, parts[-1].last_at)
    for part in parts:
        facts.remarks += part.remarks
        facts.highlights |= part.highlights
        for path, file in part.files.items():
            _note_file(facts, path, file)
        for command, run in part.runs.items():
            facts.runs.pop(command, None)
            facts.runs[command] = run
    replies = [remark.id for remark in facts.remarks if remark.speaker == "agent"]
    outdated = set(replies[: -_KEPT["replies"]])
    facts.remarks = [remark for remark in facts.remarks if remark.id not in outdated]
    del facts.remarks[1 : -_KEPT["remarks"]]  # the first is the task itself
    for index, remark in enumerate(facts.remarks[1:-20], 1):
        if len(remark.text) > 500:
            facts.remarks[index] = Remark(remark.id, remark.speaker, remark.text[:500], False)
    facts.files = dict(list(facts.files.items())[-_KEPT["files"] :])
    facts.runs = dict(list(facts.runs.items())[-_KEPT["runs"] :])
    facts.highlights = dict(list(facts.highlights.items())[-_KEPT["highlights"] :])
    return facts


def _note_file(facts: Facts, path: str, file: FileUse) -> None:
    if old := facts.files.pop(path, None):
        names = tuple(dict.fromkeys(file.names + old.names))[:6]
        file = FileUse(
            file.id if file.changed or not old.changed else old.id, file.changed or old.changed, names
        )
    facts.files[path] = file
    if file.changed:  # so an earlier failure to change it is over
        facts.runs = {label: run for label, run in facts.runs.items() if run.path != path}


def _note_result(facts: Facts, entry: Entry) -> None:
    assert entry.answer
    answer, action, text = entry.answer, entry.answer.action, entry.whole.text
    paths = [shorten(path, 60) for path in action.paths]
    if action.kind == "shell":
        label = shorten(_CHANGE_FOLDER.sub("", action.command), 25)
    else:
        label = shorten(" ".join([answer.tool, action.command, *paths]), 35)
    facts.runs.pop(label, None)
    if not answer.failed and action.kind != "edit":
        facts.highlights |= {f"log: {line}": entry.id for line in logged_errors_in(text, file_of(entry))}
    if answer.failed and _LOOKS.match(label) and not _output(text):
        return  # a search that found nothing
    if answer.failed:
        status = f"exit {answer.exit_code}" if answer.exit_code else "failed"
        outcome = f"{status}: {shorten(_reason(text), 35)}"
        facts.runs[label or answer.tool] = Run(entry.id, True, outcome, path=next(iter(paths), ""))
    elif action.kind in ("read", "edit"):
        for path, written in zip_longest(paths, action.writes, fillvalue=""):
            new = _DEFINES.findall(written[:100_000]) or names_in(written)
            names = [name for name in new if name not in action.quoted]
            _note_file(facts, path, FileUse(entry.id, action.kind == "edit", tuple(names[:6])))
    elif _LOOKS.match(label) and (path := printed_file(action)):
        _note_file(facts, shorten(path, 60), FileUse(entry.id, False, ()))
    elif action.kind == "shell" and label:
        lines = _output(text)
        verdicts = [line for line in lines[-5:] if _VERDICT.search(line[:200]) and not _LOOKS.match(label)]
        verdicts = lines if len(lines) == 1 else verdicts
        outcome = shorten(verdicts[-1], 15) if verdicts else "ok"
        facts.runs[label] = Run(entry.id, False, outcome, only_looked=bool(_LOOKS.match(label)))


def _output(text: str) -> list[str]:
    """The last lines of a result, without the host's frame."""
    lines = unframed(text)[1][-20_000:].split("\n")
    return [line for line in lines if line.strip() and "xit code" not in line[:20]]


def _reason(text: str) -> str:
    """The line of a failure that says the most: the first that sounds like one, else the last sentence."""
    lines = [line for line in _output(text) if not line.startswith("hint:")]
    sentences = [line for line in lines[-5:] if line.count(" ") >= 2]
    sounding = [line for line in lines if FAILURE.search(line[:400]) and not line.startswith("Traceback")]
    return next(iter(sounding or sentences[-1:] or lines[-1:]), "")
