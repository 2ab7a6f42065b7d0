"""Whether each installed plugin really loads and records. The hosts go on without a word if it does not."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from evolve.errors import EvolveError
from evolve.hosts.install.installers import HOSTS, installer, mentions_evolve
from evolve.hosts.install.json_file import dig
from evolve.hosts.install.plugin import Installation, is_ours
from evolve.hosts.sidecar.configuration import configured
from evolve.importing.databases import openclaw_store, sqlite
from evolve.importing.places import transcript_places
from evolve.store.layout import Store, find_home

_START_SECONDS = 60
_LAG_SECONDS = 300
"""A host writes its transcript during a turn and after it, and may hand the turn over only at its end."""


class PluginCheck(Struct):
    host: str
    file: Path
    store: Path
    state: Literal["recording", "waiting", "broken"] = "broken"
    problems: list[str] = []
    notes: list[str] = []
    loaded: datetime | None = None
    recorded: datetime | None = None


def check_plugins(home: Path) -> list[PluginCheck]:
    """One check for each place where evolve is installed. No host is started, and no sign of life is left."""
    checks = []
    for name in HOSTS:
        try:
            checks += [_check(name, entry) for entry in installer(name).entries()]
        except (EvolveError, OSError) as error:
            if Store(home).last(name, "loaded") or mentions_evolve(name):
                checks.append(PluginCheck(name, installer(name).config_path(), home, problems=[str(error)]))
    return checks


def _check(host: str, entry: Installation) -> PluginCheck:
    # The host may or may not have been started with this shell's EVOLVE_HOME, which outranks storageRoot.
    root = entry.config.get("storageRoot") or entry.config.get("storage_root")
    stores = (
        [find_home(root), find_home()] if isinstance(root, str) else [find_home(), find_home("~/.evolve")]
    )
    possible = stores if "EVOLVE_HOME" in os.environ else stores[:1]
    store = max(possible, key=lambda store: Store(store).last(host, "loaded") or 0)
    loaded, recorded = (
        Store(store).last(host, "loaded"),
        Store(store).last(host, "recorded"),
    )
    check = PluginCheck(host, entry.file, store, "broken", entry.problems, entry.notes)
    check.loaded, check.recorded = (
        datetime.fromtimestamp(at, UTC) if at else None for at in (loaded, recorded)
    )

    if entry.config.get("enabled") is False:
        check.problems.append("Its config has `enabled: false`, so nothing is recorded. Remove that key.")
    _probe(check, entry.config)
    if check.problems:
        return check

    # A run from before the last change of the configuration says nothing about that configuration.
    changed = entry.file.stat().st_mtime if entry.file.exists() else 0
    heard = recorded or loaded
    if entry.partial or not _has_run_since(host, max(changed, heard + _LAG_SECONDS if heard else 0)):
        check.state = "recording" if recorded else "waiting"
    elif not heard:
        check.problems.append(
            "The host has run since the install, and has never loaded the plugin. "
            "Restart the host, and read what it prints about evolve. `evolve import` fills the gap."
        )
    elif loaded and _skips_sessions(entry.config, store):
        check.state = "recording" if recorded else "waiting"
        check.notes.append("The host has newer transcripts, which may be of sessions that you have it skip.")
    else:
        check.problems.append(
            "The host has transcripts that are newer than the latest recording. Unless a long turn is still "
            "running, restart the host, and read what it prints about evolve. `evolve import` fills the gap."
        )
    return check


def _probe(check: PluginCheck, config: dict[str, Any]) -> None:
    """Starts the engine as the plugin would. It leaves no heartbeat until it is sent a record."""
    given = config.get("command") or "evolve"
    command = [str(word) for word in (given if isinstance(given, list) else [given])]
    # The hosts' hooks do not speak this protocol, but start the same program with the same settings.
    params = {"host": "openclaw" if check.host == "openclaw" else "dsh", "config": config}
    request = msgspec.json.encode({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params})
    try:
        ran = subprocess.run(
            [*command, "serve"],
            input=f"{request.decode()}\n",
            env=os.environ | {"EVOLVE_HOME": str(check.store)},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_START_SECONDS,
        )
    except subprocess.TimeoutExpired:
        failure = f"did not answer within {_START_SECONDS} s"
    except (OSError, ValueError) as error:
        failure = f"cannot be started: {error}"
    else:
        for reply in _replies(ran.stdout):
            if notice := dig(reply, ("params", "text")):
                check.notes.append(f"Its engine says: {notice}.")
            if refusal := dig(reply, ("error", "message")):
                return check.problems.append(f"Its engine refuses the settings. Correct this: {refusal}")
            if dig(reply, ("result", "version")):
                return None
        said = "".join(f": {line:.300}" for line in ran.stderr.strip().splitlines()[-1:])
        failure = f"ended with exit code {ran.returncode} and no answer{said}"
    way = "Run" if is_ours(given) or "command" not in config else "Correct it, or remove it and run"
    problem = f"Its command `{' '.join(command)}` {failure}. {way} `evolve install {check.host}`."
    return check.problems.append(problem)


def _replies(output: str) -> Iterator[Any]:
    for line in output.split("\n"):
        with suppress(ValueError):
            yield json.loads(line)


def _skips_sessions(config: dict[str, Any], store: Path) -> bool:
    return bool(configured(config, store).in_force.unstored_patterns)


def _has_run_since(host: str, moment: float) -> bool:
    for place in transcript_places(installer(host).HOME):
        # OpenClaw's database changes for many reasons besides a turn.
        if place.suffix == ".sqlite":
            with suppress(EvolveError, OSError), sqlite.opened(place) as database:
                if any(database.rows(openclaw_store.TABLE, "where created_at > ? limit 1", moment * 1000)):
                    return True
        for path in place.rglob("*.jsonl*"):
            with suppress(OSError):
                if path.name.endswith((".jsonl", ".jsonl.zstd")) and path.stat().st_mtime > moment:
                    return True
    return False
