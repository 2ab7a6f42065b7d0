"""A worker's process: a plain child that reads from a pipe, and ends when that closes.

`multiprocessing` will not do for a library: it forks a program that may have threads, or runs its
`__main__` again. loky's children import the files of the working folder, which may be anybody's checkout.
"""

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from evolve.store.versions import code_version

GRACE = 2.0
"""Seconds in which a worker that is told to end may clear up."""
_PROGRAM = """
import gc, sys
gc.set_threshold(100_000)  # folds make many objects and no cycles
sys.path[:] = sys.argv[1:]
from {} import serve
serve()"""


def cores() -> int:
    """That workers could use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def version_of(work: Callable[..., Any]) -> str:
    """It differs in a child if evolve was upgraded under its parent."""
    return code_version(*[work.__module__] if work.__module__.startswith("evolve.") else [])


def start(module: str) -> subprocess.Popen[bytes]:
    """It runs that module's `serve`. Raises `OSError` if none can start."""
    if not sys.executable or getattr(sys, "frozen", False):
        raise OSError("this program has no Python to start")
    command = [sys.executable, "-c", _PROGRAM.format(module), *map(str, sys.path)]
    pipe, windowless = subprocess.PIPE, getattr(subprocess, "CREATE_NO_WINDOW", 0)
    return subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, creationflags=windowless
    )


def stop(process: subprocess.Popen[bytes]) -> None:
    assert process.stdin and process.stdout
    with suppress(OSError):
        process.stdin.close()
    with suppress(subprocess.TimeoutExpired):
        process.wait(GRACE)
    process.kill()
    process.wait()
    process.stdout.close()
