"""The one reading of a tool's result: the host's frame, the output inside it, and whether the call failed.

No host flags a failed shell command reliably, so the text is read too.
"""

import re
from contextlib import suppress

import msgspec

from evolve import regex
from evolve.events import Int64, Message
from evolve.folds.actions import Action
from evolve.folds.shell import only_looks

# A status counts only where a host writes it: a log or a source file may hold the same words elsewhere.
_OPENING_STATUS = regex.lazy(r"(?:Error: )?Exit code:? (-?\d{1,10})\b|<returncode>(-?\d{1,10})</returncode>")
_HEADER_STATUS = regex.lazy(r"^Process exited with code (-?\d{1,10})$", re.M)
_CLOSING_STATUS = regex.lazy(
    r"(?:^|\n)[\[(]?(?:exit code:?|(?:Command|Process) (?:exited|finished) with (?:exit )?code) "
    r"(-?\d{1,10})\.?[\])]?\s*\Z"
    r'|"metadata": ?\{"exit_code": ?(-?\d{1,10})[^{}]*\}\}\s*\Z',
    re.I,
)
_REFUSAL = regex.lazy(
    r"\s*(?:Error\b[: ]|ERROR: |<tool_use_error>|(?:\w+_\w+|exec|shell) (?:verification )?failed\b"
    r"|File does not exist\."
    r'|Script failed\n|\{\s*"status": ?"error"|\{\s*"error": ?["{])'
)
_FAILED_WITH = regex.lazy(
    r"\A(?:Error: )?(?:Command|Process) (?:failed|exited) with (?:exit )?(?:code|status) (-?\d{1,10})\b"
    r"|^(?:(?:Command|Process) failed with )?(?:exit|return) ?(?:code|status)[:=]? ?(-?\d{1,10})\.?\s*\Z"
    r"|returned non-zero exit status (-?\d{1,10})\.?\s*\Z",
    re.I | re.M,
)


ERROR_LINE = regex.lazy(
    r"(?m)^(?:[\w.]{0,60}(?:Error|Exception): |(?:error|ERROR|fatal|panic)(?:\[\w+\])?: "
    r"|(?:--- |BUILD )?FAIL(?:ED)?\b|npm (?:ERR!|error) |make(?:\[\d\])?: \*\*\* )"
    r"|: (?:command not found|Permission denied|[Ee]rror: |error TS\d)"
    r'|\A\s*\{[^{\[]{0,80}"error": ?(?:"\w|\{\s*")'
)
"""What marks an error when a pipe or a terminal has hidden the exit code."""
_ERROR_WORDS = ("rror", "ERR", "FAIL", "fatal", "panic", "Exception", "not found", "denied", "*** ")
"""A quick first test for such a line."""
_BAD_END = regex.lazy(
    r"(?m)^[= ]*(?:Tests?(?: Suites| Files)?:? +)?(?:\d+ \w+, )*"
    r"[1-9]\d* (?:fail(?:ed|ing|ures?)?|errors?)(?=, \d| in \d| \| \d| \(\d|\s*$)"
    r"|^(?:test result: FAILED|[#ℹ] fail [1-9]|✖ \d+ problems? \([1-9]|Found [1-9]\d* errors?(?:\.| in ))"
    r"|^(?:\[INFO\] )?BUILD FAILURE|^\[ERROR\] (?:Failed to execute goal|\[Help \d)"
    r"|^(?:CONFLICT \(|Automatic merge failed|Command timed out)"
    r"|\(core dumped\)|(?:^|\d +)Segmentation fault(?:: 11|\s*$|  )"
    r"|^(?:vet: )?[\w./-]+\.(?:go|py):\d+:\d+: (?!\s|(?i:warn|note|info)|.*(?:inlin|escape))"
)
"""A tool's count of its failures, a crash, or a finding of the linters that call none an error."""
_BAD_END_WORDS = ("fail", "FAIL", "rror", "ERR", "CONFLICT", "timed out", "dumped", "Segm", ".go:", ".py:")
_HIDES_STATUS = regex.lazy(r"[|;\n]|&\s*$")
_END_CHARACTERS = 300
"""They are looked for in so many at each end of a result."""
_FRAME_OPENINGS = (
    "Command: ",
    "Chunk ID: ",
    "Wall time: ",
    "Exit code: ",
    "Script completed\n",
    "Script failed\n",
)
_FRAME_END = "\nOutput:\n"
_GEMINI_OPENING = regex.lazy(
    r"(?s)(?:<untrusted_context>\n)?(?:Command: .{0,20000}?\nDirectory: [^\n]*\n)?Output: "
)
_GEMINI_CLOSING = regex.lazy(
    r"(?:\nError: \(none\))?(?:\nExit Code: (-?\d{1,10}|\(none\)))?(\nSignal: [^\n]*)?"
    r"(?:\nBackground PIDs: [^\n]*)?(?:\nProcess Group PGID: [^\n]*)?(?:\n</untrusted_context>)?"
    r"\Z"
)
_COLOUR = regex.lazy(r"\x1b\[[0-9;?]{0,20}[A-Za-z]")
_RUNNING = regex.lazy(
    r"(?m)^Process running with session ID (\d+)|running in background with ID|still running"
)
_STOPPED = regex.lazy(
    r"\[Request interrupted|The user doesn't want to|[Uu]ser (?:rejected|denied|declined)|<turn_aborted>"
    r"|\[Operation Cancelled\]|User aborted the command"
    r"|(?:rejected|aborted|denied|cancell?ed) by (?:the )?user"
    r"|The user (?:chose to keep planning|dismissed the plan)|Permission for this tool use was denied"
)
_REJECTED = "The user doesn't want to proceed with this tool use."
_CALLED_OFF = regex.lazy(
    r"(?:<tool_use_error>)?(?:Cancelled(?::|\Z)|Sibling tool call|Skipped due to queued)"
)


