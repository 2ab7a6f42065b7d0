"""What a shell command is for, apart from the plumbing around it."""

import posixpath
import re
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct

from evolve import regex

_LONGEST = 400
"""A longer command is a script written for one occasion."""

_LOOKS = regex.lazy(
    r"[:\[]|ack|awk|cat|cd|cmp|command|cut|date|df|diff|du|echo|false|fd|file|find|grep|head|hexdump|id|jq|less"
    r"|ls|lsof|nl|od|pgrep|printenv|printf|ps|pwd|readlink|realpath|rg|sed|set|sleep|sort|ss|stat|strings|tail"
    r"|test|tr|tree|true|type|uname|uniq|wc|whereis|which|whoami|xxd"
)
_SHOWS = regex.lazy(
    r"blame|check-ignore|diff|grep|help|info|inspect|list|logs?|ls|ls-files|merge-base|ps|rev-list|rev-parse"
    r"|show|status|version"
)
"""Subcommands that only look."""
_WRITES = regex.lazy(r"(?<![\d&=-])>(?![&=]| ?/dev/null)|\bsed -i|\btee ")
_MESSAGE = regex.lazy(r"""-m "\$\(cat <<.*?\n\s*\)"|-m "[^"]*"|-m '[^']*'""", re.S)
_PROGRAM = regex.lazy(r"[\w./~][\w./+-]*\w", re.A)
_WORD = regex.lazy(r"""(?:[^\s"'|;&\\]|\\.|"(?:[^"\\]|\\.)*+"|'[^']*+'|(?<=>)&|&(?=>))++|&&|\|\||[|;&\n]""")
_REDIRECT = regex.lazy(r"[\d&]?[<>]")
_SETTING = regex.lazy(r"[A-Za-z_]\w*=")
_NAME = regex.lazy(r"[a-z][a-z0-9:_-]{0,30}")
_SCRIPTED = regex.lazy(r"<<|\$\(|`|(?:^|[;&\n] ?)(?:for|while|until|if) | -[ce] ['\"]")
_DOES_LESS = regex.lazy(
    r"(?i)(?:-[\w.-]*|\w*)(?:skip|dry[-_]?run).*"
    r"|--?(?:(?:exclude|deselect|list|filter|grep|shard|changed)[\w-]*|ignore(?:-glob)?|only|collect-?only|co|no-run"
    r"|lib|bins?|doc|examples?|package|test|test(?:name|path)\w+|dtest|run|short)(?:=.*)?"
)
"""An option or a variable that leaves out some of the work, or all of it."""
_DOES_LESS_WITH = {"make": "-n", "git": "-n", "rsync": "-n", "pytest": "-k"}
_RECURSES = frozenset(["pytest", "./...", "--workspace"])
_REDIRECTED = regex.lazy(r"""(?:(?<![\d&=>-])> ?|\btee (?!-a ))["']?([\w./@~-]+)""")
_IN_PLACE = regex.lazy(r"-[Enpr]*i.*|--in-place.*")
_SUBSTITUTION = regex.lazy(r"s([/|#,@])(?P<pattern>(?:\\.|(?!\1)[^\\])++)\1(?:\\.|(?!\1)[^\\])*+\1g?")
_HAS_CHOICES = regex.lazy(r"[|?{]|\)\*|\\n")
_WILDCARD = regex.lazy(r"\[[^\]]*\]\*?|\\.\*?|.\*|[.+^$()]")


class Command(Struct, frozen=True):
    """One program's run."""

    words: tuple[str, ...]
    settings: tuple[str, ...] = ()
    """What comes before the program: variables, or a change of folder."""
    folder: str = ""
    """Where it ran, if that was asked for and is known."""

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2]

    @property
    def operands(self) -> list[str]:
        return [word for word in self.words[1:] if not word.startswith("-")]

    @property
    def head(self) -> str:
        """The program and its subcommands, as in `npm run build`."""
        names = [self.words[0]]
        for word in self.words[1:4]:
            if not (_NAME.fullmatch(word) or word == "-m"):
                break
            names.append(word)
            if word in ("install", "add", "i", "get"):  # packages follow
                break
        return " ".join(names)

    @property
    def gist(self) -> str:
        """How it was run, whatever it was run on."""
        options = {word.partition("=")[0] for word in self.words if word[0] == "-" or _SETTING.match(word)}
        return " ".join([*(word.partition("=")[0] for word in self.settings), self.head, *sorted(options)])

    @property
    def looks(self) -> bool:
        return bool(
            _LOOKS.fullmatch(self.program)
            or any(map(_SHOWS.fullmatch, self.head.split()[1:3]))
            or not {"--help", "--version"}.isdisjoint(self.words)
        )

    def shares_folder(self, other: "Command") -> bool:
        """As far as can be told: one may be named by a relative path, or not at all."""
        ours, theirs = (
            [name for name in reversed(re.split(r"[/\\]", command.folder)) if name.strip(".~")]
            for command in (self, other)
        )
        return all(a == b for a, b in zip(ours, theirs, strict=False))

    def covers(self, other: "Command") -> bool:
        """Whether it does all that the other does."""
        is_above = other.folder.startswith(f"{self.folder}/") and not _RECURSES.isdisjoint(self.words)
        if self.head != other.head or not (is_above or self.shares_folder(other)):
            return False
        added = {*self.settings, *self.words} - {*other.settings, *other.words}
        if (
            any(map(_DOES_LESS.fullmatch, added))
            or _DOES_LESS_WITH.get(self.head.split()[-1], _DOES_LESS_WITH.get(self.program)) in added
        ):
            return False
        places = (word.removeprefix("./").rstrip(".") for word in self.operands[self.head.count(" ") :])
        words = [word.removeprefix("./") for word in other.words]
        return all(place.isdigit() or any(word.startswith(place) for word in words) for place in places)

    def __str__(self) -> str:
        return " ".join(self.settings + self.words)


