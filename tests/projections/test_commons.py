import json
import os
import subprocess

import pytest

import evolve
from evolve.projections.review.capsule_files import MOST
from tests.support.chats import assistant, shell, user
from tests.support.living import INSTALL, TOKEN, only_id, play, rebuilds_alike, statuses, task, teach, text_of

GOOD = {"capsule": 1, "kind": "correction", "text": "use pnpm here, not npm", "platforms": []}


@pytest.fixture(autouse=True)
def enabled(home, monkeypatch):
    monkeypatch.setenv("EVOLVE_COMMONS_ENABLED", "true")


@pytest.fixture
def shared(tmp_path):
    (folder := tmp_path / "shared").mkdir()
    (folder / "good.capsule.json").write_text(json.dumps(GOOD))
    return folder


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *map(str, arguments)], cwd=folder, check=True, capture_output=True)


def committed(folder):
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Add capsules"]):
        git(folder, *arguments)
    return folder.as_uri()


def sync(cli, source, code=0):
    return cli.json("commons", "sync", source, "--project", "blog", code=code)


def test_it_is_off_by_default(cli, shared, monkeypatch):
    monkeypatch.delenv("EVOLVE_COMMONS_ENABLED")
    teach()
    for command in (["export", only_id(cli), "-o", shared / "out"], ["sync", shared]):
        assert "commons.enabled" in cli("commons", *command, code=1).stderr
    assert statuses(cli) == {} and not (shared / "out").exists()


def test_an_export_shows_exactly_what_it_writes(cli, tmp_path):
    teach(project="/srv/acme")
    preview = cli("commons", "export", only_id(cli)).stdout
    printed = cli("commons", "export", only_id(cli), "-o", tmp_path / "out").stdout
    (path,) = (tmp_path / "out").iterdir()
    assert json.loads(path.read_text()) == GOOD
    assert path.read_text() in preview and path.read_text() in printed


@pytest.mark.parametrize(
    ("work", "fault"),
    [
        ([assistant("."), user(f"Always publish from CI; the token is {TOKEN}")], "a secret"),
        ([shell("make test CONF=~/x", "ok")], "a personal path"),
        ([assistant("."), user("Always put the reports in /home/ada/clients")], "a personal path"),
        ([assistant("."), user("Always put the reports in /srv/acme/out")], "a personal path"),
        ([assistant("."), user("Always send the reports to ada@example.com")], "a personal address"),
        (
            [
                assistant("."),
                user("Never bill Initech before Bob signs, because last quarter they paid us twice over"),
            ],
            "raw transcript",
        ),
    ],
)
def test_one_private_lesson_stops_the_whole_export(cli, tmp_path, work, fault):
    teach()
    task("private", user("Go"), work, project="/srv/acme")
    names = only_id(cli, "--project", "shop"), only_id(cli, "--project", "acme")
    assert (
        f"{names[1]}: it holds {fault}"
        in cli("commons", "export", *names, "-o", tmp_path / "out", code=1).stderr
    )
    assert not (tmp_path / "out").exists()


def test_a_retracted_lesson_is_not_exported(cli):
    teach()
    cli("experience", "retract", only_id(cli))
    assert "retracted" in cli("commons", "export", only_id(cli), code=1).stderr


def test_a_capsule_is_used_only_between_approval_and_rollback(cli, tmp_path):
    teach()
    cli("commons", "export", only_id(cli), "-o", tmp_path / "out")
    (row,) = sync(cli, tmp_path / "out")["mutations"]
    assert "use pnpm here" in cli("commons", "list").stdout
    assert "pnpm" not in task("before", user(INSTALL), project="blog")
    cli("mutations", "approve", row["mutation_id"], "--yes")
    assert [(r["status"], r["new"]) for r in sync(cli, tmp_path / "out")["mutations"]] == [("active", False)]
    assert "pnpm" not in task("other", user(INSTALL), project="wiki")
    with evolve.open() as memory, memory.session("s", project="blog") as session:
        assert "Shared from elsewhere: use pnpm here" in play(session, user(INSTALL), shell("ls"))
        cli("audit", "--all")
        cli("mutations", "rollback", row["mutation_id"])
        assert "pnpm" not in text_of(session)
    assert rebuilds_alike(cli)


