import json
import sqlite3
from contextlib import closing

import pytest

from evolve.events import Cut, Image, Message, Summary, Text
from evolve.ids import message_id
from evolve.importers.ingest import import_paths
from tests.importers.hosts import claw, claw_header, iso, messages, only, text, texts, write

SCHEMA = """
create table conversations(conversation_id, session_id, session_key);
create table messages(message_id, conversation_id, seq, role, content, created_at, transcript_entry_id);
create table message_parts(
    message_id, ordinal, part_type, text_content, tool_call_id, tool_name, tool_input, metadata
);
create table summaries(summary_id, conversation_id, content, created_at);
create table summary_messages(summary_id, message_id, ordinal);
create table summary_parents(summary_id, parent_summary_id, ordinal);
create table context_items(conversation_id, ordinal, message_id, summary_id);
create table large_files(file_id, conversation_id, file_name, mime_type, storage_uri, exploration_summary);
insert into conversations values (1, 's', 'agent:main:main');
"""
SUMMARIES = """
insert into summaries values ('top', 1, 'all of it', 0), ('a', 1, 'asked', 1), ('b', 1, 'ran', 2);
insert into summary_messages values ('a', 0, 0), ('b', 2, 1), ('b', 1, 0);
insert into summary_parents values ('top', 'a', 0), ('top', 'b', 1);
insert into context_items values (1, 0, null, 'top'), (1, 1, 3, null);
"""
TRANSCRIPT = [
    claw_header(),
    claw("e0", None, "user", [text("list")], 0.5),
    claw(
        "e1", "e0", "assistant", [{"type": "toolCall", "id": "c", "name": "ls", "arguments": {"a": 1}}], 1.5
    ),
    claw("e2", "e1", "toolResult", [text("a.py")], 2.5, toolCallId="c"),
    claw("beat", "e2", "assistant", [text("HEARTBEAT_OK")], 3.5),
    claw("e3", "beat", "user", [text("thanks")], 4.5),
]
ROWS = [
    (0, "user", ("text", "list", None, None, None, None)),
    (1, "assistant", ("tool", None, "c", "ls", '{"a":1}', None)),
    (2, "tool", ("text", "a.py", "c", "ls", None, json.dumps({"isError": True, "raw": text("a.py")}))),
    (4, "user", ("text", "thanks", None, None, None, None)),
]


def database(path, rows, script="", entry_ids=True):
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(SCHEMA + script)
        for number, (second, role, part) in enumerate(rows):
            time = iso(second if entry_ids else second + 60)[:19].replace("T", " ")
            entry = f"e{number}" if entry_ids else None
            db.execute(
                "insert into messages values (?, 1, ?, ?, '', ?, ?)", (number, number, role, time, entry)
            )
            db.execute("insert into message_parts values (?, 0, ?, ?, ?, ?, ?, ?)", (number, *part))
    return path


def prompt(words):
    return [(0, "user", ("text", words, None, None, None, None))]


@pytest.mark.parametrize("entry_ids", [True, False])
@pytest.mark.parametrize("order", [1, -1])
def test_the_database_and_the_transcript_are_one_session(log, tmp_path, order, entry_ids):
    paths = [
        database(tmp_path / "lcm.db", ROWS, SUMMARIES, entry_ids),
        write(tmp_path / "s.jsonl", TRANSCRIPT),
    ]
    import_paths(log, paths[::order])
    assert import_paths(log, paths).events == 0
    assert list(log.sessions()) == ["openclaw:s"]
    events = log.read("openclaw:s")
    assert sorted(m.text for m in only(Message, events)) == ["", "HEARTBEAT_OK", "a.py", "list", "thanks"]
    assert [words for words in texts(events) if words != "HEARTBEAT_OK"] == ["list", "", "a.py", "thanks"]

    asked, ran, top = only(Summary, events)
    assert [(s.text, s.depth) for s in (asked, ran, top)] == [("asked", 0), ("ran", 0), ("all of it", 1)]
    assert asked.sources + ran.sources == tuple(message_id("openclaw:s", m.id) for m in messages(events)[:3])
    assert top.sources == (asked.summary_id, ran.summary_id)
    assert [cut.summaries for cut in only(Cut, events)] == [(top.summary_id,)]


def test_messages_are_rebuilt_from_their_parts(log, tmp_path):
    import_paths(log, [database(tmp_path / "lcm.db", ROWS)])
    _, call, result, _ = messages(log.read("openclaw:s"))
    assert (call.calls[0].tool, call.calls[0].arguments) == ("ls", '{"a":1}')
    assert (result.call_id, result.is_error) == ("c", True)
    assert log.start("openclaw:s").key == "agent:main:main"


OUTLINE = "\n\nExploration Summary:\ntwo words"


@pytest.mark.parametrize(
    ("mime", "data", "stored", "blocks"),
    [
        (
            "text/plain",
            "big text",
            f"see [LCM File: file_1 | a.log | 8 bytes]{OUTLINE} ok?",
            (Text('see <file name="a.log" mime="text/plain">big text</file> ok?'),),
        ),
        (
            "text/plain",
            "big text",
            f"[LCM Tool Output: file_1 | tool=exec]{OUTLINE}\n\nUse lcm_describe to see it.",
            (Text("big text"),),
        ),
        (
            "application/json",
            json.dumps([text("a"), text("b")]),
            f"[LCM Raw Payload: file_1]{OUTLINE}",
            (Text("a"), Text("b")),
        ),
        (
            "image/png",
            b"\0\0\0",
            "[User image: a.png | LCM file: file_1]",
            (Image("data:image/png;base64,AAAA"),),
        ),
    ],
)
def test_large_files_are_put_back_after_the_folder_has_moved(log, tmp_path, mime, data, stored, blocks):
    write(tmp_path / "lcm-files/1/file_1.log", data)
    row = (
        f"insert into large_files values ('file_1', 1, 'a.log', '{mime}', '/gone/1/file_1.log', 'two words');"
    )
    assert import_paths(log, [database(tmp_path / "lcm.db", prompt(stored), row)]).problems == []
    assert messages(log.read("openclaw:s"))[0].blocks == blocks


def test_a_database_cannot_name_just_any_file(log, tmp_path):
    other = write(tmp_path / "notes.txt", "private")
    stored = f"[LCM File: file_1 | a.log]{OUTLINE}"
    row = f"insert into large_files values ('file_1', 1, 'a.log', 'text/plain', '{other}', 'two words');"
    (problem,) = import_paths(log, [database(tmp_path / "lcm.db", prompt(stored), row)]).problems
    assert "file_1 cannot be read" in problem.reason
    assert texts(log.read("openclaw:s")) == [stored]
