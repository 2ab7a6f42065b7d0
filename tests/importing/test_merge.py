"""`evolve import` of another store."""

import shutil
import time

import pytest

import evolve
from evolve.events import DECISIONS, ERASED, Cut, Injection, Message, Summary
from evolve.folds.order import arrange
from evolve.log.log import Log
from tests.support.chats import assistant, events_of, shell, user
from tests.support.erasure import assert_sound, everything, files_of, holding
from tests.support.forgetting import RULE, SECRET, chatter, forget, recall
from tests.support.living import INSTALL, approved, only_id, play, record, statuses, task, teach
from tests.support.sidecar import Chat, Sidecar
from tests.support.transcripts import claude_chat, codex_chat, dsh, dsh_user, only, texts, write


@pytest.fixture
def other(tmp_path):
    return tmp_path / "other"


@pytest.fixture
def there(monkeypatch, other):
    """Do something in the other store."""

    def there(action, *arguments, **options):
        with monkeypatch.context() as patch:
            patch.setenv("EVOLVE_HOME", str(other))
            return action(*arguments, **options)

    return there


@pytest.fixture
def exchange(cli, home, other, there):
    """Merge both ways, and see that doing so again adds nothing and that both stores are sound."""

    def exchange():
        first = cli.json("import", other)
        there(cli, "import", home)
        assert cli.json("import", other)["events"] == there(cli.json, "import", home)["events"] == 0
        for store in (home, other):
            for events in everything(store).values():
                assert len({event.id for event in events}) == len(events)
        assert_sound(cli)
        there(assert_sound, cli)
        return first

    return exchange


def said(home, session):
    return sorted(message.text for message in only(Message, Log(home).read(session)))


def stored_bytes(home, session):
    stream = Log(home).stream(session)
    return [stream.data(record) for record, _ in stream.scan()]


@pytest.mark.parametrize("form", ["home", "log", "backup"])
def test_everything_comes_across_once_and_the_source_is_untouched(cli, home, other, there, form):
    there(task, "long", user("Go"), shell("cat big", "x" * 300_000), chatter(10), budget=3000)
    there(cli, "seal", "--all")
    with (stream := Log(other).stream("long")).locked():
        stream.read()
        stream.write([b'{"kind":"later","id":"u", "n":1.50}', b'{"kind":"usage","id":"v","new_field":1}'])
    path = {"home": other, "log": other / "log"}.get(form) or there(cli.json, "backup")["file"]
    before, count = files_of(other), len(Log(other).read("long"))

    counted = cli.json("import", path, "--dry-run")
    assert not home.exists()
    assert cli.json("import", path) == counted
    assert (counted["sessions"], counted["events"]) == (1, count)
    again = cli.json("import", path)
    assert (again["events"], again["unchanged"]) == (0, 1)
    assert stored_bytes(home, "long") == stored_bytes(other, "long")
    assert files_of(other) == before
    assert cli.json("project")["digest"] == there(cli.json, "project")["digest"]


def test_a_store_is_not_imported_into_itself(cli, home, tmp_path):
    record(home, "s", user("Hello"))
    (tmp_path / "link").symlink_to(home)
    for path in (home, home / "log", tmp_path / "link"):
        assert "is the store" in cli("import", path, code=1).stderr


def test_since_limit_project_and_ignored_sessions(cli, home, other):
    for name in "abcx":
        Log(other).append(name, events_of([user(name)], start=int(time.time() * 1000)))
    record(other, "old", user("old"))
    cli("config", "set", "ignore_session_patterns", "x")
    options = ("--since", "1d", "--limit", 2, "--project", "theirs")
    assert cli.json("import", other, *options)["sessions"] == 2
    report = cli.json("import", other, *options)
    assert [report[key] for key in ("sessions", "unchanged", "older", "ignored")] == [1, 2, 1, 1]
    assert cli.sql("select session_id, project from sessions order by 1") == [(n, "theirs") for n in "abc"]


def test_a_hosts_session_that_grew_on_both_sides(cli, home, other, there, exchange, tmp_path):
    records = claude_chat("s", "a", "b", "c", "d", "e", "f")
    cli("import", write(tmp_path / "1.jsonl", records[:2] + records[4:]))
    there(cli, "import", write(tmp_path / "2.jsonl", records[:4]))
    assert exchange()["grown"] == 1
    assert texts(Log(home).read("claude-code:s")) == texts(Log(other).read("claude-code:s")) == list("abcdef")


