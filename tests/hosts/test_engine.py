import json
import re

import pytest

from evolve.hosts.sidecar.configuration import configured
from tests.support.sidecar import Chat, Failed, Sidecar, said
from tests.support.transcripts import dsh, dsh_reply, dsh_user, text, write

FAILURE = "Error: connect ECONNREFUSED 127.0.0.1:5432"
LOG = "\n".join("the vault code is ZX-4471" if n == 700 else f"worker {n} is idle" for n in range(3000))


def chatter(chat, turns):
    for n in range(turns):
        chat.turn(f"Describe part {n}.", f"Part {n} " + " ".join(f"has a word{n}x{i}" for i in range(120)))


def test_a_loop_in_a_running_turn_gets_one_reset_which_the_log_has_behind_its_result(cli):
    with Sidecar() as sidecar:
        chat = Chat(sidecar)
        chat.prompt("Start the app.")
        shown = [chat.run("npm start", FAILURE, 1, call_id="same") for _ in range(7)]
        assert ["STRATEGY_RESET" in result for result in shown] == [False] * 4 + [True] + [False] * 2
        chat.reply()
        assert said(chat.prompt("And now?")).count("STRATEGY_RESET") == 1
    assert cli.sql("select distinct text from messages where role = 'tool'") == [(FAILURE,)]
    assert cli.sql("select seq from injections") == cli.sql("select min(seq) from stuck_signals") == [(10,)]
    cli("audit", "--all")


def test_a_shortened_result_opens_by_its_id_before_and_after_the_host_records_it(cli):
    with Sidecar() as sidecar:
        chat = Chat(sidecar)
        chat.prompt("Read the log.")
        shown = chat.run("cat app.log", LOG)
        assert len(shown) < len(LOG) / 10
        id = re.search(r"msg_\w+", shown)[0]
        lines = {"summaryIds": [id], "startLine": 1500, "endLine": 1501}
        for _ in ("while the turn runs", "after it"):
            assert "worker 1499 is" in chat.ask("call", name="lcm_expand", arguments=lines)["text"]
            assert "worker 2222" in chat.ask("call", name="lcm_grep", arguments={"pattern": "2222"})["text"]
            assert [message["text"] for message in cli.json("expand", id)] == [LOG]
            chat.reply()
        assert chat.prompt("Thanks.")[2] == {"entry": "e3"}, "as the model saw it, so the cache holds"
    assert cli.sql("select text from messages where role = 'tool'") == [(LOG,)]
    assert cli.json("project")["digest"] == cli.json("project", "--rebuild")["digest"]


def test_a_killed_engine_loses_nothing_and_an_import_adds_nothing(cli, tmp_path):
    with Sidecar() as first:
        chat = Chat(first)
        chat.turn("Hello.")
        chat.prompt("Read the log.")
        chat.run("cat app.log", LOG)
        first.process.kill()
    with Sidecar() as chat.sidecar:
        with pytest.raises(Failed, match="start over"):
            chat.reply()
        chat.sent = 0
        assert chat.sync() == 4
    assert cli.json("import", write(tmp_path / "s.jsonl", chat.records))["events"] == 0
    texts = ["Hello.", "Done.", "Read the log.", "", LOG, "Done."]
    assert [row[0] for row in cli.sql("select text from messages order by seq")] == texts


@pytest.mark.parametrize("section", [{"evolution": {}}, {}])
def test_a_correction_is_offered_in_another_open_session_only_with_an_evolution_section(section, cli):
    with Sidecar(**section) as sidecar:
        first = Chat(sidecar, "first")
        first.turn("Install the dependencies.")
        first.ask("command", line="correct Use pnpm instead of npm to install dependencies in this repo")
        assert "pnpm" in said(first.turn("Go on."))
        assert "pnpm" in said(first.prompt("And again.")), "the host's next message does not undo it"
        cli("project")
        assert ("pnpm" in said(Chat(sidecar, "next").turn("Install the dependencies with npm."))) == bool(
            section
        )
        assert said(Chat(sidecar, "other").turn("Write a poem about autumn.")) == ""
    assert cli.sql("select explicit from corrections") == [(True,)]
    assert cli.sql("select session_id from injections") == [("openclaw:next",)] * bool(section)


def test_the_context_names_the_hosts_messages_and_keeps_within_its_room():
    with Sidecar() as sidecar:
        chat = Chat(sidecar)
        chat.turn("The launch code name is heron.")
        assert chat.prompt("Go on.") == [{"entry": "e1"}, {"entry": "e2"}]
        chat.reply()
        chatter(chat, 12)
        fitted = chat.ask("assemble", budget=4000, prompt="Next.")
        assert fitted["tokens"] <= 3000
        assert "heron" in said(fitted["items"])
        assert fitted["items"][-1] == {"entry": chat.records[-1]["id"]}
        assert chat.ask("assemble", budget=4000, prompt="Next.") == fitted


