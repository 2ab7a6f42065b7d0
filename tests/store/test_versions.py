"""Derived state is thrown away when the code that made it changes, and only then."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from evolve.store.caches import CacheFile

ROOT = Path(__file__).parents[2]
OWNERS = {
    "snapshots": "evolve.session.journal",
    "bookmarks": "evolve.hosts.hooks.bookmark evolve.formats.transcripts.claude_code",
    "tables": "evolve.projections.build.projector",
}
ASK = """
import json, sys
from evolve.store.versions import code_version
print(json.dumps([code_version(*modules.split()) for modules in sys.argv[1:]]))
"""


@pytest.mark.parametrize(
    ("edited", "outdated"),
    [
        ("formats/markdown.py", set()),
        ("formats/transcripts/claude_code.py", {"bookmarks"}),
        ("context/facts.py", {"snapshots"}),
        ("learning/corrections/sieve.py", {"tables"}),  # which is imported late
        ("folds/timeline.py", set(OWNERS)),
    ],
)
def test_an_edit_outdates_what_depends_on_it(tmp_path, edited, outdated):
    package = shutil.copytree(ROOT / "evolve", tmp_path / "evolve")
    shutil.copytree(ROOT / "projections", package / "projections")

    def versions():
        command = [sys.executable, "-P", "-c", ASK, *OWNERS.values()]
        return json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(tmp_path)}))

    before = versions()
    with (package / edited).open("a") as file:
        file.write("# An edit.\n")
    assert {name for name, old, new in zip(OWNERS, before, versions(), strict=True) if old != new} == outdated


def test_a_cache_of_another_version_or_with_damage_reads_as_absent(tmp_path):
    path = tmp_path / "cache"
    assert CacheFile(path, list[int], "one").load() is None
    CacheFile(path, list[int], "one").save([1, 2])
    assert CacheFile(path, list[int], "one").load() == [1, 2]
    assert CacheFile(path, list[int], "two").load() is None
    path.write_bytes(path.read_bytes()[:-1] + b"\x03")
    assert CacheFile(path, list[int], "one").load() is None
