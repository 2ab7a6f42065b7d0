"""OpenClaw: a load path, an entry, and the context engine's slot."""

import json
import os
from pathlib import Path

from evolve.errors import InvalidInput
from evolve.formats.transcripts import openclaw
from evolve.hosts.install import lossless, plugin
from evolve.hosts.install.includes import Config, expanded, substituted
from evolve.hosts.install.json_file import JsonFile, Keys
from evolve.hosts.install.plan import InstallPlan
from evolve.hosts.install.plugin import ID, Installation
from evolve.importing.places import host_folder

HOME = openclaw.FOLDER
_PATHS = ("plugins", "load", "paths")
_ALLOW = ("plugins", "allow")
_DENY = ("plugins", "deny")
_SLOT = ("plugins", "slots", "contextEngine")
_ENTRY = ("plugins", "entries", ID)
_CONFIG = (*_ENTRY, "config")
_PANELS = ("gateway", "controlUi", "experimental", "customPlugins")
_CONTAINERS = (_PATHS, _PATHS[:2], _SLOT[:2], _ENTRY[:2], ("plugins",))


def config_path() -> Path:
    named = os.environ.get("OPENCLAW_CONFIG_PATH")
    return Path(named or host_folder(HOME) / "openclaw.json").expanduser().absolute()


def install(home: Path) -> InstallPlan:
    config, receipt = _open()
    if config.get(_ENTRY, dict) is None and config.get(_SLOT) != ID:
        receipt.value.clear()  # of an install that was taken out by other means
    before = receipt.value
    for keys in _CONTAINERS:
        if config.get(keys) is None:
            before[".".join(keys)] = None
    switching = lossless.is_on(config, host_folder(HOME))
    notes = lossless.carry_over(config, _ENTRY, home, host_folder(HOME)) if switching else []

    if not _copy().is_dir():
        for path in _load_paths(config):
            if expanded(path) != plugin.FOLDER:
                config.discard(_PATHS, path)
        if not _load_paths(config):
            config.append(_PATHS, str(plugin.FOLDER))
    if (allowed := config.get(_ALLOW, list)) and ID not in allowed:  # an empty list allows all
        config.append(_ALLOW, ID)
    config.set((*_ENTRY, "enabled"), True)
    for key, value in plugin.settings_to_write(config.get(_CONFIG, dict) or {}, home).items():
        config.set((*_CONFIG, key), value)
    if (engine := config.get(_SLOT)) != ID:
        before[".".join(_SLOT)] = engine
        config.set(_SLOT, ID)
        if engine:
            notes.append(f"evolve takes the context engine's slot from {engine}. Uninstalling gives it back.")
    if switching:
        before[".".join(lossless.ENABLED)] = config.get(lossless.ENABLED)
        if config.get(lossless.ENTRY) is None:
            before[".".join(lossless.ENTRY)] = None
        config.set(lossless.ENABLED, False)

    receipt.draft.text = f"{json.dumps(before, indent=2)}\n" if before else ""
    notes = [
        *plugin.notes_on(substituted(config.get(_CONFIG)), home),
        *notes,
        *_vetoes(config),
        *_tool_policy(config),
    ]
    if config.get(_PANELS) is not True:  # it lets every plugin run code in the page, so the operator decides
        notes.append("To see the context explorer in OpenClaw, turn on Settings > Labs > Custom plugin UI.")
    notes.append("It takes effect after `openclaw gateway restart`.")
    return InstallPlan([receipt.draft, *config.drafts], notes, _shared(plugin.FOLDER), _managed())


def uninstall() -> InstallPlan:
    config, receipt = _open()
    notes = []

    def restore(keys: Keys) -> None:
        if (value := receipt.value.get(".".join(map(str, keys)))) is None:
            config.remove(keys)
        else:
            config.set(keys, value)

    if config.get(_SLOT) == ID:
        restore(_SLOT)
        notes.append(f"The context engine's slot goes back to {config.get(_SLOT) or 'OpenClaw itself'}.")
    if ".".join(lossless.ENABLED) in receipt.value and config.get(lossless.ENABLED) is False:
        restore(lossless.ENABLED)
        notes.append(f"{lossless.ID} is enabled again.")
    if _copy().is_dir():  # it would be loaded without an entry too
        config.set((*_ENTRY, "enabled"), False)
        notes.append(f"OpenClaw's own copy is off. `openclaw plugins uninstall {ID}` removes it.")
    else:
        config.remove(_ENTRY)
    if config.get(_ALLOW, list) != [ID]:  # an empty list would allow every plugin
        config.discard(_ALLOW, ID)
    for path in _load_paths(config):
        config.discard(_PATHS, path)
    for keys in (lossless.ENTRY, *_CONTAINERS):
        if ".".join(keys) in receipt.value and config.get(keys) in ([], {}):
            config.remove(keys)
    receipt.draft.text = ""
    return InstallPlan([*config.drafts, receipt.draft], notes, managed=_managed())