def test_compacting_on_request_shrinks_a_context_that_fits():
    with Sidecar() as sidecar:
        chat = Chat(sidecar)
        chat.turn("Hello.")
        assert not chat.ask("compact")["compacted"]
        chatter(chat, 12)
        done = chat.ask("compact")
        assert done["tokens_after"] < 0.7 * done["tokens_before"]
        assert "Describe part 0." in done["summary"]


@pytest.mark.parametrize("refuses", [False, True])
def test_the_hosts_model_narrates_within_maintain_and_a_refusal_is_told(refuses, cli):
    def model(method, params):
        assert (method, params["model"]) == ("chat", "acme/small")
        if refuses:
            raise Failed("no credit")
        return {"message": {"role": "assistant", "content": "The agent went through the parts."}}

    with Sidecar(serve=model, budget=3000, summaryModel="small", summaryProvider="acme") as sidecar:
        chat = Chat(sidecar)
        chatter(chat, 12)
        assert bool(chat.ask("maintain")["narrated"]) != refuses
        assert any("no credit" in notice for notice in sidecar.notices) == refuses
    assert bool(cli.sql("from summaries where text like '%went through%'")) != refuses


def test_ignored_and_stateless_sessions_store_nothing(cli):
    patterns = {"ignoreSessionPatterns": ["agent:*:cron:**"], "statelessSessionPatterns": ["agent:*:peek"]}
    with Sidecar(**patterns) as sidecar:
        ignored, stateless = Chat(sidecar, "a", "agent:main:cron:x"), Chat(sidecar, "b", "agent:main:peek")
        for chat in (ignored, stateless):
            chat.prompt("Read the log.")
            assert chat.run("cat app.log", LOG) == LOG
            chat.reply()
            assert chat.ask("control", operation="status")["active"] is False
        assert ignored.prompt("Again.") is None
        assert len(stateless.prompt("Again.")) == 4
    assert cli.sql("from events") == []


def test_what_dsh_cut_from_a_result_is_stored_whole_and_shown_reduced(cli):
    call = {"type": "tool-call", "id": "c", "name": "bash", "arguments": '{"command": "cat app.log"}'}
    result = {"message": {"id": "r", "role": "tool", "toolCallId": "c", "content": [text(LOG[-900:])]}}
    records = dsh("s", dsh_user("Read it."), dsh_reply("a", call), ("tool/result", result))
    with Sidecar("dsh") as sidecar:
        sidecar("record", session="s", position=0, records=records[:3])
        sidecar("observe", session="s", call_id="c", text=LOG, exit_code=2)
        sidecar("record", session="s", position=3, records=records[3:])
        *_, item = sidecar("assemble", session="s")["items"]
    assert item["entry"] == "r"
    assert "ZX-4471" in item["message"]["content"]
    assert cli.sql("select text from messages where role = 'tool'") == [(LOG,)]
    assert cli.sql("select is_error, exit_code from tool_calls") == [(True, 2)]


def test_a_line_separator_in_a_reply_is_escaped():
    with Sidecar() as sidecar:
        sidecar.write(json.dumps({"id": "\u2028\u2029", "method": "sing"}).encode())
        (line,) = sidecar.process.stdout.readline().decode().splitlines()
        assert json.loads(line)["id"] == "\u2028\u2029"


@pytest.mark.parametrize("turns", [1, 20])
def test_a_fork_keeps_its_inherited_context_and_stores_only_its_own(turns, cli):
    with Sidecar(budget=4000) as sidecar:
        parent = Chat(sidecar, "parent")
        chatter(parent, turns)
        for name in ("first", "second"):
            fork = Chat(sidecar, name)
            fork.records[0]["parentSession"] = "sqlite:main:parent:/state/openclaw-agent.sqlite"
            fork.records += parent.records[1:]
            opening = fork.turn(f"Be the {name}.")
            assert opening[-1] == {"entry": parent.records[-1]["id"]}
            assert {"entry": "e1"} in opening or "Describe part 0." in said(opening)
        chatter(fork, 8)
        fitted = fork.ask("assemble", prompt="Next.")
        assert fitted["items"][: len(opening)] == opening and fitted["tokens"] <= 4000
        fork.records.append({"type": "reset", "id": "r", "parentId": fork.records[-1]["id"]})
        assert fork.prompt("Afresh.") == []
    counts = cli.sql("select message_count from sessions order by session_id")
    assert counts == [(2,), (2 * turns,), (18,)]


@pytest.mark.parametrize("key", ["agent:main:main", "agent:main:peek"])
def test_a_rewind_leaves_the_abandoned_turns_out_even_if_stateless(key):
    with Sidecar(statelessSessionPatterns=["*:*:peek"]) as sidecar:
        chat = Chat(sidecar, key=key)
        chatter(chat, 3)
        chat.records.append({"type": "leaf", "id": "back", "parentId": "e6", "targetId": "e2"})
        assert [item["entry"] for item in chat.turn("Another way.")] == ["e1", "e2"]
        assert [item["entry"] for item in chat.prompt("Go on.")] == ["e1", "e2", "e8", "e9"]


