import json
import re
import shutil

import pytest

import evolve
from evolve.learning.coach import MAX_SKILLS
from tests.support.chats import assistant, shell, user
from tests.support.living import (
    INSTALL,
    approved,
    drafted,
    loop,
    only_id,
    play,
    rebuilds_alike,
    record,
    statuses,
    task,
    teach,
    text_of,
)

INJECT = {"skill_injection": True}
SKILL = "<evolve-skill>"


@pytest.mark.parametrize("project", ["shop", "/srv/My Shop_v2/", "商店", 'a: "b"\n---\n' + "x" * 200])
def test_a_draft_is_a_valid_skill_file(cli, tmp_path, project):
    teach(project=project)
    cli("skills", "export", approved(cli), "-o", tmp_path / "out")
    (path,) = (tmp_path / "out").glob("*/SKILL.md")
    empty, header, body = path.read_text().split("---\n")
    fields = {key: json.loads(value) for key, value in (line.split(": ", 1) for line in header.splitlines())}
    assert not empty and list(fields) == ["name", "description"]
    assert fields["name"] == path.parent.name and re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", fields["name"])
    assert len(fields["name"]) <= 64 and "dependencies" in fields["description"]
    assert "- use pnpm here, not npm\n" in body


def test_only_a_confirmation_activates_a_skill(cli):
    teach()
    name = drafted(cli)
    shown = cli("mutations", "approve", name, input="n\n", code=1).stdout
    assert "+- use pnpm here, not npm" in shown and "No, use pnpm here" in shown
    cli("mutations", "approve", name, input="", code=1)
    assert "is proposed" in cli("skills", "export", "shop-conventions", code=1).stderr
    assert SKILL not in task("before", user(INSTALL), evolution=INJECT)

    asked = cli("mutations", "approve", name[:9], "--json", input="y\n")
    assert "use pnpm here" in asked.stderr and json.loads(asked.stdout)["status"] == "active"
    assert "active already" in cli("mutations", "approve", name, "--yes", code=1).stderr
    after = task("after", user(INSTALL), evolution=INJECT)
    assert SKILL in after and after.count("use pnpm here") == 1


@pytest.mark.parametrize(
    ("switches", "routed", "shown"),
    [
        ({}, 1, 0),
        (INJECT, 1, 1),
        (INJECT | {"mining": False}, 1, 1),
        (INJECT | {"routing": False}, 0, 0),
        (INJECT | {"enabled": False}, 0, 0),
    ],
)
def test_the_switches_decide_what_is_recorded_and_shown(cli, switches, routed, shown):
    teach()
    approved(cli)
    turns = [user(INSTALL), assistant("Done."), user("Add the zod package")]
    assert task("s", turns, evolution=switches).count(SKILL) == shown
    assert [(row["matched"], row["shown"]) for row in cli.json("skills", "list")] == [(routed, shown)]


def test_a_skill_is_routed_only_to_its_project_and_subject(cli):
    teach()
    name = approved(cli)
    task("unrelated", user("Fix the typo in the README"))
    task("other", user(INSTALL), project="blog")
    task("similar", user("Hello"), assistant("Hi."), user(INSTALL))
    assert cli.sql("from routings") == [("similar", 2, 0, name)]
    assert rebuilds_alike(cli)


def test_skills_are_bounded_and_last_for_the_task(cli):
    teach()
    for number in range(MAX_SKILLS + 2):
        approved(cli, "--name", f"copy-{number}")
    assert task("s", user(INSTALL), evolution=INJECT).count(SKILL) == MAX_SKILLS
    assert SKILL not in task("s", user("Fix the typo"), evolution=INJECT)


def test_a_draft_of_many_lessons_still_fits_a_task(home, cli):
    for n in range(30):
        record(
            home, f"s{n}", user("Go"), assistant("."), user(f"Never let tests touch shard{n}" + " or so" * 30)
        )
    name = approved(cli)
    assert re.search(r"from 1\d of [23]\d", cli.json("mutations", "show", name)["reason"])
    assert SKILL in task("s", user("Fix the tests"), evolution=INJECT)


def test_following_a_skill_adds_no_confidence(cli):
    work = [user("Run the tests"), shell("make test", "ok")]
    task("first", work)
    approved(cli)
    assert SKILL in task("second", work, evolution=INJECT)
    assert [(row["sessions"], row["confidence"]) for row in cli.json("experience", "list")] == [(2, 0.4)]


