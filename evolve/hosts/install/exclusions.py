"""The sessions that a host's plugin is told not to store, which an import must leave out too."""

from collections.abc import Callable

from evolve.errors import EvolveError
from evolve.hosts.install.installers import HOSTS, installer, mentions_evolve
from evolve.hosts.sidecar.configuration import configured


def excluded_by(host: str, warn: Callable[[str], None]) -> list[str]:
    """Their patterns."""
    if host not in HOSTS:
        return []
    try:
        # A plugin that is switched off says nothing about its host's sessions.
        entries = [configured({**entry.config, "enabled": True}) for entry in installer(host).entries()]
    except (EvolveError, OSError) as error:
        if not mentions_evolve(host):
            return []
        warn(f"No session of {host} is imported, since it is not known which it excludes: {error}")
        return ["**"]
    return [pattern for entry in entries for pattern in entry.settings.unstored_patterns]
