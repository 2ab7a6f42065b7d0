"""A live session's policy: what is logged, and when. The Python API, the sidecar and the hooks adapt it."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, Literal, Protocol

from msgspec import Struct, structs

from evolve import ids
from evolve.context.assembly import Shown, shown_summaries, total
from evolve.context.budget import surplus_in
from evolve.context.compaction import Reducer, judge
from evolve.context.entries import Entry, answer_of
from evolve.context.reducers.reduce import keep_whole, shrink
from evolve.context.window import request_after
from evolve.errors import InvalidInput
from evolve.events import (
    Boundary,
    Correction,
    Cut,
    Event,
    Injection,
    Message,
    Observation,
    Reduction,
    Reread,
    SessionStarted,
    Text,
    ToolCall,
    Usage,
)
from evolve.folds.audience import Audience, Audiences, Chat
from evolve.folds.order import INSERTED, Node
from evolve.formats import content
from evolve.learning.coach import Coach
from evolve.learning.lessons.published import Lessons, withdrawn
from evolve.log.log import Log
from evolve.models import Guarded
from evolve.recall.history import History, Reach
from evolve.session.inheritance import Inheritance
from evolve.session.journal import Journal
from evolve.session.late_quotations import without_forgotten
from evolve.session.lookahead import Expected, Lookahead, Preview, reset_in
from evolve.session.narrator import Narrator
from evolve.session.own_calls import OwnCalls
from evolve.session.state import SessionState
from evolve.settings import MIN_BUDGET, Settings, matches
from evolve.tokens import size, surplus, tokens

_OF_HOSTS_ROOM = 0.75
"""The rest is for the turn under way, and for providers that count more tokens than the ruler does."""
LEAST_SHARE = 0.25
"""Of the budget. The context keeps it however much the host sends, which no compaction could shorten."""
_WORTH_COMPACTING = 1000


class Services(Protocol):
    """What a session needs of the `Memory` that opened it."""

    log: Log
    model: Guarded | None

    def history(self) -> History: ...
    def lessons(self, project: str | None) -> Lessons: ...
    def publish(self) -> None: ...
    def task_ended(self, session: str | None = None) -> None: ...


class SessionStatus(Struct):
    messages: int
    tokens: int
    summaries: list[str]
    """As the context has them."""


class LiveSession:
    def __init__(
        self,
        memory: Services,
        id: str,
        start: SessionStarted,
        settings: Settings,
        reducer: Reducer = shrink,
        insists_on: Mapping[str, str | None] | None = None,
    ) -> None:
        """`start` is for a session that the log lacks. One that it has must agree with `insists_on`."""
        self.log, self.id, self.settings = memory.log, id, settings
        self.overhead = 0
        """The tokens that the host sends besides the context: its own prompt and tools."""
        self._room: int | None = None
        names = [name for name in (id, start.key) if isinstance(name, str)]
        self.ignored = matches(settings.ignore_session_patterns, *names)
        orphan = start.relation == "subagent" and self.log.tombstones.cover(start.parent_id)
        stored = not (orphan or matches(settings.unstored_patterns, *names))
        self._memory, self._chosen_reducer = memory, reducer
        self._journal = Journal(self.log, id, settings, stored=stored)
        self.narrator = Narrator(self._journal, memory.model, settings.summary_model)
        self.start, self._begun, self._insists_on = start, False, insists_on or {}
        with self._turn():
            self._task, self._in_task = self._journal.state().timeline.task, False
        self.ahead, self.inheritance = Lookahead(), Inheritance(start, ())
        self._preview: Preview | None = None
        self._own, self._prompt = OwnCalls(), ""
        self._estimate: int | None = None
        """Of the context that it gave last, until the provider's count of that comes."""

    @property
    def budget(self) -> int:
        """For the context: what the host's own text leaves of the setting, and of the model's window."""
        left = max(self.settings.budget - self.overhead, int(LEAST_SHARE * self.settings.budget))
        return max(min(left, int(_OF_HOSTS_ROOM * self._room)) if self._room else left, MIN_BUDGET)

    def change(self, settings: Settings) -> None:
        """Whether it is stored, and the settings that shape its fold, stay as they were at its opening."""
        self.settings = settings
        self.narrator = Narrator(self._journal, self._memory.model, settings.summary_model)

    @property
    def stored(self) -> bool:
        return self._journal.stored

    @property
    def offset(self) -> int:
        """Where its log ended when it last looked."""
        return self._journal.offset

    @contextmanager
    def alone(self) -> Iterator[Journal]:
        """For several steps between which no other handle may write."""
        with self._turn():
            yield self._journal

    def state(self) -> SessionState:
        """Caught up with the log, for a caller that only looks."""
        with self._journal.turn():
            return self._journal.state()

    def status(self) -> SessionStatus:
        with self._journal.turn():
            state = self._journal.state()
            summaries = [message.text for message, _ in shown_summaries(state.window.front)]
            return SessionStatus(state.timeline.count, total(state.context()), summaries)

    # Recording

    def append(
        self,
        pieces: Sequence[Message],
        *about: Event,
        id: str = "",
        inserted: bool = False,
        goes_on: bool = False,
    ) -> list[Message]:
        """Log a message behind the latest one, unless its `id` is there. Returns its pieces with their ids.

        It is `inserted` if a host writes the conversation, and will not know of it. It `goes_on` if a
        Responses item in it may be a further part of the latest response.
        """
        journal, placed = self._journal, list[Message]()
        with self._turn():
            head, response = journal.head, self._latest_response() if goes_on else None
            for index, piece in enumerate(pieces):
                name = f"{INSERTED if inserted else '@'}{(journal.offset or 1) + index}"
                name = f"{id}/{index}" if id and index else id or name
                is_part = piece.role == "assistant" and piece.form and piece.form.dialect == "responses"
                response = (response or name) if is_part else None
                placed.append(structs.replace(piece, id=name, response=response))
            if not placed or (id and journal.has(id)):
                return placed[:1]
            heads = [head, *(piece.id for piece in placed)]
            self._write(*map(self._own.placed, placed, heads), *about)
            self._in_task, self._preview = True, None
        self._sync_after(placed[-1])
        return placed

    def rewind(self, to: str) -> None:
        """What follows that id stays in the log, as an abandoned branch."""
        with self._turn():
            self._write(Boundary(id="", after=to, reason="rewind"))

    def reword(self, event_id: str, prompt: Message) -> None:
        """The model sees this text in place of that system message's."""
        with self._turn():
            window, name = self._journal.state().window, ids.message_id(self.id, event_id)
            if any(e.id == name and e.message.text != prompt.text for e in window.system + window.tail):
                self._write(Reduction(id="", message_id=name, reducer="replaced", text=prompt.text))

    def correct(self, text: str, *, inserted: bool = False) -> str:
        """The user states a correction outright. It becomes a message of theirs."""
        if not isinstance(text, str) or not text.strip():
            raise InvalidInput("a correction needs some text")
        said = Message(id="", role="user", origin="human", blocks=(Text(text),))
        (stored,) = self.append([said], Correction(id="", text=text), inserted=inserted)
        self.sync()
        return ids.message_id(self.id, stored.id)

    def record(self, events: Sequence[Event], new_at: int | None = None) -> int:
        """Log those of a transcript's next events that the log lacks, and return how many.

        If the log is still at the offset `new_at`, it lacks them all, which spares reading it.
        """
        if self.ignored:
            return 0
        journal, count, written = self._journal, 0, list[Event]()
        self.inheritance.note(events)
        with journal.turn():
            observed = list(journal.state().timeline.observed.values())
            for event in events:
                if isinstance(event, SessionStarted):
                    self.start = self.start if journal.offset else event
                    continue
                if new := journal.offset == new_at or not journal.has(event.id):
                    written.append(event)
                    count += 1
                if isinstance(event, Message):
                    held = list(self.ahead.overtaken_by(event, self.id))
                    written += held or (reset_in(event, observed) if new else [])
            self._write(*written)
            self._enter_task(journal.state().timeline.task)
        if events:
            self._preview = None
        if last := next((event for event in reversed(written) if isinstance(event, Node)), None):
            self._in_task = True
            self._sync_after(last)
            if self.stored:
                self.log.store.note(self.start.host, "recorded")
        return count

    def end_task(self, reason: Literal["new", "reset", "close"]) -> None:
        with self._turn():
            if not self._journal.offset:
                return
            self._journal.append(Boundary(id="", after=self._journal.head, reason=reason))
        self.sync()
        self._in_task = False
        self._enter_task(self._task + 1)

    def sync(self) -> None:
        """Everything logged so far is on disk."""
        self._journal.sync()

    def save(self, unless_within: int = 0) -> None:
        """Leave a snapshot, from which the next process resumes, unless one is within so many events."""
        with self._journal.turn():
            self._journal.save(unless_within)

    def close(self) -> None:
        if self._in_task:
            self.end_task("close")
        self.save()
        self.sync()

    # What the model is sent

    def context(self, room: int | None = None, prompt: str | None = None) -> list[Shown]:
        """What to send, within the host's `room`, and up to the `prompt` if the host adds that itself."""
        self._room = room or self._room
        offers, now = ([], None) if prompt is None else (self.offer(prompt), time.time_ns() // 1_000_000)
        inherited = self.inheritance.shown(self.settings, self.budget)
        with self._turn():
            state = self._prepare(
                max(self.budget - total(inherited), MIN_BUDGET), coach=prompt is None, now=now
            )
            shown, dense = inherited + state.context(), surplus_in(state.window)
            if self._preview and self._preview.timeline.task != state.window.task:
                over = [entry.message for entry in state.window.offers + state.window.tail if entry.is_offer]
                shown = [item for item in shown if item[0] not in over]
        said = [Message(id=o.type, role="user", origin="evolve", blocks=(Text(o.text),)) for o in offers]
        shown += [(message, size(message)) for message in said]
        self._estimate = total(shown) + dense + self.overhead + tokens(prompt or "") + surplus(prompt or "")
        return shown

    def compact(self, room: int | None = None) -> tuple[int, int]:
        """Cut now, by asking for less than the context holds. Returns its size before and after."""
        self._room = room or self._room
        with self._journal.turn():
            shown = self._journal.state().context()
            before, system = total(shown), total(item for item in shown if item[0].role == "system")
            if before - system >= _WORTH_COMPACTING:
                budget = min(self.budget, system + int(0.8 * (before - system)))
                self._prepare(budget, coach=False, patient=False)
            return before, total(self._journal.state().context())

    def summarise(self) -> None:
        """For a host that owns the context. Its model saw no clips and no notes, so none is logged."""

        def unshown(state: SessionState) -> Iterator[Event]:
            for event in state.fit(self.settings, reducer=keep_whole):
                if isinstance(event, Reread):
                    continue
                if isinstance(event, Reduction):
                    return  # the latest step is too large, and can be summarised once another follows it
                yield structs.replace(event, notes="") if isinstance(event, Cut) else event

        with self._journal.turn():
            self._journal.decide(unshown(self._journal.state()))

    def recall(self, name: str, arguments: Mapping[str, Any] | str) -> str:
        from evolve.recall.parameters import Remember
        from evolve.recall.tools import Recall

        wider = self.settings.recall_other_projects, self.settings.recall_other_agents
        with self._turn():
            reach = Reach(self.id, self.start.project, self._chat, False, *wider)
        history = self._memory.history()

        def remember(given: Remember) -> str:
            from evolve.session import remembering

            if not self.stored:
                raise InvalidInput("this session is not stored, so nothing of it can be remembered")
            pending = "\n".join(s.stand_in.text for s in self.ahead.steps if s.stand_in.origin == "human")
            answer = remembering.remember(
                self.log, history, self.settings, reach, self.audience(), given, pending
            )
            self._memory.publish()
            return answer

        return Recall(history, reach, self.settings, self._memory.model, remember).call(name, arguments)

    def audience(self) -> Audience:
        with self._turn():
            chat = self._chat
        return Audiences(self._memory.lessons(self.start.project).chats).of(self.id, chat)

    # What a host tells before its transcript has it

    def observe(self, call_id: str, text: str | None, exit_code: int | None) -> None:
        """Save what the transcript will lack of a result that it does not have yet."""
        if self.stored:
            with self._journal.turn():
                self._observe(self._observation(call_id), text, exit_code)

    def offer(self, prompt: str) -> list[Injection]:
        """Skills and experiences for a prompt that the transcript does not have yet."""
        self.ahead, self._preview, self._prompt = Lookahead(), None, prompt
        briefed = self.start.relation == "subagent"
        spoken = [piece for piece in content.prompt([Text(prompt)]) if piece.origin == "human"]
        if self.ignored or briefed or not spoken:
            return []
        with self._journal.turn():
            preview = self._previewed()
            step = self.ahead.expect(structs.replace(spoken[0], at=time.time_ns() // 1_000_000))
            self._enter_task(preview.add(step.stand_in, self.settings).task)
            return self._advise(step)

    def screen(
        self, call: ToolCall, result: Message, reducer: Reducer | None = None, *, rewrites: bool = True
    ) -> tuple[str | None, list[Injection]]:
        """A result that the transcript does not have yet: a shorter form of it, and any reset.

        `rewrites` is off for a host that shows a reset beside the result, and not in it.
        """
        settings = self.settings
        if self.ignored:
            return None, []
        with self._journal.turn():
            preview, seen = self._previewed(), self._observation(call.call_id)
            if not preview.timeline.is_open(call.call_id):
                preview.add(self.ahead.expect(content.reply((call,))[0]).stand_in, settings)
            step = self.ahead.expect(result)
            moment = preview.add(step.stand_in, settings)
            entry = Entry(seen.id, moment.seq, result, size(result), answer=answer_of(moment))
            window = self._journal.state().window
            entry.request = request_after(window.request, self._prompt)
            hidden = window.working.hidden, self.ahead.hidden
            reducer = reducer if reducer and self.stored else self._reducer
            step.decisions += judge(entry, hidden, structs.replace(settings, budget=self.budget), reducer)
            reduction = next((event for event in step.decisions if isinstance(event, Reduction)), None)
            if reduction:
                self.ahead.hidden.hide([entry], f"reduction:{reduction.reducer}")
            self.ahead.hidden.show(reduction.text if reduction else result.text)
            resets = self._advise(step)
            changed = reduction or (rewrites and resets)  # the host may store the result as it is shown
            self._observe(seen, *((result.text, result.exit_code) if changed else (None, None)))
        return reduction.text if reduction else None, resets

    def after_prompt(self, prompt: str) -> list[Injection]:
        """As `offer`, for a host whose transcript may or may not have the prompt."""
        recorded = prompt and self.state().coach.request == prompt and not self.ahead.steps
        return self.advise_late() if recorded else self.offer(prompt)

    def after_call(
        self, call: ToolCall, result: Message, reducer: Reducer | None = None
    ) -> tuple[str | None, list[Injection]]:
        """As `screen`, for a host whose transcript may or may not have the result."""
        with self._journal.turn():
            timeline, ahead = self._journal.state().timeline, self.ahead
            answered = timeline.results_for(call.call_id)
            past_prompt = answered or ahead.names or timeline.is_open(call.call_id)
            if past_prompt and (decided := ahead.give_up_prompt()) is not None:
                self._preview = None
                self._write(*decided)
        if answered or ahead.results(call.call_id):
            return None, self.advise_late()
        return self.screen(call, result, reducer, rewrites=False)

    def advise_late(self) -> list[Injection]:
        """When the transcript was there before the hook."""
        with self._journal.turn():
            late = Expected(Message(id="", role="user", origin="evolve"))
            injections = self._advise(late)
            if self.ahead.steps:
                self.ahead.steps[-1].decisions += late.decisions
            else:
                self._write(*late.decisions)
        return injections

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """A turn of the journal, in a session that another handle may have begun since the last one."""
        with self._journal.turn():
            if not self._begun and self._journal.offset and (stored := self._journal.state().start):
                for field, named in self._insists_on.items():
                    if named and named != (owner := getattr(stored, field)):
                        raise InvalidInput(
                            f"session {self.id!r} was started with {field}={owner!r}, and cannot be resumed "
                            f"with {field}={named!r}. Give this one an id of its own"
                        )
                self.start, self._begun = stored, True
            yield

    def _enter_task(self, task: int) -> None:
        if task > self._task:
            self._task = task
            self._memory.task_ended(self.id)

    def _sync_after(self, last: Node) -> None:
        if isinstance(last, Message) and last.role == "assistant" and not last.calls:  # the turn is over
            self.sync()

    # The rest is for use inside a turn of the journal.

    def _latest_response(self) -> str | None:
        """If nothing has followed it."""
        state = self._journal.state()
        is_last = state.window.tail and state.window.tail[-1].message.role == "assistant"
        return state.timeline.response if is_last else None

    @property
    def _chat(self) -> Chat:
        state = self._journal.state()
        return state.chat if state.start else Chat().after(self.start)

    @property
    def _reducer(self) -> Reducer:
        """Unless the session is stored, nothing could bring back what a reducer left out."""
        return self._chosen_reducer if self.stored else keep_whole

    def _write(self, *events: Event) -> None:
        """A session in which nothing happens is not stored."""
        if events:
            events = without_forgotten(self.log, self.id, self._journal, tuple(map(self._estimated, events)))
            self._journal.append(*([] if self._journal.offset else [self.start]), *events)

    def _estimated(self, event: Event) -> Event:
        if isinstance(event, Usage) and self._estimate:
            event, self._estimate = structs.replace(event, estimate=self._estimate), None
        return event

    def _prepare(
        self, budget: int, *, coach: bool, patient: bool = True, now: int | None = None
    ) -> SessionState:
        """Log what the next request needs."""
        state, settings = self._journal.state(), structs.replace(self.settings, budget=budget)

        def decisions() -> Iterator[Event]:
            yield from state.coach.withdraw(lambda: withdrawn(self.log.store, self.start.project))
            yield from self._advice(state.coach) if coach else ()
            yield from self.narrator.fit(state, settings, self._reducer, patient=patient, now=now)

        self._enter_task(state.timeline.task)
        if not self.ignored:
            self._journal.decide(decisions())
        return self._journal.state()

    def _advice(self, coach: Coach) -> Iterator[Event]:
        """Skills, experiences and a reset. The coach must be given each event before the next is taken."""
        lessons = cache(lambda: self._memory.lessons(self.start.project))
        yield from coach.route(self.settings, lambda: lessons().skills)
        reader = self.settings, self.id, self._chat, coach.opened
        yield from coach.advise(self.settings, lambda: lessons().on_offer(*reader))

    def _advise(self, step: Expected) -> list[Injection]:
        preview = self._previewed()
        for event in self._advice(preview.coach):
            preview.add(event, self.settings)
            step.decisions.append(event)
        return [event for event in step.decisions if isinstance(event, Injection)]

    def _previewed(self) -> Preview:
        if not self._preview:
            state = self._journal.state()
            start = None if state.start else self.start
            self._preview = self.ahead.preview(Preview(state.timeline, state.coach), start, self.settings)
        return self._preview

    def _observation(self, call_id: str) -> Observation:
        """Its id is one that recall opens, since the result has none until the host records it."""
        earlier = self._journal.state().timeline.results_for(call_id) + self.ahead.results(call_id)
        name = ids.message_id(self.id, f"@{self._journal.offset} observed")
        return Observation(id=name, call_id=call_id, occurrence=earlier)

    def _observe(self, seen: Observation, text: str | None, exit_code: int | None) -> None:
        """An empty one is logged only to displace that of a result which never came and had the same id."""
        if text is not None or exit_code is not None or self._journal.state().timeline.awaits(seen):
            self._write(structs.replace(seen, text=text, exit_code=exit_code))
        if text is not None:
            self._journal.sync()
