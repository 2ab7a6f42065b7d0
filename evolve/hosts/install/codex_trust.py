"""Reads which hooks the user has trusted. Codex notes a hash of each, under its place in its file."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evolve.hosts.install.hook_file import HookFile
from evolve.hosts.install.json_file import Keys, dig
from evolve.hosts.install.toml_file import TomlFile

_STATE = ("hooks", "state")
_TAKE_NO_MATCHER = ("UserPromptSubmit", "Stop")


def skipped(hooks: HookFile, config: TomlFile) -> list[str]:
    """The events for which Codex will not run evolve's hook."""
    keys = _keys(hooks, config)

    def runs(at: Keys) -> bool:
        state = config.get((*_STATE, keys.get(_place(at), "")))
        return dig(state, ("trusted_hash",)) == _hash(hooks, at) and dig(state, ("enabled",)) is not False

    ours = {event: [hook.at for hook in hooks.ours(event)] for event in hooks.events}
    return [event for event, places in ours.items() if places and not any(map(runs, places))]


@contextmanager
def following_hooks(hooks: HookFile, config: TomlFile) -> Iterator[None]:
    """What the user said of a hook goes with it if it is removed, and stays with it if it moves up."""

    def places() -> list[tuple[str, Any]]:
        return [(_place(at), hook) for event in hooks.events for at, hook in hooks.hooks(event)]

    before, keys = places(), _keys(hooks, config)
    yield
    after = {id(hook): place for place, hook in places()}
    for place, hook in before:
        if place in keys and (new := after.get(id(hook))) != place:
            state = config.get((*_STATE, keys[place]))
            config.prune((*_STATE, keys[place]))
            if new:
                config.update((*_STATE, keys[place].removesuffix(place) + new), state)
    if keys and config.get(_STATE) == {}:
        config.prune(_STATE)


def _keys(hooks: HookFile, config: TomlFile) -> dict[str, str]:
    """By place. Codex may spell the file's path with its links resolved."""
    found = {}
    for key in config.get(_STATE, dict) or {}:
        file, *place = key.rsplit(":", 3)
        if Path(file).resolve() == hooks.draft.path.resolve():
            found[":".join(place)] = key
    return found


def _place(at: Keys) -> str:
    return f"{_label(at)}:{at[2]}:{at[4]}"


def _label(at: Keys) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", str(at[1])).lower()


def _hash(hooks: HookFile, at: Keys) -> str:
    given, matcher = hooks.get(at), hooks.get((*at[:3], "matcher"))
    timeout = given.get("timeout")
    if at[1] == "SessionEnd":
        timeout = min(timeout, 3) if isinstance(timeout, int) else 1
    hook = {"type": "command", "timeout": timeout or 600, "async": given.get("async", False)}
    hook |= {
        key: given[key] for key in ("command", "statusMessage", "additionalContextLimit") if key in given
    }
    identity = {"event_name": _label(at), "hooks": [hook]}
    identity |= {} if matcher is None or at[1] in _TAKE_NO_MATCHER else {"matcher": matcher}
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode(errors='replace')).hexdigest()}"
