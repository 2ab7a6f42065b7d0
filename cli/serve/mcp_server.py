"""`evolve mcp`."""

import asyncio
from collections.abc import Callable, Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import click
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from evolve.cli import store
from evolve.cli.options import home_option
from evolve.errors import EvolveError
from evolve.models import guarded
from evolve.projections.search import project_tools
from evolve.recall.parameters import REMEMBER
from evolve.store.projects import project_of


@click.command("mcp")
@click.option("--project", metavar="NAME", help="Default: the git repository, else the working folder.")
@home_option
def mcp(project: str | None) -> None:
    """Serve a project's history and experiences to an MCP client, over standard input and output."""
    projector = store.projector()
    name = project or project_of(str(Path.cwd()))
    asyncio.run(_serve(partial(project_tools.run, projector, name, guarded(projector.settings))))


async def _serve(run: Callable[[str, Mapping[str, Any]], str]) -> None:
    async def list_tools(*_: object) -> types.ListToolsResult:
        tools = [
            types.Tool(
                name=f["name"],
                description=f["description"],
                input_schema=f["parameters"],
                annotations=types.ToolAnnotations(
                    read_only_hint=f["name"] != REMEMBER, destructive_hint=False, open_world_hint=False
                ),
            )
            for f in project_tools.functions()
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            text, failed = await asyncio.to_thread(run, call.name, call.arguments or {}), False
        except (EvolveError, OSError) as error:
            text, failed = f"Error: {error}", True
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)

    server = Server(
        "evolve", version=version("evolve-memory"), on_list_tools=list_tools, on_call_tool=call_tool
    )
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())
