"""What the person and the agent said to each other, and how a summary shows it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, zip_longest
from typing import Literal

from msgspec import Struct

from evolve.context.entries import Entry
from evolve.context.quoting import inert, wrap
from evolve.events import ToolCall
from evolve.folds.actions import is_question, parse_arguments
from evolve.formats import fields
from evolve.formats.authors import answers_in
from evolve.tokens import head, shorten

GAP = "[…]"
_LONGEST = 16_000
"""Tokens of one message. More is something pasted."""
_PASSING = 500
"""Characters. A longer text before a call is an explanation or a plan."""

Speaker = Literal["user", "brief", "agent", "report"]
"""A `brief` is the task that a subagent or a harness' agent was given. A `report` is a subagent's answer."""


class Remark(Struct, frozen=True, array_like=True, gc=False):
    id: str
    speaker: Speaker
    text: str
    whole: bool = True
    in_passing: bool = False
    """The agent said it between calls."""
    name: str = ""
    """Of a sender in a group, or of a subagent's task."""

    @property
    def instructs(self) -> bool:
        return self.speaker in ("user", "brief")


def remarks_in(entries: Sequence[Entry]) -> Iterator[Remark]:
    for entry, following in zip_longest(entries, entries[1:]):
        message = entry.whole
        if message.origin == "human":
            yield from _remark(entry, "user", name=(message.sender and message.sender.name) or "")
        elif message.origin == "model":
            calls = message.calls
            asked = list(_questions(calls)) if calls else []
            in_passing = bool(calls) and not asked and len(message.text) <= _PASSING
            yield from _remark(entry, "agent", *asked, in_passing=in_passing)
        elif message.origin == "tool" and entry.answer and entry.answer.task and not entry.answer.failed:
            yield from _remark(entry, "report", name=shorten(entry.answer.task, 15))
        elif entry.answer and is_question(entry.answer.tool) and not entry.answer.failed:
            # A host's transcript has the answer as a message of its own, and the Python API does not.
            if not (following and following.whole.interjected):
                yield from _answer(entry)
        elif entry.opens:
            yield from _remark(entry, "brief")


def _answer(result: Entry) -> Iterator[Remark]:
    """What is not in a host's form for answers may be the tool's own notice."""
    if answer := "\n".join(answers_in(result.whole)).strip():
        yield Remark(result.id, "user", head(answer, _LONGEST))
    else:
        yield from _remark(result, "report", name="ask the user")


def _questions(calls: Iterable[ToolCall]) -> Iterator[str]:
    """Those that it puts to the person through a tool."""
    for given in (parse_arguments(call.arguments) for call in calls if is_question(call.tool)):
        listed = given.get("questions")
        for item in listed if isinstance(listed, list) else [given]:
            yield fields.text(fields.table(item).get("question")) or ""


def _remark(
    entry: Entry, speaker: Speaker, *more: str, in_passing: bool = False, name: str = ""
) -> Iterator[Remark]:
    if text := "\n".join([entry.whole.text, *more]).strip():
        start = head(text, _LONGEST)
        yield Remark(
            entry.id, speaker, start if start == text else f"{start} {GAP}", start == text, in_passing, name
        )


def shown(remarks: Sequence[Remark]) -> Iterator[str]:
    """What is not whole names its message. What the agent said in passing goes without."""
    for _, group in groupby(remarks, lambda remark: remark.in_passing or remark.id):
        first, *_ = run = list(group)
        about = {"from" if first.speaker == "user" else "task": first.name} if first.name else {}
        about |= {} if first.whole or first.in_passing else {"rest": first.id}
        yield wrap(first.speaker, inert("\n".join(remark.text for remark in run)), **about)
