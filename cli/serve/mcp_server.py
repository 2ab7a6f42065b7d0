"""`evolve mcp`."""

import signal
import sys
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evolve.cli.options import home, home_option
from evolve.cli.serve import mcp_protocol
from evolve.hosts.hooks.servers import ServerSign
from evolve.hosts.hooks.standby import standing_by
from evolve.projections.search import project_tools
from evolve.recall.parameters import REMEMBER
from evolve.store.layout import Store
from evolve.store.projects import project_of

if TYPE_CHECKING:
    from evolve.models import Guarded
    from evolve.projections.build.projector import Projector


@click.command("mcp")
@click.option("--project", metavar="NAME", help="Default: the git repository, else the working folder.")
@home_option
def mcp(project: str | None) -> None:
    """Serve a project's history and experiences to an MCP client, over standard input and output."""
    tools = _ProjectTools(home(), project or project_of(str(Path.cwd())))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        with standing_by(Store(home())):
            mcp_protocol.serve(sys.stdin.buffer, sys.stdout.buffer, tools)
    finally:
        tools.sign.take_down()


class _ProjectTools:
    """The store is opened at the first call. Codex would not start if a fault in it ended the server."""

    def __init__(self, home: Path, project: str) -> None:
        self._home, self._project, self.sign = home, project, ServerSign(Store(home))
        self.about = {"name": "evolve", "version": version("evolve-memory")}

    def tools(self) -> list[dict[str, Any]]:
        self.sign.put_up()
        return [
            {
                "name": function["name"],
                "description": function["description"],
                "inputSchema": function["parameters"],
                "annotations": {
                    "readOnlyHint": function["name"] != REMEMBER,
                    "destructiveHint": False,
                    "openWorldHint": False,
                },
            }
            for function in project_tools.functions()
        ]

    def call(self, name: str, arguments: dict[str, Any], meta: dict[str, Any]) -> str:
        projector, model = self._opened
        caller = f"codex:{meta['threadId']}" if "threadId" in meta else self.sign.caller()
        return project_tools.run(projector, self._project, model, name, arguments, caller)

    @cached_property
    def _opened(self) -> "tuple[Projector, Guarded | None]":
        from evolve import config
        from evolve.cli.store import warner
        from evolve.log.log import Log
        from evolve.models import guarded
        from evolve.projections.build.projector import Projector

        settings = config.load(self._home)
        return Projector(Log(self._home), settings, warner()), guarded(settings)
