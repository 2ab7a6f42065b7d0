"""Calls for an event loop that wait for locks and the disk."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Returned = TypeVar("_Returned")


class OneThread:
    """Unlike a lock, it belongs to no event loop, and keeps the calls' order when one is cancelled."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "evolve-session")

    def awaited(
        self, call: Callable[_Arguments, _Returned]
    ) -> Callable[_Arguments, Coroutine[Any, Any, _Returned]]:
        async def run(*args: _Arguments.args, **options: _Arguments.kwargs) -> _Returned:
            return await asyncio.wrap_future(self._thread.submit(call, *args, **options))

        return run
