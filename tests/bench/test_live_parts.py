"""The live run's tools, and its checks of an answer."""

import json

import pytest

from evolve.bench.live import answers, file_tools
from evolve.errors import InvalidInput


@pytest.fixture
def use(tmp_path):
    """Calls a tool in a folder that has links to a file and a folder outside it."""
    folder, outside = tmp_path / "folder", tmp_path / "outside"
    (folder / "sub").mkdir(parents=True)
    (folder / "sub/a.txt").write_text("one\nword two\n")
    outside.mkdir()
    (outside / "private.txt").write_text("word private")
    (folder / "file-link").symlink_to(outside / "private.txt")
    (folder / "folder-link").symlink_to(outside)
    return lambda tool, **arguments: file_tools.run(folder, tool, json.dumps(arguments))


def test_the_tools_see_only_what_is_inside(use):
    assert use("list") == "sub/a.txt"
    assert use("read", path="sub/a.txt") == "one\nword two\n"
    assert use("grep", pattern="w.rd") == "sub/a.txt:2:word two"


@pytest.mark.parametrize("tool", ["list", "read", "grep"])
def test_paths_that_lead_out_are_refused(use, tmp_path, tool):
    absolute = str(tmp_path / "folder/sub/a.txt")
    for path in (
        absolute,
        "../outside",
        "sub/../sub",
        "..\\outside",
        "C:a",
        "file-link",
        "folder-link/private.txt",
    ):
        with pytest.raises(InvalidInput, match="is refused"):
            use(tool, path=path, pattern="word")


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("write", {}, "no tool"),
        ("read", {}, "path"),
        ("read", {"path": "gone"}, "gone"),
        ("read", {"path": "sub"}, "not a file"),
        ("grep", {"pattern": "("}, "not a regular expression"),
    ],
)
def test_a_mistake_is_explained_without_the_folders_place(use, tmp_path, tool, arguments, cause):
    with pytest.raises(InvalidInput, match=cause) as error:
        use(tool, **arguments)
    assert str(tmp_path) not in str(error.value)


@pytest.mark.parametrize(
    ("value", "right", "wrong"),
    [
        ("12", ["12", "It is **12**.", "共12个", "12, 13"], ["120", "112", "1.12", "12.5", "12,000", "A-12"]),
        ("KM-4432", ["km-4432.", "`KM-4432`"], ["KM-44321", "XKM-4432", "KM"]),
        ("3.2.1", ["v3.2.1", "(3.2.1)"], ["3.2.10", "13.2.1", "3x2x1"]),
    ],
)
def test_a_fact_is_a_whole_value_in_any_case(value, right, wrong):
    assert [answer for answer in right + wrong if answers.states(answer, value)] == right


def test_answers_are_compared_without_case_or_spacing():
    assert answers.similarity("The  Key", "the key") == 1
    assert answers.similarity("night", "nacht") == 0.25
    assert answers.similarity("", "words") == 0
    assert answers.lines_only_in("One\n\ntwo", "one\nthree") == ["two"]
