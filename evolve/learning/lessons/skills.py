"""Drafts a SKILL.md from experiences, and matches approved ones to a request."""

import re
from collections.abc import Sequence

from msgspec import Struct, structs

from evolve.errors import InvalidInput
from evolve.events import Evidence, Proposal
from evolve.folds.words import words_in
from evolve.learning.findings import EVERY_PROJECT
from evolve.learning.lessons.experiences import Experience
from evolve.learning.lessons.notes import entry_for, line_for
from evolve.learning.lessons.retrieval import RELEVANT, asked_in, relevance
from evolve.learning.lessons.terms import terms_of, topics_in, words_of

_LONGEST = 3000
"""Characters of lessons in a draft, so that any one skill fits a task's limit."""
_EVIDENCE = 5
"""Events cited for each lesson."""
_NAME = re.compile(r"(?=.{1,64}$)[a-z0-9]+(?:-[a-z0-9]+)*")
_SECTIONS = ("Rules", "What works", "What fails", "Decisions and facts")
_CHATS = re.compile(r"(?i)\?|\b(?:i think|i believe|maybe|let's|change in plan|idea was)\b")
_SUBJECTS = {
    "build": "building",
    "commit": "committing",
    "database": "the database",
    "deploy": "deploying",
    "format": "formatting",
    "lint": "linting",
    "packages": "dependencies",
    "push": "pushing",
    "release": "releasing",
    "test": "tests",
}


class Skill(Struct, frozen=True):
    """An active one."""

    mutation_id: str
    text: str
    experiences: tuple[str, ...] = ()

    @property
    def body(self) -> str:
        return self.text.partition("\n---\n")[2].strip()


def matching(request: str, skills: Sequence[Skill]) -> list[Skill]:
    """A skill matches if one of its lessons does. Only its approved text counts. The best come first."""
    asked = asked_in(request) if skills else set()

    def score(skill: Skill) -> float:
        lessons = [line[2:] for line in skill.body.split("\n") if line.startswith("- ")]
        return max((relevance(asked, terms_of(lesson)) for lesson in lessons), default=0)

    scored = sorted(((score(skill), skill) for skill in skills), key=lambda pair: -pair[0])
    return [skill for value, skill in scored if value >= RELEVANT]


def without(text: str, retracted: Sequence[Experience]) -> str:
    """A skill's text, less the entries of these lessons. No approval or rollback brings one back."""
    gone = {line for e in retracted for line in (line_for(e.advice), f"- {e.advice}")}
    return re.sub(r"(?m)^(- .*)\n(?:  .*\n)?", lambda entry: "" if entry[1] in gone else entry[0], text)


def name_for(experience: Experience) -> str:
    """Of a skill that has this lesson alone, so that it does not take the place of the project's own."""
    words = [word for word in words_in(experience.advice) if word.isascii() and words_of(word)]
    return _slug(" ".join(words[:4])) or experience.experience_id.replace("_", "-")


def is_settled(experience: Experience) -> bool:
    """A skill is read for months, so it leaves out what was only mooted once."""
    is_remark = experience.kind == "correction" and not (experience.standing or experience.stated_by)
    return not (is_remark and _CHATS.search(experience.advice))


def draft(experiences: Sequence[Experience], name: str | None = None) -> Proposal:
    """From experiences of one project. If they are too many, from the most trusted."""
    kept: list[Experience] = []
    for experience in sorted(experiences, key=lambda e: (not e.standing, -e.confidence)):
        is_second = experience.is_check and any(e.is_check and e.terms == experience.terms for e in kept)
        if not is_second and sum(len(_entry(e)) + 1 for e in [*kept, experience]) <= _LONGEST:
            kept.append(experience)
    project = kept[0].project
    folder = re.split(r"[/\\](?:\.\w+[/\\])?\.?worktrees[/\\]", project or "")[0].rstrip("/\\")
    place = _slug(re.split(r"[/\\]", folder)[-1]) or ("my" if project == EVERY_PROJECT else "project")
    name = f"{place}-conventions" if name is None else name
    if not _NAME.fullmatch(name):
        raise InvalidInput(
            f"{name!r} is no name for a skill: use 1 to 64 lowercase letters and digits, with hyphens between"
        )
    topics = sorted({topic[1:] for experience in kept for topic in topics_in(experience.terms)})
    subjects = ", ".join(_SUBJECTS.get(topic, topic) for topic in topics)
    when = f"working in {'any project' if project == EVERY_PROJECT else place}" + (
        subjects and f", above all on {subjects}"
    )
    lines = [
        "---",
        f'name: "{name}"',
        f'description: "Rules and commands from earlier sessions. Use when {when}."',
        "---",
        "",
        f"# {name}",
        "",
        "Rules and decisions are in the user's own words. Where two disagree, the later holds.",
    ]
    for heading in _SECTIONS:
        if lessons := [
            _entry(e) for e in sorted(kept, key=lambda e: (e.at or 0, e.text)) if _section(e) == heading
        ]:
            lines += ["", f"## {heading}", "", *lessons]
    sources = [source for e in kept for source in e.evidence[-_EVIDENCE:]]
    return Proposal(
        id="",
        type="skill",
        name=name,
        text="\n".join(lines) + "\n",
        project=project,
        reason=f"Drafted from {len(kept)} of {len(experiences)} experiences.",
        evidence=tuple(dict.fromkeys(Evidence(source.session_id, source.event_id) for source in sources)),
        experiences=tuple(experience.experience_id for experience in kept),
    )


def _section(experience: Experience) -> str:
    if experience.kind == "correction":
        return _SECTIONS[0 if experience.standing else 3]
    return _SECTIONS[1 if experience.kind == "successful-procedure" else 2]


def _entry(experience: Experience) -> str:
    return entry_for(structs.replace(experience, text=experience.advice))


def _slug(text: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))[:40].rstrip("-")
