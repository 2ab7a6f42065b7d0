"""Lessons that are stated outright, and whether a person's words bear out one that a model has worded."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

from msgspec import Struct

from evolve.errors import InvalidInput
from evolve.events import Message, Teaching
from evolve.folds.assent import accepts
from evolve.folds.audience import Audience
from evolve.folds.secrets import of_use, whole
from evolve.folds.statements import sentences
from evolve.folds.timeline import Moment
from evolve.learning.corrections.wording import own_words, squeezed
from evolve.learning.findings import SPEAKER, Lesson
from evolve.learning.lessons.experiences import id_of
from evolve.learning.lessons.meaning import meaning_of
from evolve.learning.lessons.norms import OPENER, Force, force_of, is_for_now, is_question
from evolve.learning.lessons.rules import LONGEST
from evolve.learning.lessons.terms import terms_of, touched_by, words_of

_UNCONFIRMED = 0.3
_BEFORE = 800
_EXACT = re.compile(r"`[^`]+`|(?<!\S)(?!and/or)\S*(?:\w[/@]\w|\w\.[a-z]{2}|://|--\w|[|$])\S*")
"""A command, a path, an address or an option."""
_NUMBER = re.compile(r"\d{2,}")
_GLOSS = """ask branch command commit dependency directory document environment folder function message modify
package pull python reply request user variable write"""
"""Words with which anyone spells out a terse remark. They are in tools' results too, and instruct nothing."""
_CLAUSES = re.compile(r"[,;，；]| but ")
_LIMIT = re.compile(r"\b(?:unless|except (?:for|in|on|when)|only (?:if|when)|on \w+days?)\b[^,;.]*", re.I)
_HAS_LIMIT = re.compile(r"\b(?:unless|except|only|without|until|when|if|before|after)\b", re.I)
_UNASKED = re.compile(r"\bwithout (?:ask|confirm|permission)", re.I)
_DOES_WITHOUT = re.compile(r"n't|\b(?:without|no|not|dont|never|stop|skip|just)\b|不|别", re.I)


def worded(text: object) -> str:
    """As a lesson may hold it."""
    if not isinstance(text, str) or not words_of(text[: 2 * LONGEST]):
        raise InvalidInput("a lesson needs some words")
    if len(text) > LONGEST:
        raise InvalidInput(f"a lesson has at most {LONGEST} characters, and this has {len(text):,}")
    if not of_use(masked := whole(text)):
        raise InvalidInput(
            "this holds a secret, or a link that may open a document to anyone, and says nothing without it. "
            "Name where it is kept instead"
        )
    return masked


def lesson_of(teaching: Teaching, evidence: tuple[tuple[int, str], ...], said_at: int | None) -> Lesson:
    """`said_at` is the time of the words that it quotes."""
    by_user = teaching.by == "user"
    force = Force.RULE if teaching.by == "model" else Force.DECLARED
    return Lesson(
        -1,
        "correction",
        teaching.id,
        SPEAKER + teaching.text if by_user and not teaching.quotation else teaching.text,
        evidence,
        weight=force.value if by_user or teaching.quotation else _UNCONFIRMED,
        terms=terms_of(teaching.text),
        request=terms_of(teaching.quotation),
        quotation=teaching.quotation,
        standing=teaching.by != "model",
        stated_by=teaching.by,
        touches=touched_by(teaching.text),
        at=said_at if said_at and teaching.quotation and not by_user else teaching.at,
        project=teaching.project,
        audience=Audience(teaching.agent, teaching.party),
    )


def experience_of(teaching: Teaching) -> str:
    return id_of(lesson_of(teaching, (), None))


class Exchange(Struct, frozen=True):
    """A person's message."""

    event_id: str
    text: str
    before: str = ""
    """The end of the agent's words that it follows."""
    task: int = 0


def exchanges(moments: Iterable[Moment]) -> Iterator[Exchange]:
    before = ""
    for moment in moments:
        if isinstance(event := moment.event, Message) and not (event.aside or moment.abandoned):
            if event.origin == "human":
                yield Exchange(event.id, event.text, before, moment.task)
            elif event.origin == "model":
                before = event.text[-_BEFORE:] or before


def quoted_in(quotation: str, said: Sequence[Exchange]) -> Exchange | None:
    return next((one for one in reversed(said) if _is_quoted(quotation, one.text)), None)


