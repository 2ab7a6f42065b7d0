"""The settings that each host's evolve would start with, given this process' variables."""

from collections.abc import Callable
from typing import get_args

from msgspec import Struct

from evolve import config
from evolve.config import Choices
from evolve.errors import EvolveError
from evolve.hosts.install.installers import HOSTS, installer
from evolve.hosts.install.plugin import Installation
from evolve.hosts.sidecar.configuration import configured
from evolve.hosts.sidecar.protocol import HostName
from evolve.store.layout import find_home


class HostSettings(Struct):
    name: str | None
    """None for the commands and the Python API."""
    choices: Choices
    notices: list[str] = []


def in_force(warn: Callable[[str], None]) -> list[HostSettings]:
    found = []
    for name in HOSTS:
        try:
            found += [_of(name, entry) for entry in installer(name).entries()]
        except (EvolveError, OSError) as error:
            warn(f"The settings of {name} are not known: {error}")
    return found


def _of(host: str, entry: Installation) -> HostSettings:
    name = f"{host}, profile {entry.profile}" if entry.profile else host
    if host not in get_args(HostName):  # hooks have only a store, which they name by an argument
        return HostSettings(name, config.chosen(find_home(entry.config.get("storageRoot"))))
    chosen = configured(
        entry.config, files=dict.fromkeys(config.flatten(entry.config), entry.file) | entry.files
    )
    off = {"ignore_session_patterns": (("**",), f"`enabled` is false in {chosen.switched_off}")}
    return HostSettings(name, chosen.choices | (off if chosen.switched_off else {}), chosen.notices)
