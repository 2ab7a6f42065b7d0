"""Whether a call failed. No host flags a failed shell command reliably, so the text is read too."""

import re
from contextlib import suppress

import msgspec

from evolve.events import Int64, Message

# A status counts only where a host writes it: a log or a source file may hold the same words elsewhere.
_OPENING_STATUS = re.compile(r"(?:Error: )?Exit code:? (-?\d{1,10})\b|<returncode>(-?\d{1,10})</returncode>")
_HEADER_STATUS = re.compile(r"^Process exited with code (-?\d{1,10})$", re.M)
_CLOSING_STATUS = re.compile(
    r"(?:^|\n)[\[(]?(?:exit code:?|(?:Command|Process) (?:exited|finished) with (?:exit )?code) "
    r"(-?\d{1,10})\.?[\])]?\s*\Z"
    r'|"metadata": ?\{"exit_code": ?(-?\d{1,10})[^{}]*\}\}\s*\Z',
    re.I,
)
_REFUSAL = re.compile(
    r"\s*(?:Error\b[: ]|ERROR: |<tool_use_error>|(?:\w+_\w+|exec|shell) (?:verification )?failed\b"
    r'|\{\s*"status": ?"error"|\{\s*"error": ?["{])'
)
_OUTPUT = "\nOutput:\n"
_FAILED_WITH = re.compile(
    r"\A(?:Error: )?(?:Command|Process) (?:failed|exited) with (?:exit )?(?:code|status) (-?\d{1,10})\b"
    r"|^(?:(?:Command|Process) failed with )?(?:exit|return) ?(?:code|status)[:=]? ?(-?\d{1,10})\.?\s*\Z"
    r"|returned non-zero exit status (-?\d{1,10})\.?\s*\Z",
    re.I | re.M,
)


class _Status(msgspec.Struct):
    exit_code: Int64 | None = None
    exitCode: Int64 | None = None
    returncode: Int64 | None = None
    return_code: Int64 | None = None


def exit_code(text: str) -> int | None:
    header, found, _ = text[:20_000].partition(_OUTPUT)
    framed = found and header.startswith(("Command: ", "Chunk ID: ", "Wall time: "))
    if framed:  # what follows the header is the command's own output
        match = _HEADER_STATUS.search(header)
    else:
        match = _OPENING_STATUS.match(text)
        if not match and "code" in (end := text[-200:]).lower():  # far quicker than the pattern
            match = _CLOSING_STATUS.search(end)
    return int(match[match.lastindex or 0]) if match else None


def _wrapped_code(text: str) -> int | None:
    """As people's own shell tools report it. A program may print the same, so a host's flag wins."""
    if text.startswith("{"):
        with suppress(msgspec.DecodeError, RecursionError):
            codes = msgspec.structs.astuple(msgspec.json.decode(text, type=_Status))
            return next((code for code in codes if code is not None), None)
    match = _FAILED_WITH.search(text if len(text) <= 400 else f"{text[:200]} {text[-200:]}")
    return int(match[match.lastindex or 0]) if match else None


def outcome(result: Message, *, is_read: bool) -> tuple[bool, int | None]:
    """(failed, exit code). What a read returns is a file's text, so it has no exit status."""
    text = result.text
    code = result.exit_code
    if code is None and not is_read:
        code = exit_code(text)
        if code is None and result.is_error is not False and _OUTPUT not in text[:20_000]:
            code = _wrapped_code(text)
    if result.is_error or code is not None:
        return bool(result.is_error or code), code
    vouched_for = result.is_error is False and not text.startswith("{")
    return not vouched_for and bool(_REFUSAL.match(text)), None
