import json
import os
import subprocess
import sys
import time
from pathlib import Path
from zipfile import ZipFile

import pytest

import evolve
from evolve.cli.commands.demo import SAMPLES
from evolve.errors import EvolveError
from evolve.log.log import Log
from evolve.upkeep.backup import backup, restore

WRITER = """
import itertools, sys
from evolve.events import Message, Text
from evolve.store.layout import find_home
from evolve.log.log import Log
log, name = Log(find_home()), sys.argv[1]
for n in itertools.count():
    text = "x" * 300_000 if n % 25 == 3 else "short"
    message = Message(id=f"{name}-{n}", role="user", origin="human", blocks=(Text(text),))
    log.append("shared" if n % 2 else name, [message])
    with open(sys.argv[2], "ab") as acknowledged:
        acknowledged.write(b".")
"""
SEALER = """
from evolve.store.layout import find_home
from evolve.log.log import Log
from evolve.log.sealing import seal
import time
while True:
    seal(Log(find_home()))
    time.sleep(0.05)
"""


def events(home):
    log = Log(home)
    return {session: log.read(session) for session in log.sessions()}


def files(folder):
    return {
        path.relative_to(folder): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and path.parent.name != "locks"
    }


@pytest.fixture
def archive(cli):
    cli("import", SAMPLES)
    cli("config", "set", "budget", "9000")
    return Path(cli.json("backup")["file"])


def test_a_backup_brings_back_the_log_and_the_settings_and_all_is_private(cli, home, archive, tmp_path):
    assert archive.parent == home / "backups" and backup(home) != archive
    report = cli.json("restore", archive, "--home", new := tmp_path / "new")
    assert report["events"] == sum(map(len, events(home).values())) > 0 and report["set_aside"] is None
    assert files(new / "log") == files(home / "log") and "9000" in (new / "config.toml").read_text()
    assert cli.json("sessions", "list", "--home", new) == cli.json("sessions", "list")
    private = [archive, new, new / "config.toml", *(new / "log").rglob("*")]
    assert os.name == "nt" or [path for path in private if path.stat().st_mode & 0o077] == []


def test_force_sets_the_old_log_aside_and_the_tables_follow(cli, home, archive):
    with evolve.open() as memory:
        memory.session("later").append({"role": "user", "content": "After the backup"})
    query = "select count(*) from messages where text = 'After the backup'"
    assert cli.sql(query) == [(1,)]
    old = files(home / "log")
    assert "--force" in cli("restore", archive, code=1).stderr and files(home / "log") == old
    aside = Path(cli.json("restore", archive, "--force")["set_aside"])
    assert files(aside / "log") == old and (aside / "config.toml").exists()
    assert not (home / "projections").exists() and cli.sql(query) == [(0,)]


def test_tombstones_that_cannot_be_listed_do_not_stop_a_restore(cli, home, archive):
    (home / "log" / "tombstones").touch()
    assert "Restored" in cli("restore", archive, "--force").stdout


def test_nothing_is_overwritten_and_an_empty_store_is_named(cli, archive, tmp_path):
    before = archive.read_bytes()
    assert "exists already" in cli("backup", archive, code=1).stderr and archive.read_bytes() == before
    assert "nothing to back up" in cli("backup", "--home", tmp_path / "empty", code=1).stderr


def test_no_damaged_byte_gets_into_a_store(home, archive, tmp_path):
    whole, sound = archive.read_bytes(), files(home / "log")
    refused = 0
    for at in [*range(0, len(whole), 397), *range(len(whole) - 500, len(whole), 3)]:
        archive.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            restore(new := tmp_path / str(at), archive, force=True)
        except EvolveError as error:
            refused += 1
            assert str(archive) in str(error) and not (new / "log").exists()
        else:  # a date or the like
            assert files(new / "log") == sound
    assert refused > 50


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        (None, "is damaged, or is not a backup"),
        ({"notes.txt": ""}, "not a backup"),
        ({"evolve-backup.json": '{"v": 2}'}, "later release"),
        ({"evolve-backup.json": '{"v": 1, "files": ["log/hot/a.jsonl"]}'}, "is damaged"),
        ({"evolve-backup.json": '{"v": 1, "files": ["../a"]}', "../a": ""}, "it holds '../a'"),
    ],
)
def test_a_foreign_archive_is_refused_even_with_force(cli, home, archive, members, cause):
    if members:
        with ZipFile(archive, "w") as foreign:
            for name, text in members.items():
                foreign.writestr(name, text)
    else:
        archive.write_bytes(archive.read_bytes()[:5000])
    before = files(home)
    assert cause in cli("restore", archive, "--force", code=1).stderr and files(home) == before


def test_a_log_that_was_damaged_before_is_restored_and_reported(cli, home, archive, tmp_path):
    path = min((home / "log/hot").iterdir())
    path.write_bytes(path.read_bytes().replace(b'"user"', b'"usar"', 1))
    result = cli("restore", backup(home), "--home", tmp_path / "new", "--json", code=1)
    assert json.loads(result.stdout)["damage"] and files(tmp_path / "new/log") == files(home / "log")


def test_backups_are_whole_while_others_write_and_seal(home, tmp_path):
    counters = {name: tmp_path / f"{name}.count" for name in ("a", "b")}
    commands = [[WRITER, name, path] for name, path in counters.items()] + [[SEALER]]
    for path in counters.values():
        path.touch()
    processes, taken = [subprocess.Popen([sys.executable, "-c", *command]) for command in commands], []
    try:
        while len(taken) < 8:
            assert [process.poll() for process in processes] == [None] * 3
            counts = {name: path.stat().st_size for name, path in counters.items()}
            if min(counts.values()) > 5 and len(list(home.glob("log/sealed/*.json"))) > len(taken):
                taken.append((counts, backup(home)))
            time.sleep(0.01)
    finally:
        for process in processes:
            process.kill()
            process.wait()
    final = events(home)
    for n, (counts, path) in enumerate(taken):
        assert restore(tmp_path / f"new{n}", path).found.damage == []
        restored = events(tmp_path / f"new{n}")
        assert all(found == final[session][: len(found)] for session, found in restored.items())
        ids = {event.id for found in restored.values() for event in found}
        assert {f"{name}-{n}" for name, count in counts.items() for n in range(count)} <= ids