def test_two_conversations_with_one_hosts_id_are_named_as_an_import_would(
    cli, home, there, exchange, tmp_path
):
    cli("import", write(tmp_path / "1.jsonl", codex_chat("s", "a", "b")))
    there(cli, "import", write(tmp_path / "2.jsonl", codex_chat("s", "a", "c")))
    (renamed,) = exchange()["renamed"]
    assert {name: texts(e) for name, e in everything(home).items()} == {
        "codex:s": ["a", "b"],
        renamed: ["a", "c"],
    }
    assert cli.json("import", tmp_path / "2.jsonl")["events"] == 0


def test_a_branch_in_a_host_that_cannot_branch_is_another_session(
    cli, home, other, there, exchange, tmp_path
):
    cli("import", write(tmp_path / "1.jsonl", dsh("s", dsh_user("a"), dsh_user("b"))))
    there(cli, "import", write(tmp_path / "2.jsonl", dsh("s", dsh_user("a"), dsh_user("c"))))
    exchange()
    for store in (home, other):
        assert sorted(map(texts, everything(store).values())) == [["a", "b"], ["a", "c"]]


def test_a_fork_does_not_double_what_its_parent_holds_here(cli, home, other, there, exchange, tmp_path):
    cli("import", write(tmp_path / "1.jsonl", claude_chat("parent", "a", "b")))
    there(cli, "import", write(tmp_path / "2.jsonl", claude_chat("fork", "a", "b", "c")))
    exchange()
    for store in (home, other):
        assert sorted(text for events in everything(store).values() for text in texts(events)) == list("abc")


def test_api_sessions_that_only_share_a_name_stay_apart(cli, home, other, there, exchange):
    task("main", user("Mine"), chatter(12), budget=3000)
    there(task, "main", user("Theirs"), chatter(12), budget=3000)
    mine = Log(home).read("main")
    (renamed,) = exchange()["renamed"]
    assert Log(home).read("main") == mine and len(everything(home)) == len(everything(other)) == 2
    assert texts(Log(home).read(renamed)) == texts(Log(other).read("main"))
    summary = only(Summary, Log(home).read(renamed))[0]
    assert cli.json("expand", summary.summary_id)[0]["text"] == "Theirs"
    there(task, "main", user("And more"), budget=3000)
    assert (exchange()["grown"], texts(Log(home).read(renamed))[-1]) == (1, "And more")


def test_an_api_session_that_went_two_ways_keeps_both_and_can_go_on(cli, home, other, there, exchange):
    task("main", user("Shared"), assistant("Yes"))
    shutil.copytree(home / "log", other / "log")
    task("main", user("Here"), assistant("Same"))
    there(task, "main", user("There"), assistant("Same"), user("Longer"))
    exchange()
    task("main", user("On"))
    exchange()
    assert (
        said(home, "main")
        == said(other, "main")
        == ["Here", "Longer", "On", "Same", "Same", "Shared", "There", "Yes"]
    )
    assert texts(Log(home).read("main")) == ["Shared", "Yes", "There", "Same", "Longer", "On"]


@pytest.mark.parametrize(("budget", "alike"), [(3000, True), (2000, False)])
def test_summaries_that_each_store_made_for_itself(cli, home, other, there, exchange, budget, alike):
    for store in (home, other):
        record(store, "s", chatter(12))
    cli("compact", "--budget", 3000)
    there(cli, "compact", "--budget", budget)
    context, own = task("s", budget=3000), len(only(Summary | Cut, Log(home).read("s")))
    assert (exchange()["events"] == 0) == alike
    assert (len(only(Summary | Cut, Log(home).read("s"))) == own) == alike
    assert task("s", budget=3000) == context


def test_injections_that_come_late_stand_where_they_stood(cli, home, other, there, exchange, tmp_path):
    def live():
        teach(project="/shop")
        with Sidecar(evolution={}) as sidecar:
            chat = Chat(sidecar)
            for words in (INSTALL, "Thanks", "Bye"):
                chat.turn(words)
        return chat.records

    cli("import", write(tmp_path / "s.jsonl", there(live)))
    cli("project")
    exchange()
    here, theirs = (arrange(Log(store).read("openclaw:s")).events for store in (home, other))
    assert only(Injection, here) and [type(event) for event in here] == [type(event) for event in theirs]


