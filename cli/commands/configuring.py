"""`evolve config`."""

from collections.abc import Iterable
from typing import Any, get_args

import click
import msgspec

from evolve import config
from evolve.cli import store
from evolve.cli.options import common, home
from evolve.cli.output import print_json, print_table, say, warn
from evolve.hosts.install.in_force import HostSettings, in_force
from evolve.hosts.sidecar.configuration import unused_variables
from evolve.settings import Settings

_DEFAULTS = config.flatten(msgspec.to_builtins(Settings()))


def _values() -> dict[str, Any]:
    return config.flatten(msgspec.to_builtins(store.settings()))


def _typed(value: Any) -> str:
    """As one would give it to `config set`."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _row(host: HostSettings, key: str) -> dict[str, Any]:
    value, source = host.choices.get(key, (_DEFAULTS[key], "default"))
    return {"host": host.name, "key": key, "value": msgspec.to_builtins(value), "from": source}


def _differences(host: HostSettings, keys: Iterable[str]) -> list[dict[str, Any]]:
    usual = _values()
    return [row for key in keys if (row := _row(host, key))["value"] != usual[key]]


def _line(row: dict[str, Any]) -> str:
    return f"{row['key']} = {_typed(row['value'])} ({row['from']})"


def _warn_of_hosts(key: str) -> None:
    for host in in_force(lambda _: None):
        for row in _differences(host, [key]):
            warn(f"{host.name} has {_line(row)}.")


@click.group("config", invoke_without_command=True)
@common
@click.pass_context
def config_(ctx: click.Context, as_json: bool) -> None:
    """Show and change settings. Alone, it shows each host's values, and where they come from."""
    if ctx.invoked_subcommand:
        return
    if as_json:
        everywhere = [HostSettings(None, config.chosen(home())), *in_force(warn)]
        print_json([_row(host, key) for host in everywhere for key in config.KEYS])
    else:
        ctx.invoke(show, as_json=False)


@config_.command()
@common
def show(as_json: bool) -> None:
    """Show every setting, where its value comes from, and what each host has in its place."""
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
    hosts = in_force(warn)
    for host in hosts:
        differences = [f"  {_line(row)}" for row in _differences(host, config.KEYS)]
        say(f"\n{host.name} has these values{', except:' if differences else '.'}")
        for line in [*differences, *(f"  Note: {notice}." for notice in host.notices)]:
            say(line)
    if (unused := unused_variables()) and not any(host.notices for host in hosts):
        warn(f"These variables have no effect: {', '.join(unused)}.")


@config_.command()
@click.argument("key")
@common
def get(key: str, as_json: bool) -> None:
    """Print one setting's value."""
    config.check_key(key, "config get")
    print_json(_values()[key]) if as_json else say(_typed(_values()[key]))
    _warn_of_hosts(key)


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
    _warn_of_hosts(key)
