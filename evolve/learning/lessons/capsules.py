"""A lesson in the form in which it is shared, and what may not be in one."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from evolve.errors import InvalidInput
from evolve.folds.secrets import MASK, has_secret
from evolve.ids import digest
from evolve.learning.findings import LessonKind
from evolve.learning.lessons.experiences import TRUSTED, Experience
from evolve.learning.lessons.terms import terms_of, touched_by
from evolve.tokens import tokens

SUFFIX = ".capsule.json"
MAX_BYTES = 4096

_QUOTATION = 20
"""Tokens. A stretch of a message this long, outside a command, is transcript and not a rule."""
_PERSONAL = re.compile(
    r"(?i)(?<![\w.])(?:~[\w.-]*[/\\]|\$\{?home\}?/|%userprofile%|/(?:home|users|root)/|/mnt/\w/users/"
    r"|[a-z]:[/\\]+users[/\\])|/(?:var|export|usr)/home/"
)
_ADDRESS = re.compile(r"(?i)(?<![\w.+-])(?!git@)[\w.+-]+@[a-z][\w-]*(?:\.[\w-]+)*\.[a-z]{2,}")
_TRANSCRIPT = re.compile(
    r"""(?i)["'](?:role|tool_calls|tool_call_id|tool_use_id)["'] ?:|\b(?:user|human|assistant|system): """
    r"|</|<\||<(?:lcm_|evolve-|system|tool_|function)|\b(?:msg|sum)_[0-9a-f]{14}\b"
)

_Platform = Annotated[str, Meta(pattern=r"^[a-z][a-z0-9]{1,15}\Z")]


class Capsule(Struct, frozen=True, forbid_unknown_fields=True):
    """It names no project, session or time."""

    capsule: Literal[1]
    """The format's version."""
    kind: LessonKind
    text: Annotated[str, Meta(min_length=1, max_length=600)]
    platforms: Annotated[tuple[_Platform, ...], Meta(max_length=8)] = ()
    """Where it was seen to hold, as in `sys.platform`. Empty: anywhere."""

    @property
    def json(self) -> str:
        return msgspec.json.format(msgspec.json.encode(self)).decode() + "\n"

    @property
    def name(self) -> str:
        return "cap_" + digest(self.json)


def parse(data: bytes) -> Capsule:
    """Raises InvalidInput for one that may not be shared. The error never repeats the text."""
    if len(data) > MAX_BYTES:
        raise InvalidInput(f"it is larger than {MAX_BYTES:,} bytes")
    try:
        capsule = msgspec.json.decode(data, type=Capsule)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"it is not a capsule: {error}") from None
    text = capsule.text
    for found, fault in (
        (not text.isprintable() or not text.strip(), "text that is not one visible line"),
        (has_secret(text) or MASK in text, "a secret"),
        (_PERSONAL.search(text), "a personal path"),
        (_ADDRESS.search(text), "a personal address"),
        (_TRANSCRIPT.search(text), "raw transcript"),
    ):
        if found:
            raise InvalidInput(f"it holds {fault}")
    return capsule


def capsule_of(experience: Experience, messages: Iterable[str]) -> Capsule:
    """`messages` are the texts that it was drawn from."""
    capsule = parse(Capsule(1, experience.kind, experience.advice, experience.platforms).json.encode())
    project = experience.project or ""
    if re.search(r"[/\\].", project) and project in capsule.text:
        raise InvalidInput("it holds a personal path")
    originals = [" ".join(message.split()) for message in messages]
    if any(stretch in original for stretch in _stretches(capsule.text) for original in originals):
        raise InvalidInput("it holds raw transcript")
    return capsule


def as_experience(capsule: Capsule, mutation_id: str, project: str | None) -> Experience:
    """An approved capsule has the least confidence that is offered, so the project's own come first."""
    text, terms = f"Shared from elsewhere: {capsule.text}", terms_of(capsule.text)
    return Experience(
        mutation_id,
        capsule.kind,
        project,
        text,
        TRUSTED,
        "active",
        (),
        terms=terms,
        platforms=capsule.platforms,
        touches=touched_by(capsule.text),
    )


def _stretches(text: str) -> Iterable[str]:
    for prose in re.split(r"`[^`]*`", text):
        for start in range(len(prose)):
            ends = (end for end in range(start, len(prose) + 1) if tokens(prose[start:end]) >= _QUOTATION)
            if end := next(ends, None):
                yield prose[start:end]
