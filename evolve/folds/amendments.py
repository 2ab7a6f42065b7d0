"""A session's events as its amendments have them."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec import structs

from evolve.events import Amendment, Boundary, Event, Message, Unknown

_Event = TypeVar("_Event", bound=Event)
_CHANGES = [
    name for name in Amendment.__struct_fields__ if name not in ("id", "at", "behind", "target", "void")
]


def record_of(event_id: str) -> str:
    """The id of the host's record that an event is a piece of."""
    return event_id.partition("/")[0]


def changed(event: _Event, amendment: Amendment) -> _Event:
    changes = {
        name: value
        for name in _CHANGES
        if (value := getattr(amendment, name)) is not None and getattr(event, name, value) != value
    }
    return structs.replace(event, **changes) if changes else event


def amended(events: Sequence[Event]) -> Sequence[Event]:
    """Each keeps its place. One that is void becomes an `Unknown`, which every fold passes over."""
    if Amendment not in map(type, events):
        return events
    amendments = [event for event in events if isinstance(event, Amendment)]
    void = {amendment.target for amendment in amendments if amendment.void}
    found, places = list(events), {event.id: place for place, event in enumerate(events)}
    for amendment in amendments:
        if (place := places.get(amendment.target)) is not None:
            found[place] = changed(found[place], amendment)
    bypass: dict[str, str | None] = {}
    for place, event in enumerate(found):
        if isinstance(event, Message | Boundary) and event.after in bypass:
            found[place] = event = structs.replace(event, after=bypass[event.after])
        if record_of(event.id) in void and not isinstance(event, Amendment | Unknown):
            found[place] = Unknown(id=event.id, at=event.at)
            if isinstance(event, Message | Boundary):
                bypass[event.id] = event.after
    return found
