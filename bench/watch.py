"""Following a run, and cancelling it, from outside."""

from collections.abc import Callable
from contextvars import copy_context
from threading import Event
from typing import TypeVar

from evolve.errors import EvolveError

Result = TypeVar("Result")
_POLL_SECONDS = 0.05


class Cancelled(EvolveError):
    pass


class Watch:
    """`progress` is told what the run is doing. Any thread may `cancel`; the run then raises `Cancelled`."""

    def __init__(self, progress: Callable[[str], None] = lambda _: None) -> None:
        self.progress = progress
        self.share: float | None = None
        """Of the run's arms or sessions, those that are finished. None if it is not known."""
        self._cancelled = Event()

    def __reduce__(self) -> tuple[type["Watch"], tuple[()]]:
        """In another process nobody watches: cancelling ends the worker."""
        return Watch, ()

    def cancel(self) -> None:
        self._cancelled.set()

    def check(self) -> None:
        if self._cancelled.is_set():
            raise Cancelled("the run was cancelled")

    def sleep(self, seconds: float) -> None:
        self._cancelled.wait(seconds)
        self.check()

    def unless_cancelled(self, work: Callable[[], Result]) -> Result:
        """For work that cannot be interrupted, such as a request. A cancel leaves it behind."""
        from concurrent.futures import Future, wait

        from evolve.workers.local import in_thread

        self.check()
        future: Future[Result] = in_thread(copy_context().run, work)
        while not wait([future], _POLL_SECONDS).done:
            self.check()
        self.check()
        return future.result()
