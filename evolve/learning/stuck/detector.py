"""Notices when an agent's calls have stopped bringing anything new."""

import re
from zlib import crc32

import msgspec
from msgspec import Struct, field

from evolve import regex
from evolve.events import Boundary, Event, Image, Message, Opaque
from evolve.folds.actions import parse_arguments
from evolve.folds.secrets import discreet
from evolve.folds.shell import commands_of, only_looks, place_of
from evolve.folds.timeline import Call, Moment, Result
from evolve.learning.failures import Failure, failure_of
from evolve.learning.findings import Signal, SignalKind
from evolve.learning.stuck.answers import may_guess, moves_unseen, waste, without_query
from evolve.learning.stuck.replies import Replies, quote
from evolve.learning.stuck.step_counters import StepCounters
from evolve.learning.volatile import output, steady
from evolve.settings import Stuck

_CALLS = 24
"""Distinct calls remembered."""
_ERROR_GAP = 12
"""An error that stays away for this many calls is over."""
_AGAIN = 50
"""A loop that goes on for this many more calls is reported again."""
_KEPT = 800
"""A result up to this long is kept, so that it is masked only if its call comes again."""
_DRIFT = 40
"""Times and ids change a result's length by no more than this and a tenth."""
_DRIFTING_WORDS = 4

_ASIDES = frozenset(
    {"comment", "description", "explanation", "intent", "justification", "purpose", "rationale", "reason"}
    | {"goal", "note", "notes", "reasoning", "summary", "task_progress", "thinking", "thought", "title"}
    | {"why", "duration", "max_output_tokens", "yield_time_ms"}
    | {"timeout", "timeoutMs", "timeout_ms", "timeout_sec", "timeout_seconds"}
)
"""Arguments that do not change what a call does."""
_RECORDS = regex.lazy(r"(?i)(?<![a-z])(?:add|append|insert|post|reply|save|send)|create|update|comment")
"""A tool for which such an argument is the very thing that it stores."""
_MUSES = regex.lazy(r"(?i)todo_?write|write_todos|update_plan|think(?:ing)?$")
"""A tool that only hears the agent's thoughts, and so can tell it nothing."""
_NOTHING = regex.lazy(r"(?i)no (?:\w+ )?(?:results|matches|files|hits)\b(?=[^\n]{0,300}\s*\Z)")
_COMMENT = regex.lazy(r"(?:^|\s)# [^\n'\"]*$", re.M)
_SPACES = regex.lazy(r"(?<=\S) {2,}")
_SLEEPS = regex.lazy(r"(?i)(?:^|[;&\n(]|\bdo) ?(?:start-)?(?:sleep|wait)\b")
_WAITING_TOOL = regex.lazy(r"(?i)wait|sleep|poll|(?:bash|task|job|command)_?(?:output|status|progress)")
_PENDING = regex.lazy(
    r"(?i)(?<!not )\b(?:pending|queued|waiting|in[ _-]progress|no new output|not (?:ready|finished|done)"
    r"|(?:still|is|status\W{1,4}|state\W{1,4}|process) ?(?:running|building|processing|starting|deploying))\b"
    r"(?! as | in [^\n.]{1,30} mode\b)"
    r"|_in_progress|provisioning|(?:container|\")creating|initiali[sz]ing\W*$|\beta:? \d"
    r"|progress\W{1,4}\d\d?(?:\.\d+)?(?![\d.])|(?<![\d.])\d\d?(?:\.\d+)?% (?:done|complete)"
    r"|(?:^|: )(?:running|building|processing)(?:\W*$| [(\[]| for )|运行中|进行中|等待中|排队"
)
_NO_INPUT = regex.lazy(r'"(?:chars|keystrokes|command|input)": ?""|"action": ?"(?:poll|wait|log|status)"')


