"""Running evolve in fresh processes, on a scratch store and with default settings."""

import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import psutil

from evolve.bench.speed import phases
from evolve.errors import EvolveError


class ScratchStore:
    def __init__(self, home: Path, bytecode: Path) -> None:
        self.home = home
        unwanted = ("EVOLVE_", "LCM_", "PYTHONDONTWRITEBYTECODE")
        self._variables = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
        self._variables |= {"EVOLVE_HOME": str(home), "PYTHONPYCACHEPREFIX": str(bytecode)}

    def evolve(self, *arguments: object, given: bytes = b"") -> bytes:
        return self._run("evolve", *arguments, given=given)

    @contextmanager
    def serving(self) -> Iterator[None]:
        """`evolve mcp` runs meanwhile, as it does under a host."""
        command = [sys.executable, "-P", "-m", "evolve", "mcp"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, env=self._variables):
            yield

    def phase(self, *arguments: object) -> phases.Found:
        return msgspec.json.decode(self._run(phases.__name__, *arguments), type=phases.Found)

    def peak_megabytes(self, *commands: tuple[object, ...]) -> float:
        """Runs the commands in turn, and samples the resident memory of all their processes together."""
        peak = 0
        with ThreadPoolExecutor(1) as thread:
            work = thread.submit(lambda: [self.evolve(*command) for command in commands])
            while not wait([work], timeout=0.05).done:
                with suppress(psutil.Error):  # one of them has just ended
                    children = psutil.Process().children(recursive=True)
                    peak = max(peak, sum(child.memory_info().rss for child in children))
            work.result()
        return peak / 1e6

    def size(self) -> int:
        return sum(path.lstat().st_size for path in self.home.rglob("*") if not path.is_dir())

    def _run(self, module: str, *arguments: object, given: bytes = b"") -> bytes:
        command = [sys.executable, "-P", "-m", module, *map(str, arguments)]
        done = subprocess.run(command, input=given, capture_output=True, env=self._variables)
        if done.returncode:
            problem = done.stderr.decode(errors="replace")[-2000:]
            raise EvolveError(f"the benchmark's step `{arguments[0]}` failed: {problem}")
        return done.stdout
