"""`evolve hook`."""

import click

from evolve.hosts.hooks import process


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[--home PATH]")
@click.pass_context
def hook(ctx: click.Context, arguments: tuple[str, ...]) -> None:
    """Answer a hook of Claude Code or Codex, whose payload is on standard input. It always exits with 0."""
    process.run(arguments, ctx.meta.get("home"))
