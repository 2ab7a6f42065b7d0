"""What a shell command is for, apart from the plumbing around it."""

import re
from functools import lru_cache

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


class Command(Struct, frozen=True):
    """One program's run."""

    words: tuple[str, ...]
    settings: tuple[str, ...] = ()
    """What comes before the program: variables, or a change of folder."""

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
def _commands(line: str) -> tuple[Command, ...]:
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
        if words[0] in ("source", ".") or (words[0] == "cd" and words[-1][0] not in "/~\"'$"):
            before += (" ".join(words) + " &&",)
        elif words[0] == "export":
            before += tuple(words[1:])
        elif not (command := Command(tuple(words[start:]), (*before, *words[:start]))).looks:
            commands.append(command)
            before = ()
    return tuple(commands)


def commands_of(line: str) -> tuple[Command, ...]:
    """The commands in a line that do something. None for a script, which could not be reused."""
    if "git commit" in line:
        line = _MESSAGE.sub("-m …", line[: 10 * _LONGEST])
    if len(line) > _LONGEST or _SCRIPTED.search(line):
        return ()
    commands = _commands(line)
    return commands if all(_PROGRAM.fullmatch(command.words[0]) for command in commands) else ()


def programs_of(line: str) -> list[str]:
    return [next((word for word in words if not _SETTING.match(word)), "") for words in _split(line)]


def place_of(line: str) -> str:
    """The file or folder that a line which only looks is looking at."""
    words = next(reversed(_split(line)), [""])
    return words[1] if words[0] == "find" and words[1:] else words[-1]


def only_looks(line: str) -> bool:
    start = line[:_LONGEST]
    return bool(line) and not _commands(start) and "<<" not in start and not _WRITES.search(start)
