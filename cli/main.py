"""The `evolve` command. Each subcommand's module is imported only when it runs."""

import gc
import io
import sys
from importlib import import_module
from typing import Any

import click

from evolve.cli.options import home_option
from evolve.errors import EvolveError

_COMMANDS = {
    "import": ("commands.importing:import_", "Read transcripts into the log."),
    "install": ("commands.installing:install", "Connect evolve to claude-code, codex, dsh or openclaw."),
    "uninstall": ("commands.installing:uninstall", "Take it out again. The store stays."),
    "status": ("commands.upkeep:status", "Show where the store is and what it holds."),
    "usage": ("commands.usage:usage", "Show what was spent, in tokens and in money."),
    "ui": ("commands.ui:ui", "Serve a local page to browse, review and benchmark."),
    "sessions": ("commands.browsing:sessions", "List and inspect sessions."),
    "messages": ("commands.browsing:messages", "Read messages."),
    "summaries": ("commands.browsing:summaries", "List and read summaries."),
    "grep": ("commands.grep:grep", "Search everything, by regex or in plain words."),
    "describe": ("commands.grep:describe", "Show a summary or a message."),
    "expand": ("commands.grep:expand", "Print the original messages under a summary."),
    "serve": ("serve.sidecar:serve", "Run the engine for a host's plugin."),
    "hook": ("commands.hook:hook", "Answer a hook of Claude Code or Codex."),
    "mcp": ("serve.mcp_server:mcp", "Serve recall and experiences to an MCP client."),
    "sql": ("commands.sql:sql", "Query the tables."),
    "export": ("commands.browsing:export", "Write a session as OpenAI messages or Markdown."),
    "bench": ("commands.bench:bench", "Measure what compression saves and what it hides."),
    "stuck": ("commands.stuck:stuck", "See where agents went round in circles, and tune the detector."),
    "experience": ("commands.experience:experience", "Review, search and retract what was learned."),
    "skills": ("commands.skills:skills", "Draft skills from experiences, and export the approved ones."),
    "mutations": ("commands.mutations:mutations", "Approve, reject or roll back lasting changes."),
    "commons": ("commands.commons:commons", "Share lessons as files, and take in other people's."),
    "audit": ("commands.audit:audit", "Check evidence, approvals, limits, secrets and privacy."),
    "compact": ("commands.upkeep:compact", "Summarise the sessions that exceed a budget."),
    "project": ("commands.upkeep:project", "Bring the tables up to date with the log."),
    "seal": ("commands.upkeep:seal", "Compress idle sessions into Parquet."),
    "forget": ("commands.forget:forget", "Erase sessions for good, with what was drawn from them."),
    "backup": ("commands.backup:backup_", "Write the log and the settings to one file."),
    "restore": ("commands.backup:restore", "Put a backup into the store."),
    "doctor": ("commands.doctor:doctor", "Check the log, the tables and the plugins, and repair damage."),
    "config": ("commands.configuring:config_", "Show and change settings."),
    "demo": ("commands.demo:demo", "See it work on sample sessions, in a scratch store."),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        found = _COMMANDS.get("bench" if cmd_name == "benchmark" else cmd_name)
        if found is None:
            return None
        module, name = found[0].split(":")
        command: click.Command = getattr(import_module(f"evolve.cli.{module}"), name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (EvolveError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="evolve-memory")
@home_option
def main() -> None:
    """A local, lossless memory layer for AI agents."""
    gc.set_threshold(100_000)  # events are many and have no cycles; looking for some took a fifth of a fold
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
