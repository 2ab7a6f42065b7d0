"""`evolve hook` in a file of hooks, which Claude Code and Codex lay out alike."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from evolve.hosts.install import plugin
from evolve.hosts.install.json_file import JsonFile, Keys, dig
from evolve.hosts.install.plugin import COMMAND

_PROGRAM = shlex.join([COMMAND[0].replace(os.sep, "/"), *COMMAND[1:]])
"""Hooks run in a POSIX shell, which on Windows is Git Bash."""
_LINE = re.compile(r"""(.*(?<![\w.-])evolve(?:\.exe)?["']?) +hook((?:\s.*)?)""")
_HOME = re.compile(r""" +--home[ =]+((?:'[^']*'|"[^"]*"|\\.|[^\s'"\\])+)""")
_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.""")
_JOINS = re.compile(r"[;|\n]|(?<![<>])&(?!>)")
_HARMLESS = re.compile(r"\s*(?:(?:\|\||;) *(?:true|:|exit 0)|[;&])\s*$")


class WantedHook(Struct):
    timeout: int
    """In seconds."""
    matcher: str | None = None


class InstalledHook(Struct):
    at: Keys
    program: str
    """The command line before `hook`."""
    options: str
    """And after it."""

    @property
    def stands_alone(self) -> bool:
        """Its line runs none of the user's other commands."""
        return not _JOINS.search(_QUOTED.sub("", self.program + _HARMLESS.sub("", self.options)))


class HookFile(JsonFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.get((), dict)

    def ours(self, event: str) -> Iterator[InstalledHook]:
        """Those that run `evolve hook`, however the user has written it."""
        for at, hook in self.hooks(event):
            if found := _LINE.fullmatch(str(dig(hook, ("command",)))):
                yield InstalledHook(at, found[1], found[2])

    def hooks(self, event: str) -> Iterator[tuple[Keys, Any]]:
        for n, group in enumerate(self.get(("hooks", event), list) or []):
            hooks = dig(group, ("hooks",))
            for m, hook in enumerate(hooks if isinstance(hooks, list) else []):
                yield ("hooks", event, n, "hooks", m), hook

    @property
    def events(self) -> list[str]:
        return list(self.get(("hooks",), dict) or {})

    def install(self, wanted: Mapping[str, WantedHook], home: Path) -> None:
        chosen = "" if plugin.is_default(home) else f" --home {shlex.quote(home.as_posix())}"
        for event, one in wanted.items():
            hooks = list(self.ours(event))
            if not hooks:
                new = {"type": "command", "command": f"{_PROGRAM} hook{chosen}", "timeout": one.timeout}
                matcher = {"matcher": one.matcher} if one.matcher else {}
                self.append(("hooks", event), matcher | {"hooks": [new]})
            for hook in hooks:
                program = _PROGRAM if plugin.is_ours(_words(hook.program)) else hook.program
                options = chosen + _HOME.sub("", hook.options) if chosen else hook.options
                self.set((*hook.at, "command"), f"{program} hook{options}")

    def uninstall(self) -> list[str]:
        """Says what it had to leave."""
        for event in self.events:
            while found := next((hook for hook in self.ours(event) if hook.stands_alone), None):
                self.remove(found.at)
                if not self.get(found.at[:4]):
                    self.prune(found.at[:3])
        return [
            f"A {event} hook in {self.draft.path} also runs commands of yours, so it stays. "
            "Take `evolve hook` out of it."
            for event in self.events
            if any(self.ours(event))
        ]

    def store(self, home: Path) -> Path:
        """The one to install for. Unless another is chosen, it is the one that the hooks have."""
        named = (config.get("storageRoot") for config in self.configs()) if plugin.is_default(home) else ()
        return next((Path(root).expanduser() for root in named if root), home)

    def missing(self, wanted: Mapping[str, WantedHook]) -> list[str]:
        return [event for event in wanted if not any(self.ours(event))]

    def configs(self) -> list[dict[str, Any]]:
        """Each different command line, as a plugin's config."""
        configs = [_as_config(hook) for event in self.events for hook in self.ours(event)]
        return [config for index, config in enumerate(configs) if config not in configs[:index]]


def _as_config(hook: InstalledHook) -> dict[str, Any]:
    """Doctor starts this command, so it must not be one with other effects."""
    program, options = hook.program if hook.stands_alone else _PROGRAM, hook.options
    words = _words(program)
    config: dict[str, Any] = {
        "command": words if plugin.is_ours(words) else ["sh", "-c", f'{program} "$@"', "sh"]
    }
    if found := _HOME.search(options):
        config["storageRoot"] = os.path.expandvars("".join(_words(found[1])))
    return config


def _words(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError:
        return []
