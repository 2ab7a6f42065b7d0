"""A store on a disk that cannot be written."""

import os
import subprocess
import sys

import pytest

from tests.support.chats import user
from tests.support.erasure import files_of
from tests.support.living import record


@pytest.mark.parametrize("tables", ["current", "behind", "missing"])
def test_it_is_searched_exported_checked_and_backed_up(cli, home, tmp_path, tables):
    record(home, "a", user("alpha"))
    if tables != "missing":
        cli("project")
    if tables == "behind":
        record(home, "b", user("beta"))
    before = files_of(home)
    # Without these two, root is held to the files' modes like anyone.
    humble = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    subprocess.run(["chmod", "-R", "a-w", home], check=True)
    try:
        for *command, shown in (
            ("grep", "alpha|beta", "beta" if tables == "behind" else "alpha"),
            ("export", "a", "alpha"),
            ("doctor", ""),
            ("backup", tmp_path / "b.zip", "b.zip"),
        ):
            done = subprocess.run(
                [*humble, sys.executable, "-m", "evolve", *command], capture_output=True, text=True
            )
            assert done.returncode == 0 and shown in done.stdout, done.stderr
    finally:
        subprocess.run(["chmod", "-R", "u+w", home], check=True)
    assert files_of(home) == before
