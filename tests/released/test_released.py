"""What a release stored opens whole. Each zip is a store that it wrote, with its JSON of the contents."""

import json
import shutil
from hashlib import sha256
from pathlib import Path

import pytest

import evolve
from tests.support.chats import user
from tests.support.erasure import holding
from tests.support.living import task


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.zip")), ids=lambda path: path.stem)
def said(request, home):
    shutil.unpack_archive(request.param, home)
    return json.loads(request.param.with_suffix(".json").read_bytes())


def test_every_event_and_message_is_there(said, cli):
    assert dict(cli.sql("select kind, count(*) from events group by kind")) == said["events"]
    for session, digest in said["exports"].items():
        assert sha256(cli("export", session, "--all").stdout_bytes).hexdigest() == digest
    assert cli.json("bench", "show")["id"] == said["report"]
    assert cli.json("config", "get", "budget") == 3000
    cli("doctor")


def test_a_session_resumes_with_the_same_context(said):
    with evolve.open() as memory:
        context = memory.session("long").context()
    assert sha256(json.dumps(context).encode()).hexdigest() == said["context"]


def test_the_users_decisions_hold(said, cli):
    statuses = dict(cli.sql("select text, status from experiences where project = 'shop'"))
    assert statuses == {
        "The user said: always store timestamps in UTC for the queries": "active",
        "The user said: never abbreviate the deliveries headings": "retracted",
    }
    assert [skill["status"] for skill in cli.json("skills", "list")] == ["active"]
    assert "in UTC" in task("later", user("Add timestamps to the queries"))
    task("forgotten", user("Back again"))
    assert cli.sql("from sessions where session_id = 'forgotten'") == []


def test_a_lesson_is_forgotten_also_where_it_was_shown_under_an_earlier_id(said, cli, home):
    assert holding(home, "store timestamps in UTC")
    cli("project")  # from here on, nothing derived knows the earlier id
    cli("forget", "taught", "--yes")
    assert not holding(home, "store timestamps in UTC")
