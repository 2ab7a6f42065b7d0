"""What these tests do to a store, and what must hold afterwards."""

import json
import subprocess
import sys
from pathlib import Path

from evolve.events import Loss, Message
from evolve.log.log import Log
from evolve.projections.build.projector import Projector
from evolve.projections.sql import content_digest
from evolve.settings import Settings
from evolve.upkeep.doctor import examine
from tests.support.chats import assistant, events_of, shell, user

LARGE = "a large result\n" * 20_000


def talk(name, turns=3, large=False):
    chats = []
    for n in range(turns):
        chats += [user(f"{name} asks {n}"), *shell(f"make {name}{n}", f"made {name}{n}"), assistant("Done.")]
    return events_of([*chats, *(shell("cat log", name + LARGE) if large else ()), user(f"{name} is done")])


def transcript(folder, name, texts):
    """As Claude Code writes one."""
    records = [
        {
            "type": (role := ("user", "assistant")[n % 2]),
            "uuid": f"{name}-{n}",
            "parentUuid": f"{name}-{n - 1}" if n else None,
            "sessionId": name,
            "cwd": "/shop",
            "timestamp": f"2025-03-01T10:{n // 60:02}:{n % 60:02}.000Z",
            "message": {"role": role, "content": [{"type": "text", "text": text}]},
        }
        for n, text in enumerate(texts)
    ]
    folder.mkdir(parents=True, exist_ok=True)
    (path := folder / f"{name}.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records), "utf-8")
    return path


def flipped(data, position, bits=0x10):
    return data[:position] + bytes([data[position] ^ bits]) + data[position + 1 :]


def flip(path, marker):
    data = path.read_bytes()
    path.write_bytes(flipped(data, data.index(marker) if isinstance(marker, bytes) else marker))


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def segments_in(home):
    return sorted((home / "log" / "sealed").glob("*.parquet"))


def contents(home):
    log = Log(home)
    return {name: [e for e in log.read(name) if not isinstance(e, Loss)] for name in log.sessions()}


def texts(home, session):
    return [event.text for event in Log(home).read(session) if isinstance(event, Message)]


def projector(home):
    return Projector(Log(home), Settings())


def assert_sound(home):
    """The log is intact, no event is there twice, and the tables equal a rebuild."""
    log, tables = Log(home), projector(home)
    assert examine(log).damage == []
    stored = [(session, event.id) for session in log.sessions() for event in log.read(session)]
    assert len(stored) == len(set(stored))
    with tables.reading() as connection:
        incremental = content_digest(connection)
        assert sorted(connection.execute("select session_id, event_id from events").fetchall()) == sorted(
            stored
        )
    tables.catch_up(rebuild=True)
    with tables.reading() as connection:
        assert content_digest(connection) == incremental


def start(job, *arguments):
    """A job of `child.py` in a process of its own."""
    command = [sys.executable, Path(__file__).with_name("child.py"), job, *arguments]
    return subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def run(job, *arguments):
    output, errors = (child := start(job, *arguments)).communicate(timeout=120)
    return subprocess.CompletedProcess(job, child.returncode, output, errors)
