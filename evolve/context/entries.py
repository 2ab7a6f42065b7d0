"""The messages of a context."""

from msgspec import Struct

from evolve.events import InjectionType, Message
from evolve.folds.actions import Action
from evolve.folds.timeline import Moment


class Answer(Struct, frozen=True):
    """What a result says about its call."""

    seq: int
    """With `position`, which call it is."""
    position: int
    tool: str
    action: Action
    failed: bool
    exit_code: int | None


def answer_of(moment: Moment) -> Answer | None:
    if not (result := moment.result):
        return None
    call = result.call
    return Answer(call.seq, call.position, call.tool, call.action, result.is_error, result.exit_code)


class Entry(Struct):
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
    judged: bool = False
    """The reducers have looked at it. This only saves them looking again."""

    @property
    def is_offer(self) -> bool:
        """Experiences or skills, which last as long as the task."""
        return self.injected in ("experiences", "skills")

    @property
    def whole(self) -> Message:
        return self.original or self.message
