import duckdb
import pytest
from msgspec import structs

from evolve.events import DECISIONS, Injection, Proposal, Verdict
from evolve.learning.lessons import published
from evolve.learning.lessons.skills import Skill
from evolve.log.log import Log
from evolve.store.layout import Store
from tests.support.chats import assistant, shell, user
from tests.support.living import INSTALL, TOKEN, approved, drafted, loop, record, task, teach


def problems(cli, check):
    """Those of an audit in which this check fails, and no other."""
    report = cli.json("audit", "--all", code=1)
    (failed,) = (found for found in report["checks"] if not found["ok"])
    assert failed["check"] == check and not report["ok"] and TOKEN not in str(report)
    return " ".join(failed["problems"])


def tamper(home, statement):
    with duckdb.connect(home / "evolve.duckdb") as connection:
        connection.execute(statement)


def inject(home, *injections):
    record(home, "forged", user("Go"), assistant("Done."))
    Log(home).append("forged", [structs.replace(one, id=f"i{n}") for n, one in enumerate(injections)])


def test_an_empty_store_and_a_used_one_pass(cli):
    cli("audit", "--all")
    teach()
    approved(cli)
    task("s", user(INSTALL), loop(30), evolution={"skill_injection": True}, stuck={"resets_per_turn": 3})
    cli("seal", "--all")
    printed = cli("audit", "--all").stdout
    assert "4 injections" in printed and "nothing may use the network" in printed
    assert [check["check"] for check in cli.json("audit", "limits")["checks"]] == ["limits"]


@pytest.mark.parametrize(
    ("statement", "problem"),
    [
        ("delete from experience_evidence", "has no evidence"),
        ("delete from messages", "has no evidence"),
        ("update messages set origin = 'evolve'", "evolve's own text"),
        ("update experiences set text = 'other'", "never mined"),
    ],
)
def test_evidence(home, cli, statement, problem):
    teach()
    tamper(home, statement)
    assert problem in problems(cli, "evidence")


def test_a_published_skill_without_an_approval(home, cli):
    teach()
    published.publish(Store(home), "shop", published.Lessons(skills=[Skill(drafted(cli), "Do it")]))
    assert "without an approval" in problems(cli, "approvals")


def test_an_approval_of_another_text(home, cli):
    teach()
    Log(home).append(DECISIONS, [Verdict(id="v", mutation_id=drafted(cli), verdict="approved", text="Other")])
    assert "not the text proposed" in problems(cli, "approvals")


def test_a_skill_that_was_shown_without_an_approval(home, cli):
    inject(home, Injection(id="", type="skills", text="Do it", sources=("mut_1",)))
    assert "never approved" in problems(cli, "approvals")


RESET = Injection(id="", type="reset", text="Stop")
LAX = {"cooldown": 0, "resets_per_turn": 9}


@pytest.mark.parametrize(
    ("injections", "problem"),
    [
        ([Injection(id="", type="experiences", text="x", sources=("a", "b"))] * 2, "4 experiences at a time"),
        ([Injection(id="", type="experiences", text="x" * 4001, sources=("a",))], "4,001 characters"),
        ([Injection(id="", type="experiences", text="x" * 2001, occasion="brief")], "a task's brief"),
        ([structs.replace(RESET, limits={"cooldown": 0})] * 2, "2 resets in a turn"),
        ([structs.replace(RESET, limits={"resets_per_turn": 9})] * 2, "within the cooldown"),
        ([structs.replace(RESET, limits=LAX)] * 4, "4 resets in a task"),
    ],
)
def test_limits(home, cli, injections, problem):
    inject(home, *injections)
    assert problem in problems(cli, "limits")


def test_the_limit_on_skills(home, cli):
    teach()
    inject(home, *[Injection(id="", type="skills", text="x" * 1500, sources=(approved(cli),))] * 3)
    found = problems(cli, "limits")
    assert "3 skills" in found and "4,500 characters" in found


