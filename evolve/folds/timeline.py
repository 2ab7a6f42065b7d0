"""Walks a session: numbers its messages, turns and tasks, and joins each result to its call."""

from collections.abc import Iterator, Sequence

from msgspec import Struct, field, structs

from evolve.events import Boundary, Event, Message, Observation, Text
from evolve.folds.actions import Action, action_of
from evolve.folds.order import Arranged, Thread, arrange
from evolve.folds.results import is_rejection, outcome
from evolve.ids import digest

IDLE_MS = 30 * 60 * 1000
"""A human message after this long a silence starts a new task."""

_OPEN_CALLS = 10_000
"""Calls that never get a result are forgotten past this many, to bound a fold's state."""
_NESTED = 50


class Call(Struct, frozen=True):
    seq: int
    """Of the message that makes it."""
    position: int
    """Among that message's calls."""
    event_id: str
    call_id: str
    tool: str
    arguments: str
    action: Action


class Result(Struct, frozen=True):
    call: Call
    text: str
    is_error: bool
    exit_code: int | None
    rejected: bool = False
    """The user turned the call down or stopped it. That is no failure, and its action is then none."""
    nested: tuple["Result", ...] = ()
    """Of the calls that this one made, as a script does."""

    @property
    def only_wraps(self) -> bool:
        """It tells nothing that the nested results have not."""
        return bool(self.nested) and not self.is_error


class Moment(Struct, frozen=True):
    """An event in its place. For one that is not a message, `seq` is the latest message's."""

    event: Event
    seq: int
    turn: int
    task: int
    conversation: int
    abandoned: bool = False
    """It is on a branch that the user left."""
    continues: bool = False
    """A further part of the response that has this `seq`."""
    calls: tuple[Call, ...] = ()
    result: Result | None = None
    observation: Observation | None = None
    """What a hook saw of this result, which `event` has taken in."""


