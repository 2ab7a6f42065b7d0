"""Where settings come from: an argument, EVOLVE_*, LCM_*, a host's plugin, config.toml, the default."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args, get_origin

import msgspec

from evolve.errors import InvalidInput
from evolve.files import write_atomically
from evolve.settings import Settings
from evolve.store.layout import Store

Choices = dict[str, tuple[Any, str]]
"""By dotted key, a value and where it was set."""

_LCM_KEYS = (
    "context_threshold",
    "expansion_model",
    "fresh_tail_count",
    "ignore_session_patterns",
    "incremental_max_depth",
    "leaf_chunk_tokens",
    "new_session_retain_depth",
    "stateless_session_patterns",
    "summary_model",
)
LCM_NAMES = {
    "max_assembly_token_budget": "budget",
    "summary_max_calls_per_window": "endpoint.max_calls",
    "sweep_max_depth": "incremental_max_depth",
} | {key: key for key in _LCM_KEYS}
"""lossless-claw's name for each setting that it has too."""


def lcm_variable(name: str) -> str:
    return f"LCM_{name.upper()}"


LCM_VARIABLES = {lcm_variable(name): key for name, key in LCM_NAMES.items()}


def _types(section: type[msgspec.Struct], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for field in msgspec.structs.fields(section):
        if isinstance(field.type, type) and issubclass(field.type, msgspec.Struct):
            yield from _types(field.type, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, field.type


KEYS = dict(_types(Settings))
"""Each dotted key with its annotated type."""


def variable(key: str) -> str:
    return "EVOLVE_" + key.replace(".", "_").upper()


def flatten(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in table.items():
        flat |= (
            flatten(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {f"{prefix}{name}": value}
        )
    return flat


def check_key(key: str, source: str) -> None:
    if key not in KEYS:
        from difflib import get_close_matches

        guess = "".join(f" Did you mean {match}?" for match in get_close_matches(key, KEYS, 1))
        raise InvalidInput(f"{source}: there is no setting {key!r}.{guess}")


def parse(key: str, value: Any, source: str) -> Any:
    """`value` as the setting's type. Text is read as one would type it: `3`, `true`, `a,b`."""
    check_key(key, source)
    try:
        if isinstance(value, str) and get_origin(get_args(KEYS[key])[0]) is tuple:
            items = [item.strip() for item in value.split(",") if item.strip()]
            value = msgspec.json.decode(value) if value.startswith("[") else items
        return msgspec.convert(value, KEYS[key], strict=False)
    except msgspec.DecodeError as error:
        raise InvalidInput(f"{source}: {key} cannot be {value!r}: {error}") from None


def _text(path: Path) -> str:
    return path.read_text(json.detect_encoding(path.read_bytes())) if path.exists() else ""


def in_file(home: Path) -> dict[str, Any]:
    path = Store(home).config
    if not path.exists():  # which spares each hook an import
        return {}
    import tomllib

    try:
        stored = flatten(tomllib.loads(_text(path)))
    except ValueError as error:
        raise InvalidInput(f"{path} is not valid TOML: {error}") from None
    return {key: parse(key, value, str(path)) for key, value in stored.items()}


def chosen_in_file(home: Path) -> Choices:
    return {key: (value, Store(home).config.name) for key, value in in_file(home).items()}


def in_variables() -> Choices:
    names = LCM_VARIABLES | {variable(key): key for key in KEYS}
    given = ((name, key, os.environ.get(name)) for name, key in names.items())
    return {key: (parse(key, value, name), name) for name, key, value in given if value}


def chosen(home: Path) -> Choices:
    """What holds wherever no plugin's config has a say."""
    return chosen_in_file(home) | in_variables()


def override(settings: Settings, values: Mapping[str, Any]) -> Settings:
    """`settings` with some changed, by dotted key or as nested tables. `None` changes nothing."""
    tree = msgspec.to_builtins(settings)
    for key, value in flatten(values).items():
        if value is not None:
            parsed = parse(key, value, "argument")
            section, _, name = key.rpartition(".")
            (tree[section] if section else tree)[name] = parsed
    return msgspec.convert(tree, Settings)


def settings_of(choices: Choices) -> Settings:
    return override(Settings(), {key: value for key, (value, _) in choices.items()})


def load(home: Path) -> Settings:
    return settings_of(chosen(home))


def store(home: Path, key: str, value: Any) -> Any:
    """Set one key in config.toml, or with None take it out, keeping the rest of the file as it is."""
    import tomlkit

    parsed = None if value is None else parse(key, value, "config set")
    path = Store(home).config
    with Store(home).lock("config"):
        try:
            document = tomlkit.parse(_text(path))
        except ValueError as error:
            raise InvalidInput(f"{path} is not valid TOML: {error}") from None
        section, _, name = key.rpartition(".")
        table = document.setdefault(section, tomlkit.table()) if section else document
        if parsed is not None:
            table[name] = msgspec.to_builtins(list(parsed)) if isinstance(parsed, tuple) else parsed
        else:
            table.pop(name, None)
            if section and not table:
                del document[section]
        # Resolved, because dotfile managers make this file a link.
        write_atomically(path.resolve(), re.sub(r"\n\n\Z", "\n", tomlkit.dumps(document)).encode())
    return parsed
