import csv
import io

import pytest

from evolve.log.log import Log
from tests.support.chats import events_of, user

TEXTS = ["=cmd|' /C calc'!A0", 'two\nlines, "quoted"', "\x1b[2Jclear [bold]中文"]


@pytest.fixture(autouse=True)
def stored(home, cli):
    Log(home).append("s", events_of(map(user, TEXTS)))
    cli("project")


def test_json_has_every_value_whole(cli):
    assert cli.json("sql", "select text from messages order by seq") == [{"text": text} for text in TEXTS]
    query = (
        "select 1 as a, 2 as a, 1.5 as b, sum(3) as c, [1] as d, date '2026-01-02' as e, 'nan'::double as f"
    )
    assert cli.json("sql", query) == [
        {"a": 1, "a_1": 2, "b": 1.5, "c": 3, "d": [1], "e": "2026-01-02", "f": None}
    ]


def test_csv_cannot_run_as_a_formula(cli):
    output = cli("sql", "--csv", "select text, -1 as n from messages order by seq").stdout
    assert list(csv.reader(io.StringIO(output)))[:3] == [
        ["text", "n"],
        ["'" + TEXTS[0], "-1"],
        [TEXTS[1], "-1"],
    ]


def test_a_table_cannot_drive_the_terminal(cli):
    output = cli("sql", "select text from messages").stdout
    assert r"\x1b[2Jclear [bold]中文" in output


@pytest.mark.parametrize(
    "query",
    [
        "delete from messages",
        "select 1; drop table messages",
        "copy (select 1) to '{hot}'",
        "with x as (copy (select 1) to '{hot}') from x",
        "copy (select 1) to '{database}' (format csv, use_tmp_file false)",
        "copy (select 1) to '{database}.wal' (format csv, use_tmp_file false)",
        "export database '{home}/dump'",
        "attach '{home}/new.duckdb'",
        "set enable_external_access = true",
        "from read_text('{hot}')",
        "install httpfs",
        "",
    ],
)
def test_a_query_can_change_nothing_and_read_no_file(cli, home, query):
    def files():
        return {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}

    before, places = (
        files(),
        {"hot": Log(home).stream("s").path, "database": (home / "evolve.duckdb").resolve()},
    )
    assert "Error" in cli("sql", query.format(home=home, **places), code=1).stderr
    assert files() == before


def test_a_runaway_query_is_stopped(cli):
    query = "select count(*) from range(1000000000000) a(x) where x % 7 = 1"
    assert "limit of 0.2 s" in cli("sql", "--timeout", "0.2", query, code=1).stderr


def test_a_mistake_is_named(cli):
    assert "mesages" in cli("sql", "from mesages", code=1).stderr


def test_answers_are_never_stale(cli, home):
    Log(home).append("later", events_of([user("hi")]))
    assert cli.sql("select count(*) from sessions") == [(2,)]


def test_a_query_may_open_with_a_comment(cli):
    assert cli.sql("-- how many?\nselect 1 = 1") == [(True,)]