def test_a_new_version_supersedes_and_a_rollback_brings_the_old_one_back(home, cli, tmp_path):
    def exported():
        cli("skills", "export", "shop-conventions", "-o", tmp_path)
        return (tmp_path / "shop-conventions" / "SKILL.md").read_text()

    teach()
    first, text = approved(cli), exported()
    teach("Never commit to main", "Commit it", name="second")
    second = drafted(cli)
    diff = cli.json("mutations", "show", second)["diff"]
    assert "\n+- Never commit to main" in diff and "\n - use pnpm" in diff
    cli("mutations", "approve", second, "--yes")
    assert statuses(cli) == {first: "superseded", second: "active"} and "Never commit" in exported()
    assert cli.json("mutations", "show", second)["diff"] == diff
    cli("mutations", "rollback", first, code=1)
    cli("mutations", "rollback", second)
    assert statuses(cli) == {first: "active", second: "rolled_back"} and exported() == text
    kinds = cli.sql("select kind from events where session_id = 'evolve:decisions' order by log_offset")
    assert [kind for (kind,) in kinds if kind != "skill_file"] == [
        "proposal",
        "verdict",
        "proposal",
        "verdict",
        "verdict",
    ]
    cli("seal", "--all")
    assert rebuilds_alike(cli)
    shutil.rmtree(home / "projections" / "lessons")
    cli("project")
    assert SKILL in task("s", user(INSTALL), evolution=INJECT)


def test_a_rollback_reaches_a_running_task_and_a_retraction_only_warns(cli):
    teach()
    name = approved(cli)
    with evolve.open(evolution=INJECT) as memory, memory.session("s", project="shop") as session:
        play(session, user(INSTALL), shell("ls"))
        assert name in cli("experience", "retract", only_id(cli)).stderr
        assert SKILL in text_of(session)
        cli("mutations", "rollback", name)
        assert "pnpm" not in text_of(session)
    assert "is retracted" in cli("mutations", "show", name).stdout


def test_what_was_rejected_is_not_proposed_again(cli):
    teach()
    name = drafted(cli)
    cli("mutations", "reject", name)
    assert [(row["status"], row["new"]) for row in cli.json("skills", "distill")] == [("rejected", False)]
    assert "is rejected" in cli("mutations", "reject", name, code=1).stderr
    assert cli.json("mutations", "list", "--status", "proposed") == []


def test_an_export_keeps_a_file_that_the_user_edited(cli, tmp_path):
    teach()
    name = approved(cli)
    cli("skills", "export", name, "-o", tmp_path)
    (path := tmp_path / "shop-conventions" / "SKILL.md").write_text("mine")
    cli("skills", "export", name, "-o", tmp_path, code=1)
    assert path.read_text() == "mine"


def test_bad_drafts_are_refused(cli):
    teach()
    teach(name="other", project="blog")
    shop, blog = only_id(cli, "--project", "shop"), only_id(cli, "--project", "blog")
    for name in ("../up", "Upper", "a--b", "a\n", "", "x" * 65):
        assert "no name for a skill" in cli("skills", "distill", shop, "--name", name, code=1).stderr
    assert "several projects" in cli("skills", "distill", shop, blog, code=1).stderr
    assert "2 skills" in cli("skills", "distill", "--name", "one", code=1).stderr
    cli("experience", "retract", shop)
    assert "retracted" in cli("skills", "distill", shop, code=1).stderr
    cli("config", "set", "evolution.enabled", "false")
    assert "evolution.enabled" in cli("skills", "distill", code=1).stderr
    assert statuses(cli) == {}


def proposed_threshold(home, cli):
    record(home, "s", user("Go"), loop(2))
    (row,) = cli.json("stuck", "sweep", "--repeats", 2, "--propose")["mutations"]
    return row["mutation_id"]


def test_a_threshold_takes_the_same_road(home, cli):
    cli("config", "set", "stuck.repeats", 4)
    name = proposed_threshold(home, cli)
    shown = cli.json("mutations", "show", name)
    assert shown["diff"].endswith("-stuck.repeats = 4\n+stuck.repeats = 2")
    assert [(row["session_id"], row["seq"], row["call"]) for row in shown["evidence"]] == [
        ("s", 4, "npm install")
    ]
    assert cli.json("stuck", "list") == []
    cli("mutations", "approve", name, "--yes")
    assert len(cli.json("stuck", "list")) == 1
    assert "STRATEGY_RESET" in task("live", user("Go"), loop(2))
    cli("mutations", "rollback", name)
    assert cli.json("config", "get", "stuck.repeats") == 4 and cli.json("stuck", "list") == []


def test_a_rollback_keeps_a_value_set_by_hand_and_never_stores_a_variable(home, cli, monkeypatch):
    name = proposed_threshold(home, cli)
    with monkeypatch.context() as patch:
        patch.setenv("EVOLVE_STUCK_REPEATS", "9")
        assert "EVOLVE_STUCK_REPEATS" in cli("mutations", "approve", name, "--yes").stderr
    cli("mutations", "rollback", name)
    assert cli.json("config", "get", "stuck.repeats") == 3
    cli("mutations", "approve", name, "--yes")
    cli("config", "set", "stuck.repeats", 7)
    cli("mutations", "rollback", name)
    assert cli.json("config", "get", "stuck.repeats") == 7
