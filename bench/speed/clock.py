"""Taking the time."""

import os
import time
from collections.abc import Callable, Iterable
from statistics import median
from typing import Any

from msgspec import Struct


class Figure(Struct, frozen=True):
    value: float
    """Milliseconds on the clock, if it is a time."""
    cpu: float | None = None
    """Milliseconds of CPU, in all threads and child processes."""


def timed(work: Callable[..., object], *arguments: Any) -> Figure:
    children, cpu, wall = sum(os.times()[2:4]), time.process_time(), time.perf_counter()
    work(*arguments)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return Figure(1000 * wall, 1000 * (cpu + sum(os.times()[2:4]) - children))


def middle(times: Iterable[Figure]) -> Figure:
    walls, cpus = zip(*((figure.value, figure.cpu or 0) for figure in times), strict=True)
    return Figure(median(walls), median(cpus))
