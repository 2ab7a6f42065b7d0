"""A run request by request, measured from its log or its recording."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from evolve.bench.measures import Meter
from evolve.bench.replay.policies import Compressed, Policy, Uncompressed
from evolve.bench.replay.recording import Finder, Recording, cold_requests
from evolve.bench.report import Compression
from evolve.context.assembly import total
from evolve.context.window import Window
from evolve.events import Cut, Event, Message, Reduction
from evolve.session.state import SessionState
from evolve.settings import Settings
from evolve.tokens import size


class Request(Struct, frozen=True):
    tokens: int
    cost: float
    output: int
    tools: list[str]
    """Those that the response called."""


def _request(meter: Meter, context: Sequence[Message], response: Message, *, cold: bool = False) -> Request:
    return Request(*meter.send(context, cold=cold), size(response), [call.tool for call in response.calls])


def of_live(session: str, events: Sequence[Event], turns: int, settings: Settings) -> Iterator[Request]:
    """The model's responses are the last `turns` of the log. Any before them came with the scenario."""
    responses = [event for event in events if isinstance(event, Message) and event.role == "assistant"]
    own = {response.id for response in responses[len(responses) - turns :]}
    state, meter = SessionState(Window(session)), Meter(settings.prices, Finder(()))
    for event in events:
        if isinstance(event, Message) and event.id in own:
            yield _request(meter, [message for message, _ in state.context()], event)
        state.add(event, settings)


def compressions(
    session: str, events: Sequence[Event], given: int, settings: Settings
) -> Iterator[Compression]:
    """The first `given` messages came with the scenario."""
    state, messages, request = SessionState(Window(session)), 0, 1
    for event in events:
        if not isinstance(event, Reduction | Cut):
            messages += isinstance(event, Message)
            request += isinstance(event, Message) and event.role == "assistant" and messages > given
            state.add(event, settings)
            continue
        before, what = total(state.context()), _subject(event, state.window)
        state.add(event, settings)
        by = event.reducer if isinstance(event, Reduction) else "summaries"
        yield Compression(request, what, by, before, total(state.context()))


def _subject(event: Reduction | Cut, window: Window) -> str:
    if isinstance(event, Cut):
        return f"{len(window.sources):,} messages"
    answer = next((entry.answer for entry in window.tail if entry.id == event.message_id), None)
    return f"a result of {answer.tool[:40]}" if answer else "a message"


def of_replay(recorded: Recording, arm: str, settings: Settings) -> Iterator[Request]:
    policy: Policy = (Compressed if arm == "on" else Uncompressed)(recorded.session_id, settings)
    meter, cold = Meter(settings.prices, Finder(())), cold_requests(recorded, settings)
    for place, event in enumerate(recorded.events):
        if isinstance(event, Message) and place in recorded.needs:
            yield _request(meter, policy.context(), event, cold=place in cold)
        policy.add(event)