def test_an_approval_needs_this_users_say_and_a_retraction_does_not(cli, home, other, there, exchange):
    there(teach)
    skill = there(approved, cli)
    assert "evolve-skill" in there(task, "skilled", user(INSTALL), evolution={"skill_injection": True})
    there(cli, "experience", "retract", there(only_id, cli))
    exchange()
    assert (statuses(cli), there(statuses, cli)) == ({skill: "proposed"}, {skill: "active"})
    assert "pnpm" not in task("pupil", user(INSTALL), evolution={"skill_injection": True})
    assert cli.sql("select status from experiences") == [("retracted",)]
    cli("mutations", "approve", skill, "--yes")
    cli("mutations", "rollback", skill)
    exchange()
    assert there(statuses, cli) == {skill: "active"}


@pytest.mark.parametrize("forgetter", ["here", "there"])
def test_a_tombstone_from_either_side_wins(cli, home, other, there, exchange, forgetter):
    teach(RULE, name="private")
    there(cli, "import", home)

    def quote():
        with evolve.open() as memory, memory.session("asker", project="shop") as session:
            play(session, user(INSTALL))
            recall(session, "lcm_grep", "c1", pattern="pnpm", allConversations=True)
        task("private", user(f"{SECRET} and more"))
        approved(cli)

    if forgetter == "here":
        there(quote)
        forget(cli, "private")
    else:
        quote()
        there(forget, cli, "private")
        assert cli.json("import", other, "--dry-run")["erased"] == ["private"]
        assert "private" in everything(home)
    report = cli.json("import", other, "--yes")
    assert (report["forgotten"], report["erased"]) == ((1, []) if forgetter == "here" else (0, ["private"]))
    assert holding(home, SECRET) == set()
    there(cli, "import", home, "--yes")
    cli("import", other, "--yes")
    exchange()
    for store in (home, other):
        assert holding(store, SECRET) == set()
        assert everything(store).keys() == {"asker", DECISIONS}
        assert said(store, "asker") == sorted(["", ERASED, INSTALL])
    assert "active" not in {*statuses(cli).values(), *there(statuses, cli).values()}


def test_nothing_is_erased_here_without_a_yes(cli, home, other, there, tmp_path):
    there(cli, "import", write(tmp_path / "s.jsonl", claude_chat("s", SECRET, "b")))
    there(forget, cli, "claude-code:s")
    there(task, "new", user("Only there"))
    cli("import", write(tmp_path / "s.jsonl", claude_chat("s", SECRET, "b", "later")))
    said = cli("import", other).output
    assert "claude-code:s" in said and "--yes" in said
    assert cli.json("import", other)["forgotten_there"] == ["claude-code:s"]
    cli("import", write(tmp_path / "s.jsonl", claude_chat("s", SECRET, "b", "later", "on")))
    assert sorted(map(texts, everything(home).values())) == [["Only there"], [SECRET, "b", "later", "on"]]
    assert cli.json("import", other, "--yes")["erased"] == ["claude-code:s"]
    assert holding(home, SECRET) == set()


def test_a_tombstone_spares_a_stranger_of_the_same_name(cli, home, other, there, exchange):
    task("main", user("Mine"))
    there(task, "main", user(SECRET))
    exchange()
    there(forget, cli, "main")
    assert len(cli.json("import", other, "--yes")["erased"]) == 1
    task("main", user("Still mine"))
    exchange()
    for store in (home, other):
        assert [texts(events) for events in everything(store).values()] == [["Mine", "Still mine"]]
        assert holding(store, SECRET) == set()


def test_a_merged_tombstone_keeps_the_hosts_file_out_too(cli, home, other, there, tmp_path):
    there(cli, "import", path := write(tmp_path / "s.jsonl", codex_chat("s", SECRET, "b")))
    there(forget, cli, "codex:s")
    assert cli.json("import", path, other)["forgotten"] == 1
    assert everything(home) == {}


def test_a_damaged_session_there_loses_only_itself(cli, home, other):
    for name in "ab":
        record(other, name, user("one"), assistant("two"), user("three"))
    path = Log(other).stream("a").path
    path.write_bytes(path.read_bytes().replace(b"two", b"twp"))
    assert path.name in cli("import", other, code=1).stderr
    assert list(everything(home)) == ["b"]
