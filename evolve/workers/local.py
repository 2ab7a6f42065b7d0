"""Spreads jobs over workers. Those here are local processes; `cluster.py` has Dask's.

They are loky's. `multiprocessing` forks a program that may have threads, or runs its `__main__` again.
"""

import gc
import os
import sys
import time
from _thread import interrupt_main
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, suppress
from functools import partial
from itertools import chain, islice
from threading import Thread
from typing import Any, Protocol, TypeVar

from evolve.store.versions import code_version

Job = TypeVar("Job")
Result = TypeVar("Result")

_MOST = 4
"""More would only wait for the one process that takes their results."""
_GRACE = 2.0
"""Seconds in which a worker that is told to end may clear up."""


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
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        has_python = sys.executable and not getattr(sys, "frozen", False)
        self._processes = (processes or min(cores, _MOST)) if has_python else 1
        self._alone = alone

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
        pool = None
        with suppress(OSError, RuntimeError):  # none can start once the program's main thread has ended
            pool = _Pool(len(following)) if len(following) > 1 else None
        if not pool:
            yield from chain.from_iterable(map(work, jobs))
            return
        with closing(pool):
            for job, future in finished(partial(in_thread, pool.run, work), jobs, len(following), check):
                # Whatever went wrong there, the job is done here, where an error has its whole story.
                yield from work(job) if future.exception() else future.result()


class _Pool:
    def __init__(self, size: int) -> None:
        from multiprocessing import Pipe

        from loky import ProcessPoolExecutor

        theirs, self._lifeline = Pipe(duplex=False)
        self._executor = ProcessPoolExecutor(size, initializer=_live_while, initargs=(theirs,))

    def run(self, work: Callable[[Job], Iterable[Result]], job: Job) -> list[Result]:
        results: list[Result] = self._executor.submit(_run, _version(work), work, job).result()
        return results

    def close(self) -> None:
        self._lifeline.close()
        self._executor.shutdown()


def _version(work: Callable[..., Any]) -> str:
    """It differs in a child if evolve was upgraded under its parent."""
    return code_version(*[work.__module__] if work.__module__.startswith("evolve.") else [])


def _run(version: str, work: Callable[[Job], Iterable[Result]], job: Job) -> list[Result]:
    if version != _version(work):
        raise RuntimeError("evolve has changed since the work began")
    return list(work(job))


def _live_while(lifeline: Any) -> None:
    """loky lets a busy worker outlive its parent, and can only kill one, which leaves its scratch files."""

    def listen() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        interrupt_main()  # a job unwinds, and removes its scratch files
        time.sleep(_GRACE)
        os._exit(1)

    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # the parent tells of any error
    gc.set_threshold(100_000)  # folds make many objects and no cycles
    Thread(target=listen, daemon=True).start()
