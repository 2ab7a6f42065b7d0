"""Knows a list of messages without an id again by what it says, when its place in the file has changed."""

import re
from pathlib import Path

from evolve.formats.transcripts.kinship import LIST_HOSTS, list_keys
from evolve.formats.transcripts.transcript import Transcript
from evolve.importing.stored import Stored
from evolve.upkeep.forgetting.marks import base_name


class Lists:
    def __init__(self, stored: Stored) -> None:
        self._stored = stored
        self._known: set[str] | None = None
        self._file: Path | None = None
        self._taken: set[str] = set()
        """By the lists of that file, since two that say the same are still two."""

    def stored_as(self, transcript: Transcript, path: Path) -> str | None:
        """The session that has the most of it, and nothing else."""
        if self._known is None:
            self._known = {session for host in LIST_HOSTS for session in self._stored.starts(host)}
        if path != self._file:
            self._file, self._taken = path, set()
        keys = [key for _, key in list_keys(transcript.events)] if self._known else []
        holding = self._stored.holding(keys) if keys else {}
        for key in reversed(keys):
            for session in sorted(holding.get(key, ()), key=lambda name: name != transcript.session_id):
                if session not in self._taken and self._is_keyless(session, key):
                    return session
        return None

    def take(self, session: str) -> None:
        self._taken.add(session)

    def _is_keyless(self, session: str, key: str) -> bool:
        """And has not grown beyond that key."""
        name = base_name(session).partition(":")[2]
        whole = [found for _, found in list_keys(self._stored.read(session))][-1:] == [key]
        return whole and bool(re.fullmatch("[0-9a-f]{14}", name))
