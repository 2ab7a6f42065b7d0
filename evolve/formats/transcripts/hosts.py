"""The hosts whose transcripts evolve reads."""

from evolve.formats.transcripts import claude_code, codex, dsh, openclaw
from evolve.formats.transcripts.transcript import ForkStyle

# The first that recognises a record has it, and OpenClaw would take DSH's header for its own.
FORMATS = {it.host: it for it in (claude_code.FORMAT, codex.FORMAT, dsh.FORMAT, openclaw.FORMAT)}


def can_branch(host: str) -> bool:
    return host in FORMATS and FORMATS[host].branches


def fork_style(host: str) -> ForkStyle | None:
    """None for the Python API and for documents, which have no forks."""
    return FORMATS[host].forks if host in FORMATS else None
