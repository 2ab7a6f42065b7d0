"""The hosts whose transcripts evolve reads."""

from evolve.formats.transcripts import claude_code, codex, dsh, gemini_cli, openclaw, opencode
from evolve.formats.transcripts.transcript import ForkStyle, Format

# The first that recognises a record has it, and OpenClaw would take DSH's header for its own.
FORMATS: dict[str, Format] = {
    it.FORMAT.host: it.FORMAT for it in (claude_code, codex, dsh, openclaw, gemini_cli, opencode)
}


def can_branch(host: str) -> bool:
    return host in FORMATS and FORMATS[host].branches


def fork_style(host: str) -> ForkStyle | None:
    """None for the Python API and for documents, which have no forks."""
    return FORMATS[host].forks if host in FORMATS else None
