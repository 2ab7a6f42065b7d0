"""The state of the task: the brief, what the user said yes to, and the plan."""

from collections.abc import Iterator, Sequence

from msgspec import Struct, field, structs

from evolve.context.dialogue import Remark, remarks_in, shown
from evolve.context.entries import Entry, answered
from evolve.context.plans import Plans
from evolve.context.quoting import inert
from evolve.context.thinning import is_users_line, size_of, thinned
from evolve.folds.assent import accepts, calls_off, objects, opens_with_yes, picked
from evolve.folds.statements import sentences
from evolve.tokens import shorten, tokens

_BRIEF = 60
"""Characters. Until the user has said so much and got an answer, the next message is part of the brief."""
_REPEATED = 120
"""Tokens. Of a longer text that the context has anyway, the state only says where it is."""


class Agreement(Struct, frozen=True, array_like=True):
    proposal: Remark
    yes: Remark
    turn: int
    objection: Remark | None = None
    """If the user's next message was one."""

    @property
    def remarks(self) -> list[Remark]:
        return [self.proposal, self.yes, *filter(None, [self.objection])]

    @property
    def title(self) -> str:
        is_plain = accepts(self.yes.text) and not self.objection
        return "A proposal that the user accepted" if is_plain else "A proposal, and the user's answer"


class TaskState(Struct):
    brief: list[Remark] = []
    agreed: list[Agreement] = []
    """The latest, maybe after one to a much larger proposal."""
    proposal: Remark | None = None
    plans: Plans = field(default_factory=Plans)

    turn: int = 0
    """How many messages the user has written."""
    answered: bool = False
    planned: int = 0
    listed: int = 0
    """The turns in which the written plan and the to-do list last changed."""

    def absorb(self, entries: Sequence[Entry]) -> None:
        calls = {result.id: asked for asked, result in answered(entries)}
        said = {remark.id: remark for remark in remarks_in(entries)}
        for entry in entries:
            written, source = self.plans.written, self.plans.source
            if entry.id in said:
                self._hear(said[entry.id])
            if entry.id in calls:
                self.plans.absorb(calls[entry.id], entry)
            self.planned = self.planned if self.plans.written is written else self.turn
            self.listed = self.listed if self.plans.source == source else self.turn

    def _hear(self, remark: Remark) -> None:
        if remark.speaker == "user":
            self.turn += 1
            self.plans.hear(remark.text)
        self.answered |= remark.speaker == "agent"
        is_open = not self.answered or sum(len(said.text) for said in self.brief) < _BRIEF
        if remark.speaker == "user" and self.proposal and _agrees(remark, self.proposal):
            # A yes to a commit or to a test run must not push out the design that they belong to.
            larger = [old for old in self.agreed if len(old.proposal.text) > 2 * len(self.proposal.text)]
            self.agreed = [*larger[:1], Agreement(self.proposal, remark, self.turn)]
        elif (
            is_users_line(remark)
            and self.agreed
            and self.agreed[-1].turn + 1 == self.turn
            and calls_off(remark.text)
        ):
            self.agreed[-1] = structs.replace(self.agreed[-1], objection=remark)
        elif remark.instructs and is_open and max(self.turn - 1, len(self.brief)) < 3:
            self.brief.append(remark)
        self.proposal = remark if remark.speaker == "agent" else None

    def _ago(self, turn: int) -> str:
        """What is old may well be done, or given up."""
        return f" ({self.turn - turn} of the user's messages ago)" if self.turn - turn > 1 else ""

    def lines(self, elsewhere: str, limit: int) -> list[str]:
        """In about `limit` tokens. `elsewhere` is the rest of the context."""
        todos = list(self._todos(limit // 3))
        parts = [("The opening brief:", self.brief)] if self.brief else []
        if self.plans.written:
            parts.append((f"The plan that was approved{self._ago(self.planned)}:", [self.plans.written]))
        parts += [(f"{old.title}{self._ago(old.turn)}:", old.remarks) for old in self.agreed]
        room, written = limit - tokens("\n".join(todos)), dict[int, list[str]]()

        def need(index: int) -> int:
            size = size_of(remarks := parts[index][1])
            return 0 if size > _REPEATED and all(inert(r.text) in elsewhere for r in remarks) else size

        # The small ones are whole, and the large ones share what is left.
        for left, index in zip(range(len(parts), 0, -1), sorted(range(len(parts)), key=need), strict=True):
            title, remarks = parts[index]
            if not need(index):
                starts = ", then ".join(f'"{shorten(remark.text, 15)}"' for remark in remarks)
                written[index] = [inert(f"{title} whole in this context, from {starts}")]
            elif body := list(shown(thinned(remarks, room // left - tokens(title)))):
                written[index] = [title, *body]
            room -= tokens("\n".join(written.get(index, ())))
        return [line for index in sorted(written) for line in written[index]] + todos

    def _todos(self, limit: int) -> Iterator[str]:
        """If they do not fit, the details go first, and then what is done."""
        todos = self.plans.todos.values()
        forms = (
            [f"- [{t.status}] {t.text}" + (f": {t.detail}" if t.detail and t.is_open else "") for t in todos],
            [f"- [{todo.status}] {todo.text}" for todo in todos],
            [f"- [{todo.status}] {shorten(todo.text, 30)}" for todo in todos if todo.is_open],
        )
        lines = next((form for form in forms if tokens("\n".join(form)) <= limit), forms[-1])
        while lines and tokens("\n".join(lines)) > limit:
            lines.pop()
        if lines:
            shown = f"{len(lines)} of its {len(todos)} items"
            yield f"The to-do list as of {self.plans.source}{self._ago(self.listed)}, with {shown}:"
            yield from map(inert, lines)


def _agrees(answer: Remark, reply: Remark) -> bool:
    """An "ok" to a mere report accepts nothing."""
    is_yes, asks = opens_with_yes(answer.text), "?" in reply.text or "？" in reply.text
    if not is_yes and (not asks or objects(answer.text)):
        return False
    labels = picked(answer.text[:200]) if len(answer.text) <= 400 else set()
    if not (is_yes or labels or answer.text.lower().startswith(("let's ", "lets "))):
        return False
    said = sentences(reply.text)
    if not is_yes:
        is_pick = not labels or any(sentence.label in labels for sentence in said)
        return is_pick and not answer.text.endswith("?") and any(sentence.asks for sentence in said[-6:])
    plans = sum(bool(sentence.kinds & {"decides", "promises"}) for sentence in said)
    return any(sentence.offers for sentence in said[-6:]) or 4 * plans >= len(said)
