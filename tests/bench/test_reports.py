import json
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest

from evolve.cli.commands.demo import SAMPLES

SCHEMA = json.loads((Path(__file__).parents[2] / "schemas/report.schema.json").read_text())


@pytest.fixture
def replayed(cli):
    return cli.json("bench", "replay", SAMPLES, "--budget", 4000, "--budget", 8000, "--policy", "stepped")


def drawn(home, report):
    """The chart's texts. It must be plain shapes that refer to nothing, inside the frame."""
    root = ElementTree.parse(home / "runs" / f"{report['id']}.svg").getroot()
    assert (root.get("width"), root.get("height")) == ("880", "560")
    for element in root:
        assert element.tag.rpartition("}")[2] in ("title", "rect", "text", "line", "circle")
        assert not len(element) and not any("href" in name for name in element.attrib)
        assert 0 <= float(element.get("x", element.get("cx", 0))) <= 880
        assert 0 <= float(element.get("y", element.get("cy", 0))) <= 560
    return [element.text for element in root if element.text]


def test_saved_reports_match_the_schema(home, live, replayed):
    validator = jsonschema.Draft202012Validator(SCHEMA)
    for report in (replayed, live("large-read", "--with-text")[0]):
        assert json.loads((home / "runs" / f"{report['id']}.json").read_text()) == report
        validator.validate(report)
        assert not validator.is_valid(report | {"version": 2})


def test_a_replays_chart_shows_its_arms_and_budgets(home, replayed):
    texts = drawn(home, replayed)
    assert {replayed["verdict"], "off", "on", "stepped"} <= set(texts)
    assert f"{replayed['recommended_budget']:,}, recommended" in texts


def test_text_in_a_chart_stays_text(home, live, scenario):
    scenario.write_text(scenario.read_text() + 'name = "<b>R&D</b>\\u001b"')
    texts = drawn(home, live(scenario)[0])
    assert any("<b>R&D</b>" in text for text in texts) and "0 of 1" in texts


def test_list_and_show(cli, home, live, replayed):
    newest, _ = live("large-read")
    (home / "runs/broken.json").write_text("{")
    listed = cli("bench", "list", "--json")
    assert [row["id"] for row in json.loads(listed.stdout)] == [newest["id"], replayed["id"]]
    assert "broken.json" in listed.stderr
    assert cli("bench", "show").stdout.startswith(newest["verdict"])
    assert cli("bench", "show", replayed["id"][4:]).stdout.startswith(replayed["verdict"])
    assert cli.json("bench", "show", home / "runs" / f"{replayed['id']}.json") == replayed
    assert "no report 'zzz'" in cli("bench", "show", "zzz", code=1).stderr
    assert "part of 2" in cli("bench", "show", "-", code=1).stderr
    assert "cannot be compared" in cli("bench", "compare", newest["id"], replayed["id"], code=1).stderr


def test_an_empty_store_has_no_reports(cli):
    assert cli.json("bench", "list") == []
    assert "no reports yet" in cli("bench", "show", code=1).stderr


def test_compare_warns_of_different_reducers(cli, live):
    ours, plain = (live("large-read", "--reducer", name)[0]["id"] for name in ("evolve", "head-tail"))
    comparison = cli.json("bench", "compare", ours, plain)
    assert comparison["warnings"] == ["The reducers differ: evolve and head-tail."]
    assert {"measure": "missing facts", "before": 0, "after": 1, "regressed": True} in comparison["changes"]
    assert "Warning: The reducers differ" in cli("bench", "compare", ours, plain).stdout
    same = cli("bench", "compare", ours, ours).stdout
    assert "is no worse" in same and "Warning" not in same


def test_replays_at_different_budgets_are_compared_with_a_warning(cli, replayed):
    larger = cli.json("bench", "replay", SAMPLES, "--budget", 50_000)
    comparison = cli.json("bench", "compare", replayed["id"], larger["id"])
    assert comparison["warnings"] == ["The budgets differ: 4,000 and 50,000."]
    assert comparison["changes"][0]["regressed"] and comparison["changes"][0]["measure"] == "input tokens"
