"""The messages of a context."""

from collections.abc import Iterable, Iterator

from msgspec import Struct, structs

from evolve import regex
from evolve.events import InjectionType, Message, Text
from evolve.folds.actions import Action, parse_arguments
from evolve.folds.timeline import Moment, Result

_DELEGATES = regex.lazy(r"(?i)^task$|agent$|spawn|delegate")
_TASKS = ("description", "label", "task", "prompt", "message")


class Answer(Struct, frozen=True, gc=False):
    """What a result says about its call."""

    seq: int
    """With `position`, which call it is."""
    position: int
    tool: str
    action: Action
    failed: bool
    exit_code: int | None
    task: str = ""
    """What a subagent was asked, if this is its report."""
    arguments: str = ""
    """The call's, if they are short."""
    rejected: bool = False
    """It failed only in that the user turned it down."""
    nested: tuple[tuple["Answer", str], ...] = ()
    """Of each call that this one made, with its result's text."""


def answer_of(moment: Moment) -> Answer | None:
    return _answer(moment.result) if moment.result else None


def _answer(result: Result) -> Answer:
    call = result.call
    given = parse_arguments(call.arguments) if _DELEGATES.search(call.tool) else {}
    task = next((text for key in _TASKS if isinstance(text := given.get(key), str)), "")[:200]
    arguments = call.arguments if len(call.arguments) <= 600 else ""
    outcome = result.is_error or result.rejected, result.exit_code, task, arguments, result.rejected
    nested = tuple((_answer(inner), inner.text) for inner in result.nested)
    return Answer(call.seq, call.position, call.tool, call.action, *outcome, nested)


class Entry(Struct, gc=False):
    id: str
    seq: int
    message: Message
    """As the model sees it."""
    tokens: int
    original: Message | None = None
    """Set if `message` is a reduction."""
    answer: Answer | None = None
    injected: InjectionType | None = None
    """Set for evolve's own text, which no summary has as a source."""
    opens: bool = False
    """A harness' text that stands in place of a person's first request."""
    surplus: int | None = None
    """How many more tokens than the ruler's it is likely to be, once that is known."""
    request: str = ""
    """What the person last asked for. Only a reducer is told."""
    reread: bool = False
    """It brings back what was hidden."""
    judged: bool = False
    """The reducers have looked at it. This only saves them looking again."""

    @property
    def is_offer(self) -> bool:
        """Experiences or skills, which last as long as the task."""
        return self.injected in ("experiences", "skills")

    @property
    def whole(self) -> Message:
        return self.original or self.message

    def outcomes(self) -> Iterator["Entry"]:
        """The results that are nested in this one, each under its id, and then itself."""
        for answer, text in self.answer.nested if self.answer else ():
            message = structs.replace(self.message, blocks=(Text(text),))
            yield Entry(self.id, self.seq, message, 0, answer=answer)
        yield self


def answered(entries: Iterable[Entry]) -> Iterator[tuple[Entry, Entry]]:
    """Each result that has its call among them, after the message that makes that call."""
    calling: dict[int, Entry] = {}
    for entry in entries:
        if entry.message.role == "assistant":
            calling[entry.seq] = entry
        elif (
            (answer := entry.answer)
            and answer.seq in calling
            and calling[answer.seq].whole.calls[answer.position :]
        ):
            yield calling[answer.seq], entry
