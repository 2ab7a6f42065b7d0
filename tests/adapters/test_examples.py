"""Each program in examples/, through its real SDK."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from tests.adapters.errands import assert_errands_done, errand

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.py"))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_a_new_process_goes_on_from_a_first_run(provider, home, tmp_path, monkeypatch, capsys, example):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [example.name, errand(provider, 1901)])
    runpy.run_path(str(example))
    ran = subprocess.run([sys.executable, example, errand(provider, 1911)], capture_output=True, text=True)
    assert (capsys.readouterr().out, ran.stdout, ran.stderr) == ("Done.\n", "Done.\n", "")
    assert_errands_done(provider, home, [1901, 1911])
