"""The hosts that evolve installs into."""

from pathlib import Path
from typing import Protocol

from evolve.formats.transcripts.transcript import HostFolder
from evolve.hosts.install import claude_code, dsh, openclaw
from evolve.hosts.install.plan import InstallPlan
from evolve.hosts.install.plugin import Installation


class Installer(Protocol):
    HOME: HostFolder

    def config_path(self) -> Path: ...

    def install(self, home: Path) -> InstallPlan: ...

    def uninstall(self) -> InstallPlan: ...

    def entries(self) -> list[Installation]:
        """Wherever it has evolve, by `evolve install` or by other means."""


INSTALLERS: dict[str, Installer] = {"dsh": dsh, "openclaw": openclaw, "claude-code": claude_code}
