"""The limits in docs/operations.md, and large or awkward input that is within them.

A limit of hundreds of megabytes is lowered for its test.
"""

import csv
import gzip
import io
import json
import re
import sqlite3
import tracemalloc
import zipfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
import zstandard

import evolve
from evolve.errors import DamagedLog, InvalidInput
from evolve.events import Message, Opaque
from evolve.hosts.hooks import process
from evolve.hosts.sidecar import rpc
from evolve.importing import json_values
from evolve.log import blobs, records
from evolve.log.log import Log
from evolve.projections import sql
from evolve.upkeep import archive, backup
from tests.support.chats import assistant, call, events_of, result, user
from tests.support.durability import texts, transcript

MIB = 2**20


@contextmanager
def at_most(size):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < size
    finally:
        tracemalloc.stop()


@pytest.fixture
def session():
    with evolve.open(evolution={"enabled": False}) as memory, memory.session("s") as session:
        yield session


def test_the_manual_states_the_limits():
    page = (Path(__file__).parents[1] / "docs" / "operations.md").read_text("utf-8").partition("## Limits")[2]
    sizes = [records.MAX_EVENT_BYTES, json_values.MAX_VALUE, json_values.MAX_UNPACKED, json_values.MAX_VALUE]
    sizes += [rpc.MAX_LINE_BYTES, process.MAX_BYTES, archive.MAX_FILE_BYTES, archive.MAX_LIST_BYTES]
    sizes += [sql.MAX_MEMORY] * 2
    stated = re.findall(r"(\d+) ([MG])iB", page)
    assert [int(number) << {"M": 20, "G": 30}[unit] for number, unit in stated] == sizes
    assert re.findall(r"(\d+) levels", page) == [str(records.MAX_DEPTH), str(json_values.MAX_DEPTH)]
    assert f"{sql.MAX_ROWS:,} rows" in page


def test_an_event_that_is_too_large_is_refused_and_the_session_goes_on(session, home, monkeypatch):
    monkeypatch.setattr(records, "MAX_EVENT_BYTES", MIB)
    with pytest.raises(InvalidInput, match="larger than 1 MiB"):
        session.append(user("x" * MIB))
    session.append(user("small"))
    assert texts(home, "s") == ["small"]


def nested(depth):
    value = "core"
    for _ in range(depth):
        value = [value]
    return value


def test_nesting_within_the_limit_comes_back_and_more_is_refused(session, home, cli):
    session.append(deep := user("deep") | {"meta": nested(records.MAX_DEPTH - 1)})
    for depth in (records.MAX_DEPTH, 900, 100_000):
        with pytest.raises(InvalidInput, match=r"nested (more than 256|too deeply)"):
            session.append(user("deeper") | {"meta": nested(depth)})
    ring = []
    ring += [ring, ring]
    with pytest.raises(InvalidInput, match="nested more than 256"):
        Log(home).append("s", [Message(id="x", role="user", origin="human", blocks=(Opaque(ring),))])
    assert session.context() == [deep] == cli.json("export", "s")


def test_a_blob_that_unpacks_to_too_much_is_damage(home, monkeypatch):
    Log(home).append("s", events_of([user("x" * MIB)]))
    next(home.rglob("*.gz")).write_bytes(gzip.compress(bytes(8 * MIB)) * 100)
    monkeypatch.setattr(blobs, "MAX_EVENT_BYTES", 2 * MIB)
    with at_most(8 * MIB), pytest.raises(DamagedLog, match="unpacks to more than 2 MiB"):
        Log(home).read("s")


def test_a_hot_file_with_an_endless_line_is_damage_and_is_not_cut_off(home, monkeypatch):
    Log(home).append("s", events_of([user("one")]))
    with Log(home).stream("s").path.open("ab") as file:
        file.write(bytes(20 * MIB))
    monkeypatch.setattr(records, "MAX_LINE_BYTES", MIB)
    with at_most(8 * MIB), pytest.raises(DamagedLog, match="damaged in the line"):
        Log(home).append("s", events_of([user("one"), user("two")]))


@pytest.mark.parametrize("pack", [gzip.compress, zstandard.compress])
@pytest.mark.parametrize(
    ("limit", "cause"), [("MAX_UNPACKED", "unpacks to"), ("MAX_VALUE", "JSON document of")]
)
def test_a_small_transcript_that_unpacks_to_too_much(tmp_path, cli, monkeypatch, pack, limit, cause):
    (path := tmp_path / "small.jsonl").write_bytes(pack(b"[" * MIB) * 100)
    cli("import", transcript(tmp_path / "in", "a", ["so that all is loaded"]))
    monkeypatch.setattr(json_values, limit, 2 * MIB)
    with at_most(20 * MIB):
        assert f"{cause} more than 2 MiB" in cli("import", path, code=1).stderr


def test_a_row_of_openclaws_that_unpacks_to_too_much_loses_only_itself(tmp_path, cli, home, monkeypatch):
    said = {"type": "message", "id": "m", "message": {"role": "user", "content": "kept"}}
    rows = [(0, None, zstandard.compress(b"[" * MIB) * 100), (1, json.dumps(said), None)]
    with closing(sqlite3.connect(path := tmp_path / "agent.sqlite")) as database, database:
        database.execute("create table transcript_events (session_id, seq, event_json, event_zstd)")
        database.executemany("insert into transcript_events values ('s', ?, ?, ?)", rows)
    monkeypatch.setattr(json_values, "MAX_VALUE", 2 * MIB)
    assert "row 0: it unpacks to more than 2 MiB" in cli("import", path).stderr
    assert texts(home, "openclaw:s") == ["kept"]


