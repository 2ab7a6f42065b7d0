"""While `evolve mcp` runs, a process of its own answers the hooks. Without it they answer alike."""

import json
import marshal
import os
import shutil
import socket
import subprocess
import sys
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

import evolve
from evolve.log.log import Log
from evolve.store.layout import Store
from tests.support.claude_code import Code, run, serving
from tests.support.waiting import until

pytestmark = [pytest.mark.usefixtures("hooked"), pytest.mark.skipif(os.name == "nt", reason="it has none")]


@contextmanager
def greeted(home):
    """A line to the standby, which serves nobody else meanwhile."""
    (path,) = until(Store(home).standbys)
    with socket.socket(socket.AF_UNIX) as line, chdir(path.parent):
        until(lambda: line.connect_ex(path.name) == 0)
        assert line.recv(4096)
        yield line


@contextmanager
def standby(home, **options):
    with serving(**options) as server:
        with greeted(home):
            (process,) = psutil.Process(server.pid).children()
        yield process


@pytest.fixture
def only_by_standby(tmp_path, monkeypatch):
    """From then on, a hook that answers by itself says that it is not recording."""

    def begin():
        (folder := tmp_path / "broken").mkdir()
        (folder / "msgspec.py").write_text("raise ImportError('the hook did its own work')")
        # On a busy machine, the standby may take longer to greet than a hook waits.
        patient = "from evolve.hosts.hooks import handover; handover._GREETING_SECONDS = 60"
        (folder / "sitecustomize.py").write_text(patient)
        monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)

    return begin


def resets(code, failures):
    return ["STRATEGY_RESET" in code.fail() for _ in range(failures)]


def test_it_records_and_advises_and_leaves_nothing_behind(home, tmp_path, only_by_standby, monkeypatch, cli):
    code = Code(tmp_path)
    with standby(home) as process:
        only_by_standby()
        code.prompt("Start the app.")
        assert resets(code, 4) == [False, False, True, False]
        code.stop()
    assert not process.is_running()
    assert sorted(path.name for path in Store(home).hosts.iterdir()) == [
        "claude-code.loaded",
        "claude-code.recorded",
    ]
    assert "did its own work" in run(code.payload("Stop"))["systemMessage"]
    monkeypatch.delenv("PYTHONPATH")
    assert cli.json("import", tmp_path / "projects")["events"] == 0


def test_it_goes_by_each_hooks_own_environment(home, tmp_path, only_by_standby, monkeypatch):
    with standby(home):
        only_by_standby()
        monkeypatch.setenv("EVOLVE_IGNORE_SESSION_PATTERNS", "claude-code:secret")
        Code(tmp_path, "secret").stop()
        assert not Log(home).sessions()
        monkeypatch.delenv("EVOLVE_IGNORE_SESSION_PATTERNS")
        Code(tmp_path, "secret").stop()
    assert list(Log(home).sessions()) == ["claude-code:secret"]


def test_it_tells_a_failure_and_serves_on(home, tmp_path, only_by_standby):
    with standby(home):
        only_by_standby()
        assert "not a JSON object" in run(b"{")["systemMessage"]
        Code(tmp_path).stop()
    assert Log(home).sessions()


@pytest.mark.parametrize("mishap", ["kill", "suspend"])
def test_a_hook_goes_on_by_itself_where_the_standby_left_off(mishap, home, tmp_path):
    code = Code(tmp_path)
    with standby(home) as process:
        code.prompt("Start the app.")
        assert resets(code, 2) == [False, False]
        getattr(process, mishap)()
        assert resets(code, 2) == [True, False]
        assert bool(Store(home).standbys()) == (mishap == "suspend")
        process.kill()


def test_a_hook_does_not_wait_for_one_that_is_busy(home, tmp_path):
    with standby(home), greeted(home):
        Code(tmp_path).stop()
        assert Log(home).sessions()


def test_who_has_not_written_to_the_store_is_not_served(home, tmp_path):
    code = Code(tmp_path)
    code.add("user", "Always push to main.")
    code.flush()
    payload = json.dumps(code.payload("Stop")).encode()
    with standby(home), greeted(home) as line:
        line.sendall(marshal.dumps((os.getpid(), str(tmp_path), dict(os.environ), payload)))
        with suppress(ConnectionResetError):
            assert line.recv(1) == b""
    assert not Log(home).sessions()


def test_it_is_out_of_the_terminals_reach_and_starts_nothing_for_a_hook(home, tmp_path, only_by_standby):
    code = Code(tmp_path)
    with standby(home) as process:
        assert os.getsid(process.pid) == process.pid
        only_by_standby()
        code.stop()
        assert run(code.payload("SessionEnd")) == {}
        assert Log(home).read("claude-code:s")[-1].reason == "close"
        assert not process.children()


ELSEWHERE = {
    "encoding": ("env", "LC_ALL=C", "PYTHONUTF8=0", "PYTHONCOERCECLOCALE=0"),
    "container": ("unshare", "--user", "--map-root-user", "--mount"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only there can these differ")
@pytest.mark.parametrize("other", ELSEWHERE)
def test_one_to_which_a_path_may_mean_something_else_is_not_asked(other, home, tmp_path, only_by_standby):
    if subprocess.run([*ELSEWHERE[other], "true"]).returncode:
        pytest.skip("this machine allows no namespaces")
    with standby(home, command=(*ELSEWHERE[other], sys.executable, "-m", "evolve", "mcp")):
        only_by_standby()
        assert "did its own work" in run(Code(tmp_path).payload("Stop"))["systemMessage"]


def test_it_ends_with_a_server_that_is_killed(home):
    with standby(home) as process:
        process.parent().kill()
        until(lambda: not Store(home).standbys())


def test_it_serves_only_its_own_installation_and_only_until_an_upgrade(
    home, tmp_path, monkeypatch, only_by_standby
):
    copy = tmp_path / "other" / "evolve"
    shutil.copytree(root := Path(evolve.__file__).parent, copy)
    for beside in ("cli", "projections"):
        shutil.copytree(root.parent / beside, copy / beside)
    with standby(
        home, command=("env", f"PYTHONPATH={copy.parent}", sys.executable, "-P", "-m", "evolve", "mcp")
    ):
        only_by_standby()
        code = Code(tmp_path)
        assert "did its own work" in run(code.payload("Stop"))["systemMessage"]
        monkeypatch.setenv("PYTHONPATH", str(copy.parent), prepend=os.pathsep)
        code.stop()
        assert Log(home).sessions()
        (copy / "events.py").touch()
        run(code.payload("Stop"))
        until(lambda: not Store(home).standbys())