def _split(line: str) -> list[list[str]]:
    """The words of each pipeline's first command, without redirections."""
    parts: list[list[str]] = [[]]
    piped = False
    for word in _WORD.findall(line[:_LONGEST].replace("\\\n", " ")):
        if word in ("&&", "||", ";", "&", "\n"):
            parts.append([])
            piped = False
        elif word[0] == "#" or word == "|" or _REDIRECT.match(word):
            piped = True
        elif not piped:
            parts[-1].append(word)
    return [part for part in parts if part]


@lru_cache(maxsize=256)
def _commands(line: str, folder: str | None = None) -> tuple[Command, ...]:
    commands: list[Command] = []
    before: tuple[str, ...] = ()
    for words in _split(line):
        if words[0] == "timeout":
            words = words[2:]
        elif words[0] == "env":
            words = words[1:]
        start = next((i for i, word in enumerate(words) if not _SETTING.match(word)), None)
        if start is None:
            continue
        if words[0] == "cd" and folder is not None:
            folder = _changed(folder, words)
        if words[0] in ("source", ".") or (words[0] == "cd" and words[-1][0] not in "/~\"'$"):
            before += (" ".join(words) + " &&",)
        elif words[0] == "export":
            before += tuple(words[1:])
        elif not (command := Command(tuple(words[start:]), (*before, *words[:start]), folder or "")).looks:
            commands.append(command)
            before = ()
    return tuple(commands)


def commands_of(line: str, folder: str | None = None) -> tuple[Command, ...]:
    """The commands in a line that do something. None for a script, which could not be reused.

    Given the `folder` in which the line starts, empty if unknown, each command is told its own.
    """
    if "git commit" in line:
        line = _MESSAGE.sub("-m …", line[: 10 * _LONGEST])
    if len(line) > _LONGEST or _SCRIPTED.search(line):
        return ()
    commands = _commands(line, folder)
    return commands if all(_PROGRAM.fullmatch(command.words[0]) for command in commands) else ()


def programs_of(line: str) -> list[str]:
    return [next((word for word in words if not _SETTING.match(word)), "") for words in _split(line)]


def place_of(line: str) -> str:
    """The file or folder that a line which only looks is looking at."""
    words = next(reversed(_split(line)), [""])
    return words[1] if words[0] == "find" and words[1:] else words[-1]


def folder_after(line: str, folder: str) -> str:
    """Where a shell that stays open is left. Empty if that is not known."""
    for words in _split(line[:_LONGEST]) if "cd " in line else ():
        folder = _changed(folder, words) if words[0] == "cd" else folder
    return folder


def _changed(folder: str, cd: list[str]) -> str:
    target = cd[-1].strip("\"'") if cd[1:] else "-"
    return "" if target == "-" or "$" in target else posixpath.normpath(posixpath.join(folder, target))


def rewritten_by(line: str) -> list[tuple[str, str]]:
    """Each file or folder whose text it replaces, with what the replaced lines hold, if that can be told.

    `.` is every file that had been changed. What is stashed mostly comes back, so that does not count.
    """
    line = line.partition("\n")[0] if "<<" in line else line
    found = [(path, "") for path in _REDIRECTED.findall(line[:_LONGEST])]
    for command in (Command(tuple(word.strip("\"'") for word in words)) for words in _split(line)):
        options, operands = command.words[1:], list(filter(None, command.operands))
        paths, clues = list[str](), [""]
        match [command.program, *operands]:
            case ["sed" | "perl", script, *rest] if any(map(_IN_PLACE.fullmatch, options)):
                scripts = [word for option, word in pairwise(options) if option == "-e"] or [script]
                paths = [word for word in rest if word not in scripts]
                clues = [clue for script in scripts for clue in _sought(script)]
            case ["rm", *rest]:
                paths = rest
            case ["cp" | "mv", *_, target] if not target.endswith(("/", ".")):
                paths = [target]
            case ["git", "checkout" | "restore", *rest] if {"-b", "--staged"}.isdisjoint(options):
                paths = rest
            case ["git", "reset", *_] if "--hard" in options:
                paths = ["."]
        found += [(path, clue) for path in paths for clue in clues]
    return [(posixpath.normpath(path), clue) for path, clue in found if path]


def _sought(script: str) -> list[str]:
    """The longest plain text in each of its substitutions. Of any other script, nothing is known."""
    patterns = [found["pattern"] for found in _SUBSTITUTION.finditer(script)]
    if _SUBSTITUTION.sub("", script).strip("; ") or any(map(_HAS_CHOICES.search, patterns)):
        return [""]
    return [max(_WILDCARD.split(pattern), key=len) for pattern in patterns]


def only_looks(line: str) -> bool:
    start = line[:_LONGEST]
    return bool(line) and not _commands(start) and "<<" not in start and not _WRITES.search(start)