@pytest.mark.parametrize("name", ["log/hot/a.jsonl", "evolve-backup.json"])
def test_a_backup_that_unpacks_to_too_much_is_refused_unread(tmp_path, home, monkeypatch, name):
    members = {"evolve-backup.json": json.dumps({"v": 1, "files": [name]}), name: bytes(20 * MIB)}
    with zipfile.ZipFile(path := tmp_path / "b.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for member, data in members.items():
            archive.writestr(member, data)
    monkeypatch.setattr(
        f"evolve.upkeep.archive.MAX_{'LIST' if name.endswith('.json') else 'FILE'}_BYTES", MIB
    )
    with at_most(MIB), pytest.raises(InvalidInput, match="unpacks to more than 1 MiB"):
        backup.restore(home, path)
    assert not (home / "log").exists()


def test_a_line_that_is_too_long_for_the_engine_loses_only_itself(monkeypatch):
    monkeypatch.setattr(rpc, "MAX_LINE_BYTES", MIB)
    lines, output = io.BytesIO(b"[" * 20 * MIB + b'\n{"id":1,"method":"other"}\n'), io.BytesIO()
    with at_most(8 * MIB):
        rpc.Peer(output).serve(lines, print, ())
    first, second = map(json.loads, output.getvalue().splitlines())
    assert (first["error"]["message"], second["id"]) == ("a line is longer than 1 MiB", 1)


def test_a_hook_that_is_sent_too_much_says_so_and_does_not_fail(cli, monkeypatch, tmp_path):
    monkeypatch.setattr(process, "MAX_BYTES", MIB)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert "larger than 1 MiB" in cli("hook", input=b" " * 2 * MIB).stdout


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("from range(10000000000)", "limit of 50,000 rows"),
        ("select repeat('x', 2000) || range from range(40000)", "rows or 64 MiB"),
        ("select len(list(range)) from range(10000000000)", "its limit of 64 MiB"),
    ],
)
def test_a_query_that_needs_too_much_memory_is_stopped(cli, monkeypatch, query, cause):
    monkeypatch.setattr(sql, "MAX_ROWS", 50_000)
    monkeypatch.setattr(sql, "MAX_MEMORY", 64 * MIB)
    assert cause in cli("sql", query, code=1).stderr


def test_no_cell_or_header_of_a_csv_can_start_a_formula(cli):
    """`^` is where a quote goes in."""
    cells = ["^=1", "^+1", "^-1", "^@a", "^ =1", "^\t^=1", "^\r^=1", "^＝1", "a\r^=1", "a\n^=1", 'a",=1']
    cells += ["a;^=1", "a;^-SUM(1)", "a\n- item; -v"]
    values = ", ".join("'" + cell.replace("^", "") + "'" for cell in cells)
    output = cli("sql", "--csv", f'select unnest([{values}]) as "=header"').stdout_bytes.decode()
    read = [cell for (cell,) in csv.reader(io.StringIO(output, newline=""))]
    assert read == ["'=header", *(cell.replace("^", "'") for cell in cells)]


def test_a_tool_result_of_ten_megabytes_is_ordinary(tmp_path, home, cli):
    output = "".join(f"{n:08} compiled one more module of the shop\n" for n in range(220_000)) + "the needle"
    chats = [user("Build it."), call("bash", "c", command="make"), result("c", output), assistant("Built.")]
    assert len(output) > 10_000_000
    with evolve.open() as memory, memory.session("live", budget=8_000) as session:
        for chat in chats:
            session.append(chat)
        assert len(str(session.context())) < 40_000
        assert "the needle" in session.call("lcm_grep", {"pattern": "the needle"})
    (path := tmp_path / "chat.json").write_text(json.dumps(chats))
    cli("import", path)
    assert cli.json("compact", "--budget", 8_000)["sessions"] == 1
    cli("seal", "--all")
    hits = cli.json("grep", "compiled one more module of the shop\\nthe needle")
    originals = {hit["session_id"]: hit["id"] for hit in reversed(hits)}
    assert [cli.json("expand", id)[0]["text"] == output for id in originals.values()] == [True, True]
    assert cli.json("grep", "needle", "--mode", "full_text")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_store_in_a_folder_as_people_name_them_with_settings_as_windows_saves_them(tmp_path, cli, encoding):
    store = tmp_path / "张 三's [旧] 100% store"
    store.mkdir()
    (store / "config.toml").write_bytes("\r\n# 预算\r\n  budget = 9000\r\n\r\n".encode(encoding))

    def run(*command):
        return cli.json("--home", store, *command)

    run("config", "set", "fresh_tail_count", "7")
    assert run("config", "get", "budget") == 9000
    if encoding == "utf-16":
        assert run("import", transcript(tmp_path / "我的 会话", "a", ["你好"]).parent)["sessions"] == 1
        assert run("seal", "--all")["sessions"] == 1
        run("restore", "--force", run("backup")["file"])
        assert [hit["snippet"] for hit in run("grep", "你好")] == ["你好"]
        assert run("doctor")["ok"]
