"""Local processes and a real Dask cluster give what one process gives."""

import itertools
import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import msgspec
import psutil
import pytest
from distributed import Client

import evolve
from evolve.bench.replay.replaying import run_replay
from evolve.bench.replay.sources import from_store
from evolve.bench.watch import Cancelled, Watch
from evolve.errors import EvolveError
from evolve.log.log import Log
from evolve.projections.build import batches, checkpoints, learning
from evolve.projections.build.projector import Projector
from evolve.projections.sql import content_digest
from evolve.settings import Settings
from evolve.workers import cluster
from evolve.workers.beside import beside
from evolve.workers.local import Local
from evolve.workers.processes import cores
from tests.golden.figures import STORE
from tests.support import jobs
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]
two_cores = pytest.mark.skipif(cores() < 2, reason="with one core no other process is started")


@pytest.fixture
def log(home, monkeypatch):
    """The golden store, with a job for each session."""
    monkeypatch.setattr(batches, "_JOB_BYTES", 1)
    return Log(shutil.copytree(STORE, home))


def rebuilt(log, workers):
    projector = Projector(log, Settings())
    assert not projector.catch_up(rebuild=True, workers=workers).damaged
    with projector.reading() as connection:
        return content_digest(connection)


def figures(report):
    return {key: value for key, value in report.items() if key not in ("id", "created_at", "seconds")}


def replayed(log, workers):
    report = run_replay(from_store(log, pytest.fail), Settings(), budgets=[2000], workers=workers)
    return figures(json.loads(msgspec.json.encode(report)))


def test_processes_give_the_same_tables_and_report(log, monkeypatch):
    tables, report = rebuilt(log, Local(1)), replayed(log, Local(1))
    # A job that failed in a worker would be done again here, and pass unnoticed.
    monkeypatch.setattr(batches, "checkpoints", None)
    monkeypatch.setattr("evolve.bench.replay.replaying.replay", None)
    assert rebuilt(log, Local(2, alone=0)) == tables
    assert replayed(log, Local(2, alone=0)) == report


def test_little_work_starts_no_process():
    assert set(Local(2, alone=60).map(jobs.process_id, range(9))) == {os.getpid()}
    assert list(Local(2, alone=0).map(jobs.process_id, [1])) == [os.getpid()]


def test_the_work_is_done_where_no_process_can_start(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))
    assert list(Local(2, alone=0).map(jobs.process_id, range(3))) == [os.getpid()] * 3


def test_a_dead_workers_jobs_are_done_all_the_same():
    done = Local(2, alone=0).map(jobs.fatal_elsewhere, [(os.getpid(), n) for n in range(8)])
    assert sorted(done) == list(range(8))


@two_cores
@pytest.mark.parametrize("fatal", [False, True])
def test_a_fold_beside_this_process_is_done_here_if_that_one_dies(fatal):
    pieces = [b"a" * 2**20, b"", b"b"]
    with beside(partial(jobs.joined, os.getpid(), fatal), lambda: pieces) as result:
        assert result() == (b"".join(pieces), fatal)


@two_cores
def test_a_fold_that_is_given_up_leaves_no_process():
    before = set(psutil.Process().children())
    with beside(partial(jobs.joined, os.getpid(), False), lambda: itertools.repeat(b"")):
        (helper,) = set(psutil.Process().children()) - before
    assert not helper.is_running()


@two_cores
def test_learning_in_another_process_gives_the_same_tables(log, monkeypatch):
    tables = rebuilt(log, Local(1))
    monkeypatch.setattr(checkpoints, "LONG_SESSION", 1)
    monkeypatch.setattr(learning, "_PIECE_BYTES", 5000)
    monkeypatch.setattr(learning, "Timeline", None)  # so that a failure there would not pass unnoticed
    assert rebuilt(log, Local(1)) == tables


def test_a_jobs_error_is_raised():
    with pytest.raises(ZeroDivisionError):
        list(Local(2, alone=0).map(jobs.inverse, [2, 1, 0, 4]))


def test_cancelling_ends_the_workers_and_lets_them_clear_up(tmp_path):
    watch, ids = Watch(), []

    def check():
        if len(busy := list(tmp_path.glob("*.busy"))) == 2:
            ids.extend(int(path.stem) for path in busy)
            watch.cancel()
        watch.check()

    with pytest.raises(Cancelled):
        list(Local(2, alone=0).map(jobs.endless, [tmp_path] * 2, check))
    assert not any(map(psutil.pid_exists, ids)) and not list(tmp_path.glob("*.busy"))


UNGUARDED = """
import sys, threading
from pathlib import Path
sys.path.insert(0, sys.argv[1])
from evolve.workers.local import Local
from tests.support import jobs

def work():
    list(Local(2, alone=0).map(jobs.endless, [Path(sys.argv[2])] * 2))

with Path(sys.argv[2], "runs").open("a") as runs:
    runs.write("once")
(thread := threading.Thread(target=work)).start()
thread.join()
"""


