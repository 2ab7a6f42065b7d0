"""The notes show a file as it is, not as it was."""

import pytest

from tests.context.test_carrying_on import notes
from tests.support.chats import shell, step

PATH = "app/settings.py"
OLD = """DATABASE_URL = "postgres://localhost/shop"
REQUEST_TIMEOUT_SECONDS = 30
DEBUG = True
MAX_RETRY_ATTEMPTS_ALLOWED = 3
"""
NEW = OLD.replace("30", "5")


def after(*chats):
    return notes(*step("read", OLD, path=PATH), *chats).partition("Passages of files")[2]


def edit(old, new):
    return step("edit", "ok", path=PATH, old_string=old, new_string=new)


@pytest.mark.parametrize(
    "change",
    [
        edit("SECONDS = 30", "SECONDS = 5"),
        step("write", "ok", path=PATH, content=NEW),
        step("read", NEW, path=PATH),
        shell(f"cat {PATH}", NEW),
        [*shell(f"sed -i s/30/5/ {PATH}"), *step("read", NEW, path=PATH, limit=4)],
    ],
)
def test_only_the_new_value_shows(change):
    shown = after(*change)
    assert "REQUEST_TIMEOUT_SECONDS = 5" in shown and "= 30" not in shown


def test_a_short_line_and_parts_of_several():
    assert "DEBUG = False" in after(*edit("DEBUG = True", "DEBUG = False"))
    shown = after(*edit("SECONDS = 30\nDEBUG = True", "SECONDS = 5"))
    assert "DATABASE_URL" in shown and "= 30" not in shown and "DEBUG" not in shown


def test_a_patch_of_a_line_that_was_not_seen_alters_no_other():
    patch = f"*** Begin Patch\n*** Update File: {PATH}\n@@\n-SECONDS = 3\n+SECONDS = 9\n*** End Patch"
    assert OLD in after(*step("apply_patch", "ok", input=patch))


@pytest.mark.parametrize(
    ("command", "gone"),
    [
        (f"git checkout -- {PATH}", True),
        ("cd app && git restore settings.py", True),
        ("git restore app", True),
        ("git checkout .", True),
        ("git reset --hard", True),
        (f"cat > /shop/{PATH} <<EOF\nx = 1\nEOF", True),
        (f"rm {PATH}", True),
        ("git stash && make check; git stash pop", False),
        (f"git restore --staged {PATH}", False),
        ("git checkout -b app", False),
        ("git checkout -- lib/settings.py", False),
        (f"cp {PATH} .", False),
        (f"python {PATH} > out.txt", False),
    ],
)
def test_an_edit_goes_when_a_command_replaces_its_file(command, gone):
    assert ("SECONDS = 5" not in after(*edit("SECONDS = 30", "SECONDS = 5"), *shell(command))) == gone


@pytest.mark.parametrize(
    "read",
    [
        step("read", OLD.partition("\n")[0], path=PATH, limit=1),
        shell(f"cat {PATH} | head -1", OLD.partition("\n")[0]),
        step("read", "The file has not changed.", path=PATH),
    ],
)
def test_a_read_of_less_than_the_file_leaves_the_rest(read):
    assert "REQUEST_TIMEOUT_SECONDS = 30" in after(*read)


@pytest.mark.parametrize(
    ("script", "rest_stays"),
    [
        ("'s/= 30/= 5/;s/True/False/g'", True),
        ("'' -e 's|True|False|' -e 's|^REQ.*SECONDS = [0-9]*|X = 5|'", True),
        ("-E 's/(NO_SUCH_SETTING|30)/5/'", False),
        ("'s/seconds = 30/SECONDS = 5/I'", False),
        ("2d", False),
    ],
)
def test_a_substitution_outdates_the_lines_that_it_may_match(script, rest_stays):
    shown = after(*shell(f"sed -i {script} {PATH}"))
    assert "= 30" not in shown and ("DATABASE_URL" in shown) == rest_stays


def test_an_edit_leaves_a_namesake_in_another_folder():
    reads = [
        step("read", OLD.replace("REQUEST", n.upper()), path=f"/shop/{n}/{PATH}") for n in ("api", "web")
    ]
    change = step("edit", "ok", path=f"/shop/web/{PATH}", old_string="= 30", new_string="= 5")
    shown = notes(*reads[0], *change)
    assert "API_TIMEOUT_SECONDS = 30" in shown and "API_TIMEOUT_SECONDS = 5" not in shown
    assert "WEB_TIMEOUT_SECONDS = 5" in notes(*reads[1], *change)


@pytest.mark.parametrize(
    "change",
    [
        step("str_replace_editor", "ok", command="insert", path=PATH, insert_line=1, new_str="CACHE = 1"),
        shell(f"echo CACHE=1 >> {PATH}"),
        shell("mv other.py app/"),
    ],
)
def test_an_addition_leaves_what_was_there(change):
    assert "REQUEST_TIMEOUT_SECONDS = 30" in after(*change)
