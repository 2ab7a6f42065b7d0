"""Puts back the text and images that lossless-claw moved out of messages into files."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from typing import Any

from evolve.formats import fields
from evolve.formats.transcripts.transcript import HostRecord, Warn
from evolve.importing.json_values import MAX_VALUE

_TEXT = re.compile(r"\[LCM (File|Tool Output|Raw Payload): (file_\w+)[^\n]*\]")
_IMAGE = re.compile(r"(\[[^\[\]\n]*\| LCM file: (file_\w+)\])")
_HINT = re.compile(r"\n\n[^\n]*lcm_describe[^\n]*")


class LargeFiles:
    def __init__(self, rows: Iterable[HostRecord], folder: Path, warn: Warn) -> None:
        self._rows = {row["file_id"]: row for row in rows}
        self._folder = folder
        self._warn = warn

    def restore(self, part: Any) -> list[Any]:
        """The parts of a message's content that this part stands for."""
        match part:
            case {"type": "text", "text": str(text)} if "LCM " in text:
                return self._payload(text) or [p for found in self._images(text) for p in self._texts(found)]
        return [part]

    def _payload(self, text: str) -> list[Any] | None:
        """A whole list of parts, which was stored as JSON."""
        found = _TEXT.match(text)
        if not found or found[1] != "Raw Payload":
            return None
        if self._rows.get(found[2], {}).get("mime_type") != "application/json":
            return None
        try:
            return fields.items(json.loads(self._read(found[2]) or "null"))
        except (ValueError, RecursionError):
            return None

    def _images(self, text: str) -> list[Any]:
        parts: list[Any] = []
        position = 0
        for found in _IMAGE.finditer(text):
            if (data := self._read(found[2])) is not None:
                mime = self._rows[found[2]].get("mime_type")
                image = {"type": "image", "mimeType": mime, "data": b64encode(data).decode()}
                parts += [text[position : found.start()], image]
                position = found.end()
        return [part for part in [*parts, text[position:]] if part]

    def _texts(self, part: Any) -> list[Any]:
        if not isinstance(part, str):
            return [part]
        restored, position = [], 0
        for found in _TEXT.finditer(part):
            if found.start() < position or (data := self._read(found[2])) is None:
                continue
            row, text, end = self._rows[found[2]], data.decode(errors="replace"), found.end()
            outline = f"\n\nExploration Summary:\n{str(row.get('exploration_summary') or '').strip()}"
            if not part.startswith(outline, end):  # the reference is only being quoted
                continue
            end += len(outline)
            if found[1] == "File":
                named = {"name": row.get("file_name"), "mime": row.get("mime_type")}
                attributes = "".join(f' {key}="{value}"' for key, value in named.items() if value)
                text = f"<file{attributes}>{text}</file>"
            elif hint := _HINT.match(part, end):
                end = hint.end()
            restored += [part[position : found.start()], text]
            position = end
        return ["".join([*restored, part[position:]])]

    def _read(self, file_id: str) -> bytes | None:
        """Only a file that is named for its id is read, so a database cannot ask for just any file."""
        if not (row := self._rows.get(file_id)):
            return None
        recorded = str(row.get("storage_uri"))
        beside = self._folder / "lcm-files" / str(fields.integer(row.get("conversation_id")))
        for path in (beside / PureWindowsPath(recorded).name, self._folder / recorded):
            try:
                if path.resolve().stem == file_id and path.is_file() and path.stat().st_size <= MAX_VALUE:
                    return path.read_bytes()
            except (OSError, ValueError):
                continue
        self._warn(None, f"the large file {file_id} cannot be read from {beside}, so its outline is kept")
        return None
