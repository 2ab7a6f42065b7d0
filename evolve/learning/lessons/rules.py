"""Draws lessons from a person's message, each in their own words and in whole sentences."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Literal

from evolve import regex
from evolve.folds.secrets import of_use, whole
from evolve.folds.statements import sentences, split
from evolve.learning.corrections.wording import own_words
from evolve.learning.findings import EVERY_PROJECT, SPEAKER, Lesson
from evolve.learning.lessons import framing
from evolve.learning.lessons.meaning import HABIT, HEADING, meaning_of
from evolve.learning.lessons.norms import OPENER, Force, force_of, is_passing, stands_alone
from evolve.learning.lessons.terms import terms_of, words_of

Occasion = Literal["opening", "reply", "correction", "declared"]
"""A message opens a task, or follows the agent's work. The user may have declared that it is a correction."""

LONGEST = 600
"""Characters of a lesson that is stated outright."""
_LONGEST_MINED, _DOCUMENT = 320, 900
"""Characters: of any other lesson, and of a long text."""
_ANSWERED = 160
_MOST = 12

_REMEMBER = regex.lazy(
    r"(?i)(?:^|(?<=[.!?] ))(?:(?:also|and|please|ok),? )*(?:remember|记住)"
    r"(?: this)?(?: (?:for|in) (?:all|every) (?:my )?projects?)? ?[:：]\s*(.+(?:\n(?:[-*•] |\d+\. ).+)*)",
    re.M,
)
_EVERYWHERE = regex.lazy(
    r"(?i)\b(?:in|for|across|on) (?:all|every|any) (?:of )?(?:my |our |the )?"
    r"(?:projects?|repos?|repositor(?:y|ies)|codebases?)\b"
    r"(?!'s| (?:file|folder|page|setting))|\bwhatever the (?:project|repo)|(?:所有|任何|每个)的?(?:项目|仓库)"
)
_NOT_QUITE = regex.lazy(
    r"(?i)\b(?:here(?!'s| is| are| too| and)|except (?:this|that)"
    r"|(?:not|n't \w+ (?:it|this|that)) (?:in|for|on) (?:all|every))\b"
    r"|(?:project|repo|repositorie|codebase)s? (?:in|of|under|inside) (?:this|that|the|our)\b"
    r"|这里|除了|不是所有"
)
_ORDERS = regex.lazy(r"(?i)\W*(?:\w+\W+){0,2}(?:can|could|would) you\b")
_ERRANDS = regex.lazy(r"(?i)^(?:(?:let's [^,]*|(?:just )?(?:keep going|go ahead|continue)), )+")


def is_for_every_project(text: str) -> bool:
    return any(_EVERYWHERE.search(one) and not _NOT_QUITE.search(one) for one in split(text))


def lessons_of(text: str, source: tuple[int, str], occasion: Occasion) -> list[Lesson]:
    found = sorted(_taught(text, occasion), key=lambda taught: -taught[2].value)[:_MOST]
    return [
        Lesson(
            source[0],
            "correction",
            meaning_of(masked).key,
            SPEAKER + masked,
            (source,),
            weight=Force.DECLARED.value if occasion == "declared" else force.value,
            terms=terms_of(masked),
            standing=force in (Force.DECLARED, Force.STANDING),
            project=EVERY_PROJECT if is_for_every_project(said) else None,
        )
        for said, wording, force in found
        if of_use(masked := whole(wording))
    ]


def _taught(text: str, occasion: Occasion) -> Iterator[tuple[str, str, Force]]:
    """What was said, the part of it that is the lesson, and its force."""
    words = framing.own_part(text)
    wishes = list(_REMEMBER.finditer(words)) if "emember" in words.lower() or "记住" in words else []
    for asked in wishes:
        if len(asked[1]) <= LONGEST:
            yield asked[0], asked[1], Force.DECLARED
    rest, declared = _REMEMBER.sub("", words) if wishes else words, occasion == "declared"
    force_in = partial(
        force_of,
        in_brief=occasion == "opening" or len(rest) > _DOCUMENT,
        in_correction=occasion == "correction",
    )
    parts, taken = split(rest), ""
    for before, part, following, heading in zip(
        ["", *parts], parts, [*parts[1:], ""], framing.headings(parts), strict=False
    ):
        said = part.strip()
        force = force_in(
            heading + OPENER.sub("", said) if heading and HEADING.match(heading.lower()) else said
        )
        if declared and force is not Force.STANDING:
            force = Force.RULE if stands_alone(said) else None
        if not force or part == taken or len(said) > (LONGEST if declared else _LONGEST_MINED):
            continue
        goes_on = "\n" not in part and framing.goes_on(following)
        # As in "For today:", or in "Don't use staging. It is down today."
        passes = is_passing(heading) or (goes_on and is_passing(following))
        if not declared and (passes or framing.takes_back(following) or framing.is_make_believe(said, rest)):
            continue
        wording = (before if framing.sets_scene(before) else heading) + _without_errands(OPENER.sub("", said))
        if goes_on and len(wording + following) <= _LONGEST_MINED:
            wording, taken = f"{wording} {following.strip()}", following
        yield heading + said, wording, force


def _without_errands(sentence: str) -> str:
    """A habit opens every task, so it must not bring along the one-off requests that it was listed after."""
    rest = _ERRANDS.sub("", sentence)
    return rest if HABIT.search(rest) else sentence


def answered(agents_words: str, request: str, *, corrects: bool) -> str:
    """The agent's closing question. Else the person's own, or the request whose work they correct."""
    asked = [sentence.text for sentence in sentences(agents_words)[-2:] if sentence.asks]
    own = [
        one.text
        for one in sentences(own_words(request))[:1]
        if corrects or (one.asks and not _ORDERS.match(one.text))
    ]
    telling = (
        text for text in (*asked[-1:], *own) if len(text) <= _ANSWERED and len(words_of(text)) > 2 - corrects
    )
    return next(map(whole, telling), "")