class _WrappedStatus(msgspec.Struct):
    exit_code: Int64 | None = None
    exitCode: Int64 | None = None
    returncode: Int64 | None = None
    return_code: Int64 | None = None


def unframed(text: str) -> tuple[str, str]:
    """What Codex or Gemini CLI puts around a command's output, if anything, and that output."""
    if frame := _gemini_frame(text):
        start, closing = frame
        return text[:start] + closing[0].lstrip() + "\n", text[start : closing.start()]
    if text.startswith(_FRAME_OPENINGS) and (end := text.find(_FRAME_END, 0, 20_000)) >= 0:
        return text[: end + len(_FRAME_END)], text[end + len(_FRAME_END) :]
    return "", text


def _gemini_frame(text: str) -> tuple[int, re.Match[str]] | None:
    """Where the output starts, and the lines of status behind it. A long one has lost its opening."""
    may_open = text.startswith(("Output: ", "Command: ", "<untrusted_context>"))
    opening = _GEMINI_OPENING.match(text) if may_open else None
    if not opening and "\nProcess Group PGID: " not in text[-80:]:
        return None
    start = opening.end() if opening else 0
    end = hooked if (hooked := text.rfind("\n\n<hook_context>", start)) >= 0 else len(text)
    closing = _GEMINI_CLOSING.search(text, max(start, end - 1000), end)
    return (start, closing) if closing and closing[0] else None


def uncoloured(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text else text


def is_refusal(text: str) -> bool:
    """Whether it is a host's note that the user stopped the agent or turned down its call."""
    return bool(_STOPPED.search(text, 0, 120))


def is_rejection(result: Message, action: Action, failed: bool, code: int | None) -> bool:
    """A command that ran to its end, or a file, may have the same words as the host's note."""
    if result.rejected:
        return True
    is_note = len(result.text) < 200 or result.text.startswith(_REJECTED)
    noted = failed or (result.is_error is None and action.kind in ("shell", "edit") and is_note)
    return noted and code in (None, -1) and is_refusal(result.text)


def is_called_off(text: str) -> bool:
    """Whether the host dropped the call or cut it short before it had either worked or failed."""
    aborted = text[-100:].rpartition("\n")[2] == "Command aborted"
    return not _has_error(text) if aborted else bool(_CALLED_OFF.match(text))


def hides_status(command: str) -> bool:
    """Whether the line may end well though a command in it failed."""
    return bool(_HIDES_STATUS.search(command))


def running_process(text: str) -> str | None:
    """The id of a command that has not ended, which is empty if the host gives none."""
    found = _RUNNING.search(text, 0, 600) if "running" in text[:600] else None
    return found and (found[1] or "")


def outcome(result: Message, action: Action) -> tuple[bool, int | None]:
    """Whether the call failed, and its exit code. What a read returns is a file's text, so it has none."""
    text, code = result.text, result.exit_code
    if code is None and action.kind != "read":
        code = _exit_code(text, flag=result.is_error)
    vouched_for = code is not None or (result.is_error is False and not text.startswith("{"))
    refused = not vouched_for and _REFUSAL.match(text)
    ended_well = code == 0 or result.is_error is False
    return bool(result.is_error or code or refused or _shows_error(text, action, ended_well)), code


def _exit_code(text: str, *, flag: bool | None) -> int | None:
    if frame := _gemini_frame(text):  # it names the code only if that is not 0
        code, signal = frame[1].groups()
        return None if code == "(none)" or (signal and not code) else int(code or 0)
    if header := unframed(text)[0]:  # what follows is the command's own output
        match = _OPENING_STATUS.match(header) or _HEADER_STATUS.search(header)
    else:
        match = _OPENING_STATUS.match(text)
        if not match and "code" in (end := text[-200:]).lower():  # far quicker than the pattern
            match = _CLOSING_STATUS.search(end)
        if not match and flag is not False:
            return _wrapped_code(text)
    return int(match[match.lastindex or 0]) if match else None


def _shows_error(text: str, action: Action, ended_well: bool) -> bool:
    """One that no status tells of. An error in what a tool fetched, or a command looked at, is not theirs."""
    if action.kind == "other":
        text = text.lstrip()[:_END_CHARACTERS]
        return bool((first := ERROR_LINE.search(text)) and "\n" not in text[: first.start()])
    if action.kind != "shell" or (ended_well and action.command and not hides_status(action.command)):
        return False
    return _has_error(text) and not only_looks(action.command)


def _has_error(text: str) -> bool:
    text = unframed(text)[1]
    if len(text) > 2 * _END_CHARACTERS:
        text = f"{text[:_END_CHARACTERS]}\n {text[-_END_CHARACTERS:]}"
    has = text.__contains__
    return bool(
        (any(map(has, _ERROR_WORDS)) and ERROR_LINE.search(text))
        or (any(map(has, _BAD_END_WORDS)) and _BAD_END.search(uncoloured(text)))
    )


def _wrapped_code(text: str) -> int | None:
    """As people's own shell tools report it. A program may print the same, so a host's flag wins."""
    if text.startswith("{"):
        with suppress(msgspec.DecodeError, RecursionError):
            codes = msgspec.structs.astuple(msgspec.json.decode(text, type=_WrappedStatus))
            return next((code for code in codes if code is not None), None)
    match = _FAILED_WITH.search(text if len(text) <= 400 else f"{text[:200]} {text[-200:]}")
    return int(match[match.lastindex or 0]) if match else None
