"""Spreads jobs over workers. Those here are local processes; `cluster.py` has Dask's."""

import os
import pickle
import signal
import subprocess
import sys
import time
from _thread import interrupt_main
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, suppress
from functools import partial
from itertools import chain, islice
from queue import SimpleQueue
from threading import Thread
from typing import Any, Protocol, TypeVar

from evolve.workers.processes import GRACE, cores, start, stop, version_of

Job = TypeVar("Job")
Result = TypeVar("Result")

_MOST = 4
"""More would only wait for the one process that takes their results."""


class Workers(Protocol):
    def map(
        self, work: Callable[[Job], Iterable[Result]], jobs: Iterable[Job], check: Callable[[], None] = ...
    ) -> Generator[Result, None, None]:
        """What `work` yields: each job's results together and in order, the jobs in any order.

        `work` is a module's function, and may run twice for a job. `check` is called while waiting, and
        may raise. Closing the generator gives up the remaining jobs.
        """
        ...


def in_thread(function: Callable[..., Result], *arguments: Any) -> Future[Result]:
    """Unlike a thread pool, this still works once the program's main thread has ended."""
    future = Future[Result]()

    def run() -> None:
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    Thread(target=run, name="evolve-work", daemon=True).start()
    return future


def finished(
    submit: Callable[[Job], Future[Result]], jobs: Iterator[Job], workers: int, check: Callable[[], None]
) -> Iterator[tuple[Job, Future[Result]]]:
    """Each job as it ends. Only enough are under way to keep the workers busy, which bounds memory."""
    running: dict[Future[Result], Job] = {}
    while True:
        running.update((submit(job), job) for job in islice(jobs, 2 * workers - len(running)))
        if not running:
            return
        if done := wait(running, timeout=0.2, return_when=FIRST_COMPLETED).done:
            future = done.pop()
            yield running.pop(future), future
        check()


class Local:
    """Works in this process until that has taken `alone` seconds of CPU, and then starts others."""

    def __init__(self, processes: int | None = None, alone: float = 1.0) -> None:
        self._processes, self._alone = processes or min(cores(), _MOST), alone

    def map(
        self,
        work: Callable[[Job], Iterable[Result]],
        jobs: Iterable[Job],
        check: Callable[[], None] = lambda: None,
    ) -> Generator[Result, None, None]:
        jobs, until = iter(jobs), time.thread_time() + self._alone
        while self._processes < 2 or time.thread_time() < until:
            if not (following := list(islice(jobs, 1))):
                return
            yield from work(*following)
        following = list(islice(jobs, self._processes))
        jobs = chain(following, jobs)
        with ExitStack() as stack:
            idle = SimpleQueue[subprocess.Popen[bytes]]()
            with suppress(OSError):
                for _ in following if len(following) > 1 else ():
                    idle.put(process := start(__name__))
                    stack.callback(stop, process)
            if idle.empty():
                yield from chain.from_iterable(map(work, jobs))
                return
            for job, future in finished(partial(in_thread, _ask, idle, work), jobs, idle.qsize(), check):
                # Whatever went wrong there, the job is done here, where an error has its whole story.
                yield from work(job) if future.exception() else future.result()


def _ask(
    idle: SimpleQueue[subprocess.Popen[bytes]], work: Callable[[Job], Iterable[Result]], job: Job
) -> list[Result]:
    request = pickle.dumps((version_of(work), work, job))
    process = idle.get()
    assert process.stdin and process.stdout
    try:
        pickle.dump(request, process.stdin)
        process.stdin.flush()
        results: list[Result] = pickle.load(process.stdout)
    except BaseException:
        process.kill()  # its next answer could be this one's
        raise
    finally:
        idle.put(process)
    return results


def serve() -> None:
    """A worker's life. Any error ends it."""
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    requests = SimpleQueue[bytes]()
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def listen() -> None:
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        interrupt_main()  # a job unwinds, and removes its scratch files
        requests.put(b"")
        time.sleep(GRACE)
        os._exit(1)

    Thread(target=listen, daemon=True).start()
    try:
        while True:
            version, work, job = pickle.loads(requests.get())
            if version != version_of(work):
                return
            pickle.dump(list(work(job)), answers)
            answers.flush()
    finally:
        os._exit(0)
