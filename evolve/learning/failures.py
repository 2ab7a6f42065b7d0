"""What went wrong in a call, in a form that is the same each time it goes wrong in that way."""

from functools import lru_cache

from msgspec import Struct

from evolve import regex
from evolve.folds.results import ERROR_LINE, is_called_off
from evolve.folds.shell import only_looks
from evolve.folds.timeline import Result
from evolve.ids import digest
from evolve.learning.volatile import output, steady

_LINE = 300
_TELLING = 30
"""A shorter line, such as "BUILD FAILED", is shared by unrelated errors."""
_LINES = 12
"""Error lines that are masked and compared, from each end. The rest are counted."""

_NAME = r"[\w@./+=:-]{1,60}"
_QUOTED = rf"['‘\"`]{_NAME}['’\"`]"
_BARRIER = regex.lazy(
    r"(?i:permission denied(?: \(publickey\))?|operation not permitted|read-only file system"
    r"|address already in use|connection refused|not a git repository|certificate verify failed"
    r"|externally-managed-environment|cannot connect to the docker daemon|authentication failed"
    r"|failed to push some refs|\w{1,20}\.lock': file exists|no space left on device|out of memory)"
    r"|权限不[足够]|没有权限|无权限|拒绝访问|访问被拒绝"
)
_UNKNOWN_OPTION = (
    r"(?i:(?:unknown|unrecognized|invalid|illegal|unexpected|no such) "
    r"(?:option|flag|argument|switch|(?:sub)?command|json field)s?)"
)
_GUESSED = regex.lazy(rf"{_UNKNOWN_OPTION}|can't open file|[Mm]issing script|No rule to make target")
"""One program's answer to each wrong guess at a name."""
_CAUSE = regex.lazy(
    "|".join(
        (
            r"(?<![\w./-])(?!zsh)(?P<missing>[\w./+-]{1,40}): (?:command )?not found$",
            rf"command not found: (?P<absent>{_NAME})",
            r"is not recognized as (?:an internal or external command|the name of a cmdlet)",
            r"(?:No module named|Cannot find (?:module|package)|no package called) "
            rf"(?!.?[./])(?:{_QUOTED}|{_NAME})",
            rf"{_UNKNOWN_OPTION}:? (?:{_QUOTED}|--? ?{_NAME})",
            rf"(?:[Mm]issing script:|No rule to make target) (?:{_QUOTED}|{_NAME})",
            _BARRIER.pattern,
            r"\bERR_[A-Z_]{4,40}\b|(?<=code )E[A-Z]{4,30}\b",
            r"\bE(?:ACCES|PERM|ADDRINUSE|CONNREFUSED|RESOLVE|UNSUPPORTED[A-Z]{0,20}|BADENGINE)\b",
        )
    )
)
"""Errors that come from how a machine or a project is set up, and so will come again."""
_DENIED = regex.lazy(
    r"(?i)\W{0,3}(?:tool_use_error>|error:? )?"
    r"(?:permission (?:to|for) (?s:.{1,600}?)(?:has been|was|is) denied"
    r"|\w{1,20} requested permissions? to (?s:.{1,600}?)haven't granted"
    r"|.{0,80}?\b(?:command|tool|call|execution|operation|action)\b.{0,80}?(?:requires? approval"
    r"|(?:denied|blocked|rejected|not allowed) by .{0,30}?(?:polic|hook|rule|sandbox|setting)))"
)
"""How a result opens when the host would not run the call, and no person was asked."""
_SAYS_FAILED = regex.lazy(r"\s*(?:错误|錯誤|\w{0,6}失败)[:：]")
"""How a tool that speaks Chinese opens an error."""
_OF_THE_CODE = regex.lazy(
    r"(?m)^\W{0,6}FAIL|Assertion|\b[1-9]\d* (?:failed|failing|issues?|problems?)\b|\.\w{1,4}[:(]\d+[:,]"
    r"|\b(?:Syntax|Type|Name|Value|Key|Index|Attribute|Reference|Indentation)Error|error TS\d|^panic:"
)
_TRANSIENT = regex.lazy(
    r"(?i)timed? ?out|rate.?limit|too many requests|temporar|try again|unavailable|\b(?:429|50[234])\b"
    r"|connection (?:reset|refused)|ECONN|EAI_AGAIN|(?:n't|not|failed to) (?:connect|resolve host)|not ready"
    r"|(?:get|acquire) (?:the )?lock|is locked|resource busy"
)
_WORDS = regex.lazy(
    r"err(?:or|!|_)|fail|fatal|exception|panic|denied|refused|not found|no such|cannot|can't|could not"
    r"|unable|invalid|unknown|unrecognized|expected|assert|missing|✗|✕|✖|错误|失败"
    r"|not running|rejected|timed? ?out|read-only|in use|no space|out of memory|externally|[a-z]:\d+:|^e  "
)
_NOISE = regex.lazy(
    r"(?i)\W*(?:(?:error: )?exit (?:code|status)|(?:command|process) (?:exited|finished)|returncode|/?output>"
    r"|debug\d?\b|(?:npm )?warn|traceback|raise |at \S+ \(|file \"|error\] tool reported failure)"
)
_POSITION = regex.lazy(r"(?<=\w)(?::\d+){1,2}\b|\bline \d+|\(\d+,\d+\)")
_TICKET = regex.lazy(
    r"(?i)\b(?:id|ref|reference|trace|incident)[\"']?[ :=]{1,3}[\"']?[\w-]{8,64}"
    r"|\b(?:job|build|run|pipeline|request) #?\d{2,12}\b|(?:编号|流水号)[ :：]?[\w-]{6,64}"
    r"|(?<!\S)\[\d{3,7}\]|==\d{2,7}==|\d{2,7} +(?=Segmentation fault|Killed|Aborted|Bus error)"
)
"""What each try is numbered with. In a result that is no error, a new number may be progress."""
_PASSES = regex.lazy(r"\b\d+(?:/\d+)? (?:\w+ )?pass(?:ed|ing)\b")
_CONFLICT = regex.lazy(r"(?m)^CONFLICT \(.*")
_FOLDERS = regex.lazy(r"(?<![\w.~@/-])[\w.~@/-]*/")
_NUMBER = regex.lazy(r"(?<![\w.])\d+(?:\.\d+)*\b")


