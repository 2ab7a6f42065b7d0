"""How a hook hands its input to a standby, which keeps loaded what each hook would load anew.

The standby greets with a ticket, and the hook makes a file of that name in the store. So a sandboxed command
that can reach the socket, but not write to the store, is not served.
"""

import marshal
import os
import sys
from collections.abc import Callable
from contextlib import chdir, suppress
from typing import TYPE_CHECKING

from evolve.hosts.hooks.answering import HookAnswer
from evolve.ids import digest
from evolve.store.layout import Store

if TYPE_CHECKING:
    from socket import socket

_GREETING_SECONDS = 0.03
"""A standby that takes longer is busy, and the hook does better by itself."""
_REQUEST_SECONDS = 2.0


def ask(store: Store, data: bytes) -> HookAnswer | None:
    """None if no standby has answered."""
    for path in store.standbys():
        import socket

        with suppress(OSError, EOFError, ValueError), socket.socket(socket.AF_UNIX) as line:
            line.settimeout(_GREETING_SECONDS)
            try:
                with chdir(path.parent):  # a socket's address has room for a short path only
                    line.connect(path.name)
            except ConnectionRefusedError:  # it was killed
                path.unlink()
                continue
            with line.makefile("rb") as received:
                theirs, ticket = received.readline().split()
                if theirs == _circumstances():
                    store.ticket(ticket.decode()).touch(0o600)
                    line.settimeout(None)
                    line.sendall(marshal.dumps((os.getpid(), os.getcwd(), dict(os.environ), data)))  # noqa: PTH109
                    output, chores = marshal.load(received)
                    return output, chores
    return None


def take(store: Store, line: "socket", answer: Callable[[bytes, int], HookAnswer]) -> None:
    """The standby's side. It answers in the hook's folder and environment."""
    ticket = os.urandom(16).hex()
    try:
        line.settimeout(_REQUEST_SECONDS)
        line.sendall(b"%b %b\n" % (_circumstances(), ticket.encode()))
        received = line.makefile("rb")
        received.peek(1)
    finally:
        store.ticket(ticket).unlink()  # which fails if there is none
    with received:
        pid, folder, variables, data = marshal.load(received)
    os.environ.clear()
    os.environ.update(variables)
    with chdir(folder):
        line.sendall(marshal.dumps(answer(data, pid)))


def _circumstances() -> bytes:
    """A standby can stand in for a hook if it runs the same code, and a path means the same to both."""
    mounts = os.path.realpath("/proc/self/ns/mnt").rpartition("/")[2]  # which differ in a container
    return digest(ascii(__file__), sys.getfilesystemencoding(), mounts).encode()
