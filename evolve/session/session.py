"""A session whose messages a host writes. evolve follows its transcript, and advises."""

import time
from collections.abc import Sequence

from msgspec import structs

from evolve import ids
from evolve.context.assembly import Shown, total
from evolve.context.compaction import result_limit
from evolve.context.entries import Entry, answer_of
from evolve.errors import InvalidInput
from evolve.events import (
    Correction,
    Event,
    Injection,
    Message,
    Observation,
    SessionStarted,
    Text,
    ToolCall,
)
from evolve.folds.order import INSERTED, Node
from evolve.formats import content
from evolve.session.driver import Driver
from evolve.session.inheritance import Inheritance
from evolve.session.lookahead import Ahead, Preview, Step, reset_in
from evolve.settings import MIN_BUDGET
from evolve.store import heartbeats
from evolve.tokens import size

_OF_HOSTS_ROOM = 0.75
"""The rest is for the turn under way, and for providers that count more tokens than the ruler does."""
_WORTH_COMPACTING = 1000


class HostSession:
    def __init__(
        self, driver: Driver, ahead: Ahead | None = None, inheritance: Inheritance | None = None
    ) -> None:
        self.driver, self.ahead = driver, ahead or Ahead()
        self._inheritance = inheritance or Inheritance(driver.start, ())
        self._journal = driver.journal
        self._preview: Preview | None = None
        self.budget = driver.settings.budget
        self._in_task = False

    def record(self, events: Sequence[Event], new_at: int | None = None) -> int:
        """Store those of the transcript's next events that the log lacks, and return how many.

        If the log is still at the offset `new_at`, it lacks them all, which spares reading it.
        """
        driver, journal = self.driver, self._journal
        if driver.ignored:
            return 0
        count, written = 0, list[Event]()
        self._inheritance.note(events)
        with journal.turn():
            observed = list(journal.live().timeline.observed.values())
            for event in events:
                if isinstance(event, SessionStarted):
                    driver.start = driver.start if journal.offset else event
                    continue
                if new := journal.offset == new_at or not journal.has(event.id):
                    written.append(event)
                    count += 1
                if isinstance(event, Message):
                    held = list(self.ahead.overtaken_by(event, driver.id))
                    written += held or (reset_in(event, observed) if new else [])
            self._append(*written)
            driver.enter_task(journal.live().timeline.task)
        if events:
            self._preview = None
        last = next((event for event in reversed(written) if isinstance(event, Node)), None)
        self._in_task |= last is not None
        if isinstance(last, Message) and last.role == "assistant" and not last.calls:  # the turn is over
            journal.sync()
        if last and driver.stored:
            heartbeats.beat(driver.store.log.home, driver.start.host, "recorded")
        return count

    def observe(self, call_id: str, text: str | None, exit_code: int | None) -> None:
        """Save what the transcript will lack of a result that it does not have yet."""
        if self.driver.stored:
            with self._journal.turn():
                self._observe(self._observation(call_id), text, exit_code)

    def offer(self, prompt: str) -> list[Injection]:
        """Skills and experiences for a prompt that the transcript does not have yet."""
        self.ahead, self._preview = Ahead(), None
        briefed = self.driver.start.relation == "subagent"
        spoken = [piece for piece in content.prompt([Text(prompt)]) if piece.origin == "human"]
        if self.driver.ignored or briefed or not spoken:
            return []
        with self._journal.turn():
            preview = self._previewed()
            step = self.ahead.expect(structs.replace(spoken[0], at=time.time_ns() // 1_000_000))
            self.driver.enter_task(preview.add(step.stand_in, self.driver.settings).task)
            return self._advise(step)

    def screen(
        self, call: ToolCall, result: Message, *, rewrites: bool = True
    ) -> tuple[str | None, list[Injection]]:
        """A result that the transcript does not have yet: a shorter form of it, and any reset.

        `rewrites` is off for a host that shows a reset beside the result, and stores the result untouched.
        """
        driver, settings = self.driver, self.driver.settings
        if driver.ignored:
            return None, []
        with self._journal.turn():
            preview, seen = self._previewed(), self._observation(call.call_id)
            if all(open.call_id != call.call_id for open in preview.timeline.open_calls):
                preview.add(self.ahead.expect(content.reply((call,))[0]).stand_in, settings)
            step = self.ahead.expect(result)
            moment = preview.add(step.stand_in, settings)
            entry = Entry(seen.id, moment.seq, result, size(result), answer=answer_of(moment))
            reduction = driver.reducer(entry, result_limit(self.budget), self.budget // 4)
            step.decisions += [reduction] if reduction else []
            resets = self._advise(step)
            changed = rewrites and (reduction or resets)  # the host may store the result as it is shown
            self._observe(seen, *((result.text, result.exit_code) if changed else (None, None)))
        return reduction.text if reduction else None, resets

    def advise(self) -> list[Injection]:
        """In place of `offer` or `screen`, when the transcript was there before the hook."""
        with self._journal.turn():
            late = Step(Message(id="", role="user", origin="evolve"))
            injections = self._advise(late)
            if self.ahead.steps:
                self.ahead.steps[-1].decisions += late.decisions
            else:
                self._append(*late.decisions)
        return injections

    def pass_prompt(self) -> None:
        """The transcript is past the prompt. If it had it in no form that counts, log what was offered."""
        if self.ahead.steps and self.ahead.steps[0].stand_in.origin == "human":
            step, self._preview = self.ahead.steps.pop(0), None
            self.ahead.names[step.stand_in.id] = step.stand_in.id
            with self._journal.turn():
                self._append(*step.decisions)

    def context(self, room: int | None, prompt: str | None) -> tuple[list[Shown], bool]:
        """What to send, up to the `prompt` if there is one, and whether narratives are due."""
        self._limit(room)
        offers = [] if prompt is None else self.offer(prompt)
        inherited = self._inheritance.shown(self.driver.settings, self.budget)
        with self._journal.turn():
            due = self.driver.prepare(max(self.budget - total(inherited), MIN_BUDGET), coach=prompt is None)
            live = self._journal.live()
            shown = inherited + live.context()
            if self._preview and self._preview.timeline.task != live.window.task:
                over = [entry.message for entry in live.window.offers + live.window.tail if entry.is_offer]
                shown = [item for item in shown if item[0] not in over]
        said = [Message(id=o.type, role="user", origin="evolve", blocks=(Text(o.text),)) for o in offers]
        return shown + [(message, size(message)) for message in said], due

    def compact(self, room: int | None = None) -> tuple[int, int]:
        """Cut now, by asking for less than the context holds. Returns its size before and after."""
        self._limit(room)
        with self._journal.turn():
            shown = self._journal.live().context()
            before, system = total(shown), total(item for item in shown if item[0].role == "system")
            if before - system >= _WORTH_COMPACTING:
                budget = min(self.budget, system + int(0.8 * (before - system)))
                self.driver.prepare(budget, coach=False, patient=False)
            return before, total(self._journal.live().context())

    def correct(self, text: str) -> None:
        """The user states a correction outside the conversation. It becomes a message of theirs."""
        if not text.strip():
            raise InvalidInput("a correction needs some text")
        with self._journal.turn():
            name, head = f"{INSERTED}{self._journal.offset}", self._journal.head
            said = Message(id=name, after=head, role="user", origin="human", blocks=(Text(text),))
            self._append(said, Correction(id="", text=text))
        self._in_task, self._preview = True, None
        self._journal.sync()

    def close(self) -> None:
        if self._in_task:
            self.driver.end_task("close")
        self._in_task = False
        with self._journal.turn():
            self._journal.save()
        self._journal.sync()

    def _limit(self, room: int | None) -> None:
        if room:
            self.budget = max(min(self.driver.settings.budget, int(_OF_HOSTS_ROOM * room)), MIN_BUDGET)

    def _append(self, *events: Event) -> None:
        """A session in which nothing happens is not stored."""
        if events:
            self._journal.append(*([] if self._journal.offset else [self.driver.start]), *events)

    def _previewed(self) -> Preview:
        driver = self.driver
        self._preview = self._preview or self.ahead.preview(
            self._journal.live(), driver.start, driver.settings
        )
        return self._preview

    def _advise(self, step: Step) -> list[Injection]:
        preview = self._previewed()
        for event in self.driver.advice(preview.coach):
            preview.add(event, self.driver.settings)
            step.decisions.append(event)
        return [event for event in step.decisions if isinstance(event, Injection)]

    def _observation(self, call_id: str) -> Observation:
        """Its id is one that recall opens, since the result has none until the host records it."""
        earlier = self._journal.live().timeline.results_for(call_id) + self.ahead.results(call_id)
        name = ids.message_id(self.driver.id, f"@{self._journal.offset} observed")
        return Observation(id=name, call_id=call_id, occurrence=earlier)

    def _observe(self, seen: Observation, text: str | None, exit_code: int | None) -> None:
        """An empty one is logged only to displace that of a result which never came and had the same id."""
        if text is not None or exit_code is not None or self._journal.live().timeline.awaits(seen):
            self._append(structs.replace(seen, text=text, exit_code=exit_code))
        if text is not None:
            self._journal.sync()
