"""The tools for an agent that has no session with evolve, such as an MCP client. They see its project."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from evolve.context.quoting import wrap
from evolve.errors import Busy, InvalidInput
from evolve.folds.audience import Audience, Chat
from evolve.recall.history import SECONDS, Reach
from evolve.recall.parameters import Remember, schemas
from evolve.settings import matches

# A host waits for the list of tools, so what only a call needs is loaded then.
if TYPE_CHECKING:
    from evolve.models import Guarded
    from evolve.projections.build.projector import Projector

_MOST_EXPERIENCES = 10
_EXPERIENCES = {
    "name": "lcm_experiences",
    "description": "Find what earlier sessions of this project learned: corrections, fixes and procedures.",
    "parameters": {
        "type": "object",
        "properties": {"query": {"type": "string", "description": "The task or the error, in plain words."}},
        "required": ["query"],
    },
}


def functions() -> list[dict[str, Any]]:
    """Each tool's name, description and parameters."""
    recall = [tool["function"] for tool in schemas()]
    for function in recall:  # there is no current conversation to keep to
        function["parameters"]["properties"].pop("allConversations", None)
    return [*recall, _EXPERIENCES]


def run(
    projector: "Projector",
    project: str,
    model: "Guarded | None",
    name: str,
    given: Mapping[str, Any],
    caller: str = "",
) -> str:
    """`caller` is the session that asks, if that is known. Only its own secrets are not masked."""
    from evolve.projections.search.stored_history import StoredHistory
    from evolve.recall.tools import Recall
    from evolve.session import remembering

    settings = projector.settings
    if name == _EXPERIENCES["name"]:
        return _experiences(projector, project, given.get("query"))
    reach = Reach(caller, project, Chat(), True, settings.recall_other_projects, settings.recall_other_agents)
    projector.wait_seconds = SECONDS
    history = StoredHistory(projector)

    def remember(stated: Remember) -> str:
        if matches(settings.unstored_patterns, caller) or (caller and projector.log.tombstones.cover(caller)):
            raise InvalidInput("this session is not stored, so nothing of it can be remembered")
        answer = remembering.remember(projector.log, history, settings, reach, Audience(), stated)
        with suppress(Busy):  # the next to get at the tables publishes it
            projector.catch_up(wait_seconds=SECONDS)
        return answer

    recall = Recall(history, reach, settings, model, remember)
    return recall.run(name, {**given, "allConversations": True})


def _experiences(projector: "Projector", project: str, query: object) -> str:
    from evolve.learning.lessons import published
    from evolve.learning.lessons.notes import entry_for
    from evolve.learning.lessons.retrieval import Place, for_request

    if not isinstance(query, str) or not query.strip():
        raise InvalidInput("lcm_experiences needs a query")
    if not projector.settings.evolution.enabled:
        raise InvalidInput("the user has turned experiences off (evolution.enabled)")
    projector.catch_up()
    known = published.lessons_for(projector.log.store, project).on_offer(projector.settings, "", Chat())
    found = for_request(query, Place(project, sys.platform), known)[:_MOST_EXPERIENCES]
    shown = [wrap("experience", entry_for(e)[2:], id=e.experience_id, kind=e.kind) for e in found]
    return "\n".join(shown) or "Nothing learned so far bears on that."
