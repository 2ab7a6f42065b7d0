"""The benchmark that the page has running. There is one at a time, and it outlives the request."""

import logging
import time
from collections.abc import Callable
from pathlib import Path
from threading import Lock, Thread

from evolve.bench import runs
from evolve.bench.report import Report
from evolve.bench.watch import Cancelled, Watch
from evolve.errors import Busy, EvolveError


class RunningBenchmark:
    def __init__(
        self, home: Path, title: str, work: Callable[["RunningBenchmark"], Report], watch: Watch
    ) -> None:
        self.title, self.step = title, "Reading"
        self.cancelling = False
        self.warnings: list[str] = []
        self.report: str | None = None
        self.failure: str | None = None
        self.watch, watch.progress = watch, lambda step: setattr(self, "step", step)
        self._started = time.monotonic()
        self.thread = Thread(target=self._run, args=(home, work), daemon=True)

    @property
    def running(self) -> bool:
        return not (self.report or self.failure)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def cancel(self) -> None:
        self.cancelling = True
        self.watch.cancel()

    def _run(self, home: Path, work: Callable[["RunningBenchmark"], Report]) -> None:
        try:
            report = work(self)
            runs.save(home, report)
            self.report = report.id
        except Cancelled:
            self.failure = "The run was cancelled, and no report was kept."
        except (EvolveError, OSError) as error:
            self.failure = f"The run failed: {error}"
        except Exception:
            logging.getLogger("evolve").exception("the benchmark crashed")
            self.failure = "The run crashed. The terminal that runs `evolve ui` has the details."


class BenchmarkRunner:
    def __init__(self, home: Path) -> None:
        self._home, self._lock = home, Lock()
        self.latest: RunningBenchmark | None = None
        self.typed: dict[str, str] = {}
        """Fields of the forms as they were last sent, so that the next run need not be typed again."""

    def start(
        self, title: str, work: Callable[[RunningBenchmark], Report], watch: Watch | None = None
    ) -> None:
        with self._lock:
            if self.latest and self.latest.running:
                raise Busy("a benchmark is running already; wait for it, or cancel it")
            self.latest = RunningBenchmark(self._home, title, work, watch or Watch())
            self.latest.thread.start()

    def close(self) -> None:
        """Gives a run a moment to remove its scratch store."""
        if self.latest:
            self.latest.cancel()
            self.latest.thread.join(3)
