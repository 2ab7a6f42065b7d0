"""The state of the task: the brief, what the user said yes to, and the plan."""

from collections.abc import Iterator, Sequence

from msgspec import Struct, field

from evolve.context.dialogue import Remark, remarks_in, shown
from evolve.context.entries import Entry, answered
from evolve.context.plans import Plans
from evolve.context.quoting import inert
from evolve.context.thinning import size_of, thinned
from evolve.folds.statements import accepts, sentences
from evolve.tokens import shorten, tokens

_BRIEF = 60
"""Characters. Until the user has said so much, the next message belongs to the brief too."""
_REPEATED = 120
"""Tokens. Of a longer text that the context has anyway, the state only says where it is."""


class TaskState(Struct):
    brief: list[Remark] = []
    agreed: list[tuple[Remark, Remark]] = []
    """The latest proposal, maybe after a much larger one, each with the user's yes."""
    proposal: Remark | None = None
    plans: Plans = field(default_factory=Plans)

    def absorb(self, entries: Sequence[Entry]) -> None:
        for remark in remarks_in(entries):
            if remark.instructs and len(self.brief) < 3 and sum(len(r.text) for r in self.brief) < _BRIEF:
                self.brief.append(remark)
            elif (
                remark.speaker == "user"
                and self.proposal
                and accepts(remark.text)
                and _proposes(self.proposal)
            ):
                # A yes to a commit or to a test run must not push out the design that they belong to.
                larger = [pair for pair in self.agreed if len(pair[0].text) > 2 * len(self.proposal.text)]
                self.agreed = [*larger[:1], (self.proposal, remark)]
            self.proposal = remark if remark.speaker == "agent" else None
        for asked, result in answered(entries):
            self.plans.absorb(asked, result)

    def lines(self, elsewhere: str, limit: int) -> list[str]:
        """In about `limit` tokens. `elsewhere` is the rest of the context."""
        todos = list(self._todos(limit // 3))
        parts = [("The opening brief:", self.brief)] if self.brief else []
        parts += [("The plan that was approved:", [plan]) for plan in [self.plans.written] if plan]
        parts += [("Accepted earlier:", list(pair)) for pair in self.agreed[:-1]]
        parts += [("The latest proposal that the user accepted:", list(pair)) for pair in self.agreed[-1:]]
        room, written = limit - tokens("\n".join(todos)), dict[int, list[str]]()

        def need(index: int) -> int:
            size = size_of(remarks := parts[index][1])
            return 0 if size > _REPEATED and all(inert(r.text) in elsewhere for r in remarks) else size

        # The small ones are whole, and the large ones share what is left.
        for left, index in zip(range(len(parts), 0, -1), sorted(range(len(parts)), key=need), strict=True):
            title, remarks = parts[index]
            if not need(index):
                written[index] = [
                    inert(f'{title} whole in this context, from "{shorten(remarks[0].text, 15)}"')
                ]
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
            yield f"The to-do list, with {len(lines)} of its {len(todos)} items ({self.plans.source}):"
            yield from map(inert, lines)


def _proposes(reply: Remark) -> bool:
    """An "ok" to a mere report accepts nothing."""
    said = sentences(reply.text)
    offers = sum(bool(sentence.kinds & {"decides", "promises"}) for sentence in said)
    return any(sentence.asks for sentence in said[-6:]) or 4 * offers >= len(said)