def test_the_work_is_done_after_the_main_thread_has_ended():
    script = """
import threading
from evolve.workers.local import Local
from tests.support import jobs

def work():
    threading.main_thread().join()
    print(sorted(Local(2, alone=0).map(jobs.inverse, [1, 2, 4])))

threading.Thread(target=work).start()
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT).strip() == b"[0.25, 0.5, 1.0]"


def test_a_program_without_a_main_guard_runs_once_and_leaves_no_worker_when_killed(tmp_path):
    def ended(worker):
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    (script := tmp_path / "script.py").write_text(UNGUARDED)
    with running(script, ROOT, tmp_path) as program:
        until(lambda: len(list(tmp_path.glob("*.busy"))) == 2)
        workers = [psutil.Process(int(path.stem)) for path in tmp_path.glob("*.busy")]
        program.kill()
    until(lambda: all(map(ended, workers)))
    assert (tmp_path / "runs").read_text() == "once"


@contextmanager
def running(*arguments, **options):
    with subprocess.Popen([sys.executable, *map(str, arguments)], **options) as process:
        try:
            yield process
        finally:
            process.kill()


SCHEDULER = """
import asyncio
from distributed import Scheduler
async def main():
    async with Scheduler(host="127.0.0.1", port=0, dashboard=False, dashboard_address="127.0.0.1:0") as it:
        print(it.address, flush=True)
        await it.finished()
asyncio.run(main())
"""

WORKER = """
import asyncio, os, sys
from distributed import Worker
if sys.argv[3] == "doomed":
    from evolve.bench.replay import replaying
    from evolve.projections.build import checkpoints
    checkpoints.updates = replaying.replay = lambda *_: os._exit(9)
async def main():
    local = dict(host="127.0.0.1", dashboard=False, dashboard_address="127.0.0.1:0")
    async with Worker(sys.argv[1], nthreads=1, local_directory=sys.argv[2], **local) as it:
        await it.finished()
asyncio.run(main())
"""


class Dask:
    def __init__(self, stack, folder):
        self._stack, self._folder = stack, folder
        self.scheduler = stack.enter_context(running("-c", SCHEDULER, stdout=subprocess.PIPE, text=True))
        self.address = self.scheduler.stdout.readline().strip()
        self._client = stack.enter_context(closing(Client(self.address, set_as_default=False)))

    def worker(self, fate="lives", **options):
        """A doomed one dies in the middle of its first job."""
        command = running("-c", WORKER, self.address, self._folder, fate, cwd=self._folder, **options)
        return self._stack.enter_context(command)

    def has(self, count):
        until(lambda: len(self._client.nthreads()) == count)


@pytest.fixture
def dask(tmp_path):
    with ExitStack() as stack:
        yield Dask(stack, tmp_path)


def test_a_cluster_gives_the_same_tables_and_report_also_when_a_worker_dies(log, cli, dask):
    dask.worker()
    for command, kept in (
        (["project", "--rebuild"], dict),
        (["bench", "replay", "--budget", "2000"], figures),
    ):
        doomed = dask.worker("doomed")
        local = kept(cli.json(*command))
        dask.has(2)
        assert kept(cli.json(*command, "--cluster", dask.address)) == local
        assert doomed.wait(60) == 9
        dask.has(1)


def test_a_cluster_that_cannot_do_the_work_is_refused(log, cli, dask, tmp_path, monkeypatch):
    def refusal():
        return cli("project", "--cluster", dask.address, code=1).stderr

    other = shutil.copytree(Path(evolve.__file__).parent, tmp_path / "other" / "evolve")
    for name in ("projections", "bench"):
        shutil.copytree(ROOT / name, other / name)
    with (other / "folds" / "order.py").open("a") as file:
        file.write("LATER = True\n")
    outdated = dask.worker(env=os.environ | {"PYTHONPATH": str(other.parent)})
    dask.has(1)
    assert "another version of evolve" in refusal()
    outdated.kill()
    dask.has(0)

    # A relative path leads elsewhere in the worker's folder, as a path does on another machine.
    dask.worker()
    dask.has(1)
    monkeypatch.chdir(log.home)
    with (
        pytest.raises(EvolveError, match="does not see this store"),
        cluster.workers_at(dask.address, Path()),
    ):
        pass
    assert not (log.home / "projections").exists()

    with pytest.raises(EvolveError, match="failed"), cluster.workers_at(dask.address) as workers:
        list(workers.map(jobs.process_id, (dask.scheduler.kill() for _ in range(3))))


def test_a_missing_scheduler_or_extra_is_named(cli, monkeypatch):
    monkeypatch.setattr(cluster, "_WAIT_SECONDS", 0.5)
    assert "is empty" in cli("project", "--cluster", "", code=1).stderr
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert "no Dask scheduler answers" in cli("project", "--cluster", address, code=1).stderr
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert "[cluster]" in cli("bench", "replay", "--cluster", address, code=1).stderr


def test_a_worker_runs_no_file_of_the_working_folder(tmp_path, monkeypatch):
    for name in ("random", "pickle", "signal"):
        (tmp_path / f"{name}.py").write_text("open('ran', 'w')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path])
    assert os.getpid() not in list(Local(2, alone=0).map(jobs.process_id, range(4)))
    assert not (tmp_path / "ran").exists()