class _LatestResult(Struct):
    """A call and its latest result."""

    tool: str
    seq: int
    label: str
    exact: int
    size: int
    text: str | None
    shown: int
    """The checksum of its pictures and files."""
    masked: int | None = None
    index: int = 0
    times: int = 1
    """How often it has given that result with nothing new in between."""

    def resembles(self, before: "_LatestResult", text: str) -> bool:
        """A quick first test, since most answers to different calls are plainly different."""
        if abs(self.size - before.size) > _DRIFT + self.size // 10:
            return False
        if before.text is None:
            return True
        words = set(text.split())
        return len(words.difference(before.text.split())) <= _DRIFTING_WORDS

    def same_as(self, before: "_LatestResult", text: str) -> bool:
        """`text` is this one's, whole."""
        if self.shown != before.shown:
            return False
        if self.exact == before.exact:
            self.masked = before.masked
            return True
        if abs(self.size - before.size) > _DRIFT + self.size // 10:
            return False
        self.masked = self.masked or _masked(text)
        if before.masked is None and before.text is not None:
            before.masked = _masked(before.text)
        return self.masked == before.masked


class _RecurringError(Struct):
    times: int = 0
    index: int = 0
    seq: int = -1
    goals: list[str] = []
    labels: list[str] = []
    reported: bool = False
    size: int = 0
    """Lines in its first result."""

    def ends_with(self, goal: str) -> bool:
        """Whether a success ends it: that of a goal that failed, or of another item in a batch."""
        batch = len(set(self.goals)) == len(self.goals) > 1
        return goal in self.goals or (batch and {_job(other) for other in self.goals} == {_job(goal)})


