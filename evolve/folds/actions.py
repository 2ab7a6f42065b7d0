"""What a tool call does, whatever its host calls the tool and its arguments."""

import re
import shlex
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal

import msgspec

from evolve import regex
from evolve.events import Message

ActionKind = Literal["shell", "read", "edit", "search", "recall", "other"]

_COMMANDS = ("command", "cmd", "script")
_PATHS = (
    "file_path",
    "path",
    "filePath",
    "filename",
    "file",
    "notebook_path",
    "target_file",
    "absolute_path",
    "dir_path",
)
_OLD = ("old_string", "oldText", "old_str", "old_text", "oldString")
_NEW = ("new_string", "newText", "new_str", "new_text", "newString", "content", "file_text", "new_source")
_PATCHED = regex.lazy(r"^\*\*\* (?:Add|Update|Delete) File: (.+)$", re.M)
_RECALL = regex.lazy(r"(?:^|[_.:])lcm_(?:grep|describe|expand|experiences|remember)")
_CALLED = regex.lazy(r"\btools\.(\w+)")
_SHELL = regex.lazy(r"bash|shell|terminal|pwsh|stdin|^(?:sh|cmd|exec|process)$|(?:exec|run)[a-z]*_?command")
_MAY_BE_SHELL = regex.lazy(r"exec|command|^run|process")
"""A tool of such a name, like `process_refund`, is a shell only if it is given a command."""
_QUESTION = regex.lazy(r"(?i)(?:ask_?user(?:_?question)?|request_user_input|question)")
_SEARCH = regex.lazy(r"grep|glob|search|find|^ls$|^list")
_READ = regex.lazy(r"read|view|open|^cat$")


class Action(msgspec.Struct, frozen=True, gc=False):
    kind: ActionKind
    command: str = ""
    """A shell's command line or a search's pattern."""
    paths: tuple[str, ...] = ()
    quoted: str = ""
    """What an edit quotes from its file."""
    writes: tuple[str, ...] = ()
    """What an edit puts in each of `paths`."""

    @property
    def written(self) -> str:
        return "\n".join(self.writes)


def parse_arguments(arguments: str) -> dict[str, Any]:
    """The arguments by name. Raw text, such as a patch, goes by `input`."""
    try:
        parsed = msgspec.json.decode(arguments)
    except (msgspec.DecodeError, RecursionError):
        parsed = None
    return parsed if isinstance(parsed, dict) else {"input": arguments}


def values(data: Any) -> Iterator[str]:
    """The texts and numbers in parsed arguments, free of JSON's escapes."""
    stack = [data]
    while stack:
        item = stack.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict | list):
            stack += reversed(item.values() if isinstance(item, dict) else item)
        elif item is not None:
            yield str(item)


def plain_arguments(arguments: str) -> str:
    return "\n".join(values(parse_arguments(arguments)))


def readable(message: Message) -> str:
    """All that a model can read in a message."""
    return "\n".join([message.text, *(plain_arguments(call.arguments) for call in message.calls)])


@lru_cache(maxsize=256)
def _names_recall(tool: str) -> bool:
    return bool(_RECALL.search(tool))


def is_recall(tool: str, arguments: str) -> bool:
    """One of evolve's tools, or a script of Codex's that calls no others."""
    if tool == "exec" and not arguments.startswith("{") and (called := _CALLED.findall(arguments)):
        return all(map(_names_recall, called))
    return _names_recall(tool)


@lru_cache(maxsize=256)
def is_question(tool: str) -> bool:
    """A host's own tool, whose result is what the user answered."""
    return bool(_QUESTION.fullmatch(tool))


def _first(arguments: dict[str, Any], names: tuple[str, ...]) -> str:
    for name in names:
        if name in arguments and isinstance(value := arguments[name], str):
            return value
    return ""


def _command(arguments: dict[str, Any]) -> str:
    match arguments.get("command") or arguments.get("cmd"):
        case [str(), "-c" | "-lc", str(script)]:
            return script
        case list(words):
            return shlex.join(map(str, words))
    return _first(arguments, _COMMANDS)


def _patch(patch: str) -> Action:
    def side(text: str, mark: str) -> str:
        return "\n".join(line[1:] for line in text.split("\n") if line[:1] in (" ", mark))

    _, *parts = _PATCHED.split(patch)
    return Action(
        "edit",
        paths=tuple(path.strip() for path in parts[::2]),
        quoted=side(patch, "-"),
        writes=tuple(side(hunks, "+") for hunks in parts[1::2]),
    )


def _sides(given: dict[str, Any]) -> tuple[str, str]:
    """What the call's edits take out, and what they put in."""
    if not isinstance(listed := given.get("edits"), list):
        return _first(given, _OLD), _first(given, _NEW)
    edits = [given, *(edit for edit in listed if isinstance(edit, dict))]
    old, new = ("\n".join(filter(None, (_first(edit, names) for edit in edits))) for names in (_OLD, _NEW))
    return old, new


@lru_cache(maxsize=256)
def _named(tool: str) -> ActionKind:
    """What a tool's name suggests."""
    name = tool.lower()
    if _SHELL.search(name):
        return "shell"
    return "search" if _SEARCH.search(name) else "read" if _READ.search(name) else "other"


def action_of(tool: str, arguments: str) -> Action:
    if is_recall(tool, arguments):
        return Action("recall")
    given = parse_arguments(arguments)
    if tool == "exec" and given.get("input") is arguments and "tools." in arguments:
        return Action("other")  # Codex's script, whose own calls are recorded apart
    if "*** Begin Patch" in arguments:
        patch = next((text for text in values(given) if "*** Begin Patch" in text), "")
        if _PATCHED.search(patch):
            return _patch(patch)
    path = _first(given, _PATHS)
    if path:
        old, new = _sides(given)
        if old or new:
            return Action("edit", paths=(path,), quoted=old, writes=(new,))
    named = _named(tool)
    if named == "shell" or (given.keys() & _COMMANDS and _MAY_BE_SHELL.search(tool.lower())):
        return Action("shell", _command(given))
    if named == "search":
        return Action("search", _first(given, ("pattern", "query", "regex")), (path,) if path else ())
    if path and (named == "read" or given.get("command") == "view"):
        return Action("read", paths=(path,))
    return Action("other", paths=(path,) if path else ())
