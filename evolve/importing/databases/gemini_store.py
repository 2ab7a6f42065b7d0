"""What Gemini CLI's folders say of a chat: the project that it is in, and whose subagent it is."""

import json
from contextlib import suppress
from pathlib import Path

from evolve.formats import fields
from evolve.formats.transcripts.gemini_cli import project_hash
from evolve.formats.transcripts.transcript import Listing


def listing_in(folder: Path) -> Listing | None:
    """Chats are in `tmp/<project>/chats`, and a session's subagents in a folder there that has its id."""
    folder = folder.absolute()
    if folder.name == "chats":
        return Listing(cwd=_root(folder.parent))
    if folder.parent.name == "chats":
        return Listing(spawned_by=folder.name, cwd=_root(folder.parent.parent))
    return None


def _root(project: Path) -> str | None:
    """Early releases name the folder by a hash of the path, which a later one may have registered."""
    with suppress(OSError, ValueError):
        return (project / ".project_root").read_text("utf-8").strip() or None
    with suppress(OSError, ValueError, RecursionError):
        registry = fields.table(json.loads((project.parent.parent / "projects.json").read_bytes()))
        return next(
            (root for root in fields.table(registry.get("projects")) if project_hash(root) == project.name),
            None,
        )
    return None
