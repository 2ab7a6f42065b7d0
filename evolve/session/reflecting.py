"""Has a model reflect on a session's finished tasks, and logs what it says."""

import time
from collections.abc import Iterator

from evolve.events import Reflection, SessionStarted, Teaching
from evolve.folds.audience import Audience
from evolve.folds.order import arrange
from evolve.folds.timeline import IDLE_MS, Timeline
from evolve.ids import digest
from evolve.learning.lessons import reflection
from evolve.log.decisions import teach
from evolve.log.log import Log
from evolve.models import Guarded

_ANSWER_TOKENS = 2000


class Reflector:
    """What is due follows from the log, so whatever is cut short is taken up the next time."""

    def __init__(self, log: Log, session: str) -> None:
        self._log, self._session, timeline = log, session, Timeline()
        self._moments = list(timeline.walk(arrange(log.read(session))))
        idle = (timeline.last_at or 0) < time.time() * 1000 - IDLE_MS
        self.due = list(reflection.due(self._moments, over=timeline.task_ended or idle))

    def run(self, model: Guarded, name: str, audience: Audience) -> Iterator[Teaching]:
        starts = (moment.event for moment in self._moments if isinstance(moment.event, SessionStarted))
        project = next((start.project for start in starts), None)
        place = Teaching(
            id="", text="", by="model", project=project, agent=audience.agent, party=audience.party
        )
        for said in self.due:
            answer = model.ask(name, reflection.INSTRUCTIONS, reflection.prompt_for(said), _ANSWER_TOKENS)
            found = reflection.taught(answer, said, self._session, self._moments, place)
            model.succeeded()
            yield from (teach(self._log, teaching) for teaching in found)
            read = tuple(one.event_id for one in said)
            done = Reflection(
                id=f"reflected-{digest(*read)}", model=name, prompt=reflection.VERSION, read=read
            )
            self._log.append(self._session, [done])
