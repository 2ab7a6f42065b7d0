"""The hosts that evolve installs into."""

import shutil
from pathlib import Path
from typing import Protocol

from evolve.formats.transcripts.transcript import HostFolder
from evolve.hosts.install import claude_code, codex, dsh, openclaw
from evolve.hosts.install.plan import InstallPlan
from evolve.hosts.install.plugin import Installation


class Installer(Protocol):
    HOME: HostFolder

    def config_path(self) -> Path: ...

    def install(self, home: Path) -> InstallPlan: ...

    def uninstall(self) -> InstallPlan: ...

    def entries(self) -> list[Installation]:
        """Wherever it has evolve, by `evolve install` or by other means."""


INSTALLERS: dict[str, Installer] = {
    "dsh": dsh,
    "openclaw": openclaw,
    "claude-code": claude_code,
    "codex": codex,
}
_PROGRAMS = {"claude-code": "claude"}
"""Where a host's command has another name."""


def present() -> list[str]:
    """The hosts whose folder or command is on this machine. None is started."""
    return [
        name
        for name, host in INSTALLERS.items()
        if host.config_path().parent.is_dir() or shutil.which(_PROGRAMS.get(name, name))
    ]