def test_a_result_that_never_came_does_not_stand_for_a_later_one_with_its_id(cli):
    with Sidecar() as sidecar:
        chat = Chat(sidecar)
        chat.prompt("Read the log.")
        chat.run("cat app.log", LOG, call_id="call_0")
        chat.records.pop()
        chat.prompt("What day is it?")
        chat.run("date", "Saturday", call_id="call_0")
        chat.reply()
    assert cli.sql("select text from messages where role = 'tool'") == [("Saturday",)]


def test_a_new_engine_does_not_repeat_the_reset_of_one_that_was_killed(cli):
    with Sidecar() as first:
        chat = Chat(first)
        chat.prompt("Fix the build.")
        assert "STRATEGY_RESET" in [chat.run("make", "Error: no rule", 1) for _ in range(3)][-1]
        first.process.kill()
    with Sidecar() as chat.sidecar:
        chat.sent = 0
        chat.sync()
        assert not any("STRATEGY_RESET" in chat.run("make", "Error: no rule", 1) for _ in range(7))
    assert cli.sql("select type from injections") == [("reset",)]


def test_narratives_are_due_after_compacting_on_request():
    with Sidecar(summaryModel="host") as sidecar:
        chat = Chat(sidecar)
        chatter(chat, 6)
        assert not chat.ask("assemble")["maintain"]
        chat.ask("compact")
        assert chat.ask("assemble")["maintain"]


@pytest.mark.parametrize(
    ("entry", "offers", "mines"),
    [
        ({}, False, True),
        ({"evolution": False}, False, False),
        ({"evolution.enabled": True}, True, True),
        ({"evolution": {"mining": False, "commons": {"enabled": True}}}, True, False),
    ],
)
def test_the_forms_of_the_evolution_section(entry, offers, mines):
    chosen = configured(entry)
    assert (chosen.settings.evolution.enabled, chosen.mines, chosen.unused) == (offers, mines, [])


def test_commands_and_control(home):
    with Sidecar() as sidecar:
        chat = Chat(sidecar)
        chat.turn("A private matter.")
        for line, expected in {
            "": "2 messages are stored",
            "doctor": "intact",
            "compact": "too little",
            "backup": str(home),
            "correct": "needs some text",
            "bench --repeat none": "not a valid integer",
            "rotate": "There is no command 'rotate'",
        }.items():
            assert expected in chat.ask("command", line=line)["text"]
        status = {"operation": "status", "ok": True, "active": True, "messageCount": 2}
        assert chat.ask("control", operation="status") == status
        assert chat.ask("control", operation="rotate")["reasonCode"] == "unsupported_operation"
        assert sidecar("control", session="x", operation="doctor")["reasonCode"] == "conversation_unavailable"
        (file,) = (home / "log/hot").iterdir()
        file.write_bytes(file.read_bytes().replace(b"private", b"privatE"))
        checked = chat.ask("control", operation="doctor")
        assert not checked["ok"]
        assert str(home) not in json.dumps(checked)


def test_a_bad_request_gets_an_error_and_the_engine_goes_on():
    with Sidecar() as sidecar:
        for line, code in {
            b"{not json": -32700,
            b"[]": -32600,
            b'{"id": 1, "method": "sing"}': -32601,
            b'{"id": 1, "method": "record", "params": {"session": 3}}': -32602,
            b'{"id": 1, "method": "assemble", "params": {"session": "unheard of"}}': -32602,
        }.items():
            sidecar.write(line)
            assert sidecar.read()["error"]["code"] == code
        chat = Chat(sidecar)
        chat.records.append({"type": "hologram", "id": "h", "parentId": None})
        chat.turn("Hello.")
        assert sidecar.notices == ["a record of the host was skipped: unknown record type 'hologram'"]
        assert len(chat.prompt("Again.")) == 2
    assert sidecar.process.returncode == 0


def test_a_plugins_settings_rank_between_the_variables_and_the_file(cli, home, monkeypatch):
    for key in ("fresh_tail_count", "leaf_chunk_tokens", "budget"):
        cli("config", "set", key, 500)
    monkeypatch.setenv("LCM_LEAF_CHUNK_TOKENS", "700")
    entry = {"freshTailCount": 6, "leafChunkTokens": 600, "sweepMaxDepth": 1, "leafMinFanout": 8}
    chosen = configured(entry | {"evolution": {"skillInjection": True}, "storageRoot": "/elsewhere"})
    settings = chosen.settings
    assert (settings.budget, settings.fresh_tail_count, settings.leaf_chunk_tokens) == (500, 6, 700)
    assert (settings.incremental_max_depth, settings.evolution.skill_injection) == (1, True)
    assert (chosen.home, chosen.unused) == (home, ["leafMinFanout"])
    monkeypatch.delenv("EVOLVE_HOME")
    assert configured({"storageRoot": "~/memory"}).home == home.parent / "user/memory"
    with pytest.raises(ValueError, match="plugin's config: recipe cannot be 'bold'"):
        configured({"recipe": "bold"})
