"""Forgetting in real processes: killed at each change to a file, and among writers, a sealer and a reader."""

import subprocess
import sys
from collections import Counter

import pyarrow.parquet as pq

import evolve
from evolve.events import Erasure, Message
from evolve.log.log import Log
from evolve.upkeep.doctor import examine
from evolve.upkeep.forgetting import erasing
from evolve.upkeep.forgetting.choosing import Families
from tests.support.chats import assistant, shell, user
from tests.support.erasure import assert_sound, everything, holding
from tests.support.forgetting import RULE, SECRET, chatter, recall
from tests.support.living import INSTALL, approved, play, record, task, teach
from tests.support.transcripts import only, texts

KILLED_AT_EACH_STEP = """
import itertools, os, shutil, signal, sys
from pathlib import Path
import pyarrow.parquet
from evolve.upkeep.forgetting import choosing, erasing
from evolve.log.log import Log

for step in itertools.count(1):
    home = Path(shutil.copytree(sys.argv[1], f"{sys.argv[2]}/{step:03}", symlinks=True))
    if not (child := os.fork()):
        steps = itertools.count(1)

        def count(event, arguments):
            changes = event == "os.rename" or (event == "os.remove" and os.path.exists(arguments[0]))
            appends = event == "open" and arguments[1] == "a" and "hot" in str(arguments[0])
            if (changes or appends) and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(count)
        erasing.forget(log := Log(home), choosing.Families(log), ["private"])
        os._exit(0)
    if (code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
        sys.exit(code)
"""


def test_killed_at_any_step_the_store_is_valid_and_the_job_can_be_finished(cli, home, tmp_path):
    task("private", user(f"The vault code is {SECRET}"), assistant("Noted."))
    cli("seal", "--all")
    task("private", user("More"), shell("cat big", f"{SECRET} " + "x" * 300_000))
    teach(RULE, name="private")
    approved(cli)
    with evolve.open() as memory, memory.session("asker", project="shop", budget=3000) as session:
        play(session, user(INSTALL))
        recall(session, "lcm_grep", "c1", pattern="vault", allConversations=True)
        play(session, shell("evolve grep vault", cli("grep", "vault code").stdout))
        record(home, "bystander", user("Hello"))
        cli("seal", "--all")
        play(session, chatter(8))
    task("private", user(f"{SECRET} at last"))
    before = everything(home)
    del before["private"]

    subprocess.run(
        [sys.executable, "-c", KILLED_AT_EACH_STEP, home, tmp_path / "killed"], check=True, timeout=600
    )

    *killed, whole = sorted((tmp_path / "killed").iterdir())
    assert len(killed) > 12
    expected = everything(whole)
    for number, store in enumerate(killed):
        assert examine(Log(store)).damage == [], store
        for name, events in before.items():
            assert [e.id for e in Log(store).read(name)[: len(events)]] == [e.id for e in events], store
        if number % 2 and Log(store).tombstones.unfinished.exists():
            cli("seal", "--all", "--home", store)
        else:
            families = Families(log := Log(store))
            erasing.forget(log, families, [name for name in families.starts if name == "private"])
        assert not Log(store).tombstones.unfinished.exists()
        assert holding(store, SECRET) == set(), store
        assert examine(Log(store)).damage == [], store
        after = everything(store)
        assert after.keys() == before.keys()
        assert after["bystander"] == before["bystander"]
        assert only(Message, after["asker"]) == only(Message, expected["asker"])
        assert only(Erasure, after["asker"])
        assert len(after["evolve:decisions"]) == len(expected["evolve:decisions"])
        rows = [row for path in store.glob("log/sealed/*.parquet") for row in pq.read_table(path).to_pylist()]
        assert max(Counter((row["session_id"], row["offset"]) for row in rows).values()) == 1, store


def test_the_end_of_a_task_finishes_it(cli, home, monkeypatch):
    record(home, "private", user(SECRET))
    with monkeypatch.context() as patch:
        patch.setattr(erasing, "_carry_out", lambda *_: None)
        cli("forget", "private", "--yes")
    assert "cut short" in cli("doctor").stderr
    task("other", user("Hello"), assistant("Hi."))
    assert holding(home, SECRET) == set()
    assert_sound(cli)


BUSY = """
import itertools, sys, time
from pathlib import Path
import evolve
from evolve.log.log import Log
from evolve.log.sealing import seal

home, stop, role = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
session = evolve.open(home, evolution={"mining": False}).session(role, project="shop")
for count in itertools.count(1):
    if role == "sealer":
        seal(Log(home))
    elif role == "reader":
        assert len(Log(home).read("bystander")) == 2
        ids = [event.id for event in Log(home).read("asker")]
        assert len(ids) == len(set(ids)) > 3
    else:
        padding = "" if count % 40 else " " * 300_000
        session.append({"role": "user", "content": f"{sys.argv[4]} {count}" + padding})
        session.flush()
    if count == 1:
        print(flush=True)
    if stop.exists():
        break
    time.sleep(0.01)
session.close()
print(count)
"""


def test_writers_a_sealer_and_a_reader_go_on_meanwhile(cli, home, tmp_path):
    doomed = [f"private{number}" for number in range(6)]
    for name in doomed:
        record(home, name, user(f"The vault code of {name} is {SECRET}"))
    record(home, "bystander", user("Hello"))
    with evolve.open() as memory, memory.session("asker", project="shop") as session:
        session.append(user("Find them"))
        for name in doomed:
            recall(session, "lcm_grep", name, pattern=f"code of {name}", allConversations=True)
    roles = {"asker": "said", "writer": "said", doomed[-1]: SECRET, "sealer": "", "reader": ""}
    command = [sys.executable, "-c", BUSY, home, tmp_path / "stop"]
    running = {
        role: subprocess.Popen([*command, role, text], stdout=subprocess.PIPE) for role, text in roles.items()
    }
    try:
        for process in running.values():
            process.stdout.readline()
        for name in doomed:
            erasing.forget(log := Log(home), Families(log), [name])
    finally:
        (tmp_path / "stop").touch()
        counts = {role: process.communicate(timeout=300)[0] for role, process in running.items()}
    assert [process.returncode for process in running.values()] == [0] * len(roles)
    for name in ("asker", "writer"):
        said = [text.strip() for text in texts(Log(home).read(name)) if text.startswith("said")]
        assert said == [f"said {number + 1}" for number in range(int(counts[name]))]
    assert holding(home, SECRET) == set()
    assert_sound(cli)