class Detector(Struct):
    index: int = 0
    """Results so far."""
    calls: dict[int, _LatestResult] = {}
    errors: dict[str, _RecurringError] = {}
    counters: StepCounters = field(default_factory=StepCounters)
    replies: Replies = field(default_factory=Replies)
    results: list[str] = []
    """The ids of the latest results."""
    novel: int = 0
    """The index of the latest result that brought something new."""
    stale: float = 0
    """Calls since then that were not waits. One that may have been of use counts for less."""
    waits: int = 0
    last: int = 0
    """The latest result's checksum."""
    place: str | None = None
    """Where the latest call looked, if it only looked and got the same answer as the one before."""
    shown: int = 0
    """The checksum of the latest pictures that the host sent in a message of their own."""
    slept: bool = False
    answered: bool = False
    """The model's latest message called nothing."""
    reported: int | None = None
    loop: Signal | None = None
    """Set for as long as the latest result is part of a loop."""

    def add(self, moment: Moment, limits: Stuck) -> Signal | None:
        event, said = moment.event, self.replies.add(moment, limits)
        if moment.result:
            return None if moment.result.only_wraps else self._result(moment, moment.result, limits)
        if isinstance(event, Boundary) and event.reason in ("new", "reset"):
            self._forget()
        elif isinstance(event, Message) and not event.aside:
            if event.origin == "model":
                self.answered = not moment.calls
            elif event.origin == "human" or (event.origin == "harness" and self.answered):
                self._forget()  # asked again, the agent may rightly do the same again
            elif (shown := _shown(event)) and shown != self.shown:
                self.shown = shown  # some protocols take no picture in a result
                self._forget_calls()
        return said

    def _forget(self) -> None:
        self.errors = {}
        self._forget_calls()

    def _forget_calls(self) -> None:
        self.calls, self.loop, self.reported = {}, None, None
        self.stale = self.waits = self.last = 0

    def _result(self, moment: Moment, result: Result, limits: Stuck) -> Signal | None:
        failure = failure_of(result)
        self.index += 1
        self.results = [*self.results[-4:], moment.event.id]
        sleeps = _sleeps(result.call)
        seen, repeated, wasted = self._compare(result, _shown(moment.event), sleeps)
        error = self.errors.get(failure.whole) if failure else None
        waiting = (repeated or failure) and _waits(result, failure, sleeps or self.slept)
        self.slept = sleeps and only_looks(result.call.action.command or "sleep")

        if not repeated and error is None and _MUSES.search(result.call.tool):
            self.loop, seen.index = None, 0  # so that it is no part of a cycle either
            return None
        if error and failure and failure.size < error.size and error.labels == [seen.label]:
            del self.errors[failure.whole]  # the same command has less to complain of
            error = None
        if not repeated and error is None:
            self.novel, self.stale, self.waits = self.index, 0, 0
            self.reported = None
        elif waiting:
            self.waits += 1
        else:
            self.stale += wasted
        if failure is None:
            self._resolve(result.call)
        elif not waiting:
            error = self._count(result.call, failure)

        found: tuple[SignalKind, str] | None = None
        if waiting:
            if self.waits >= limits.waits:
                found = (
                    "endless-wait",
                    f"{self.waits} waits brought nothing new, the last {quote(seen.label)}",
                )
        elif failure and error:
            if error.times >= limits.errors or (seen.times >= limits.repeats and not failure.transient):
                found = "repeated-error", _recurring(error, max(error.times, seen.times), failure)
        elif seen.times >= limits.repeats:
            may_move = not (seen.shown or self.shown) and moves_unseen(result.call, result.text)
            found = None if may_move else self._repetition(seen)
        if not found and not waiting and self.stale >= limits.stale_calls:
            found = (
                "no-progress",
                f"{self.index - self.novel} calls in a row brought nothing new: {self._labels()}",
            )

        if not found:
            self.loop = self.loop if repeated else None
            return None
        self.loop = Signal(moment.seq, *found, tuple(self.results), failure.key if failure else "")
        return self.loop if self._is_news(error) else None

    def _compare(self, result: Result, shown: int, sleeps: bool) -> tuple[_LatestResult, bool, float]:
        """Remember the result. Says whether it is an old one, and if so, how surely it was wasted."""
        call, key = result.call, _key(result.call)
        text = without_query(self.counters.without(result.text, key), call)
        if nothing := _NOTHING.match(text):
            text = nothing[0]  # the rest repeats the question
        exact, kept = crc32(text.encode(errors="replace"), shown), text if len(text) <= _KEPT else None
        now = _LatestResult(
            call.tool, call.seq, _label(call), exact, len(text), kept, shown, index=self.index
        )
        place, wasted = _place(call) if exact == self.last else None, 1.0
        if before := self.calls.pop(key, None):
            repeated = now.same_as(before, text)
            if repeated and before.index >= self.novel:
                now.times = before.times + 1
        else:
            # Another question got the same answer. Changes or places that are all alike are a batch.
            repeated = exact == self.last and (sleeps or (place is not None and place == self.place))
            other = None if repeated or result.is_error else self._latest_of(call.tool)
            if other and now.resembles(other, text) and may_guess(call) and now.same_as(other, text):
                wasted = waste(call, other.label, text, bool(shown))
                repeated = wasted == 1 or (wasted > 0 and other.index == self.index - 1)
                wasted *= other.seq != call.seq  # calls made together could not learn from each other
        self.calls[key], self.last, self.place = now, exact, place
        if len(self.calls) > _CALLS:
            del self.calls[next(iter(self.calls))]
        return now, repeated, wasted

    def _latest_of(self, tool: str) -> _LatestResult | None:
        return next((seen for seen in reversed(self.calls.values()) if seen.tool == tool), None)

    def _count(self, call: Call, failure: Failure) -> _RecurringError:
        error = self.errors.setdefault(failure.whole, _RecurringError(size=failure.size))
        error.times += call.seq != error.seq  # calls made together could not learn from each other
        error.index, error.seq = self.index, call.seq
        error.goals = [*error.goals[-4:], _goal(call)]
        error.labels = list(dict.fromkeys([*error.labels, _label(call)]))[-3:]
        self._resolve(None)
        return error

    def _resolve(self, worked: Call | None) -> None:
        if self.errors:
            goal = _goal(worked) if worked else ""
            self.errors = {
                key: error
                for key, error in self.errors.items()
                if not error.ends_with(goal) and self.index - error.index < _ERROR_GAP
            }

    def _repetition(self, seen: _LatestResult) -> tuple[SignalKind, str]:
        if sum(other.index > self.novel for other in self.calls.values()) > 1:
            return "cycle", f"the same calls gave the same results {seen.times} times: {self._labels()}"
        return "repeated-call", f"{quote(seen.label)} gave the same result {seen.times} times"

    def _labels(self) -> str:
        labels = [seen.label for seen in self.calls.values() if seen.index > self.novel]
        return ", ".join(map(quote, labels[-5:]))

    def _is_news(self, error: _RecurringError | None) -> bool:
        """One loop is one signal, also where new edits lie between its errors."""
        if error and error.reported:
            news = error.times % _AGAIN == 0 and self.reported is None
        else:
            news = self.reported is None
        news = news or (self.reported is not None and self.index - self.reported >= _AGAIN)
        if news or self.reported is None:
            self.reported = self.index
        if error:
            error.reported = True
        return news


