"""Changes to a user's files, worked out in full before any is written."""

import difflib
import shutil
from codecs import BOM_UTF8
from pathlib import Path

from msgspec import Struct

from evolve.errors import Busy, InvalidInput
from evolve.files import replacing


class Draft:
    """A text file, and the `text` that it is to have. Without text, it is to be removed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._stored = self._read()
        try:
            text = self._stored.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise self.refusal("it is not UTF-8 text") from None
        self._newline = "\r\n" if text.count("\r\n") == text.count("\n") > 0 else "\n"
        self.text = self.original = text.replace(self._newline, "\n")

    def refusal(self, why: object) -> InvalidInput:
        return InvalidInput(f"{self.path} cannot be used, and was left as it is: {why}")

    def diff(self) -> str:
        # No lines of context, because the neighbours may hold keys.
        before, after, name = self.original.splitlines(), self.text.splitlines(), str(self.path)
        return "\n".join(difflib.unified_diff(before, after, name, name, n=0, lineterm=""))

    def save(self) -> None:
        if self._read() != self._stored:
            raise Busy(f"another program has just changed {self.path}. Try again.")
        if not self.text and not self.path.is_symlink():
            self.path.unlink()
            return
        target = self.path.resolve()  # dotfile managers make these files links
        mark = BOM_UTF8 if self._stored.startswith(BOM_UTF8) else b""
        with replacing(target) as scratch:
            scratch.write_bytes(
                mark + self.text.replace("\n", self._newline).encode(errors="backslashreplace")
            )
            if target.exists():
                shutil.copymode(target, scratch)

    def _read(self) -> bytes:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return b""


class InstallPlan(Struct):
    drafts: list[Draft]
    notes: list[str] = []
    """What the user should know."""
    to_unshare: list[Path] = []
    """Files of evolve's own that are to stop being hard links."""
    managed: str | None = None
    """Why nothing may be written, if another tool looks after the files."""

    @property
    def changed(self) -> list[Draft]:
        return [draft for draft in self.drafts if draft.text != draft.original]

    def carry_out(self) -> None:
        for draft in self.changed:
            if self.managed or (draft.path.exists() and not draft.path.stat().st_mode & 0o200):
                why = self.managed or "it is read-only"
                raise InvalidInput(f"{draft.path} was not changed, as {why}. `--dry-run` shows what to do.")
        for path in self.to_unshare:
            with replacing(path) as scratch:
                shutil.copy2(path, scratch)
        for draft in self.changed:
            draft.save()
