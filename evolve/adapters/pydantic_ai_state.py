"""pydantic-ai keeps state, such as loaded tools, among a history's parts, and adds to earlier requests.

It is taken from the framework's own list each time, so that no cut can lose it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pydantic_ai.messages import ModelMessage, ModelRequest

from evolve.adapters.pydantic_ai_messages import is_spoken


def with_state(context: Sequence[ModelMessage], history: Sequence[ModelMessage]) -> list[ModelMessage]:
    """Both end with the same steps, so a part stays as many responses from the end, or goes to the front."""
    sent, places = list(context), {later: place for place, later, _ in _requests(context)}
    for _, later, request in _requests(history):
        state = [part for part in request.parts if not is_spoken(part)]
        place = places.get(later, 0)
        if state and isinstance(own := sent[place], ModelRequest):
            sent[place] = replace(own, parts=[*own.parts, *state])
    return sent


def _requests(messages: Sequence[ModelMessage]) -> Iterator[tuple[int, int, ModelRequest]]:
    """Each with its place, and the number of responses after it."""
    later = sum(message.kind == "response" for message in messages)
    for place, message in enumerate(messages):
        if isinstance(message, ModelRequest):
            yield place, later, message
        else:
            later -= 1
