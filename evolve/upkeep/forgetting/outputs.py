"""How the output of evolve's own commands shows in an agent's transcript."""

import re
from collections.abc import Callable

from evolve import regex
from evolve.events import ERASED

_RUNS = regex.lazy(
    r"\bevolve(?:\.exe)?[\"']? +(?:--home[ =]\S+ +)?"
    r"(export|sessions|sql|grep|expand|describe|experience|stuck|skills|audit)\b([^|;&\n>]*)"
)
_OPTION_WITH_VALUE = regex.lazy(r"(?:--(?:home|format|output|project|host|limit|since)|-o)[ =]\S+")
_WRITTEN = regex.lazy(r"(?:(?<![2&])>>?|\s-o|--output=?|\btee(?: -a)?) *[\"']?([^\s\"';|&<>]+)")
_TITLE = regex.lazy(r"(?m)^[ \d\t→]*# `([^`\n]+)`\n[ \d\t→]*\n[ \d\t→]*## (?:User|System|Assistant|Tool)")
"""That of a Markdown export, also behind the numbers that a host's reader puts before each line."""


def runs_evolve(command: str) -> bool:
    return "evolve" in command and bool(_RUNS.search(command))


def sessions_shown(command: str) -> list[str]:
    """The words that may name the sessions whose text the command prints."""
    found = []
    for verb, rest in _RUNS.findall(command) if "evolve" in command else ():
        if verb == "sql":
            found += re.findall(r"'%?([^'%]+)%?'", rest)
        elif verb == "export" or (verb == "sessions" and rest.startswith(" show")):
            words = _OPTION_WITH_VALUE.sub(" ", rest.removeprefix(" show"))
            found += [quoted or plain for _, quoted, plain in re.findall(r"([\"'])(.*?)\1|(\S+)", words)]
    return found


def exported_in(text: str) -> list[str]:
    return _TITLE.findall(text) if "# `" in text else []


def files_written(command: str) -> list[str]:
    """By their bare names, since a later command may come at them by another path."""
    paths = (path for path in _WRITTEN.findall(command) if not path.startswith("/dev/"))
    return [name for path in paths if len(name := re.split(r"[\\/]", path)[-1]) > 2]


def without_lines(text: str, quotes: Callable[[str], bool]) -> str:
    """Less each line that `quotes`, and the indented text under one that opens with the id, as hits do."""
    kept, under = [], False
    for line in text.split("\n"):
        if quotes(line):
            kept.append(ERASED)
            under = quotes(line[:20])
        elif not (under := under and line.startswith((" ", "\t"))):
            kept.append(line)
    return "\n".join(kept)
