"""When each host last loaded evolve and last recorded, so that `evolve doctor` can tell a silent failure."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from evolve.files import private_dir

Sign = Literal["loaded", "recorded"]


def beat(home: Path, host: str, sign: Sign) -> None:
    with suppress(OSError):
        (private_dir(home / "hosts") / f"{host}.{sign}").touch()


def last(home: Path, host: str, sign: Sign) -> float | None:
    """In seconds since the epoch."""
    path = home / "hosts" / f"{host}.{sign}"
    return path.stat().st_mtime if path.exists() else None