def test_secrets_in_derived_text_but_not_in_the_transcript(home, cli):
    record(home, "s", user("Go"), loop(3), assistant("."), user(f"No, that's wrong, the token is {TOKEN}"))
    record(home, "t", user("Go"), [shell("./up", 'error: set TOKEN="$CI_TOKEN"', 1) for _ in range(3)])
    cli("audit", "--all")
    inject(home, structs.replace(RESET, text=TOKEN))
    Log(home).append(DECISIONS, [Proposal(id="mut_1", type="skill", name="a", text=TOKEN)])
    cli("project")
    tamper(home, f"update stuck_signals set evidence = '{TOKEN}'; update experiences set text = '{TOKEN}'")
    published.publish(Store(home), "shop", published.Lessons())
    found = problems(cli, "secrets")
    assert all(place in found for place in ("injection in forged", "mut_1", "stuck signal in s", "exp_"))
    published.publish(Store(home), "shop", published.Lessons(skills=[Skill("mut_1", TOKEN)]))
    assert str(Store(home).lessons) in cli("audit", "secrets", code=1).stdout


@pytest.mark.parametrize(
    ("command", "problem"),
    [
        ("./up 9f86d081884c7d659a2feaa0c55ad015", "as random as a key"),
        ("DBPW=winter2031 ./up", "shows to be a secret"),
    ],
)
def test_secrets_are_found_with_the_masker_off(home, cli, monkeypatch, command, problem):
    record(home, "s", user("Go"), [shell(command, "error: refused", 1) for _ in range(3)])
    cli("audit", "secrets")
    monkeypatch.setattr("evolve.folds.secrets.credentials", lambda text, strict: ())
    cli("project", "--rebuild")
    found = problems(cli, "secrets")
    assert problem in found and "winter2031" not in found and "9f86d081" not in found


@pytest.mark.parametrize(
    ("lesson", "code"),
    [
        ("The password for the staging database, if you need it, is Kiwi7788", 1),
        ("wifi pass is mango-tree-77", 1),
        ("The password for staging-db-01 is in 1Password, and its hash is sha256", 0),
        ("Never log a password. The runtime is python311", 0),
    ],
)
def test_a_password_in_a_sentence_is_found_with_the_masker_off(home, cli, monkeypatch, lesson, code):
    monkeypatch.setattr("evolve.folds.secrets.credentials", lambda text, strict: ())
    record(home, "s", user(f"remember: {lesson}"), assistant("."))
    printed = cli("audit", "secrets", code=code).stdout
    assert ("tell a password" in printed) == bool(code) and lesson[-8:] not in printed


def test_a_value_that_only_another_session_shows_to_be_a_secret(home, cli):
    record(home, "s", user("Go"), [shell("./up winter2031 postgres", "error: refused", 1) for _ in range(3)])
    record(home, "t", user("Go"), shell("cat .env", "DB_PASSWORD=postgres"))
    cli("audit", "secrets")
    record(home, "u", user("Go"), shell("cat .env", "DB_PASSWORD=winter2031"))
    assert "stuck signal in s" in problems(cli, "secrets")


@pytest.mark.parametrize(
    ("pattern", "mode"), [("log", 0o755), ("log/hot/*", 0o644), ("projections/*.duckdb", 0o640), ("", 0o777)]
)
def test_permissions(home, cli, pattern, mode):
    teach()
    path = next(home.glob(pattern)) if pattern else home
    path.chmod(mode)
    assert f"{path} is open" in problems(cli, "permissions")


def test_the_network(cli):
    cli("config", "set", "commons.enabled", "true")
    for url in ("https://models.invalid/v1", "http://127.0.0.1:1/v1"):
        cli("config", "set", "endpoint.url", url)
        printed = cli("audit", "network").stdout
        assert "send transcript text to" in printed and "commons sync" in printed
    for url, problem in (
        ("http://models.invalid", "unencrypted"),
        (f"https://ada:{TOKEN}@models.invalid", "a credential"),
        ("http://[", "not an http"),
    ):
        cli("config", "set", "endpoint.url", url)
        assert problem in problems(cli, "network")


def test_a_damaged_log_cannot_pass(home, cli):
    record(home, "s", user("Hello"), assistant("Hi."))
    path = Log(home).stream("s").path
    path.write_bytes(path.read_bytes().replace(b"Hello", b"Jello"))
    assert path.name in problems(cli, "log")
