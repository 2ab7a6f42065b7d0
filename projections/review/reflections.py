"""A model's reflection on stored sessions."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from evolve.events import Teaching
from evolve.folds.audience import Audiences
from evolve.learning.lessons import reflection
from evolve.models import Guarded
from evolve.projections.build.projector import Projector
from evolve.projections.views.chats import chats
from evolve.session.reflecting import Reflector
from evolve.tokens import tokens


class Backlog(Struct):
    """What a reflection would send."""

    sessions: list[str] = []
    requests: int = 0
    messages: int = 0
    tokens: int = 0


def backlog(projector: Projector, project: str | None, session: str | None) -> Backlog:
    query = """
        select session_id from sessions
        where ($project is null or is_project(project, $project))
            and ($session is null or session_id = $session)
            and session_id in (select session_id from messages where origin = 'human')
        order by started_at, session_id"""
    with projector.reading() as connection:
        rows = connection.execute(query, {"project": project, "session": session}).fetchall()
    found = Backlog()
    for (name,) in rows:
        due = Reflector(projector.log, name).due
        found.sessions += [name] if due else []
        found.requests += len(due)
        found.messages += sum(map(len, due))
        found.tokens += sum(tokens(reflection.INSTRUCTIONS + reflection.prompt_for(said)) for said in due)
    return found


def reflect(projector: Projector, model: Guarded, sessions: Iterable[str]) -> Iterator[Teaching]:
    with projector.reading() as connection:
        audiences = Audiences(chats(connection))
    for session in sessions:
        name = projector.settings.evolution.reflection_model
        yield from Reflector(projector.log, session).run(model, name, audiences.of(session))
