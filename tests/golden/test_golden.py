"""Logs that an earlier version wrote must keep folding to the same tables and figures."""

import shutil

import pytest

from evolve.events import Message
from evolve.log.log import Log
from tests.golden.figures import STORE, drift, folded


@pytest.fixture
def log(home):
    return Log(shutil.copytree(STORE, home))


def test_the_logs_fold_to_the_expected_tables_and_figures(log):
    if changes := drift(folded(log.home)):
        pytest.fail(f"If this change is intended, run `make golden`.\n{changes}", pytrace=False)


def test_the_logs_are_hot_sealed_and_both_and_undamaged(log, cli):
    hot, sealed = set(log.hot()), set(log.segments.spans())
    assert hot - sealed and sealed - hot and hot & sealed
    cli("doctor")


def test_drift_shows_the_row_and_the_figure_that_changed(log):
    last = [event for event in log.read("tidy-invoices") if isinstance(event, Message)][-1]
    log.append(
        "tidy-invoices",
        [Message(id="x", after=last.id, role="assistant", origin="model", blocks=last.blocks)],
    )
    changes = drift(folded(log.home))
    assert "--- expected/messages.jsonl" in changes
    assert "\n+recorded.requests: " in changes
