"""The hosts that evolve installs into."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from evolve.formats.transcripts.transcript import HostFolder
from evolve.hosts.install.plan import InstallPlan
from evolve.hosts.install.plugin import ID, Installation


class Installer(Protocol):
    HOME: HostFolder

    def config_path(self) -> Path: ...

    def install(self, home: Path) -> InstallPlan: ...

    def uninstall(self) -> InstallPlan: ...

    def entries(self) -> list[Installation]:
        """Wherever it has evolve, by `evolve install` or by other means."""


HOSTS = ("dsh", "openclaw", "claude-code", "codex")
_PROGRAMS = {"claude-code": "claude"}
"""Where a host's command has another name."""


def installer(host: str) -> Installer:
    """Each has its own file formats to load, so only the one that is asked for is."""
    match host:
        case "dsh":
            from evolve.hosts.install import dsh

            return dsh
        case "openclaw":
            from evolve.hosts.install import openclaw

            return openclaw
        case "claude-code":
            from evolve.hosts.install import claude_code

            return claude_code
        case "codex":
            from evolve.hosts.install import codex

            return codex
    raise KeyError(host)


def mentions_evolve(host: str) -> bool:
    """Whether its config does, for when that cannot be parsed."""
    with suppress(OSError):
        return ID.encode() in installer(host).config_path().read_bytes()
    return False


def present() -> list[str]:
    """The hosts whose folder or command is on this machine. None is started."""
    return [
        name
        for name in HOSTS
        if installer(name).config_path().parent.is_dir() or shutil.which(_PROGRAMS.get(name, name))
    ]
