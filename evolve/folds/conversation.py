"""A session's messages as a list, for whoever wants all of them at once."""

from collections.abc import Sequence

from evolve.events import Event, Message
from evolve.folds.order import arrange
from evolve.folds.timeline import Timeline, joined


def conversation(arrived: Sequence[Event], *, everything: bool = False) -> list[Message]:
    """In order, each response whole. With `everything`, asides and abandoned branches too."""
    arranged, timeline = arrange(arrived), Timeline()
    messages: list[Message] = []
    for event in arranged.events:
        moment = timeline.add(event)
        if isinstance(moment.event, Message):
            if moment.continues:
                messages[moment.seq] = joined(messages[moment.seq], moment.event)
            else:
                messages.append(moment.event)
    return [m for m in messages if everything or not (m.aside or m.id in arranged.abandoned)]
