"""A session for an event loop. Its calls wait for locks and the disk, so each runs in a thread."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

if TYPE_CHECKING:
    from evolve.session.api import Session

_Arguments = ParamSpec("_Arguments")
_Returned = TypeVar("_Returned")


class AsyncSession:
    """Has the calls of `Session`. They take effect in the order in which they are started."""

    def __init__(self, session: "Session") -> None:
        self.id, self.tools = session.id, session.tools
        # Unlike a lock, one thread belongs to no event loop, and keeps the order when a call is cancelled.
        self._thread = ThreadPoolExecutor(1, "evolve-session")
        self.append, self.sync = self._awaited(session.append), self._awaited(session.sync)
        self.correct, self.context = self._awaited(session.correct), self._awaited(session.context)
        self.call, self.flush = self._awaited(session.call), self._awaited(session.flush)
        self.new, self.reset = self._awaited(session.new), self._awaited(session.reset)
        self.close, self.system = self._awaited(session.close), self._awaited(lambda: session.system)

    def _awaited(
        self, call: Callable[_Arguments, _Returned]
    ) -> Callable[_Arguments, Coroutine[Any, Any, _Returned]]:
        async def run(*args: _Arguments.args, **options: _Arguments.kwargs) -> _Returned:
            return await asyncio.wrap_future(self._thread.submit(call, *args, **options))

        return run
