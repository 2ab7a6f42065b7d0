"""One long fold in another process, fed piece by piece, while this one goes on with its own work."""

import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import chain
from typing import TypeVar

from evolve.workers.local import in_thread
from evolve.workers.processes import cores, start, stop, version_of

Result = TypeVar("Result")


@contextmanager
def beside(work: partial[Result], pieces: Callable[[], Iterable[bytes]]) -> Iterator[Callable[[], Result]]:
    """Gives a function that waits for `work(pieces())`. If the other process fails, it does the work."""

    def there() -> Result:
        assert process.stdin and process.stdout
        for part in chain([(version_of(work.func), work)], pieces(), [None]):
            pickle.dump(part, process.stdin)
        process.stdin.flush()
        result: Result = pickle.load(process.stdout)
        return result

    with ExitStack() as stack:
        answer = None
        with suppress(OSError):
            if cores() > 1:
                stack.callback(stop, process := start(__name__))
                stack.callback(process.kill)  # or it would finish what nobody wants any more
                answer = in_thread(there)
        yield lambda: answer.result() if answer and not answer.exception() else work(pieces())


def serve() -> None:
    """It ends on an error if the pipe closes early."""
    received, answers, sys.stdout = partial(pickle.load, sys.stdin.buffer), sys.stdout.buffer, sys.stderr
    version, work = received()
    if version == version_of(work.func):
        pickle.dump(work(iter(received, None)), answers)
        answers.flush()
