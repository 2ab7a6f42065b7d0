"""Claude Code: `evolve hook` in the user's settings.json, for each event that it handles."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from evolve.formats.transcripts import claude_code
from evolve.hosts.install import plugin
from evolve.hosts.install.json_file import JsonFile, Keys, dig
from evolve.hosts.install.plan import InstallPlan
from evolve.hosts.install.plugin import COMMAND, Installation
from evolve.importing.places import host_folder

HOME = claude_code.FOLDER
_TIMEOUTS = {
    "SessionStart": 30,
    "UserPromptSubmit": 30,
    "PostToolUse": 10,
    "PostToolUseFailure": 10,
    "Stop": 30,
    "SubagentStop": 30,
    "PreCompact": 30,
    "SessionEnd": 10,
}
"""In seconds."""
_PROGRAM = shlex.join([COMMAND[0].replace(os.sep, "/"), *COMMAND[1:]])
"""Hooks run in a POSIX shell, which on Windows is Git Bash."""
_LINE = re.compile(r"""(.*(?<![\w.-])evolve(?:\.exe)?["']?) +hook((?:\s.*)?)""")
_HOME = re.compile(r""" +--home[ =]+((?:'[^']*'|"[^"]*"|\\.|[^\s'"\\])+)""")


class _Hook(Struct):
    at: Keys
    program: str
    """The command line before `hook`."""
    options: str
    """And after it."""


def config_path() -> Path:
    return host_folder(HOME) / "settings.json"


def install(home: Path) -> InstallPlan:
    settings = _open()
    chosen = "" if plugin.is_default(home) else f" --home {shlex.quote(home.as_posix())}"
    for event, timeout in _TIMEOUTS.items():
        hooks = list(_hooks(settings, event))
        if not hooks:
            new = {"type": "command", "command": f"{_PROGRAM} hook{chosen}", "timeout": timeout}
            settings.append(("hooks", event), {"hooks": [new]})
        for hook in hooks:
            program = _PROGRAM if plugin.is_ours(_words(hook.program)) else hook.program
            options = chosen + _HOME.sub("", hook.options) if chosen else hook.options
            settings.set((*hook.at, "command"), f"{program} hook{options}")
    mcp = f"claude mcp add --scope user evolve -- {_PROGRAM} mcp{chosen}"
    notes = [
        *_vetoes(settings),
        "It takes effect in the next session of Claude Code.",
        f"To give the agent the recall tools too, run `{mcp}`.",
    ]
    return InstallPlan([settings.draft], notes)


def uninstall() -> InstallPlan:
    settings = _open()
    for event in list(settings.get(("hooks",), dict) or {}):
        while found := next(_hooks(settings, event), None):
            at = found.at
            # With the hook go the group, the event and `hooks` itself, if it was all that they held.
            for size in (5, 3, 2, 1):
                settings.remove(at[:size])
                if size == 1 or settings.get(at[: size - 1]):
                    break
    notes = ["If you added the recall tools, `claude mcp remove --scope user evolve` takes them out."]
    return InstallPlan([settings.draft], notes if settings.draft.text != settings.draft.original else [])


def entries() -> list[Installation]:
    """One for each different command line."""
    settings = _open()
    hooks = {event: list(_hooks(settings, event)) for event in _TIMEOUTS}
    problems = _vetoes(settings)
    if missing := [event for event, found in hooks.items() if not found]:
        problems.append(f"There is no hook for {', '.join(missing)}. Run `evolve install claude-code`.")
    lines = dict.fromkeys((hook.program, hook.options) for found in hooks.values() for hook in found)
    return [Installation(config_path(), _as_config(*line), list(problems)) for line in lines]


def _as_config(program: str, options: str) -> dict[str, Any]:
    words = _words(program)
    config: dict[str, Any] = {
        "command": words if plugin.is_ours(words) else ["sh", "-c", f'{program} "$@"', "sh"]
    }
    if found := _HOME.search(options):
        config["storageRoot"] = os.path.expandvars("".join(_words(found[1])))
    return config


def _open() -> JsonFile:
    settings = JsonFile(config_path())
    settings.get((), dict)
    return settings


def _hooks(settings: JsonFile, event: str) -> Iterator[_Hook]:
    """Those that run `evolve hook`, however the user has written it."""
    for n, group in enumerate(settings.get(("hooks", event), list) or []):
        hooks = dig(group, ("hooks",))
        for m, hook in enumerate(hooks if isinstance(hooks, list) else []):
            if found := _LINE.fullmatch(str(dig(hook, ("command",)))):
                yield _Hook(("hooks", event, n, "hooks", m), found[1], found[2])


def _words(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError:
        return []


def _vetoes(settings: JsonFile) -> list[str]:
    off = settings.get(("disableAllHooks",)) is True
    return ["`disableAllHooks` is true, so no hook runs. Remove that key."] if off else []
