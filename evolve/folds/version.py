"""The version of the folds. Saved state that names another one is thrown away and derived again."""

from functools import cache
from pathlib import Path

from evolve.ids import digest


@cache
def code_version(*more: Path) -> str:
    """A hash of the code itself, so that nobody has to remember to raise a number."""
    package = Path(__file__).parent.parent
    folders = [package / name for name in ("folds", "context", "learning")] + list(more)
    sources = [path for folder in folders for path in folder.rglob("*") if path.suffix in (".py", ".sql")]
    return digest(*(path.read_text("utf-8") for path in [*sorted(package.glob("*.py")), *sorted(sources)]))
