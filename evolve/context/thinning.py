"""Fits a dialogue into a size: the newest of it word for word, and of the rest the sentences that matter."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from msgspec import structs

from evolve import regex
from evolve.context.dialogue import GAP, Remark
from evolve.folds.assent import accepts, objects, picked
from evolve.folds.statements import Reversal, Sentence, reversal_in, sentences
from evolve.folds.words import stem
from evolve.tokens import quarters

SHORT = 400
"""Characters. A person's message up to this long is kept whole or not at all."""
# The shares of the size that are spent once each step is done.
_REQUEST, _PEOPLE, _NEWEST = 0.25, 0.5, 0.6
SPEAKERS = {"user": 1.8, "brief": 1.5, "agent": 1.0, "report": 0.4}
_ACCEPTED = 1.4
_ANSWER, _CHOICE = 1.7, 2
"""The least weight of an answer, and of one that picks from several options."""
_IDLE = 0.5
"""The weight of a sentence like "Still running."."""
_FRAME, _MARK = 52, len(GAP) + 2
"""Quarter tokens of a remark's wrapper, and of a gap in it."""
_RARE, _LATER = 3, 1.01
"""A word in so few of the user's messages names one thing. Of two equals, the later is taken first."""
_REJECTS = regex.lazy(
    r"(?i)\b(?:reject|discard|abandon|avoid|ruled out|not\b|never\b|non-goal|out of scope|alternative)"
    r"|n't\b|不|放弃"
)

_Place = tuple[int, int]
"""A remark, and a sentence in it."""


def size_of(remarks: Iterable[Remark]) -> int:
    """About its tokens as it is shown."""
    return sum(quarters(remark.text) + _frame(remark) for remark in remarks) // 4


def _frame(remark: Remark) -> int:
    return 8 if remark.in_passing else (24 if remark.whole else _FRAME) + quarters(remark.name)


