"""Edits in place: the text says what the value says, and an edit that is undone leaves no trace."""

import json
from pathlib import Path

import json5
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evolve.errors import Busy
from evolve.hosts.install.json_file import JsonFile
from evolve.hosts.install.plan import Draft
from evolve.hosts.install.yaml_file import YamlList

WORDS = st.sampled_from(["a", "b", "x y", "//", "/*", "]", "},", '"', "'", "\\", "#", "é", "-", ": "])
VALUES = st.recursive(
    WORDS | st.integers(-9, 9) | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)
GAPS = st.sampled_from(["", " ", "\n", "\n\t", " // a, ] note\n", " /* } note */ "])


def spelled(value, gap):
    if not isinstance(value, dict | list):
        return json.dumps(value)
    if isinstance(value, dict):
        names = {key: key if key.isalpha() else json.dumps(key) for key in value}
        members = [f"{name}:{gap()}{spelled(value[key], gap)}" for key, name in names.items()]
    else:
        members = [spelled(member, gap) for member in value]
    body = ",".join(gap() + member + gap() for member in members) + ("," if members and gap() else "") + gap()
    return f"{{{body}}}" if isinstance(value, dict) else f"[{body}]"


def places(value, at=()):
    yield at, value
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*at, key))


@given(st.dictionaries(WORDS, VALUES, max_size=3), st.data())
def test_any_edits_of_any_json5_keep_text_and_value_in_step(value, data):
    file = JsonFile(Path(__file__).with_name("missing.json"))
    file.draft.text, file.value = spelled(value, lambda: data.draw(GAPS)), value
    for _ in range(3):
        at, found = data.draw(st.sampled_from(list(places(file.value))))
        notes = file.draft.text.count("note")
        if at and data.draw(st.booleans()):
            file.remove(at)
        elif isinstance(found, dict):
            file.set((*at, f"new{len(file.draft.text)}"), data.draw(VALUES))
            assert file.draft.text.count("note") == notes
        elif isinstance(found, list):
            file.append(at, data.draw(VALUES))
            assert file.draft.text.count("note") == notes
        else:
            file.set(at, data.draw(VALUES))
        assert json5.loads(file.draft.text) == file.value


@pytest.mark.parametrize(
    "text",
    [
        "- id: a\n",
        "- id: a",
        "# mine\n[]\n",
        "---\n- id: a # why\n\n# the end\n",
        "  - id: a\n    disabled: !!js '!ctx.x'\n",
        "- id: a\n  config: &shared\n    text: |\n      - two\n      lines\n- {id: b, config: *shared}\n",
        "- id: a\n  config:\n    text: |\n      no newline at the end",
        "[{id: a}, {id: b},] # flow\n",
        '[\n  {"id": "a"}\n]\n',
        "- id: a\n...\n",
    ],
)
def test_a_yaml_row_comes_and_goes_without_a_trace(tmp_path, text):
    (path := tmp_path / "patch.yml").write_text(text)
    file, row = YamlList(path), {"id": "new", "config": {"path": "C:\\a b: #c", "list": ["-P"]}}
    count = len(file.value)
    file.append(row)
    file.set((count, "config", "more"), {"on": True})
    file.set((count, "config", "list"), ["x"])
    assert file.value[count:] == [row | {"config": row["config"] | {"list": ["x"], "more": {"on": True}}}]
    file.remove((count,))
    assert file.draft.text == text


def test_a_file_that_changes_meanwhile_is_not_overwritten(tmp_path):
    (path := tmp_path / "settings.json").write_text("1")
    draft = Draft(path)
    draft.text = "2"
    path.write_text("3")
    with pytest.raises(Busy):
        draft.save()
    assert path.read_text() == "3"
