"""install, uninstall and doctor, against what the real hosts make of their files."""

import json
import shutil
import subprocess
import sys

import pytest

from evolve.hosts.install.plugin import FOLDER
from tests.real_hosts.dsh import Dsh
from tests.real_hosts.openclaw import PATIENCE, PROGRAM, OpenClaw
from tests.support.model import Model


@pytest.fixture
def model():
    with Model() as model:
        yield model


def checked(dsh):
    (check,) = dsh.evolve("doctor", check=False)["plugins"]
    return check


def test_doctor_notices_when_dsh_goes_on_without_the_plugin(tmp_path, model):
    dsh = Dsh(tmp_path, model)
    dsh.home.mkdir()
    (dsh.home / "cordis.patch.yml").write_text("# Mine\n[]\n")
    dsh.evolve("install", "dsh")
    assert checked(dsh)["state"] == "waiting"
    dsh.rows = [{"id": "evolve", "disabled": True}]  # on the command line, where doctor cannot see it
    dsh.run("Hello")
    assert "never loaded" in checked(dsh)["problems"][0]
    dsh.rows = []
    dsh.run("Hello")
    assert checked(dsh)["state"] == "recording"
    dsh.evolve("uninstall", "dsh")
    assert "lcm_grep" not in dsh.run("Hello").requests[0].tools


def test_doctor_finds_what_dshs_own_command_installed(tmp_path, model):
    dsh = Dsh(tmp_path, model)
    dsh.add_plugin()
    assert checked(dsh)["state"] == "waiting"
    dsh.run("Hello")
    assert checked(dsh)["state"] == "recording"


def test_install_completes_what_openclaws_own_command_began(tmp_path, model):
    claw = OpenClaw(tmp_path, model, {})
    claw.evolve("uninstall", "openclaw")
    package = shutil.copytree(FOLDER, tmp_path / "package")

    def run(*command):
        return subprocess.run(command, env=claw.environment, capture_output=True, text=True, timeout=PATIENCE)

    def doctor():
        (check,) = json.loads(run(sys.executable, "-m", "evolve", "doctor", "--json").stdout)["plugins"]
        return check

    run(PROGRAM, "plugins", "install", package, "--force", "--accept-capabilities").check_returncode()
    claw.evolve("install", "openclaw")
    assert doctor()["state"] == "waiting"
    assert "load" not in json.loads((claw.state / "openclaw.json").read_text())["plugins"]
    assert "lcm_grep" in claw.local("agent:main:a", "Hello")[0].tools
    assert doctor()["state"] == "recording"

    for sign in (tmp_path / ".evolve" / "hosts").iterdir():
        sign.unlink()
    assert "never loaded" in doctor()["problems"][0]
    claw.evolve("uninstall", "openclaw")
    assert "lcm_grep" not in claw.local("agent:main:a", "Hello again")[0].tools
