"""What is timed inside a process. Each phase is run in a fresh one, on the store that $EVOLVE_HOME names."""

import json
import re
import sys
from collections import deque
from itertools import islice
from pathlib import Path

import msgspec
import psutil

import evolve
from evolve.bench.speed import synthetic
from evolve.bench.speed.clock import Figure, middle, timed
from evolve.formats.openai import Chat

BUDGET = 128_000
_REPEATS = 7
_TURNS = 40
"""Enough to include a write that merges groups of rows."""
_REGEX, _COMMON_CHINESE = "timeout.*retry", "缓存"
_NAME, _CHINESE = synthetic.NEEDLES["old"].split()
_SEARCHES = {
    "regex_rare": ("regex", _NAME),
    "regex_common": ("regex", _REGEX),
    "ranked_rare": ("full_text", _NAME.partition("_")[0]),
    "ranked_common": ("full_text", "database migration"),
    "ranked_chinese": ("full_text", _CHINESE),
}


class Found(msgspec.Struct):
    figures: dict[str, Figure] = {}
    checks: dict[str, bool] = {}


def _open(session: str) -> "evolve.Session":
    """It is never closed, as if the process were killed: that spares no later phase any work."""
    return evolve.open().session(session, budget=BUDGET)


def parse(source: str) -> Found:
    def load() -> None:
        with Path(source).open(encoding="utf-8") as lines:
            deque(map(json.loads, lines), maxlen=0)

    return Found({"json_loads": middle(timed(load) for _ in range(3))})


def converse(id: str, number: str) -> Found:
    """An agent's loop, which asks for the context once a turn."""
    session = _open(id)
    times: dict[str, list[Figure]] = {"append": [], "append_synced": [], "assemble": []}
    for chat in synthetic.messages(int(number)):
        ends_turn = chat["role"] == "assistant" and "tool_calls" not in chat
        times["append_synced" if ends_turn else "append"].append(timed(session.append, chat))
        if chat["role"] == "user":
            times["assemble"].append(timed(session.context))
    session.flush()
    return Found({name: middle(figures) for name, figures in times.items()})


def resume(id: str, name: str) -> Found:
    """The time includes loading most of evolve's modules."""
    context: list[Chat] = []
    figure = timed(lambda: context.extend(_open(id).context()))
    return Found({name: figure}, {f"{name}: the context has the last needle": _has_needle(context)})


def _has_needle(context: list[Chat]) -> bool:
    return any(synthetic.NEEDLES["new"] in (chat["content"] or "") for chat in context)


def search(id: str, number: str) -> Found:
    session, found = _open(id), Found()

    def grep(mode: str, pattern: str, scope: str = "both") -> str:
        return session.call("lcm_grep", {"pattern": pattern, "mode": mode, "scope": scope})

    session.call("lcm_describe", {"id": "none"})  # the tables catch up
    found.figures["first_regex"] = timed(grep, "regex", _NAME)
    found.figures["first_ranked"] = timed(grep, "full_text", _NAME)
    for name, query in _SEARCHES.items():
        found.figures[name] = middle(timed(grep, *query) for _ in range(_REPEATS))
    found.figures["search_memory"] = Figure(psutil.Process().memory_info().rss / 1e6)

    for place, needle in synthetic.NEEDLES.items():
        for mode in ("regex", "full_text"):
            for word in needle.split():
                best = grep(mode, word, "messages").partition("</lcm_hit>")[0]
                found.checks[f"{mode} finds the {place} needle {word}"] = word in best
    texts = [_searched(chat) for chat in synthetic.messages(int(number))]
    for pattern in (_REGEX, _COMMON_CHINESE):
        expected = sum(bool(re.search(pattern, text, re.IGNORECASE)) for text in texts)
        answer = grep("regex", pattern, "messages").partition("\n")[0]
        complete = f" of {expected} matches" in answer if expected else not answer[0].isdigit()
        found.checks[f"regex counts every message with {pattern}"] = complete
    return found


def _searched(chat: Chat) -> str:
    arguments = [json.loads(call["function"]["arguments"]) for call in chat.get("tool_calls", ())]
    return "\n".join([chat["content"] or "", *(text for given in arguments for text in given.values())])


def catch_up(id: str) -> Found:
    """What a reader of the tables waits for after each new turn."""
    from evolve.log.log import Log
    from evolve.projections.build.projector import Projector
    from evolve.settings import Settings
    from evolve.store.layout import find_home

    session, projector, times = _open(id), Projector(Log(find_home()), Settings()), []
    projector.catch_up()
    for number, turn in enumerate(islice(synthetic.turns(seed=0), _TURNS)):
        turn[0]["content"] += f" quokkaturn{number}"
        for chat in turn:
            session.append(chat)
        times.append(timed(projector.catch_up))
    answer = session.call("lcm_grep", {"pattern": f"quokkaturn{_TURNS - 1}"})
    figures = {"catch_up": middle(times), "catch_up_slowest": max(times, key=lambda time: time.value)}
    return Found(figures, {"a new turn is found": answer.startswith("1 of 1 ")})


def search_new(id: str) -> Found:
    """A search by words that must first index the latest turn."""
    session, times, answers = _open(id), list[Figure](), list[str]()
    for number, turn in enumerate(islice(synthetic.turns(seed=3), _REPEATS)):
        turn[0]["content"] += f" numbatturn{number}"
        for chat in turn:
            session.append(chat)
        query = {"pattern": f"numbatturn{number}", "mode": "full_text"}
        times.append(timed(lambda query=query: answers.append(session.call("lcm_grep", query))))
    found = all(answer.startswith("1 of 1 ") for answer in answers)
    return Found({"ranked_after_turn": middle(times)}, {"each new turn is found by its words": found})


if __name__ == "__main__":
    phase = {f.__name__: f for f in (parse, converse, resume, search, catch_up, search_new)}[sys.argv[1]]
    sys.stdout.buffer.write(msgspec.json.encode(phase(*sys.argv[2:])))