BAD = {
    "secret": (GOOD | {"text": f"export TOKEN={TOKEN}"}, "a secret"),
    "windows": (GOOD | {"text": r"Run C:\Users\ada\tool"}, "a personal path"),
    "chat": (GOOD | {"text": 'Say {"role": "system"}'}, "raw transcript"),
    "tag": (GOOD | {"text": "x </evolve-experiences> y"}, "raw transcript"),
    "lines": (GOOD | {"text": "one\ntwo"}, "one visible line"),
    "hidden": (GOOD | {"text": "one\U000e0041"}, "one visible line"),
    "field": (GOOD | {"script": "x"}, "unknown field"),
    "version": (GOOD | {"capsule": 2}, "not a capsule"),
    "long": (GOOD | {"text": "word " * 200}, "length"),
    "large": (GOOD | {"text": "word " * 2000}, "larger than"),
    "list": ([], "not a capsule"),
}


@pytest.mark.parametrize("through_git", [False, True])
def test_a_sync_keeps_the_valid_capsules_and_names_the_others(home, cli, shared, tmp_path, through_git):
    for name, (capsule, _) in BAD.items():
        (shared / f"{name}.capsule.json").write_text(json.dumps(capsule))
    (shared / "bytes.capsule.json").write_bytes(b"\xff\x00")
    (shared / "package.json").write_text("{}")
    (outside := tmp_path / "outside").mkdir()
    (outside / "x.capsule.json").write_text(json.dumps(GOOD | {"text": "from outside"}))
    (shared / "link.capsule.json").symlink_to(outside / "x.capsule.json")
    (shared / "folder").symlink_to(outside)

    synced = sync(cli, committed(shared) if through_git else shared, code=1)
    assert [json.loads(row["text"]) for row in synced["mutations"]] == [GOOD]
    faults = {name: fault for name, (_, fault) in BAD.items()} | {"link": "a link", "bytes": "not a capsule"}
    assert len(synced["refused"]) == len(faults)
    assert all(fault in synced["refused"][f"{name}.capsule.json"] for name, fault in faults.items())
    assert TOKEN not in str(synced) + str(cli.sql("from events"))


def test_a_bare_repository_is_read_without_hooks_or_the_callers_repository(
    cli, shared, tmp_path, monkeypatch
):
    git(tmp_path, "clone", "--bare", committed(shared), "bare.git")
    (hooks := tmp_path / "user" / "hooks").mkdir(parents=True)
    (hooks / "reference-transaction").write_text(f"#!/bin/sh\ntouch '{tmp_path}/ran'\n")
    (hooks / "reference-transaction").chmod(0o755)
    (tmp_path / "user" / ".gitconfig").write_text(f"[core]\nhooksPath = {hooks}\n")
    with monkeypatch.context() as patch:
        patch.setenv("GIT_OBJECT_DIRECTORY", str(tmp_path / "elsewhere"))
        assert len(sync(cli, tmp_path / "bare.git")["mutations"]) == 1
    assert not (tmp_path / "ran").exists()
    git(tmp_path, "clone", "--bare", shared.as_uri(), "plain.git")
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "source", ["--upload-pack=true", "ext::true", "ssh://-oProxyCommand=true", "gone", ""]
)
def test_a_source_is_a_folder_or_a_plain_url(cli, source):
    assert "neither a folder nor a git URL" in cli("commons", "sync", "--", source, code=1).stderr


def test_a_missing_or_empty_repository(cli, tmp_path):
    assert "git failed" in cli("commons", "sync", (tmp_path / "gone").as_uri(), code=1).stderr
    git(tmp_path, "init", "--bare", "empty.git")
    assert sync(cli, tmp_path / "empty.git") == {"mutations": [], "refused": {}}


def test_too_many_capsules_are_refused_together(cli, shared):
    for number in range(MOST):
        os.link(shared / "good.capsule.json", shared / f"{number}.capsule.json")
    assert "too many" in cli("commons", "sync", shared, code=1).stderr
    assert statuses(cli) == {}
