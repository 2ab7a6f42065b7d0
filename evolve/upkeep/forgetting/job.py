"""An erasing as it is saved before it begins."""

import msgspec
from msgspec import Struct

from evolve.errors import DamagedLog
from evolve.events import Event
from evolve.files import sync, write_atomically
from evolve.log.tombstones import Tombstone, Tombstones
from evolve.upkeep.forgetting.sharing import Handover


class ErasingJob(Struct):
    stones: set[Tombstone] = set()
    marks: list[list[str]] = []
    """Each list becomes a file."""
    edits: dict[str, dict[str, Event]] = {}
    """By session and id, what takes the place of each event that held a quotation."""
    handovers: dict[str, Handover] = {}
    sessions: set[str] = set()

    @classmethod
    def unfinished(cls, tombstones: Tombstones) -> "ErasingJob":
        path = tombstones.unfinished
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls) if path.exists() else cls()
        except (msgspec.DecodeError, ValueError) as error:
            raise DamagedLog(f"{path} cannot be read: {error}. Remove it, and forget again") from None

    def save(self, tombstones: Tombstones) -> None:
        write_atomically(tombstones.unfinished, msgspec.json.encode(self))
        sync(tombstones.folder.parent)
