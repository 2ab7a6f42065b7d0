"""The speed benchmark's structure and checks. No test here depends on how long anything takes."""

from collections import Counter

import pytest

from evolve.bench.speed import phases, running, synthetic
from evolve.bench.speed.clock import Figure
from evolve.bench.speed.processes import ScratchStore
from evolve.bench.speed.targets import markdown, report_of


def test_a_small_run_measures_everything_and_leaves_the_store_alone(cli, home, monkeypatch):
    monkeypatch.setattr(running, "_STARTS", 2)
    monkeypatch.setattr(running, "_rehearse", lambda _: None)
    report = cli.json("bench", "speed", "--messages", 60)
    measures = {measure["name"]: measure for measure in report["measures"]}
    assert {"append", "assemble", "reopen", "import", "disk", "ranked_chinese", "help"} < set(measures)
    assert {"import_again_ratio", "mcp", "hook", "hook_served"} < set(measures)
    assert all(sample["value"] > 0 for measure in measures.values() for sample in measure["samples"])
    assert all((measure["met"] is None) == (measure["target"] is None) for measure in measures.values())
    assert len(report["checks"]) >= 15 and all(check["passed"] for check in report["checks"])
    assert not home.exists()


def test_a_small_rebuild(tmp_path, tmp_path_factory):
    store = ScratchStore(tmp_path / "store", tmp_path_factory.getbasetemp() / "bytecode")
    found = list(running._rebuild(store, 3))
    assert {name for part in found for name in part.figures} == {
        "rebuild",
        "rebuild_memory",
        "rebuild_index",
        "rebuild_index_memory",
        "catch_up_large",
        "catch_up_slowest_large",
    }
    assert [passed for part in found for passed in part.checks.values()] == [True, True]


def test_the_checks_fail_when_the_oldest_messages_are_missing(cli, tmp_path):
    chats = list(synthetic.messages(400))
    synthetic.write(tmp_path / "s.jsonl", synthetic.openclaw("s", chats[150:]))
    cli("import", tmp_path / "s.jsonl")
    failed = [name for name, passed in phases.search("openclaw:s", "400").checks.items() if not passed]
    assert sum("old needle" in name for name in failed) == 4
    assert any("counts every" in name for name in failed)
    assert all("old needle" in name or "counts every" in name for name in failed)


def test_the_sessions_are_seeded_and_of_the_stated_shape(tmp_path):
    chats = list(synthetic.messages(3000))
    assert chats == list(synthetic.messages(3000))
    shares = {role: count / 3000 for role, count in Counter(chat["role"] for chat in chats).items()}
    assert shares == pytest.approx({"user": 0.13, "assistant": 0.5, "tool": 0.37}, abs=0.02)
    synthetic.write(tmp_path / "s.jsonl", synthetic.openclaw("s", chats))
    assert (tmp_path / "s.jsonl").stat().st_size / 3000 == pytest.approx(1060, rel=0.05)


def test_a_target_is_judged_at_the_largest_size_as_stated_and_scaled():
    def found(assemble):
        times = {"json_loads": Figure(9000, 2400), "assemble": Figure(assemble, 1)}
        return [phases.Found(times | {"source": Figure(106)})]

    report = report_of({1000: found(2), 5000: found(7)}, "A machine")
    verdicts = {
        measure.name: (measure.met, measure.met_scaled) for measure in report.measures if measure.target
    }
    assert verdicts == {"assemble": (False, True), "assemble_growth": (False, False)}
    (row,) = [line for line in markdown(report) if "Assemble a turn" in line]
    cells = [cell.strip() for cell in row.split("|")[2:-2]]
    assert cells == ["2 ms (1)", "7 ms (1)", "3 ms, missed", "9 ms, met", "0.00078"]