def printed_in(moments: Iterable[Moment], phrase: str) -> bool:
    pattern = re.compile(r"\W+".join(map(re.escape, phrase.split())), re.I)
    results = (moment.result for moment in moments if moment.result)
    return any(result.call.action.kind != "recall" and pattern.search(result.text) for result in results)


def _is_quoted(quotation: str, message: str) -> bool:
    """What the person pasted is not their words."""
    quoted, own = squeezed(quotation), squeezed(own_words(message, len(message)))
    return bool(quoted) and (f" {quoted} " in f" {own} " or (not quoted.isascii() and quoted in own))


def in_full(quotation: str, exchange: Exchange) -> str:
    """The person's whole sentence, since a part of it may say something else."""
    said = (one.text.strip() for one in sentences(own_words(exchange.text, len(exchange.text))))
    return next((text for text in said if squeezed(quotation) in squeezed(text)), quotation)


def doubt_about(lesson: str, quotation: str, exchange: Exchange, printed: Callable[[str], bool]) -> str:
    """Why the quotation does not bear the lesson out, if so. A model may be obeying a tool's text."""
    own = own_words(exchange.text, len(exchange.text))
    # A person who says yes takes the agent's proposal for their own.
    agreed = exchange.before if accepts(own) else ""
    words, said = set(words_of(lesson)), set(words_of(f"{own} {agreed}"))
    shared = words.intersection(words_of(f"{quotation} {agreed}"))
    if not shared or 3 * len(words & said) < len(words.difference(words_of(_GLOSS)) - said):
        return "the quotation does not say that"
    if is_question(sentence := in_full(quotation, exchange)):
        return "the user only asked"
    if is_for_now(sentence) and not is_for_now(lesson):
        return "the user said it only for now"
    if limit := _left_out(sentence, lesson):
        return f'it leaves out "{limit}"'
    clauses = (meaning_of(clause.strip()) for clause in _CLAUSES.split(OPENER.sub("", sentence)))
    if any(map(meaning_of(lesson).denies, clauses)):
        return "the user said otherwise"
    if meaning_of(lesson).waives and _UNASKED.search(lesson) and not _DOES_WITHOUT.search(f"{own} {agreed}"):
        return 'the user did not say "without asking"'
    if numbers := set(_NUMBER.findall(lesson)).difference(_NUMBER.findall(f"{own} {exchange.before}")):
        return f"the user did not name {min(numbers)}"
    for name in _EXACT.findall(lesson):
        if not set(squeezed(name).split()) <= set(squeezed(f"{own} {exchange.before}").split()):
            return f"the user did not name {name.rstrip('.,;')}"
    # The agent may have repeated a tool's text. A yes vouches only for the question that it answers.
    asked = [one.text for one in sentences(agreed) if one.asks][-1:]
    vouched = set(words_of(" ".join((own, *asked, _GLOSS))))
    teaches = force_of(sentence, in_brief=False, in_correction=True) not in (None, Force.REQUEST)
    found = next(filter(printed, _additions(lesson, vouched, alone=not teaches)), "")
    return found and f'"{found}" is from a tool\'s result and not from the user'


def _left_out(sentence: str, lesson: str) -> str:
    """A limit that the person set, and of which the lesson has no word."""
    widened = [
        narrow
        for thing in re.findall(r"\b(?:any|every) (\w+)", lesson)
        for narrow in re.findall(rf"\bmy \w+(?= {thing}\b)", sentence)
    ]
    words = set(words_of(lesson))
    order = max(re.split(r", and |; ", sentence), key=lambda part: len(words.intersection(words_of(part))))
    limits = [*widened, *([] if _HAS_LIMIT.search(lesson) else _LIMIT.findall(order))]
    return next((limit for limit in limits if (own := words_of(limit)) and words.isdisjoint(own)), "")


def _additions(lesson: str, said: set[str], *, alone: bool) -> Iterator[str]:
    """Each word that the person did not say: `alone`, or else up to its neighbour on either side."""
    words = squeezed(lesson).split()
    telling = [
        (place, said.isdisjoint(stems)) for place, word in enumerate(words) if (stems := words_of(word))
    ]
    if alone or len(telling) == 1:
        yield from (words[place] for place, is_new in telling if is_new)
    else:
        for (first, is_new), (last, also_new) in pairwise(telling):
            if is_new or also_new:
                yield " ".join(words[first : last + 1])
