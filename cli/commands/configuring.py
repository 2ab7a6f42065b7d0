"""`evolve config`."""

from typing import Any, get_args

import click
import msgspec

from evolve import config
from evolve.cli import store
from evolve.cli.options import common, home
from evolve.cli.output import print_json, print_table, say, warn


def _values() -> dict[str, Any]:
    return config.flatten(msgspec.to_builtins(store.settings()))


def _typed(value: Any) -> str:
    """As one would give it to `config set`."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


@click.group("config")
def config_() -> None:
    """Show and change settings."""


@config_.command()
@common
def show(as_json: bool) -> None:
    """Show every setting, and where its value comes from."""
    if as_json:
        print_json(store.settings())
        return
    sources = {key: source for key, (_, source) in config.chosen(home()).items()}
    print_table(
        [
            {
                "key": key,
                "value": _typed(value),
                "from": sources.get(key, "default"),
                "meaning": get_args(config.KEYS[key])[1].description,
            }
            for key, value in _values().items()
        ]
    )


@config_.command()
@click.argument("key")
@common
def get(key: str, as_json: bool) -> None:
    """Print one setting's value."""
    config.check_key(key, "config get")
    print_json(_values()[key]) if as_json else say(_typed(_values()[key]))


@config_.command("set", context_settings={"ignore_unknown_options": True})  # a value may be -1
@click.argument("key")
@click.argument("value")
@common
def set_(key: str, value: str, as_json: bool) -> None:
    """Check a value and write it to config.toml. Give a list with commas."""
    stored = config.store(home(), key, value)
    print_json({key: stored}) if as_json else say(f"{key} = {_typed(stored)}")
    if variable := config.in_variables().get(key):
        warn(f"{variable[1]} is set in the environment, and comes first.")
