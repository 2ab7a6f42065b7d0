"""What the hosts' entries for evolve have in common."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from evolve.errors import InvalidInput
from evolve.hosts.sidecar.configuration import configured

ID = "evolve"
PACKAGE = "evolve-memory"
FOLDER = Path(__file__).resolve().parents[1] / "plugin"
COMMAND = [sys.executable, "-P", "-m", "evolve"]
"""Without -P, a folder named `evolve` in the agent's project would be run instead."""


class Installation(Struct):
    """evolve, as a host's configuration has it."""

    file: Path
    config: dict[str, Any]
    """As a plugin's: `command`, `storageRoot` and settings."""
    problems: list[str] = []
    """What is missing, each with its way out."""
    notes: list[str] = []
    profile: str | None = None
    """Of the host's profiles, the only one that it is for."""
    files: dict[str, Path] = {}
    """By dotted key of the config, where that was written, if not in `file`."""
    partial: bool = False
    """The user has the host run without it too, so newer transcripts are no fault."""


def is_default(home: Path) -> bool:
    return home == Path.home() / ".evolve"


def is_ours(command: object) -> bool:
    """Whether an install wrote this command, perhaps for another Python."""
    return isinstance(command, list) and command[1:] == COMMAND[1:]


def settings_to_write(config: Mapping[str, Any], home: Path) -> dict[str, Any]:
    """The keys to set in a plugin's config. The user's own edits stay."""
    wanted: dict[str, Any] = {}
    if "command" not in config or is_ours(config["command"]):
        wanted["command"] = COMMAND
    if not is_default(home):
        wanted["storageRoot"] = str(home)
    if "command" not in config and "evolution" not in config:
        wanted["evolution"] = {"enabled": True}
    return {key: value for key, value in wanted.items() if config.get(key) != value}


def notes_on(config: Mapping[str, Any], home: Path) -> list[str]:
    try:
        enabled, source = configured(config).choices.get("evolution.enabled", (True, ""))
    except InvalidInput as error:
        return [f"The engine will refuse its settings: {error}"]
    experiences = "The `evolution` section of the plugin's config is what turns experiences on."
    if not enabled:
        experiences = f"Experiences are off ({source}). `evolve config` shows the settings in force."
    notes = [f"Sessions are recorded in {config.get('storageRoot') or home}.", experiences]
    if "command" in config and not is_ours(config["command"]):
        notes.append("Your own `command` was kept.")
    return notes
