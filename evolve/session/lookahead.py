"""The part of a turn that hooks have seen and the host's transcript does not have yet.

Advice is due at once, so it is drawn from stand-ins for those messages. It is logged when the real ones
arrive, each piece behind its message, and the log then reads as if there had been no delay.
"""

from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Struct, field, structs

from evolve import ids
from evolve.context.rereads import Hidden
from evolve.events import Event, Injection, Message, Observation, Reduction, Reread, SessionStarted
from evolve.folds.timeline import Moment, Timeline
from evolve.learning.coach import RESET_OPENING, Coach
from evolve.settings import Settings


class Preview(Struct):
    """A copy of the fold, less the window, that runs on ahead of the log."""

    timeline: Timeline
    coach: Coach

    def add(self, event: Event, settings: Settings) -> Moment:
        moment = self.timeline.add(event)
        self.coach.add(moment, settings)
        return moment


class Expected(Struct):
    stand_in: Message
    decisions: list[Event] = []


class Lookahead(Struct):
    steps: list[Expected] = []
    names: dict[str, str] = {}
    """The real id of each stand-in that has been overtaken."""
    hidden: Hidden = field(default_factory=Hidden)
    """What was cut from this turn's results."""

    def preview(self, logged: Preview, start: SessionStarted | None, settings: Settings) -> Preview:
        """A copy of the logged fold, taken on through the stand-ins, and the `start` if the log lacks it."""
        preview = msgspec.msgpack.decode(msgspec.msgpack.encode(logged), type=Preview)
        if start:
            preview.add(start, settings)
        for step in self.steps:
            for event in (step.stand_in, *step.decisions):
                preview.add(event, settings)
        return preview

    def expect(self, message: Message) -> Expected:
        self.steps.append(Expected(structs.replace(message, id=f"?{len(self.steps) + len(self.names)}")))
        return self.steps[-1]

    def results(self, call_id: str) -> int:
        return sum(step.stand_in.call_id == call_id for step in self.steps)

    def give_up_prompt(self) -> list[Event] | None:
        """What was decided on a prompt that the transcript has passed without a message that counts."""
        if not self.steps or self.steps[0].stand_in.origin != "human":
            return None
        step = self.steps.pop(0)
        self.names[step.stand_in.id] = step.stand_in.id
        return step.decisions

    def overtaken_by(self, message: Message, session: str) -> Iterator[Event]:
        """What was decided on the stand-ins for this real message."""
        wanted = _marks(message)
        for step in list(self.steps):
            if (mark := _marks(step.stand_in)[0]) in wanted:
                wanted.remove(mark)
                self.steps.remove(step)
                self.names[step.stand_in.id] = message.id
                yield from (self._renamed(event, message, session) for event in step.decisions)

    def _renamed(self, event: Event, message: Message, session: str) -> Event:
        if isinstance(event, Reduction | Reread):
            return structs.replace(event, message_id=ids.message_id(session, message.id))
        if isinstance(event, Injection):
            sources = [self.names.get(source, source) for source in event.sources]
            return structs.replace(event, sources=tuple(name for name in sources if name[0] != "?"))
        return event


def reset_in(result: Message, observed: Sequence[Observation]) -> list[Event]:
    """The reset that an engine, since killed, put at the end of a result. Never one that the tool wrote."""
    originals = [seen.text for seen in observed if seen.call_id == result.call_id and seen.text is not None]
    if not originals or any(RESET_OPENING in text for text in originals):
        return []
    _, opening, rest = result.text.partition(RESET_OPENING)
    return [Injection(id="", type="reset", text=opening + rest)] if opening else []


def _marks(message: Message) -> list[tuple[str, str | None]]:
    """What a stand-in and its message have in common."""
    if message.aside:
        return []
    if message.role == "tool":
        return [("result", message.call_id)]
    return [("prompt", None)] if message.origin == "human" else [("call", c.call_id) for c in message.calls]