class Timeline(Struct):
    """Takes events in conversation order."""

    thread: Thread = field(default_factory=Thread)
    count: int = 0
    turn: int = 0
    task: int = 0
    conversation: int = 0
    task_ended: bool = False
    last_at: int | None = None
    response: str | None = None
    response_seq: int = -1
    response_calls: int = 0
    open_calls: list[Call] = []
    results: dict[int, int] = {}
    """How many there have been for each call id, by its hash, since this is most of the saved state."""
    observed: dict[str, Observation] = {}
    """What hooks have seen of results that are still to come."""
    nested: list[Result] = []
    """For the next result that the model sees."""

    def results_for(self, call_id: str) -> int:
        return self.results.get(_hashed(call_id), 0)

    def continued_by(self, event: Event) -> bool:
        """If not, as for a rewind or news of a result that has gone by, the session must be walked again."""
        late = isinstance(event, Observation) and event.occurrence < self.results_for(event.call_id)
        return not late and self.thread.continued_by(event)

    def is_open(self, call_id: str) -> bool:
        return any(call.call_id == call_id for call in self.open_calls)

    def awaits(self, seen: Observation) -> bool:
        """There is an observation of the same result already."""
        return _key(seen.call_id, seen.occurrence) in self.observed

    def walk(self, arranged: Arranged) -> Iterator[Moment]:
        """A whole session, which later events can then continue."""
        self.thread.missing = arranged.missing
        return (self.add(event, event.id in arranged.abandoned) for event in arranged.events)

    def add(self, event: Event, abandoned: bool = False) -> Moment:
        self.thread.add(event)
        if isinstance(event, Message):
            return self._message(event, abandoned)
        if isinstance(event, Observation):
            self.observed[_key(event.call_id, event.occurrence)] = event
        if isinstance(event, Boundary) and event.reason in ("new", "reset", "close"):
            self.task_ended = self.count > 0
            self.conversation += event.reason == "reset"
            self.response = None
        return Moment(event, self.count - 1, self.turn, self.task, self.conversation, abandoned)

    def _message(self, message: Message, abandoned: bool) -> Moment:
        human = message.origin == "human" and not message.aside
        idle = message.at is not None and self.last_at is not None and message.at - self.last_at >= IDLE_MS
        if self.task_ended or (human and idle and not message.interjected):
            self.task += 1
            self.task_ended = False
        self.last_at = self.last_at if message.at is None else message.at
        self.turn += human

        continues = message.response is not None and message.response == self.response and not message.aside
        seq = self.response_seq if continues else self.count
        self.count += not continues
        if not (continues or message.aside or message.interjected) and (human or message.role == "assistant"):
            self.nested = []
            self.response, self.response_seq, self.response_calls = message.response, seq, 0

        if seen := self._observation(message):
            message = _as_observed(message, seen)
        result = self._result(message) if message.role == "tool" else None
        if result and result.call.action.kind == "recall":
            message = structs.replace(message, origin="evolve")
        calls = self._open(message, seq) if message.role == "assistant" else ()
        place = seq, self.turn, self.task, self.conversation
        return Moment(message, *place, abandoned, continues, calls, result, seen)

    def _observation(self, message: Message) -> Observation | None:
        if message.call_id is None:
            return None
        hashed = _hashed(message.call_id)
        occurrence = self.results.get(hashed, 0)
        self.results[hashed] = occurrence + 1
        return self.observed.pop(_key(message.call_id, occurrence), None) if self.observed else None

    def _open(self, message: Message, seq: int) -> tuple[Call, ...]:
        if not (made := message.calls):
            return ()
        calls = tuple(
            Call(seq, position, message.id, c.call_id, c.tool, c.arguments, action_of(c.tool, c.arguments))
            for position, c in enumerate(made, 0 if message.aside else self.response_calls)
        )
        self.response_calls += 0 if message.aside else len(calls)
        self.open_calls += calls
        del self.open_calls[:-_OPEN_CALLS]
        return calls

    def _result(self, message: Message) -> Result | None:
        # Ids repeat, so a result answers the response that it follows, or else the latest that has one open.
        waiting = [call for call in self.open_calls if call.call_id == message.call_id]
        if not waiting:
            return None
        call = waiting[0]
        if waiting[1:]:
            call = min(waiting, key=lambda call: (call.event_id != message.after, -call.seq, call.position))
        self.open_calls.remove(call)
        failed, code = outcome(message, call.action)
        if rejected := is_rejection(message, call.action, failed, code):
            call, failed, code = structs.replace(call, action=Action("other")), False, None
        result = Result(
            call, message.text, failed, code, rejected, () if message.aside else tuple(self.nested)
        )
        self.nested = [*self.nested[-_NESTED:], result] if message.aside else []
        return result


def moments(arrived: Sequence[Event]) -> Iterator[Moment]:
    """A session's events in conversation order, each in its place."""
    return Timeline().walk(arrange(arrived))


def conversation(arrived: Sequence[Event], *, everything: bool = False) -> list[Message]:
    """The messages in order, each response whole. With `everything`, asides and abandoned branches too."""
    messages: dict[int, Message] = {}
    for moment in moments(arrived):
        if not isinstance(message := moment.event, Message):
            continue
        if moment.seq in messages:
            messages[moment.seq] = joined(messages[moment.seq], message)
        elif everything or not (message.aside or moment.abandoned or moment.continues):
            messages[moment.seq] = message
    found, typed = list[Message](), list[Message]()
    for message in messages.values():  # a provider takes nothing between the results of one response
        if message.role != "tool" and not message.interjected:
            found += typed
            typed = []
        (typed if message.interjected else found).append(message)
    return found + typed


def _hashed(call_id: str) -> int:
    return int(digest(call_id), 16)


def _key(call_id: str, occurrence: int) -> str:
    return f"{occurrence} {call_id}"


def _as_observed(result: Message, seen: Observation) -> Message:
    blocks = result.blocks
    if seen.text is not None:
        blocks = (Text(seen.text), *(block for block in blocks if not isinstance(block, Text)))
    code = result.exit_code if seen.exit_code is None else seen.exit_code
    return structs.replace(result, blocks=blocks, exit_code=code)


def joined(response: Message, part: Message) -> Message:
    """A response with one more of its parts."""
    return structs.replace(response, blocks=response.blocks + part.blocks)
