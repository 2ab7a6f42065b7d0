"""How often a question in plain words finds its evidence: `python -m evolve.bench.recall REALMEM.json...`"""

import sys
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import msgspec

from evolve.events import START, Event, SessionStarted
from evolve.formats.openai import from_chat
from evolve.log.log import Log
from evolve.projections.build.projector import Projector
from evolve.projections.search.stored_history import StoredHistory
from evolve.recall.history import Query
from evolve.settings import Settings


class _Turn(msgspec.Struct):
    speaker: str
    content: str
    is_query: bool = False
    memory_session_uuids: list[str] | None = None


class _Dialogue(msgspec.Struct):
    session_uuid: str
    dialogue_turns: list[_Turn]


class _Persona(msgspec.Struct):
    dialogues: list[_Dialogue]


def _events(dialogue: _Dialogue, second: int) -> Iterator[Event]:
    yield SessionStarted(id=START, host="realmem")
    for index, turn in enumerate(dialogue.dialogue_turns):
        chat = {"role": "user" if turn.speaker.lower() == "user" else "assistant", "content": turn.content}
        yield from_chat(chat, id=f"#{index}", after=f"#{index - 1}", at=1000 * second)


def outcomes(path: Path) -> Iterator[tuple[bool, bool]]:
    """For each question with earlier evidence: is it among the top five hits, and the top five sessions?"""
    dialogues = msgspec.json.decode(path.read_bytes(), type=_Persona).dialogues
    with tempfile.TemporaryDirectory() as home:
        log = Log(Path(home))
        for second, dialogue in enumerate(dialogues, 1):
            log.append(f"{second}:{dialogue.session_uuid}", _events(dialogue, second))
        history = StoredHistory(Projector(log, Settings()))
        earlier: set[str] = set()
        for second, dialogue in enumerate(dialogues, 1):
            turns = dialogue.dialogue_turns
            for question, answer in pairwise(turns):
                evidence = earlier.intersection(answer.memory_session_uuids or ())
                if question.is_query and evidence:
                    query = Query(question.content, "full_text", before=datetime.fromtimestamp(second, UTC))
                    found = [hit.session_id.partition(":")[2] for hit in history.search(query, None).best]
                    distinct = list(dict.fromkeys(found))
                    yield not evidence.isdisjoint(found[:5]), not evidence.isdisjoint(distinct[:5])
            earlier.add(dialogue.session_uuid)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        hits, sessions = zip(*outcomes(Path(name)), strict=True)
        shares = f"{sum(hits) / len(hits):.1%} in the top five hits, {sum(sessions) / len(hits):.1%} sessions"
        print(f"{Path(name).name}: {len(hits)} questions, {shares}")
