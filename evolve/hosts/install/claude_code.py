"""Claude Code: `evolve hook` in the user's settings.json, for each event that it handles."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from evolve.hosts.install import plugin
from evolve.hosts.install.json_file import JsonFile, Keys, dig
from evolve.hosts.install.plan import Plan
from evolve.hosts.install.plugin import COMMAND, Entry

VARIABLE = "CLAUDE_CONFIG_DIR"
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


def install(home: Path) -> Plan:
    settings = _open()
    chosen = [] if plugin.is_default(home) else ["--home", home.as_posix()]
    for event, timeout in _TIMEOUTS.items():
        hooks = list(_hooks(settings, event))
        if not hooks:
            hook = {"type": "command", "command": _line("hook", *chosen), "timeout": timeout}
            settings.append(("hooks", event), {"hooks": [hook]})
        for at, command, options in hooks:
            if plugin.is_ours(command) and _line("hook") != shlex.join([*command, "hook"]) or chosen:
                kept = chosen or options
                if plugin.is_ours(command) and (not options or (options[0] == "--home" and not options[2:])):
                    settings.set((*at, "command"), _line("hook", *kept))
    mcp = f"claude mcp add --scope user evolve -- {_line('mcp', *chosen)}"
    notes = [
        "It takes effect in the next session of Claude Code.",
        f"To give the agent the recall tools too, run `{mcp}`.",
    ]
    return Plan([settings.draft], notes)


def uninstall() -> Plan:
    settings = _open()
    for event in list(settings.get(("hooks",), dict) or {}):
        while found := next(_hooks(settings, event), None):
            at = found[0]
            # With the hook go the group, the event and `hooks` itself, if it was all that they held.
            for size in (5, 3, 2, 1):
                settings.remove(at[:size])
                if size == 1 or settings.get(at[: size - 1]):
                    break
    notes = ["If you added the recall tools, `claude mcp remove --scope user evolve` takes them out."]
    return Plan([settings.draft], notes if settings.draft.text != settings.draft.original else [])


def entries() -> list[Entry]:
    return []


def _open() -> JsonFile:
    settings = JsonFile(plugin.host_folder(VARIABLE) / "settings.json")
    settings.get((), dict)
    return settings


def _line(*arguments: str) -> str:
    """Hooks run in a POSIX shell, which on Windows is Git Bash."""
    return shlex.join([COMMAND[0].replace(os.sep, "/"), *COMMAND[1:], *arguments])


def _hooks(settings: JsonFile, event: str) -> Iterator[tuple[Keys, list[str], list[str]]]:
    """Each hook that runs `evolve hook`: its place, and the words before and after `hook`."""
    for n, group in enumerate(settings.get(("hooks", event), list) or []):
        hooks = dig(group, ("hooks",))
        for m, hook in enumerate(hooks if isinstance(hooks, list) else []):
            try:
                words = shlex.split(str(dig(hook, ("command",))))
            except ValueError:
                continue
            for size, word in enumerate(words[:-1], 1):
                if re.fullmatch(r"(.*[/\\])?evolve(\.exe)?", word) and words[size] == "hook":
                    yield ("hooks", event, n, "hooks", m), words[:size], words[size + 1 :]
                    break