def _shown(event: Event) -> int:
    checksum = 0
    for block in event.blocks if isinstance(event, Message) else ():
        if isinstance(block, Image | Opaque):
            checksum = crc32(msgspec.json.encode(block), checksum)
    return checksum


def _masked(text: str) -> int:
    return crc32(f"{text.count(chr(10))} {steady(output(text))}".encode(errors="replace"))


def _key(call: Call) -> int:
    given = parse_arguments(call.arguments)
    if not _ASIDES.isdisjoint(given) and not (call.action.kind == "other" and _RECORDS.search(call.tool)):
        given = {name: value for name, value in given.items() if name not in _ASIDES} or given
    if call.action.kind == "shell" and 0 < len(command := call.action.command) <= _KEPT:
        bare = _SPACES.sub(" ", _COMMENT.sub("", command)).strip()
        given = {name: bare if value == command else value for name, value in given.items()}
    return crc32(msgspec.json.encode([call.tool, given], order="sorted"))


def _label(call: Call) -> str:
    action = call.action
    if action.kind == "shell" and action.command:
        return action.command[:300]
    return f"{call.tool[:60]} {(action.command or ' '.join(action.paths) or call.arguments)[:240]}"


def _goal(call: Call) -> str:
    """What a call is after. When a call with the same goal works, the error is over."""
    if commands := commands_of(call.action.command) if call.action.kind == "shell" else ():
        return " ".join([commands[-1].program, *commands[-1].operands[:2]])
    return _label(call) if call.action.kind == "shell" else call.tool[:60]


def _job(goal: str) -> str:
    return goal.rpartition(" ")[0] or goal


def _place(call: Call) -> str | None:
    action = call.action
    if action.kind == "shell":
        return place_of(action.command) if only_looks(action.command) else None
    return " ".join(action.paths)[:300] if action.kind in ("read", "search", "recall") else None


def _sleeps(call: Call) -> bool:
    command = call.action.command
    if call.action.kind == "shell" and command:
        return ("leep" in command or "wait" in command) and bool(_SLEEPS.search(command, 0, 1000))
    return call.action.kind in ("shell", "other") and bool(
        _WAITING_TOOL.search(call.tool) or _NO_INPUT.search(call.arguments, 0, 300)
    )


def _waits(result: Result, failure: Failure | None, slept: bool) -> bool:
    """Whether the same answer is to be expected for a while."""
    if failure and not failure.transient:
        return not (failure.of_the_code or failure.denied) and bool(_PENDING.search(failure.line))
    if slept or result.call.action.kind in ("read", "search", "edit"):
        return slept
    return bool(_PENDING.search(result.text, 0, 300))


def _recurring(error: _RecurringError, times: int, failure: Failure) -> str:
    line = msgspec.json.encode(discreet(failure.line, 160)).decode()
    return f"the same error came {times} times, from {', '.join(map(quote, error.labels))}: {line}"
