"""Taking a user of lossless-claw across. The two plugins cannot both run: their tools have the same names."""

import os
from pathlib import Path
from typing import Any

from evolve.errors import InvalidInput
from evolve.hosts.install.includes import Config, expanded
from evolve.hosts.install.json_file import Keys
from evolve.hosts.sidecar.configuration import configured

ID = "lossless-claw"
ENTRY = ("plugins", "entries", ID)
ENABLED = (*ENTRY, "enabled")


def is_on(config: Config, state: Path) -> bool:
    """`state` is OpenClaw's folder."""
    named = config.get(ENTRY, dict) is not None or config.get(("plugins", "slots", "contextEngine")) == ID
    return (named or (state / "extensions" / ID).is_dir()) and config.get(ENABLED) is not False


def carry_over(config: Config, entry: Keys, home: Path, state: Path) -> list[str]:
    """Copies its settings to `entry`, where that has none of its own. Returns what the user should know."""
    configured({}, home)  # a fault in the store's settings must not pass for a fault in each key
    theirs: dict[str, Any] = config.get((*ENTRY, "config"), dict) or {}
    carried = [key for key, value in theirs.items() if _has_effect(key, value, home)]
    # `llm` is its permission to choose a model, without which the host refuses `summaryModel`.
    for keys in [*(("config", key) for key in carried), ("llm",)]:
        if (value := config.get((*ENTRY, *keys))) is not None and config.get((*entry, *keys)) is None:
            config.set((*entry, *keys), value)
    notes = [f"{ID} is disabled, because its tools have the same names. Its data stays as it is."]
    if carried:
        notes.append(f"Settings carried over from it: {', '.join(carried)}.")
    if left := [key for key in theirs if key not in carried]:
        notes.append(f"Settings that evolve cannot use: {', '.join(left)}.")
    named = os.environ.get("LCM_DATABASE_PATH") or theirs.get("dbPath") or theirs.get("databasePath")
    database = expanded(named or state / "lcm.db")
    return [*notes, f'To bring its history across, run `evolve import "{database}"`.']


def _has_effect(key: str, value: Any, home: Path) -> bool:
    try:
        return key != "enabled" and not configured({key: value}, home).unused
    except InvalidInput:
        return False
