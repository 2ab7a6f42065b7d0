import json

import pytest

from evolve.events import Cut, Image, Message, Summary, Text
from evolve.ids import message_id
from evolve.importing.ingest import import_paths
from tests.support.lcm import ROWS, SUMMARIES, TRANSCRIPT, database
from tests.support.transcripts import messages, only, text, texts, write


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