def thinned(remarks: Sequence[Remark], limit: int, later: Sequence[Remark] = ()) -> list[Remark]:
    """In about `limit` tokens. What was said `later` is shown elsewhere, and may have reversed some of it."""
    if size_of(remarks) <= limit and all(remark.speaker != "report" for remark in remarks):
        return list(remarks)
    choice = _Choice(remarks, limit, later)
    people = [index for index, remark in enumerate(remarks) if remark.instructs]
    for index in people[-1:]:
        choice.take(choice.with_question(index), _REQUEST)
    for index in sorted((i for i in people if len(remarks[i].text) <= SHORT), key=choice.worth, reverse=True):
        if choice.worth(index):
            choice.take(choice.with_question(index), _PEOPLE)
    for index in reversed(range(len(remarks))):
        is_spoken = not remarks[index].in_passing and remarks[index].speaker != "report"
        if is_spoken and choice.worth(index) and not choice.take(choice.with_question(index), _NEWEST):
            break
    for place in sorted(choice.scores, key=choice.scores.__getitem__, reverse=True):
        remark = remarks[place[0]]
        if remark.instructs and len(remark.text) <= SHORT and choice.worth(place[0]):
            choice.take(choice.with_question(place[0]), 1)
        elif remark.speaker != "report" or choice.reported(place[0]) < max(3, limit // 1000):
            choice.take(choice.with_lead(place), 1)
    return list(choice.remarks())


class _Choice:
    def __init__(self, remarks: Sequence[Remark], limit: int, later: Sequence[Remark]) -> None:
        self._remarks, self._limit, self._used = remarks, 4 * limit, 0
        self._said = [sentences(remark.text) for remark in remarks]
        self._taken: dict[int, set[int]] = defaultdict(set)
        self._undone: set[_Place] = set()
        self._best: dict[int, float] = {}
        self._is_tight = size_of(remark for remark in remarks if remark.speaker != "report") > limit
        self._refusals = {
            index
            for index, (before, remark) in enumerate(pairwise(remarks), 1)
            if before.speaker == "agent" and is_users_line(remark) and objects(remark.text)
        }
        self.scores = dict(self._scored(later))
        self._raise_follow_ups()

    def worth(self, index: int) -> float:
        """Of the remark as a whole. None, if it is only a copy or has a decision that was reversed."""
        return self._best.get(index, 0)

    def reported(self, index: int) -> int:
        return len(self._taken.get(index, ()))

    def with_question(self, index: int) -> list[_Place]:
        """A whole remark. An answer comes with its question, and a question with the start of its answer."""
        places = [(index, n) for n in range(len(self._said[index]))]
        before, remark = self._remarks[index - 1] if index else None, self._remarks[index]
        if before and before.speaker == "agent" and is_users_line(remark):
            ending = [(n, s) for n, s in enumerate(self._said[index - 1]) if s.subject or s.asks][-8:]
            is_answer = accepts(remark.text) or not self._said[index][0].asks
            asked = [n for n, s in ending if s.asks and is_answer][-2 - remark.text.count("\n") :]
            if not asked and accepts(remark.text):
                asked = ([n for n, s in ending if s.offers] or [n for n, _ in ending])[-1:]
            elif not asked and len(self._said[index][0].subject) < 3:  # such as "please don't"
                asked = [n for n, s in ending[-1:] if s.offers]
            # "Shall I go ahead?" says nothing without the sentence before it.
            asked += [n - 1 for n in asked[:1] if n and len(self._said[index - 1][n].subject) < 3]
            if labels := picked(remark.text):  # of several lists, the last
                asked += {
                    s.label: n for n, s in enumerate(self._said[index - 1]) if s.label in labels
                }.values()
            places += [place for n in asked for place in self.with_lead((index - 1, n))]
        if remark.speaker == "user" and any(sentence.asks for sentence in self._said[index][-2:]):
            places += self._answer_to(index)
        return [place for place in places if place not in self._undone]

    def _answer_to(self, index: int) -> list[_Place]:
        """The first sentence of the reply that says something."""
        for at in range(index + 1, len(self._remarks)):
            if self._remarks[at].speaker == "user":
                break
            if self._remarks[at].speaker == "agent" and not self._remarks[at].in_passing:
                telling = [n for n, s in enumerate(self._said[at][:5]) if s.weight > 0.8 and not s.asks]
                return self.with_lead((at, telling[0])) if telling else []
        return []

    def with_lead(self, place: _Place) -> list[_Place]:
        """An item comes with the line that opens its list, and such a line with its first item.

        Any sentence comes with a heading that rejects it.
        """
        (index, n), said = place, self._said[place[0]]
        start = n
        while start and not said[start - 1].text.rstrip(" ").endswith("\n"):
            start -= 1
        if said[start].is_item:
            lead = next((m for m in range(start - 1, max(start - 12, -1), -1) if _leads(said[m])), start)
            return [(index, m) for m in {lead, start, n} if (index, m) not in self._undone]
        if _leads(said[n]):
            return [place, (index, n + 1)] if n + 1 < len(said) else [place]
        above = next((m for m in range(n - 1, max(n - 12, -1), -1) if _leads(said[m])), None)
        return [place] if above is None or not _REJECTS.search(said[above].text) else [(index, above), place]

    def take(self, places: list[_Place], share: float) -> bool:
        """All of them or none, if no more than this share of the size is then spent."""
        room = share * self._limit - self._used
        if room < _MARK:
            return False
        # What the user turned down must not stand as if it held.
        refusals = {index + 1 for index, _ in places} & self._refusals
        places = [*places, *((index, n) for index in refusals for n in range(len(self._said[index])))]
        new = {(index, n) for index, n in places if n not in self._taken.get(index, ())}
        cost = sum(
            16 if self._remarks[i].in_passing else _FRAME for i in {i for i, _ in new} if i not in self._taken
        )
        for index, n in new:
            follows = n == 0 or (index, n - 1) in new or n - 1 in self._taken.get(index, ())
            cost += self._said[index][n].size + (0 if follows else _MARK)
        if cost > room:
            return False
        self._used += cost
        for index, n in new:
            self._taken[index].add(n)
        return True

    def remarks(self) -> Iterator[Remark]:
        for index, taken in sorted(self._taken.items()):
            remark, said, text = self._remarks[index], self._said[index], ""
            for n, sentence in enumerate(said):
                if n in taken:
                    text += sentence.text
                elif (n + 1 == len(said) or n + 1 in taken) and not remark.in_passing:
                    text += GAP + ("\n" if "\n" in sentence.text[-3:] else " ")
            yield (
                remark if len(taken) == len(said) else structs.replace(remark, text=text.strip(), whole=False)
            )

    def _scored(self, later: Sequence[Remark]) -> Iterator[tuple[_Place, float]]:
        """Newest first, so that each sentence meets whatever repeated or reversed it."""
        reversals, alike, texts, age = _Reversals(), Counter[frozenset[str]](), set[tuple[str, str]](), 0
        for remark in later:
            reversals.note(remark, sentences(remark.text))
        for index in reversed(range(len(self._remarks))):
            remark, said = self._remarks[index], self._said[index]
            answer = self._remarks[index + 1] if index + 1 < len(self._remarks) else None
            factor = SPEAKERS[remark.speaker] * (0.3 + 0.7 / (1 + age / max(self._limit, 1)))
            factor *= _ACCEPTED if answer and answer.speaker == "user" and accepts(answer.text) else 1
            age += quarters(remark.text)
            asked = self._said[index - 1][-1] if index and remark.instructs else None
            same = (
                remark.name + remark.text,
                asked.text
                if asked and (asked.offers or index in self._refusals or accepts(remark.text))
                else "",
            )
            if same in texts:
                continue
            texts.add(same)
            best = factor * max(asked.weight, _ANSWER * asked.offers) if asked and same[1] else 0.01
            if asked and len(remark.text) <= SHORT and (labels := picked(remark.text)):
                is_choice = any(option.label in labels for option in self._said[index - 1])
                best = max(best, factor * _CHOICE * is_choice)
            for n, sentence in enumerate(said):
                if reversals.undo(sentence, remark):
                    self._undone.add((index, n))
                    best = -1
                elif sentence.weight > (_IDLE if remark.in_passing and self._is_tight else 0):
                    alike[sentence.subject] += 1
                    score = factor * _weight(remark, said, n) / alike[sentence.subject]
                    best = best if best < 0 else max(best, score)
                    yield (index, n), score / max(sentence.size / 120, 1) ** 0.5
            self._best[index] = max(best, 0)
            reversals.note(remark, said)

    def _raise_follow_ups(self) -> None:
        """What the user later says of a thing that they chose may undo the choice, so it is worth more."""
        by_word = defaultdict[str, list[int]](list)
        for index, remark in enumerate(self._remarks):
            if is_users_line(remark) and self.worth(index):
                for word in {word for one in self._said[index] if not one.asks for word in one.subject}:
                    by_word[word].append(index)
        for first, *others in (places for _, places in sorted(by_word.items()) if len(places) <= _RARE):
            if any(one.kinds & {"decides", "constrains"} for one in self._said[first]):
                most = max(self.scores.get((first, n), 0) for n in range(len(self._said[first])))
                for index in others:
                    self._best[index] = max(self._best[index], self._best[first] * _LATER)
                    self.scores[index, 0] = max(self.scores.get((index, 0), 0), most * _LATER)


def is_users_line(remark: Remark) -> bool:
    return remark.speaker == "user" and len(remark.text) <= SHORT


def _weight(remark: Remark, said: Sequence[Sentence], n: int) -> float:
    """A report opens with its finding, and what a person pastes is often followed by the request."""
    if remark.instructs and n + 1 == len(said) and said[n].asks:
        return said[n].weight + 2
    return said[n].weight * (1 if n else 2 if remark.speaker == "report" else 1.2)


def _leads(sentence: Sentence) -> bool:
    text = sentence.text.strip()
    return text.startswith("#") or text.rstrip("*").endswith((":", "："))


class _Reversals:
    """Only a person can reverse a person's decision."""

    def __init__(self) -> None:
        self._by_word: dict[str, list[tuple[Reversal, Remark]]] = defaultdict(list)

    def note(self, remark: Remark, said: Iterable[Sentence]) -> None:
        for reversal in filter(None, map(reversal_in, said if remark.speaker != "report" else ())):
            for word in reversal.given_up or reversal.subject:
                self._by_word[word] = [*self._by_word[word][-7:], (reversal, remark)]

    def undo(self, sentence: Sentence, remark: Remark) -> bool:
        return "decides" in sentence.kinds and any(
            (not remark.instructs or (by.instructs and by.name == remark.name)) and reversal.undoes(sentence)
            for word in sentence.subject
            for reversal, by in self._by_word.get(stem(word), ())
        )
