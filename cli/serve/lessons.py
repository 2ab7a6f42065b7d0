"""The chat commands that state, list and edit lessons. They keep to the chat's audience."""

from evolve import config
from evolve.errors import InvalidInput
from evolve.learning.findings import EVERY_PROJECT
from evolve.learning.lessons import published
from evolve.learning.lessons.rules import is_for_every_project
from evolve.session.session import LiveSession

_LISTED = 30


def run(session: LiveSession, verb: str, rest: str) -> str:
    from evolve.projections.build.projector import Projector
    from evolve.projections.review import experiences
    from evolve.projections.review.evidence import only
    from evolve.recall.history import SECONDS

    if not (session.stored and session.settings.evolution.enabled):
        raise InvalidInput("this session is not stored" if not session.stored else "evolution.enabled is off")
    projector = Projector(session.log, config.load(session.log.home), wait_seconds=SECONDS)
    projector.catch_up(wait_seconds=SECONDS)
    audience, project = session.audience(), session.start.project
    if verb == "remember":
        everywhere = is_for_every_project(rest)
        row = experiences.add(projector, rest, EVERY_PROJECT if everywhere else project, audience)
        return (
            f"Remembered as {row['experience_id']}, for {'every project' if everywhere else 'this project'}."
        )
    known = published.lessons_for(session.log.store, project).experiences
    ours = {e.experience_id: e for e in known if e.audience.includes(audience) and e.status != "deprecated"}
    if verb == "lessons":
        lines = [f"{name} ({e.status}): {e.advice}" for name, e in ours.items()]
        more = [f"and {len(lines) - _LISTED:,} more"] if lines[_LISTED:] else []
        return "\n".join([*lines[:_LISTED], *more]) or "There are no lessons yet."
    name, text = [*rest.split(None, 1), "", ""][:2]
    row = experiences.edit(projector, only(name, ours, "lesson", "lessons"), text)
    return f"It is now {row['experience_id']}."
