"""Dask's workers, which may be on other machines."""

import os
import pickle
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from evolve.errors import EvolveError, InvalidInput
from evolve.files import private_dir
from evolve.store.layout import Store
from evolve.store.versions import code_version
from evolve.workers.local import Job, Local, Result, Workers, finished, in_thread

_WAIT_SECONDS = 10.0
"""For the scheduler, and for it to have a worker."""


def version() -> str:
    """Of all the code that a job runs."""
    return code_version("evolve.projections.build.batches", "evolve.bench.replay.replaying")


@contextmanager
def workers_at(address: str | None, home: Path | None = None) -> Iterator[Workers]:
    """Those of that scheduler, or else local ones. They must see the store at `home`, if one is given."""
    if address is None:
        yield Local()
        return
    if not address.strip():  # Dask would start a cluster of its own
        raise InvalidInput("the cluster's address is empty")
    try:
        from distributed import Client
    except ImportError:
        raise EvolveError("a cluster needs Dask: in evolve's clone, pip install '.[cluster]'") from None
    with ExitStack() as stack:
        try:
            client = stack.enter_context(Client(address, timeout=_WAIT_SECONDS, set_as_default=False))
        except (OSError, ValueError) as error:
            raise EvolveError(f"no Dask scheduler answers at {address}: {error}") from None
        # Another machine may have a store of its own at the same path, but not this folder in it.
        proof = home and Store(home).locks / f"cluster-{os.urandom(8).hex()}"
        if proof:
            stack.callback(private_dir(proof).rmdir)
        yield _Cluster(client, address, _guarded(version(), proof))


def _guarded(expected: str, proof: Path | None) -> Callable[[bytes], Any]:
    """What a worker runs: a job's results, or why it is unfit.

    It is sent as code and its job as bytes, so it also runs where evolve is missing or different.
    """

    def run(request: bytes) -> Any:
        try:
            from evolve.workers.cluster import version as installed

            if installed() != expected:
                return "has another version of evolve"
        except ImportError:
            return "has no evolve, or another version of it"
        if proof and not proof.is_dir():
            return f"does not see this store at {proof.parent.parent}, which must be on a shared disk"
        if not request:
            return []
        work, job = pickle.loads(request)
        return list(work(job))

    return run


class _Cluster:
    def __init__(self, client: Any, address: str, run: Callable[[bytes], Any]) -> None:
        self._client, self._address, self._run = client, address, run
        self._staffed_at = time.monotonic()
        with self._explained():
            while not self._threads():
                time.sleep(0.2)
            for worker, answer in client.run(run, b"").items():
                _accepted(answer, f"the worker at {worker}")

    def map(
        self,
        work: Callable[[Job], Iterable[Result]],
        jobs: Iterable[Job],
        check: Callable[[], None] = lambda: None,
    ) -> Generator[Result, None, None]:
        """Dask gives the jobs of a worker that dies to the others."""

        def submit(job: Job) -> Any:
            with self._explained():
                future = self._client.submit(self._run, pickle.dumps((work, job)), pure=False)
            return in_thread(future.result)

        def watch() -> None:
            check()
            self._threads()

        for _, future in finished(submit, iter(jobs), max(self._threads(), 1), watch):
            with self._explained():
                answer = future.result()
            yield from _accepted(answer, "a worker that joined later")

    def _threads(self) -> int:
        with self._explained():
            if self._client.status != "running":
                raise OSError("the scheduler is gone")
            threads: int = sum(self._client.nthreads().values())
        if threads:
            self._staffed_at = time.monotonic()
        elif time.monotonic() - self._staffed_at > _WAIT_SECONDS:
            raise EvolveError(f"the cluster at {self._address} has had no worker for {_WAIT_SECONDS:g} s")
        return threads

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from distributed import KilledWorker
        from distributed.client import ClosedClientError

        try:
            yield
        except (OSError, CancelledError, ClosedClientError, KilledWorker) as error:
            reason = str(error) or "the scheduler is gone"
            raise EvolveError(f"the cluster at {self._address} failed: {reason}") from None


def _accepted(answer: Any, worker: str) -> Any:
    if isinstance(answer, str):
        raise EvolveError(f"{worker} {answer}")
    return answer
