"""Codex: the hooks in hooks.json, and the MCP server in config.toml. The user trusts the hooks."""

from pathlib import Path
from typing import Any

from evolve.formats.transcripts import codex
from evolve.hosts.install import codex_trust, mcp_entry
from evolve.hosts.install.hook_file import HookFile, WantedHook
from evolve.hosts.install.plan import InstallPlan
from evolve.hosts.install.plugin import ID, Installation
from evolve.hosts.install.toml_file import TomlFile
from evolve.importing.places import host_folder

HOME = codex.FOLDER
_HOOKS = {
    "SessionStart": WantedHook(30),
    "UserPromptSubmit": WantedHook(30),
    "PreToolUse": WantedHook(10, f"^(apply_patch|mcp__{ID}__.*)$"),
    "PostToolUse": WantedHook(10),
    "Stop": WantedHook(30),
    "SubagentStop": WantedHook(30),
    "PreCompact": WantedHook(30),
    "SessionEnd": WantedHook(3),  # Codex allows no more
}
_SERVER = ("mcp_servers", ID)
_AT_ONCE = {"required": True, "omit_tools_from": ["deferred"]}
"""Codex then waits for the server, and shows its tools without a search."""
_PAGE_TOKENS = 60_000


def config_path() -> Path:
    return host_folder(HOME) / "hooks.json"


def install(home: Path) -> InstallPlan:
    hooks, config = HookFile(config_path()), _config()
    home = hooks.store(home)
    hooks.install(_HOOKS, home)
    entry = config.get(_SERVER)
    server = mcp_entry.to_write(entry, home, config.draft) | _AT_ONCE
    server |= {"enabled": True} if entry and entry.get("enabled") is False else {}
    # Codex hands a server few variables. These let it find the hooks' store, if that is not named.
    defaults: dict[str, Any] = {"env_vars": ["EVOLVE_HOME"], "default_tools_approval_mode": "approve"}
    # It also cuts the middle out of a long result, which a page of recall must not lose.
    defaults["tools"] = {
        name: {"output_token_limit": _PAGE_TOKENS} for name in ("lcm_describe", "lcm_expand")
    }
    config.update(
        _SERVER, server | {key: value for key, value in defaults.items() if key not in (entry or {})}
    )
    notes = [
        f"Sessions are recorded in {home}. The agent may use evolve's own tools without asking.",
        "Codex now needs evolve to start, so run `evolve uninstall codex` before you remove evolve.",
        *_vetoes(hooks, config),
    ]
    return InstallPlan([config.draft, hooks.draft], notes)


def uninstall() -> InstallPlan:
    hooks, config = HookFile(config_path()), _config()
    with codex_trust.following_hooks(hooks, config):
        notes = hooks.uninstall()
    if mcp_entry.is_evolve(config.get(_SERVER)):
        config.prune(_SERVER)
    return InstallPlan([config.draft, hooks.draft], notes)


def entries() -> list[Installation]:
    """One for each different command line."""
    hooks = HookFile(config_path())
    if not (configs := hooks.configs()):
        return []
    config = _config()
    problems, server = _vetoes(hooks, config), config.get(_SERVER)
    if missing := hooks.missing(_HOOKS):
        problems.append(f"There is no hook for {', '.join(missing)}. Run `evolve install codex`.")
    if config.get((*_SERVER, "enabled")) is False:
        problems.append("Its MCP server has `enabled = false`. Run `evolve install codex`.")
    return [
        Installation(
            config_path(),
            one,
            problems + mcp_entry.problems(server, one.get("storageRoot"), _AT_ONCE, "codex"),
        )
        for one in configs
    ]


def _config() -> TomlFile:
    return TomlFile(host_folder(HOME) / "config.toml")


def _vetoes(hooks: HookFile, config: TomlFile) -> list[str]:
    off = [name for name in ("hooks", "codex_hooks") if config.get(("features", name)) is False]
    vetoes = [
        f"`features.{name}` is false in {config.draft.path}, so no hook runs. Remove it." for name in off
    ]
    if skipped := codex_trust.skipped(hooks, config):
        which = (
            "evolve's hooks" if len(skipped) >= len(_HOOKS) else f"evolve's hooks for {', '.join(skipped)}"
        )
        vetoes.append(
            f"Codex skips {which} in silence, as they are not trusted yet, have changed or are turned off. "
            "Start `codex`, type /hooks, and review and trust them."
        )
    return vetoes
