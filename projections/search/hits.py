"""Makes passages stand alone: a question with its reply, a proposal with its verdict, and any later word."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from tantivy import Occur, Query

from evolve.folds.assent import accepts
from evolve.folds.filed_secrets import LONGEST_ANSWER, in_answer
from evolve.folds.secrets import masked_part
from evolve.folds.statements import reversal_in, sentences
from evolve.projections.search.analysis import indexed, terms_in
from evolve.projections.search.index import Snapshot, place_of, term
from evolve.projections.search.passages import Passage
from evolve.projections.search.reach import Searchable
from evolve.recall.history import Companion, Hit, Reach, Relation, is_foreign

_OUTPUT, _REPLY, _BEFORE, _SHORT = 600, 900, 600, 400
"""Characters: of a tool's hit, of a reply, of the words before a hit, and of any other companion."""
_STEPS, _TURN = 3, 2000
"""Of the agent's messages in a turn: those that follow a hit, and those that are looked at."""
_READ = 5
"""Hits that are sure to be read. One further down is also shown where it is a companion."""
_ACCOMPANIED = 8
"""Hits. Those further down stand by themselves."""


class Presenter:
    def __init__(self, snapshot: Snapshot, terms: Sequence[str], reach: Reach | None) -> None:
        self._snapshot, self._terms, self._reach = snapshot, terms, reach

    def hits(
        self, found: list[list[Passage]], matching: Iterable[Passage], before: datetime | None
    ) -> list[Hit]:
        """`found` has each message's passages. The later word is looked for among those `matching`."""
        shown, hits = {passages[0].id for passages in found[:_READ]}, []
        for rank, passages in enumerate(found):
            best, companions = passages[0], list[Companion]()
            if best.is_spoken and rank < _ACCOMPANIED:
                companions += (c for c in self._neighbours(best) if c.id not in shown)
            if best.is_spoken and rank == 0:
                companions += (
                    c for c in self._later(best, matching) if c.id not in {one.id for one in companions}
                )
            companions = [c for c in companions if not (before and c.created_at and c.created_at >= before)]
            shown.update(companion.id for companion in companions)
            hits.append(self._hit(passages, companions))
        return hits

    def _hit(self, passages: list[Passage], companions: list[Companion]) -> Hit:
        best = passages[0]
        at = self._match_in(best.text)
        if best.is_spoken:
            pieces, done = [], 0
            for passage in sorted(passages, key=lambda passage: passage.start):
                pieces += [
                    "…" * (passage.start > done),
                    self._text(passage, max(done - passage.start, 0), len(passage.text)),
                ]
                done = passage.start + len(passage.text)
            snippet = "".join(pieces) + "…" * (not any(passage.is_last for passage in passages))
        else:
            start = max(min(at - _OUTPUT // 3, len(best.text) - _OUTPUT), 0)
            snippet = self._excerpt(best, start, start + _OUTPUT)
        line, title = (
            best.line and best.line + best.text.count("\n", 0, at),
            self._snapshot.sessions.get(best.session_id, Searchable()).title,
        )
        return Hit(
            best.id,
            best.session_id,
            snippet,
            best.origin,
            line,
            _time(best),
            sender=best.sender,
            title=title,
            companions=tuple(companions),
        )

    def _match_in(self, text: str) -> int:
        """Where the rarest term is. A stem is nearly always the start of its word."""
        lower = text.lower()
        return next(
            (
                at
                for word in self._terms
                if (at := lower.find(word[:-1] if len(word) > 4 and word[-1] == "i" else word)) >= 0
            ),
            0,
        )

    def _text(self, passage: Passage, start: int, end: int) -> str:
        if not is_foreign(passage.session_id, self._reach):
            return passage.text[start:end]
        lead = len(passage.lead)
        known = [
            (first - passage.start + lead, last - passage.start + lead) for first, last in passage.secrets
        ]
        if passage.kind == "asks" and not lead and len(passage.text) <= LONGEST_ANSWER:
            for asked in self._said(passage, -1, "answers")[-1:]:
                known += in_answer(passage.text, asked.text)
        return masked_part(passage.lead + passage.text, lead + start, lead + end, known)

    def _excerpt(self, passage: Passage, start: int, end: int) -> str:
        goes_on = end < len(passage.text) or not passage.is_last
        return "…" * (passage.start + start > 0) + self._text(passage, start, end).strip() + "…" * goes_on

    def _companion(self, relation: Relation, passage: Passage, start: int, end: int) -> Companion:
        text = self._excerpt(passage, max(start, 0), end)
        return Companion(
            relation, passage.id, passage.session_id, passage.origin, text, _time(passage), passage.sender
        )

    def _said(self, passage: Passage, turns_on: int, kind: str) -> list[Passage]:
        """The opening and closing passages of what the person asked, or the agent answered, in that turn."""
        match = term("place", place_of(passage.session_id, passage.turn + turns_on, kind))
        found = self._snapshot.searcher.search(match, 4, count=False, order_by_field="seq").hits
        return sorted(
            (self._snapshot.passage(address) for _, address in found), key=lambda p: (p.seq, p.start)
        )

    def _beside(self, passage: Passage, *, after: bool) -> list[Passage]:
        """What the agent said in the same turn, the nearest first."""
        places = (place_of(passage.session_id, passage.turn, kind) for kind in ("passing", "answers"))
        match = Query.boolean_query([(Occur.Should, term("place", place)) for place in places])
        # A range of `seq` would be looked for in the whole index.
        turn = self._snapshot.searcher.search(match, _TURN, count=False, order_by_field="seq").hits
        side = [address for seq, address in turn if (seq > passage.seq if after else seq < passage.seq)]
        passages = map(self._snapshot.passage, (side[::-1] if after else side)[: 2 * _STEPS])
        return [one for one in passages if (one.start == 0 if after else one.is_last)]

    def _neighbours(self, hit: Passage) -> Iterator[Companion]:
        if hit.kind == "asks":
            if hit.start == 0 and (accepts(hit.text) or len(hit.text) < 80):
                for asked in self._said(hit, -1, "answers")[-1:]:
                    yield self._companion("question", asked, len(asked.text) - _SHORT, len(asked.text))
            for reply in [passage for passage in self._said(hit, 0, "answers") if passage.start == 0][-1:]:
                yield self._companion("reply", reply, 0, _REPLY)
            return
        for asked in self._said(hit, 0, "asks")[:1]:
            yield self._companion("question", asked, 0, _SHORT // 2)
        if hit.start == 0:
            for before in self._beside(hit, after=False)[:1]:
                yield self._companion("before", before, len(before.text) - _BEFORE, len(before.text))
        room = _REPLY
        for step in self._beside(hit, after=True)[:_STEPS]:
            if room > 100:
                yield self._companion("next", step, 0, room)
                room -= len(step.text)
        if hit.kind == "answers":
            for verdict in self._said(hit, 1, "asks")[:1]:
                yield self._companion("reply", verdict, 0, _SHORT)

    def _later(self, hit: Passage, matching: Iterable[Passage]) -> Iterator[Companion]:
        """The last sentence on the question's subject that takes something back, or else that decides."""
        found, needed = [], min(max(2, len(self._terms) // 2), len(self._terms))
        rarer = self._terms[: max(len(self._terms) // 2, 1)]
        for passage in matching:
            if (
                not passage.is_spoken
                or (passage.at or 0, passage.seq) <= (hit.at or 0, hit.seq)
                or passage.id == hit.id
            ):
                continue
            start = 0
            for sentence in sentences(passage.text):
                reverses = bool(reversal_in(sentence))
                if (reverses or "decides" in sentence.kinds) and not sentence.asks:
                    has = set(self._terms).intersection(terms_in(indexed(sentence.text)))
                    # An agent says "rather than" of many things, so it must name the subject.
                    if (shared := len(has)) >= needed and (passage.kind == "asks" or has.intersection(rarer)):
                        order = reverses or passage.kind == "asks", passage.at or 0, passage.seq, shared
                        found.append((order, passage, start, start + max(len(sentence.text), _SHORT)))
                start += len(sentence.text)
        for _, passage, start, end in sorted(found, key=lambda one: one[0])[-1:]:
            yield self._companion("later", passage, start, end)


def _time(passage: Passage) -> datetime | None:
    return datetime.fromtimestamp(passage.at / 1000, UTC) if passage.at else None
