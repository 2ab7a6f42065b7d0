"""A plugin's entry in its host's configuration, as evolve's settings."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from evolve import config
from evolve.config import Choices
from evolve.errors import InvalidInput
from evolve.hosts.sidecar.protocol import ITS_OWN
from evolve.settings import Endpoint, Settings
from evolve.store.layout import find_home

SOURCE = "the plugin's config"
_NO_SECTION = "no `evolution` section in the plugin's config"
_FOR_THE_PLUGIN = {"command", "timeoutMs", "storageRoot"}
_RENAMED = config.LCM_NAMES | {
    "evolution": "evolution.enabled",
    "evolution.commons.enabled": "commons.enabled",
}
"""lossless-claw's and dsh-evolve's names for what evolve calls otherwise."""
_MODIFIERS: dict[str, type] = {
    "enabled": bool,
    "expansion_provider": str,
    "skip_stateless_sessions": bool,
    "summary_provider": str,
    "summary_timeout_ms": float,
}
"""lossless-claw's keys that are no setting, and change one. Each has a variable, as `LCM_ENABLED`."""
_STORE_WIDE = ("evolution.enabled", "evolution.mining")
"""Off in config.toml, these leave the tables without lessons, so no plugin can turn them on."""


class Configured(Struct):
    home: Path
    choices: Choices
    settings: Settings
    mines: bool
    switched_off: str | None
    """Where `enabled` is false."""
    unused: list[str]
    """The keys that mean nothing to evolve."""
    notices: list[str]
    """All that was set without effect, those keys included."""

    @property
    def in_force(self) -> Settings:
        """A plugin that is switched off leaves every session alone."""
        everything = structs.replace(self.settings, ignore_session_patterns=("**",))
        return everything if self.switched_off else self.settings


def configured(
    entry: Mapping[str, Any], home: Path | None = None, files: Mapping[str, Path] | None = None
) -> Configured:
    """Keys are settings, in camelCase or as config.toml spells them, or else a peer's.

    `files` says where each dotted key of the entry was written, if that is known.
    """
    if not isinstance(root := entry.get("storageRoot"), str | None):
        raise InvalidInput(f"{SOURCE}: storageRoot is a folder's path, not {root!r}")
    home = find_home(home or os.environ.get("EVOLVE_HOME") or root)
    stored, variables = config.chosen_in_file(home), config.in_variables()
    own, modifiers, spelled = _read(entry, files or {})
    unused = [key for name, key in spelled.items() if name not in own | modifiers]
    notices = []
    if (commons := own.pop("commons.enabled", None)) and commons[0] != config.load(home).commons.enabled:
        way = f"`evolve config set commons.enabled {str(commons[0]).lower()}`"
        notices.append(f"{spelled['commons.enabled']} has no effect in {SOURCE}. It is set by {way}")
    for key in _STORE_WIDE:
        if key in stored and stored[key][0] is False:
            own.pop(key, None)

    choices = stored | _modified(own, modifiers)
    from_variables = dict(_modifier_variables())
    choices = _modified(choices, from_variables) | variables
    modifiers |= from_variables
    notices += _name_providers(choices, modifiers)
    mines = config.settings_of(choices).mines
    if not any(str(key).partition(".")[0] == "evolution" for key in entry):
        choices.setdefault("evolution.enabled", (False, _NO_SECTION))
    settings = config.settings_of(choices)

    enabled, switch = modifiers.get("enabled", (True, ""))
    if "enabled" in from_variables and not enabled:
        notices.append(f"{switch} is false, so no session is recorded or compacted")
    for kind, names in (("keys", unused), ("variables", unused_variables())):
        notices += [f"these {kind} have no effect: {', '.join(names)}"] if names else []
    notices += _lacking_key(settings.endpoint)
    if settings.evolution.reflection_model and not settings.endpoint.url:
        notices.append("evolution.reflection_model needs endpoint.url: a host lends no model after a task")
    return Configured(home, choices, settings, mines, None if enabled else switch, unused, notices)


def unused_variables() -> list[str]:
    known = {*config.LCM_VARIABLES, *map(config.lcm_variable, _MODIFIERS)}
    return sorted(
        name for name, value in os.environ.items() if value and name[:4] == "LCM_" and name not in known
    )


def _read(entry: Mapping[str, Any], files: Mapping[str, Path]) -> tuple[Choices, Choices, dict[str, str]]:
    """Its settings, its modifiers, and how it spells each name."""
    own: Choices = {}
    modifiers: Choices = {}
    spelled = {}
    for key, value in config.flatten(entry).items():
        if value is None or key in _FOR_THE_PLUGIN:
            continue
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower()
        name, source = _RENAMED.get(name, name), str(files.get(key, SOURCE))
        spelled[name] = key
        if name in config.KEYS:
            own[name] = config.parse(name, value, source), source
        elif name in _MODIFIERS:
            modifiers[name] = _modifier(name, value, source)
    return own, modifiers, spelled


def _modifier(name: str, value: Any, source: str) -> tuple[Any, str]:
    try:
        return msgspec.convert(value, _MODIFIERS[name], strict=False), source
    except msgspec.ValidationError as error:
        raise InvalidInput(f"{source}: {name} cannot be {value!r}: {error}") from None


def _modifier_variables() -> Iterator[tuple[str, tuple[Any, str]]]:
    for name in _MODIFIERS:
        if value := os.environ.get(variable := config.lcm_variable(name)):
            yield name, _modifier(name, value, variable)


def _modified(choices: Choices, modifiers: Choices) -> Choices:
    changed = dict(choices)
    if timeout := modifiers.get("summary_timeout_ms"):
        changed["endpoint.timeout"] = (
            config.parse("endpoint.timeout", timeout[0] / 1000, timeout[1]),
            timeout[1],
        )
    if (skips := modifiers.get("skip_stateless_sessions")) and not skips[0]:
        changed["stateless_session_patterns"] = (), skips[1]
    return changed


def _name_providers(choices: Choices, modifiers: Choices) -> list[str]:
    """A host knows a model as `provider/model`. Returns why a provider could not be put there."""
    notices = []
    for use in ("summary", "expansion"):
        provider, named_in = modifiers.get(f"{use}_provider", ("", ""))
        model, source = choices.get(f"{use}_model", ("", ""))
        idle = f"the {use} provider ({named_in}) has no effect"
        if provider and choices.get("endpoint.url", ("",))[0]:
            notices.append(f"{idle}, since endpoint.url is asked in place of the host")
        elif provider and model in ("", ITS_OWN):
            notices.append(f"{idle} unless {use}_model names one of its models")
        elif provider and not model.startswith(f"{provider}/"):
            choices[f"{use}_model"] = f"{provider}/{model}", " and ".join(dict.fromkeys([source, named_in]))
    return notices


def _lacking_key(endpoint: Endpoint) -> list[str]:
    name = endpoint.key_variable
    if not endpoint.url or name.startswith(("EVOLVE_", "LCM_")) or name in os.environ:
        return []
    return [f"{name} does not reach the engine, since a host's keys stay with it. Use EVOLVE_API_KEY"]
