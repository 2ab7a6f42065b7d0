"""The hosts that evolve installs into."""

from pathlib import Path
from typing import Protocol

from evolve.hosts.install import claude_code, dsh, openclaw
from evolve.hosts.install.plan import Plan
from evolve.hosts.install.plugin import Entry


class Host(Protocol):
    VARIABLE: str
    """The one that moves its folder."""

    def config_path(self) -> Path: ...

    def install(self, home: Path) -> Plan: ...

    def uninstall(self) -> Plan: ...

    def entries(self) -> list[Entry]:
        """Wherever it has evolve, by `evolve install` or by other means."""


HOSTS: dict[str, Host] = {"dsh": dsh, "openclaw": openclaw, "claude-code": claude_code}
