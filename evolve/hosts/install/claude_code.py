"""Claude Code: the hooks and leave to use the tools in settings.json, and the MCP server in .claude.json."""

import os
from pathlib import Path

from evolve.formats.transcripts import claude_code
from evolve.hosts.install import mcp_entry
from evolve.hosts.install.hook_file import HookFile, WantedHook
from evolve.hosts.install.json_file import JsonFile
from evolve.hosts.install.plan import InstallPlan
from evolve.hosts.install.plugin import ID, Installation
from evolve.importing.places import host_folder

HOME = claude_code.FOLDER
_TOOLS = f"mcp__{ID}"
_HOOKS = {
    "SessionStart": WantedHook(30),
    "UserPromptSubmit": WantedHook(30),
    "PreToolUse": WantedHook(10, f"{_TOOLS}__.*"),
    "PostToolUse": WantedHook(10, "Bash|PowerShell|Grep|mcp__.*"),  # whose output can be shortened
    "PostToolUseFailure": WantedHook(10),
    "PostToolBatch": WantedHook(10),
    "Stop": WantedHook(30),
    "SubagentStop": WantedHook(30),
    "PreCompact": WantedHook(30),
    "SessionEnd": WantedHook(10),
}
_SERVER, _ALLOWED, _DENIED = ("mcpServers", ID), ("permissions", "allow"), ("permissions", "deny")
_AT_ONCE = {"alwaysLoad": True}
"""Or the model would have to search for the tools."""


def config_path() -> Path:
    return host_folder(HOME) / "settings.json"


def install(home: Path) -> InstallPlan:
    settings, state = HookFile(config_path()), _state()
    home = settings.store(home)
    settings.install(_HOOKS, home)
    if _TOOLS not in (settings.get(_ALLOWED, list) or []):
        settings.append(_ALLOWED, _TOOLS)
    for key, value in (mcp_entry.to_write(state.get(_SERVER), home, state.draft) | _AT_ONCE).items():
        state.set((*_SERVER, key), value)
    notes = [
        *_vetoes(settings),
        f"Sessions are recorded in {home}. The agent may use evolve's own tools without asking.",
        "It takes effect in the next session of Claude Code.",
    ]
    return InstallPlan([state.draft, settings.draft], notes)


def uninstall() -> InstallPlan:
    settings, state = HookFile(config_path()), _state()
    notes = settings.uninstall()
    if mcp_entry.is_evolve(state.get(_SERVER)):
        state.prune(_SERVER)
    while not state.get(_SERVER) and _TOOLS in (allowed := settings.get(_ALLOWED, list) or []):
        settings.prune((*_ALLOWED, allowed.index(_TOOLS)))
    return InstallPlan([state.draft, settings.draft], notes)


def entries() -> list[Installation]:
    """One for each different command line."""
    settings = HookFile(config_path())
    if not (configs := settings.configs()):
        return []
    server, missing, found = _state().get(_SERVER), settings.missing(_HOOKS), []
    for config in configs:
        lacks = [f"There is no hook for {', '.join(missing)}. Run `evolve install claude-code`."] * bool(
            missing
        )
        lacks += mcp_entry.problems(server, config.get("storageRoot"), _AT_ONCE, "claude-code")
        # As the first release installed it, it does all that it did then.
        problems, notes = ([], lacks) if missing == ["PreToolUse", "PostToolBatch"] else (lacks, [])
        found.append(Installation(config_path(), config, _vetoes(settings) + problems, notes))
    return found


def _state() -> JsonFile:
    """Where `claude mcp add --scope user` writes."""
    state = JsonFile((host_folder(HOME) if os.environ.get(HOME.variable) else Path.home()) / ".claude.json")
    state.get((), dict)
    return state


def _vetoes(settings: JsonFile) -> list[str]:
    off = settings.get(("disableAllHooks",)) is True
    denied = [
        rule for rule in settings.get(_DENIED, list) or [] if rule in (_TOOLS, f"{_TOOLS}__*", "mcp__*")
    ]
    return ["`disableAllHooks` is true, so no hook runs. Remove that key."] * off + [
        f"`permissions.deny` has {rule}, so the agent has no recall. Remove it." for rule in denied
    ]
