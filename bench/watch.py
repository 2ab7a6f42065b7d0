"""Following a run, and cancelling it, from outside."""

from collections.abc import Callable
from threading import Event

from evolve.errors import EvolveError


class Cancelled(EvolveError):
    pass


class Watch:
    """`progress` is told what the run is doing. Any thread may `cancel`; the run then raises `Cancelled`."""

    def __init__(self, progress: Callable[[str], None] = lambda _: None) -> None:
        self.progress = progress
        self._cancelled = Event()

    def __reduce__(self) -> tuple[type["Watch"], tuple[()]]:
        """In another process nobody watches: cancelling ends the worker."""
        return Watch, ()

    def cancel(self) -> None:
        self._cancelled.set()

    def check(self) -> None:
        if self._cancelled.is_set():
            raise Cancelled("the run was cancelled")
