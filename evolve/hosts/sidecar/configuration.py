"""A plugin's entry in its host's configuration, as evolve's settings."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from evolve import config
from evolve.errors import InvalidInput
from evolve.hosts.sidecar.protocol import ITS_OWN
from evolve.settings import Settings
from evolve.store.layout import find_home

_SOURCE = "the plugin's config"
_FOR_THE_PLUGIN = {"command", "timeoutMs", "storageRoot", "enabled"}
_RENAMED = {
    "evolution": "evolution.enabled",
    "evolution.commons.enabled": "commons.enabled",
    "max_assembly_token_budget": "budget",
    "summary_max_calls_per_window": "endpoint.max_calls",
    "sweep_max_depth": "incremental_max_depth",
}
"""dsh-evolve's and lossless-claw's names for what evolve calls otherwise."""


class Configured(Struct):
    home: Path
    settings: Settings
    mines: bool
    unused: list[str]
    """The keys that mean nothing to evolve."""


def configured(entry: Mapping[str, Any], home: Path | None = None) -> Configured:
    """Keys are settings, in camelCase or as config.toml spells them, or else a peer's."""
    if not isinstance(root := entry.get("storageRoot"), str | None):
        raise InvalidInput(f"{_SOURCE}: storageRoot is a folder's path, not {root!r}")
    home = find_home(home or os.environ.get("EVOLVE_HOME") or root)
    given = {k: v for k, v in config.flatten(entry).items() if v is not None and k not in _FOR_THE_PLUGIN}
    spelled = {re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower(): key for key in given}
    values = _translated({name: given[key] for name, key in spelled.items()})
    known = {key: config.parse(key, value, _SOURCE) for key, value in values.items() if key in config.KEYS}
    settings = config.load(home, known)
    mines = settings.mines
    if not any(key.partition(".")[0] == "evolution" for key in entry):
        settings = structs.replace(settings, evolution=structs.replace(settings.evolution, enabled=False))
    if entry.get("enabled") is False:
        settings = structs.replace(settings, ignore_session_patterns=("**",))
    return Configured(home, settings, mines, [spelled[key] for key in values if key not in known])


def _translated(given: dict[str, Any]) -> dict[str, Any]:
    values = {_RENAMED.get(key, key): value for key, value in given.items()}
    for use in ("summary", "expansion"):
        provider, model = values.pop(f"{use}_provider", None), values.get(f"{use}_model")
        if provider and model not in (None, "", ITS_OWN) and not str(model).startswith(f"{provider}/"):
            values[f"{use}_model"] = f"{provider}/{model}"
    if isinstance(values.get("summary_timeout_ms"), int | float):
        values["endpoint.timeout"] = values.pop("summary_timeout_ms") / 1000
    if values.pop("skip_stateless_sessions", True) is False:
        values["stateless_session_patterns"] = ()
    return values
