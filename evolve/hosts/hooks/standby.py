"""A process that answers the hooks while `evolve mcp` runs. Most of a hook's time goes on loading Python."""

import os
import pickle
import select
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from evolve.files import private_dir
from evolve.hosts.hooks import answering, handover
from evolve.store.layout import Store
from evolve.workers.processes import start, stop


@contextmanager
def standing_by(store: Store) -> Iterator[None]:
    """The hooks do without one that cannot start."""
    with ExitStack() as stack:
        if hasattr(socket, "AF_UNIX"):
            with suppress(OSError):
                stack.callback(stop, process := start(__name__))
                assert process.stdin
                pickle.dump(store.home, process.stdin)
                process.stdin.flush()
        yield


def serve() -> None:
    """Until its input closes, or evolve is upgraded."""
    store, started = Store(pickle.load(sys.stdin.buffer)), time.time()
    os.setsid()  # it also serves other terminals, so this one's Ctrl-Z must not stop it
    path = store.standby(os.getpid())
    os.chdir(private_dir(path.parent))
    path.unlink(missing_ok=True)
    with socket.create_server(path.name, family=socket.AF_UNIX) as listener:
        try:
            path.chmod(0o600)
            while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
                if _changed_since(started):
                    return
                with suppress(OSError, EOFError), listener.accept()[0] as line:
                    handover.take(store, line, partial(answering.answer, lambda: store.home))
        finally:
            path.unlink()


def _changed_since(moment: float) -> bool:
    files = (module.__file__ for name, module in sys.modules.items() if name.startswith("evolve."))
    return any(file and os.stat(file).st_ctime > moment for file in files)  # noqa: PTH116