def entries() -> list[Installation]:
    config = Config(config_path())
    folders = [*map(expanded, _load_paths(config)), *filter(Path.is_dir, [_copy()])]
    # `openclaw plugins uninstall` leaves an entry that is only disabled.
    off = config.get(_ENTRY, dict) in (None, {"enabled": False})
    if off and config.get(_SLOT) != ID and not _load_paths(config):
        return []
    allowed, clash = config.get(_ALLOW, list), lossless.is_on(config, host_folder(HOME))
    missing = {
        f"`plugins.entries.{ID}.enabled` is false": config.get((*_ENTRY, "enabled")) is False,
        f"`plugins.allow` does not name {ID}": allowed and ID not in allowed,
        f"`plugins.slots.contextEngine` is not {ID}": config.get(_SLOT) != ID,
        f"{lossless.ID} is enabled too, and its tools have the same names": clash,
        "`plugins.load.paths` does not name the plugin's folder": not folders,
    }
    for folder in folders:
        missing[f"The plugin's files are not in {folder}"] = not (folder / "openclaw.js").is_file()
        missing[f"OpenClaw refuses the files in {folder}, as they are hard links"] = _shared(folder)
    problems = [f"{what}. Run `evolve install openclaw`." for what, holds in missing.items() if holds]
    settings = substituted(config.get(_CONFIG, dict) or {})
    return [Installation(config_path(), settings, [*problems, *_vetoes(config)], _tool_policy(config))]


def _shared(folder: Path) -> list[Path]:
    """uv installs files as hard links to its cache. OpenClaw loads no such file outside Nix."""
    files = [] if folder.is_relative_to("/nix/store") else folder.rglob("*")
    return [path for path in files if path.is_file() and path.stat().st_nlink > 1]


def _managed() -> str | None:
    names = ("OPENCLAW_CONFIG_READONLY", "OPENCLAW_NIX_MODE")
    return next((f"{name} is set" for name in names if os.environ.get(name) == "1"), None)


def _open() -> tuple[Config, JsonFile]:
    """The receipt has what install replaced, by dotted key, and null for what was not there."""
    path = config_path()
    receipt = JsonFile(path.with_name(f"{path.stem}.before-evolve.json"))
    receipt.get((), dict)
    config = Config(path)
    for keys in _CONTAINERS:
        config.get(keys, list if keys == _PATHS else dict)
    return config, receipt


def _copy() -> Path:
    """Where `openclaw plugins install` puts the plugin."""
    return host_folder(HOME) / "extensions" / ID


def _load_paths(config: Config) -> list[str]:
    """Those that name this plugin, even in an installation of evolve that is gone."""

    def ours(folder: Path) -> bool:
        if folder.parts[-3:] == plugin.FOLDER.parts[-3:]:
            return True
        try:
            return bool(JsonFile(folder / "openclaw.plugin.json").get(("id",)) == ID)
        except (InvalidInput, OSError):
            return False

    paths = config.get(_PATHS, list) or []
    return [path for path in paths if isinstance(path, str) and ours(expanded(path))]


def _vetoes(config: Config) -> list[str]:
    """The operator's policy, which install leaves alone."""
    vetoes = {
        "`plugins.enabled` is false, so no plugin is loaded. Remove that key.": (
            config.get(("plugins", "enabled")) is False
        ),
        f"`plugins.deny` names {ID}, so it is not loaded. Take it off that list.": (
            ID in (config.get(_DENY, list) or [])
        ),
    }
    return [veto for veto, holds in vetoes.items() if holds]


def _tool_policy(config: Config) -> list[str]:
    """The manifest puts the recall tools into every profile, but the operator's own list outranks it."""
    only = config.get(("tools", "allow"), list)
    if not only or any(name in (ID, "*", "group:plugins") or "lcm_" in str(name) for name in only):
        return []
    return ['Your tool policy may hide the recall tools. To be sure of them, add "lcm_*" to `tools.allow`.']
