"""A task for a model, the folder that it works in, and the values that a right answer holds."""

import tomllib
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, structs

from evolve.bench.live.file_tools import files_in
from evolve.errors import InvalidInput
from evolve.formats.fields import scrub
from evolve.formats.openai import from_chat
from evolve.settings import MIN_BUDGET

_NotBlank = Annotated[str, Meta(pattern=r"\S")]


class Scenario(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str = ""
    task: _NotBlank
    folder: str
    facts: Annotated[dict[str, _NotBlank | int], Meta(min_length=1)]
    """By label. Reports name the labels, never the values."""
    budget: Annotated[int, Meta(ge=MIN_BUDGET)] = 32_000
    history: list[dict[str, Any]] = []
    """Chat messages that both arms have before the task. They count as no arm's turns or calls."""

    def fingerprint(self) -> str:
        hashed = sha256(msgspec.json.encode([self.task, self.facts, self.history]))
        root = Path(self.folder).resolve()
        for path in files_in(root, root):
            hashed.update(path.relative_to(root).as_posix().encode(errors="replace"))
            hashed.update(sha256(path.read_bytes()).digest())
        return hashed.hexdigest()[:16]


def load(path: Path) -> Scenario:
    """From TOML. Its `folder` is relative to the file."""
    try:
        scenario = msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), Scenario)
        for chat in scenario.history:
            from_chat(scrub(chat))
    except ValueError as error:
        raise InvalidInput(f"{path} is not a scenario: {error}") from None
    folder = path.parent / scenario.folder
    if not folder.is_dir():
        raise InvalidInput(f"{path}: its folder {scenario.folder!r} does not exist")
    if path.resolve().is_relative_to(folder.resolve()):
        raise InvalidInput(f"{path} is inside its own folder, where the model could read the facts")
    return structs.replace(scenario, name=scenario.name or path.stem, folder=str(folder))
