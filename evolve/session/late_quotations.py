"""A result is recorded after the agent got it, and what it quotes may have been forgotten in between."""

from msgspec import structs

from evolve import regex
from evolve.events import Event, Message, Observation, ToolCall
from evolve.folds.actions import readable
from evolve.log.log import Log
from evolve.session.journal import Journal

_MAY_QUOTE = regex.lazy(r"_[0-9a-f]{14}|evolve|# `")


def without_forgotten(
    log: Log, session: str, journal: Journal, events: tuple[Event, ...]
) -> tuple[Event, ...]:
    """For use inside a turn. It is on every result's way, so the cheapest tests come first."""
    results = [e for e in events if isinstance(e, Observation) or (isinstance(e, Message) and e.call_id)]
    if not (results and journal.stored and log.tombstones.files("marks")):
        return events
    calls = tuple(ToolCall(c.call_id, c.tool, c.arguments) for c in journal.state().timeline.open_calls)
    asked = Message(id="", role="assistant", origin="model", blocks=calls)
    texts = (
        readable(e) if isinstance(e, Message) else e.text
        for e in (asked, *events)
        if isinstance(e, Message | Observation)
    )
    if not any(_MAY_QUOTE.search(text or "") for text in texts):
        return events
    from evolve.upkeep.forgetting import quotations

    marks = log.tombstones.marks()
    if not any(quotations.may_quote(event, marks) for event in (asked, *events)):
        return events
    named = [structs.replace(event, id=event.id or f"@new {n}") for n, event in enumerate(events)]
    edits = quotations.erased(session, [*log.read(session), *named], marks)
    return tuple(structs.replace(edits.get(new.id, e), id=e.id) for new, e in zip(named, events, strict=True))
