"""`evolve mcp` among a host's MCP servers. Claude Code and Codex both give one a `command` and `args`."""

import re
import shutil
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from evolve.hosts.install import plugin
from evolve.hosts.install.json_file import dig
from evolve.hosts.install.plan import Draft
from evolve.hosts.install.plugin import COMMAND, ID

_NAMED = re.compile(r"(?:^|[/\\])evolve(?:\.exe)?$")


def is_evolve(entry: Any) -> bool:
    """However the user has written it."""
    words = _words(entry)
    return "mcp" in words and any(map(_NAMED.search, words))


def to_write(entry: Any, home: Path, draft: Draft) -> dict[str, Any]:
    """Its `command` and `args`. The user's own program and further options stay."""
    if entry is not None and not is_evolve(entry):
        raise draft.refusal(f"it has another MCP server named {ID}. Rename that one")
    words = _words(entry) if entry else [*COMMAND, "mcp"]
    program, options = words[: words.index("mcp")], words[words.index("mcp") + 1 :]
    program = COMMAND if plugin.is_ours(program) else program
    if _store(entry) != home:
        options = [*_without_home(options), "--home", str(home)]
    return {"command": program[0], "args": [*_without_home(program[1:]), "mcp", *options]}


def problems(entry: Any, store: str | None, needed: Mapping[str, Any], host: str) -> list[str]:
    """`store` is the one that the hooks name, and `needed` has the further keys that install sets."""
    if not is_evolve(entry):
        found = "It has no MCP server, so the agent has no recall and nothing is shortened."
    elif not shutil.which(entry["command"]):
        found = f"Its MCP server's program, {entry['command']}, is not there."
    elif _store(entry) != Path(store or "~/.evolve").expanduser():
        found = f"Its MCP server reads another store than its hooks write: {_store(entry)}."
    elif lacking := [key for key, value in needed.items() if entry.get(key) != value]:
        found = f"Its MCP server needs `{lacking[0]}` set, or the first request goes without its tools."
    else:
        return []
    return [f"{found} Run `evolve install {host}`."]


def _words(entry: Any) -> list[str]:
    command, arguments = dig(entry, ("command",)), dig(entry, ("args",))
    return [command, *map(str, arguments)] if isinstance(command, str) and isinstance(arguments, list) else []


def _store(entry: Any) -> Path:
    words = [part for word in _words(entry) for part in re.split(r"(?<=^--home)=", word)]
    named = [value for option, value in pairwise(words) if option == "--home"]
    return Path(str(named[-1] if named else dig(entry, ("env", "EVOLVE_HOME")) or "~/.evolve")).expanduser()


def _without_home(words: list[str]) -> list[str]:
    pairs = pairwise(["", *words])
    return [word for before, word in pairs if "--home" not in (before, word.partition("=")[0])]