class Failure(Struct, frozen=True):
    key: str
    """Names the error, in this session and in others."""
    whole: str
    """Changes when any of the result's errors does, as in a list of failures that shrinks."""
    line: str
    """The line that says most. It is a tool's text, and may hold anything."""
    cause: str = ""
    """The known phrase in it, if the set-up is at fault."""
    missing: str = ""
    """The program that was not found."""
    of_the_code: bool = False
    """A test, a compiler or a linter did its job."""
    transient: bool = False
    denied: bool = False
    """The host would not run the call."""
    size: int = 0
    """Lines in the result, for a list of failures need not call each a failure."""


def failure_of(result: Result) -> Failure | None:
    """None if the call worked, if it only found nothing, or if the user stopped it."""
    if _is_denial(result):  # one barrier, whatever the tool and the words
        key, line = digest("denied by the host"), result.text.strip().partition("\n")[0][:_LINE]
        return Failure(key, key, line, denied=True)
    if not (result.is_error or _says_failed(result)) or is_called_off(result.text):
        return None
    return _failure(output(result.text), result.call.action.command[:_LINE])


def _says_failed(result: Result) -> bool:
    """A file, or what a command printed, may open with the same words."""
    is_answer = result.call.action.kind not in ("read", "shell") and not result.rejected
    return is_answer and result.exit_code is None and bool(_SAYS_FAILED.match(result.text))


def _is_denial(result: Result) -> bool:
    """Not every host flags one. A file, or a command that ran, may have the same words."""
    if result.rejected or result.exit_code not in (None, -1):
        return False
    text = result.text
    return (result.is_error or (text.startswith("Permission ") and len(text) < 2000)) and bool(
        _DENIED.match(text)
    )


@lru_cache(maxsize=8)  # the detector and the miner each ask about the same result
def _failure(text: str, command: str) -> Failure | None:
    lines = [line for raw in text.split("\n") if (line := raw.strip()[:_LINE]) and not _NOISE.match(line)]
    if lines in ([], ["(no output)"]) and only_looks(command):
        return None
    errors = [line for line in lines if _WORDS.search(line.lower())]
    count = len(errors)
    errors = errors[:_LINES] + errors[_LINES:][-_LINES:] or lines[-3:] or [text.strip()[:_LINE]]
    joined = "\n".join(errors)
    cause = next(filter(None, map(_CAUSE.search, errors)), None)
    line = cause.string if cause else next(filter(ERROR_LINE.search, errors), errors[0])
    # A port or a version that the error only echoes does not make it another error.
    echoed = set(_NUMBER.findall(command))

    def plain(text: str) -> str:
        text = _POSITION.sub("", steady(_TICKET.sub("#", text)))
        return _NUMBER.sub(lambda n: "#" if n[0] in echoed else n[0], text)

    def gist(error: str) -> str:
        if barrier := _BARRIER.search(error):
            return barrier[0]
        guessed = _GUESSED.search(error) if command else None
        return f"{command.partition(' ')[0]} {guessed[0]}" if guessed else plain(error)

    # Nor does another target behind the same barrier, or the order in which parallel tests end.
    passes = _PASSES.findall("\n".join(lines[-_LINES:]))
    conflicts = _CONFLICT.findall(text)  # git names their files in no line of the error
    whole = digest(*sorted(map(gist, errors)), *passes, *conflicts, str(count), "" if lines else command)
    return Failure(
        key=digest(_FOLDERS.sub("", plain(line))) if cause or len(line) > _TELLING else whole,
        whole=whole,
        line=line,
        cause=cause[0] if cause else "",
        missing=(cause["missing"] or cause["absent"] or "") if cause else "",
        of_the_code=not cause and bool(_OF_THE_CODE.search(joined)),
        transient=bool(_TRANSIENT.search(line)),
        size=len(lines),
    )
