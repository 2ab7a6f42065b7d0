"""Finds what is new in a framework's list, which may hold the whole conversation, a part of it, or one run.

So it is read from its end, back to a reply that the session has. What stands before that does not matter.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from typing import TypeVar

from evolve.events import Message
from evolve.formats.dialects import Given
from evolve.session.syncing import Difference, Mirror, Outline, gist_of

Item = TypeVar("Item")

_DISTINCT = 40
"""Characters. A shorter reply, such as "Done.", is known only together with the request that it answers."""


def news(mirror: Mirror, history: Sequence[Item], read: Callable[[Item], Given]) -> Difference:
    """If the session has gone on in another way than the list, that is given up as a branch."""
    said = mirror.said
    at, rest = _meeting_point(said, history, read)
    end, parted, added = _end_of_step(said, at), False, list[Given]()
    for given in rest:
        new: list[Message] = []
        for piece in given.pieces:
            if not parted and any(_is_same(stored, piece) for stored in _repeatable(said[at:end])):
                continue
            if not parted and end < len(said) and _is_same(said[end], piece):
                at, end = end + 1, _end_of_step(said, end + 1)
                continue
            parted = parted or piece.origin in ("human", "model")
            new.append(piece)
        added += [given._replace(pieces=new)] if new else []
    return Difference(mirror.cut_back(end) if end < len(said) else None, added)


def last_results(mirror: Mirror, history: Sequence[Item], read: Callable[[Item], Given]) -> Difference:
    """Those that the list ends with, if the session lacks them."""
    listed = takewhile(lambda given: given.pieces[0].role == "tool", map(read, reversed(history)))
    answered = {s.call_id for s in takewhile(lambda s: s.role != "assistant", reversed(mirror.said))}
    return Difference(added=[given for given in listed if given.pieces[0].call_id not in answered][::-1])


def _meeting_point(
    said: Sequence[Outline], history: Sequence[Item], read: Callable[[Item], Given]
) -> tuple[int, list[Given]]:
    """A place in the session, and the part of the list that goes on from there."""
    rest: list[Given] = []
    replies: dict[str | None, list[int]] = {}
    for place, stored in enumerate(said):
        if stored.role == "assistant":
            replies.setdefault(stored.gist, []).append(place)
    for index in reversed(range(len(history))):
        given = read(history[index])
        for reply in (p for p in given.pieces if p.role == "assistant" and (p.text or p.calls)):
            places = replies.get(gist_of(reply), [])
            if places and not reply.calls and len(reply.text) < _DISTINCT:
                asked = next(_requests(history[:index], read), None)
                places = [place for place in places if asked in (None, _request_before(said, place))]
            if places:
                return places[-1] + 1, rest[::-1]
        rest.append(given)
    pieces = [piece for given in reversed(rest) for piece in given.pieces]
    return _start_of(pieces, said), rest[::-1]


def _start_of(pieces: Sequence[Message], said: Sequence[Outline]) -> int:
    """Of a list without a known reply: its request may be stored, if it failed or its reply was edited."""
    answered = any(piece.role == "assistant" for piece in pieces)
    in_request = False
    for place in reversed(range(len(said) if pieces else 0)):
        role = said[place].role
        if not role or (role == "assistant" and (in_request or not answered)):
            break
        if _is_same(said[place], pieces[0]):
            return place
        in_request = in_request or role == "user"
    return len(said)


def _requests(history: Sequence[Item], read: Callable[[Item], Given]) -> Iterator[str]:
    """Latest first."""
    for item in reversed(history):
        yield from (gist_of(piece) for piece in reversed(read(item).pieces) if piece.origin == "human")


def _request_before(said: Sequence[Outline], place: int) -> str | None:
    earlier = (said[n] for n in reversed(range(place)))
    return next((s.gist for s in earlier if s.role == "user" and s.opens_step and not s.optional), None)


def _end_of_step(said: Sequence[Outline], at: int) -> int:
    return next((n for n in range(at, len(said)) if said[n].opens_step and not said[n].optional), len(said))


def _repeatable(step: Sequence[Outline]) -> list[Outline]:
    """The list may hold a correction, unless the conversation has begun anew since."""
    ended = max((n for n, stored in enumerate(step) if not stored.role), default=0)
    return [stored for n, stored in enumerate(step) if n >= ended or not stored.optional]


def _is_same(stored: Outline, piece: Message) -> bool:
    """A call has one result, however the framework words it by now."""
    if stored.role != piece.role:
        return False
    return stored.call_id == piece.call_id if piece.role == "tool" else stored.gist in (None, gist_of(piece))
