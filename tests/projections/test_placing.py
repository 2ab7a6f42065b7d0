"""A skill's file follows the user's decisions, and a rollback leaves things as they were."""

import pytest

from evolve.events import START, SessionStarted
from evolve.log.log import Log
from tests.support.chats import assistant, events_of, user
from tests.support.living import approved, drafted, task

PATH = "skills/shop-conventions/SKILL.md"


@pytest.fixture
def shop(tmp_path, home):
    (folder := tmp_path / "shop").mkdir()
    for host, rule in (("claude-code", "Never rebase shared branches."), ("codex", "Always sign the tags.")):
        start = SessionStarted(id=START, host=host, project=str(folder))
        Log(home).append(f"{host}:s", [start, *events_of([user(rule), assistant("OK.")])[1:]])
    return folder


def test_it_is_written_where_its_hosts_read_it_and_goes_back_with_a_rollback(cli, shop, tmp_path):
    files = [shop / folder / PATH for folder in (".agents", ".claude")]
    first = drafted(cli)
    asked = cli("mutations", "approve", first, input="n\n", code=1).output
    assert all(f"writes it to {file}" in asked and not file.exists() for file in files)
    cli("mutations", "approve", first, "--yes")
    cli("skills", "export", first, "-o", tmp_path / "out" / "skills")
    files.append(tmp_path / "out" / PATH)
    before = files[0].read_text()
    cli("experience", "add", "Amounts are in cents.", "--project", shop)
    second = approved(cli)
    assert all("cents" in file.read_text() for file in files)
    files[0].write_text("Mine now.")
    cli("mutations", "rollback", second)
    assert [file.read_text() for file in files] == ["Mine now.", before, before]
    cli("mutations", "rollback", first)
    assert [file.parent.exists() for file in files] == [True, False, False]


def test_a_retracted_lesson_does_not_come_back_with_an_earlier_version(cli, shop):
    approved(cli)
    (row,) = cli.json("experience", "search", "rebase")
    cli("experience", "retract", row["experience_id"])
    cli("mutations", "rollback", approved(cli))
    shown = task(
        "t",
        user("Rebase the shared branches, sign the tags"),
        project=str(shop),
        evolution={"skill_injection": True},
    )
    for text in ((shop / ".claude" / PATH).read_text(), shown):
        assert "Always sign" in text and "Never rebase" not in text
    cli("audit", "--all")


def test_forgetting_its_evidence_removes_the_file_and_bars_an_approval(cli, shop):
    skill = approved(cli)
    cli("forget", "codex:s", "--yes")
    assert not list(shop.rglob("SKILL.md"))
    assert "forgotten" in cli("mutations", "approve", skill, "--yes", code=1).stderr


@pytest.mark.parametrize(
    "config", ["budget = 9000\n", "[stuck]\nerrors = 6\n", "[stuck]\nrepeats = 3 # mine\n"]
)
def test_rolling_back_a_setting_leaves_the_config_as_it_was(cli, home, shop, config):
    (path := home / "config.toml").write_text(config)
    cli("stuck", "sweep", "--repeats", 4, "--propose")
    (row,) = cli.json("mutations", "list")
    cli("mutations", "approve", row["mutation_id"], "--yes")
    assert "repeats = 4" in path.read_text()
    cli("mutations", "rollback", row["mutation_id"])
    assert path.read_text() == config


def test_forgetting_a_later_versions_evidence_brings_the_earlier_file_back(cli, shop):
    (row,) = cli.json("experience", "search", "rebase")
    approved(cli, row["experience_id"], "--name", "shop-conventions")
    before = (shop / ".claude" / PATH).read_text()
    approved(cli)
    assert "sign" in (shop / ".claude" / PATH).read_text()
    cli("forget", "codex:s", "--yes")
    assert (shop / ".claude" / PATH).read_text() == before
