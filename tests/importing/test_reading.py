"""Files as they are saved, compressed and damaged."""

import gzip
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from evolve.importing import json_values
from evolve.importing.reader import transcripts
from evolve.log import records as stored
from tests.support import transcripts as records_of
from tests.support.transcripts import claw_chat, codex_chat, lines, plain_chat, read, texts, write

SAID = ["数据库 \u2028 café", "two", "three", "four"]
RECORDS = codex_chat("s", *SAID)
LINES = [json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS]
CLEAN = "".join(LINES)


def frames(parts):
    return b"".join(zstandard.compress(part.encode()) for part in parts)


SAVED = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "blank lines": "\n" + CLEAN.replace("\n", "\r\n \r\n"),
    "no last newline": CLEAN.rstrip(),
    "a lost newline": CLEAN.replace("\n", "", 2),
    "indented": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "one array": json.dumps(RECORDS, indent="\t"),
    "zstd frames": frames(LINES),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, form):
    path = tmp_path / "我的 会话" / "a b"
    assert read(path, SAVED[form]).events == read(path, CLEAN).events


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (LINES[2][:70] + "\n", "half-written"),
        (LINES[2][:70], "half-written"),
        ('{"type": "hologram", "payload": {}}\n', "unknown record type 'hologram'"),
        ("42\n", "not a JSON object"),
        ('{"a":' * 300 + "1" + "}" * 300 + "\n", "nested more than 200"),
        ("[" * 100_000 + "\n", "nested more than 200"),
    ],
    ids=["torn", "torn and glued", "unknown", "no object", "deep", "very deep"],
)
def test_a_bad_line_loses_only_itself(add, log, line, reason):
    (problem,) = add("".join([*LINES[:2], line, *LINES[3:]])).problems
    assert "transcript.jsonl:3: " in str(problem) and reason in problem.reason
    assert texts(log.read("codex:s")) == [SAID[0], "three", "four"]


@pytest.mark.parametrize("records", [RECORDS, claw_chat("s", *SAID), plain_chat(*SAID)])
@pytest.mark.parametrize("index", [-3, -1])
def test_a_whole_copy_fills_in_a_torn_line(add, log, records, index):
    torn = lines(records).splitlines()
    torn[index] = torn[index][:25]
    add("\n".join(torn))
    report = add(records)
    (session,) = log.sessions()
    assert (report.events, texts(log.read(session))) == (1, SAID)


@pytest.mark.parametrize("bad", [b"\\ud83d", b"\xff"])
def test_what_is_not_unicode_is_replaced_and_reported(add, log, bad):
    (problem,) = add(CLEAN.encode().replace(b"two", b"t" + bad + b"o")).problems
    assert (problem.line, texts(log.read("codex:s"))[1]) == (3, "t\ufffdo")


@pytest.mark.parametrize(
    ("tail", "reason"), [(frames(LINES[-1:])[:-5], "cut short"), (b"junk" * 9, "damaged")]
)
def test_a_bad_last_frame_loses_only_itself(add, log, tail, reason):
    assert reason in add(frames(LINES[:-1]) + tail).problems[0].reason
    assert texts(log.read("codex:s")) == SAID[:-1]


@pytest.mark.parametrize(
    ("limit", "reason"), [("MAX_UNPACKED", "unpacks to more than 1 MiB"), ("MAX_VALUE", "more than 1 MiB")]
)
def test_a_file_beyond_a_limit_is_refused(add, log, monkeypatch, limit, reason):
    monkeypatch.setattr(json_values, limit, 2**20)
    report = add(frames([lines(codex_chat("s", "x" * 2**21))]))
    assert report.failed and reason in report.problems[0].reason
    assert log.sessions() == {}


def test_a_very_large_message_comes_back_whole(add, log):
    add(claw_chat("s", "line\n" * 2_000_000))
    assert texts(log.read("openclaw:s")) == ["line\n" * 2_000_000]


USE = {"type": "tool_use", "id": "c", "name": "ls", "input": {}}
ANSWER = {"type": "tool_result", "tool_use_id": "c", "content": "ok", "is_error": False}
STEP = {
    "source": "agent",
    "tool_calls": [{"tool_call_id": "c"}],
    "observation": {"results": [{"content": "x"}]},
}
SAMPLES = [
    [
        *codex_chat("s", "a", "b"),
        records_of.codex("response_item", type="function_call_output", call_id="c", output="x"),
    ],
    [
        *claw_chat("s", "a"),
        records_of.claw("r", "e0", "toolResult", "x", toolCallId="c", details={"exitCode": 1}),
    ],
    [
        records_of.claude("a", None, "assistant", [USE], message={"id": "m", "usage": {"input_tokens": 1}}),
        records_of.claude("r", "a", "user", [ANSWER]),
    ],
    records_of.dsh(
        "s",
        records_of.dsh_user("a"),
        records_of.dsh_reply("b", records_of.text("b"), usage={"inputTokens": 1}),
    ),
    [
        {
            "schema_version": "ATIF-v1.2",
            "session_id": "s",
            "agent": {"extra": {"cwds": ["/a"]}},
            "steps": [STEP],
        }
    ],
    [{"id": "s", "system": "a", "messages": plain_chat("a", [USE], [ANSWER])}],
]


def places_in(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places_in(value[key])


@pytest.mark.parametrize("sample", SAMPLES)
@given(data=st.data())
def test_a_field_of_the_wrong_type_never_stops_the_reader(sample, data):
    records = json.loads(json.dumps(sample))
    odd = st.sampled_from([None, True, -1, 1e300, 10**30, "", "\0", "session", [], [[]], {}, {"type": []}])
    for holder, key in data.draw(st.lists(st.sampled_from(list(places_in(records))), max_size=4)):
        holder[key] = json.loads(json.dumps(data.draw(odd)))
    with TemporaryDirectory() as folder:
        for transcript in transcripts([write(Path(folder, "a.jsonl"), records)], lambda problem: None):
            assert [stored.decode(stored.encode(event)) for event in transcript.events] == transcript.events
            assert len({event.id for event in transcript.events}) == len(transcript.events)
