"""What was done: the files changed and read, and how each command last ended."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice, pairwise

from msgspec import Struct, structs

from evolve.context.entries import Entry, answered
from evolve.context.passages import delegated_change, printed_file
from evolve.context.quoting import inert
from evolve.context.reducers.kinds import FAILURE, SOURCE_FILE
from evolve.folds.actions import parse_arguments
from evolve.folds.results import hides_status, is_called_off, running_process, unframed
from evolve.folds.shell import Command, commands_of, folder_after, only_looks
from evolve.regex import lazy
from evolve.tokens import quarters, shorten

_CHANGE_FOLDER = lazy(r"\Acd \S+ *(?:&&|;)\s*")
_VERDICT = lazy(r"\b(?:pass(?:ed)?|ok|success\w*|done|built|created|added|changed|\d+ \w+)\b", re.I)
_GIVES_UP = lazy(r"(?i)\W*(?:[\w./-]+: ){0,2}(?:can(?:not|'t)|could(?: not|n't)|unable to|failed to|error)\b")
_FOLDERS = ("workdir", "cwd", "dir_path", "directory")
_DEFINES = lazy(
    r"\b(?:def|class|func(?: \([^)\n]{1,80}\))?|function|fn|type|interface) "
    r"(?!func\b)(\w{3,60})(?= ?[(:={<]| struct)"
)
_LEVELLED = lazy(
    r"^[^\w\n]{0,2}(?:\d[\d:.,/TZ+ -]{3,35}[\]|]? ?)?\[?(?:ERROR|FATAL|CRITICAL|PANIC)\b.{10,}", re.M
)
_SCANNED = 100_000
_KEPT = {"files": 200, "runs": 60, "logged": 20}
_ONE_OFF, _STALE = 40, 120
"""Messages for which a failure is listed: if it could not be run again, and if the work has moved on."""
_WORKED = 8


class FileUse(Struct, frozen=True, array_like=True):
    id: str
    changed: bool
    defines: tuple[str, ...] = ()


class Run(Struct, frozen=True, array_like=True):
    """The latest outcome of a command or another call."""

    id: str
    seq: int
    failed: bool
    outcome: str
    commands: tuple[Command, ...] = ()
    path: str = ""
    """The file that a failed edit was about."""


class Work(Struct):
    files: dict[str, FileUse] = {}
    runs: dict[str, Run] = {}
    """By the line, with a change to its folder in front."""
    logged: dict[str, str] = {}
    """The errors in logs that were read, where they were few enough to stand out. Each has its message."""
    running: dict[str, tuple[str, str]] = {}
    """By the id of its process, each command whose end a later call will bring, and its folder."""
    folder: str = ""
    """Where the latest `cd` led. A command that names no folder is taken to pass there."""
    seq: int = 0
    edited: int = 0
    """The `seq` of the latest change to a file."""

    def absorb(self, entries: Sequence[Entry]) -> None:
        for asked, entry in answered(entries):
            for result in entry.outcomes():
                if result.message.origin != "evolve" and result.answer and not result.answer.rejected:
                    self._note(asked, result)
        self.seq = entries[-1].seq if entries else self.seq
        for name, most in _KEPT.items():
            setattr(self, name, dict(list(getattr(self, name).items())[-most:]))

    def _note(self, asked: Entry, result: Entry) -> None:
        assert result.answer
        answer, action, text = result.answer, result.answer.action, result.whole.text
        if is_called_off(text):
            return
        self.folder = folder_after(action.command, self.folder) if action.kind == "shell" else self.folder
        file = printed_file(action) or (action.paths[0] if action.kind == "read" else "")
        if answer.task and not answer.failed:
            for path in [path for path in self.files if delegated_change(result, path)]:
                self._use(path, FileUse(result.id, True))
        if not answer.failed and action.kind != "edit" and not SOURCE_FILE.search(file):
            errors = (
                _LEVELLED.findall(text[:_SCANNED])
                if any(word in text for word in ("ERROR", "FATAL", "CRITICAL", "PANIC"))
                else []
            )
            self.logged |= {shorten(line, 35): result.id for line in errors if len(errors) <= 3}
        if action.kind == "edit" and not answer.failed:
            self.edited = result.seq
            for path, written in zip(action.paths, action.writes, strict=True):
                new = [name for name in _DEFINES.findall(written[:_SCANNED]) if name not in action.quoted]
                self._use(path, FileUse(result.id, True, tuple(new)))
        elif file and not answer.failed and (action.kind == "read" or only_looks(action.command)):
            self._use(file, FileUse(result.id, False))
        elif action.kind == "shell" and not only_looks(action.command):
            numbers = (
                re.findall(r"\d+", asked.whole.calls[answer.position].arguments) if not action.command else []
            )
            started = (self.running.pop(n) for n in numbers if n in self.running)
            line, folder = next(started, (action.command, _folder_in(answer.arguments)))
            if (process := running_process(text)) is not None:
                self.running = dict(list((self.running | {process: (line[:2000], folder)}).items())[-20:])
            elif line:
                self._ran(line, result, commands_of(line, folder))
        elif action.kind in ("edit", "other"):
            self._ran(" ".join([answer.tool, *action.paths]), result, ())

    def _use(self, path: str, use: FileUse) -> None:
        path, old = shorten(path, 60), self.files.pop(shorten(path, 60), None) or use
        defines = tuple(dict.fromkeys(use.defines + old.defines))[:6]
        self.files[path] = FileUse(
            use.id if use.changed or not old.changed else old.id, use.changed or old.changed, defines
        )
        if use.changed:  # so an earlier failure to change it is over
            self.runs = {label: run for label, run in self.runs.items() if run.path != path}

    def _ran(self, line: str, result: Entry, commands: tuple[Command, ...]) -> None:
        assert result.answer
        answer, lines = result.answer, _output(result.whole.text)
        label = _way_to(commands) + shorten(_CHANGE_FOLDER.sub("", line), 40)
        is_known = (answer.exit_code == 0 or result.whole.is_error is False) and not hides_status(line)
        if commands and not (answer.failed or is_known) and lines and _GIVES_UP.match(lines[-1]):
            # Too little to call it a failure, and too much for a pass.
            self.runs = {n: run for n, run in self.runs.items() if run.failed or not _repeats(commands, run)}
            return
        self.runs.pop(label, None)
        if answer.failed:
            self.runs = {name: run for name, run in self.runs.items() if not _repeats(commands, run)}
            status = f"exit {answer.exit_code}" if answer.exit_code else "failed"
            outcome = f"{status}: {shorten(_reason(lines), 35)}".removesuffix(": ")
            path = shorten(answer.action.paths[0], 60) if answer.action.paths else ""
            self.runs[label] = Run(result.id, result.seq, True, outcome, commands, path)
        elif commands:
            passed = tuple(structs.replace(c, folder=c.folder or self.folder) for c in commands)
            self.runs = {name: run for name, run in self.runs.items() if not _settles(passed, run)}
            verdicts = (line for line in lines[:-6:-1] if len(lines) == 1 or _VERDICT.search(line[:200]))
            outcome = shorten(next(verdicts, "ok" if is_known else "status unknown"), 20)
            self.runs[label] = Run(result.id, result.seq, False, outcome, passed)

    def lines(self, limit: int) -> list[str]:
        room = _Room(limit)
        runs = [(self._brief(label, run), run) for label, run in reversed(self.runs.items())]
        current = [(label, run) for label, run in runs if self._is_current(run)]
        failed = (f"- {label} -> {run.outcome} ({run.id})" for label, run in current if run.failed)
        errors = room.section("Failed when last tried:", failed, 0.25)
        logged = room.section(
            "Errors in logs:", (f"- {line} ({id})" for line, id in reversed(self.logged.items())), 0.2
        )
        files = self._files(room)
        latest = {run.commands[-1].head: (label, run) for label, run in runs[::-1] if not run.failed}
        worked = (f"- {label} -> {run.outcome}" for label, run in runs if (label, run) in latest.values())
        return [*files, *room.section("Commands that worked:", islice(worked, _WORKED), 1), *logged, *errors]

    def _brief(self, label: str, run: Run) -> str:
        """The folder is named only if the command also ran in another."""
        others = (other for each in self.runs.values() for other in each.commands)
        elsewhere = any(o.head == c.head and not o.shares_folder(c) for o in others for c in run.commands[:1])
        return label if elsewhere else label.removeprefix(_way_to(run.commands))

    def _is_current(self, run: Run) -> bool:
        """A failure with no output was mostly a question, and the answer was no."""
        age = self.seq - run.seq
        if age <= _ONE_OFF or not (run.commands and ": " in run.outcome):
            return age <= _ONE_OFF
        worked = (
            later.commands[-1] for later in self.runs.values() if later.seq > run.seq and not later.failed
        )
        moved_on = self.edited > run.seq or any(done.program == run.commands[-1].program for done in worked)
        return age <= _STALE or not moved_on

    def _files(self, room: "_Room") -> list[str]:
        absolute = [path for path in self.files if path.startswith("/")]
        root = _root(absolute)
        under = inert(f" (under {root})") if root else ""
        changed, read = list[str](), list[str]()
        edited = [path for path in absolute if self.files[path].changed]
        endings = {"/".join(path.split("/")[-depth:]) for path in edited for depth in range(1, 10)}
        for path, file in reversed(self.files.items()):
            if file.changed:
                changed.append(
                    f"- {_shown(path, root)}"
                    + (f", adding {', '.join(file.defines)}" if file.defines else "")
                )
            elif path not in endings:  # else a shell read the same file by its relative path
                read.append(f"- {_shown(path, root)} ({file.id})")
        return room.section(f"Files changed{under}:", changed, 0.55) + room.section(
            f"Files read{under}:", read, 0.45
        )


def _root(paths: Sequence[str]) -> str:
    """The folder whose name, left out of the paths under it, saves the most."""
    folders = Counter(path[:at] for path in paths for at in range(1, len(path)) if path[at] == "/")
    shared = [folder for folder, count in folders.items() if count > 1]
    return max(shared, key=lambda folder: len(folder) * (folders[folder] - 1), default="")


def _folder_in(arguments: str) -> str:
    given = parse_arguments(arguments)
    return next((folder for name in _FOLDERS if isinstance(folder := given.get(name), str)), "")


def _way_to(commands: Sequence[Command]) -> str:
    return f"cd {commands[0].folder} && " if commands and commands[0].folder else ""


def _words(command: Command) -> list[str]:
    """Without the value of an option such as a time-out."""
    pairs = pairwise(("", *command.words))
    return [word for before, word in pairs if not (before.startswith("-") and word.isdigit())]


def _repeats(commands: Sequence[Command], run: Run) -> bool:
    """Whether both end in the same command. If the run passed, that may differ in its options."""
    if not (commands and run.commands):
        return False
    now, then = commands[-1], run.commands[-1]
    is_same = _words(now) == _words(then) and now.shares_folder(then)
    return is_same or (not run.failed and now.covers(then) and then.covers(now))


def _settles(passed: Sequence[Command], run: Run) -> bool:
    """Whether its last command, which the others prepare for, has now passed: as it is, or over more."""
    for now in passed if run.commands else ():
        if (run.failed or now.words == run.commands[-1].words) and now.covers(run.commands[-1]):
            return True
    return False


class _Room:
    """Hands out tokens, to the most important lines first."""

    def __init__(self, limit: int) -> None:
        self.left = 4 * limit

    def take(self, line: str) -> bool:
        fits = (cost := quarters(line) + 1) <= self.left
        self.left -= cost * fits
        return fits

    def section(self, title: str, lines: Iterable[str], share: float) -> list[str]:
        """As many of the lines as `share` of the room allows. Given best first, returned best last."""
        own = _Room(max(int(self.left * share), min(self.left, 240)) // 4)
        kept = [line for line in map(inert, lines) if own.take(line)] if own.take(title) else []
        section = [title, *reversed(kept)] if kept else []
        self.left -= sum(quarters(line) + 1 for line in section)
        return section


def _shown(path: str, root: str) -> str:
    """A relative path starts from the working folder, which need not be the root."""
    if not root or path.startswith(("~", "./", "../")):
        return path
    return path.removeprefix(root + "/") if path.startswith("/") else f"./{path}"


def _output(text: str) -> list[str]:
    """The last lines of a result, without the host's frame."""
    lines = unframed(text)[1][-20_000:].split("\n")
    return [line for line in lines if line.strip() and "xit code" not in line[:20]]


def _reason(output: list[str]) -> str:
    """The line of a failure that says the most: the first that sounds like one, else the last sentence."""
    lines = [line for line in output if not line.startswith("hint:")]
    sentences = [line for line in lines[-5:] if line.count(" ") >= 2]
    sounding = [line for line in lines if FAILURE.search(line[:400]) and not line.startswith("Traceback")]
    return next(iter(sounding or sentences[-1:] or lines[-1:]), "")
