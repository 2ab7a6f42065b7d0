"""The sidecar's process: it sets the engine up from the plugin's first request, and serves until its end."""

import logging
import os
import signal
import sys
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

from msgspec import Struct, structs

from evolve import config
from evolve.errors import InvalidInput
from evolve.hosts.sidecar import protocol as p
from evolve.hosts.sidecar.configuration import configured
from evolve.hosts.sidecar.engine import Engine, FromUser
from evolve.hosts.sidecar.host_client import HostClient
from evolve.hosts.sidecar.rpc import Peer
from evolve.log.log import Log
from evolve.memory import Memory
from evolve.models import as_model, guarded
from evolve.session.session import LiveSession
from evolve.settings import Settings

Front = Callable[[HostClient, Settings, LiveSession, FromUser], Struct]
"""Answers the slash command, the panel and the tab, given the tables' settings. `cli/` has it."""


def serve(home: Path | None, front: Front) -> None:
    # Ctrl-C reaches the host's children too, and the host still has its last records to send.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    peer = Peer(os.fdopen(os.dup(sys.stdout.fileno()), "wb"))
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # nothing else can write into the protocol
    logging.getLogger("evolve").addHandler(_Notices(peer))
    server, slow = (
        _Server(peer, home, front),
        (p.Maintain, p.CallTool, p.RunCommand, p.Explore, p.RunBench, p.Runs),
    )
    peer.serve(sys.stdin.buffer, server.handle, slow)
    if server.engine:
        server.engine.close()


class _Notices(logging.Handler):
    def __init__(self, peer: Peer) -> None:
        super().__init__(logging.WARNING)
        self._peer = peer

    def emit(self, record: logging.LogRecord) -> None:
        self._peer.notify("notice", p.Notice(record.getMessage().removeprefix("evolve: ")))


class _Server:
    def __init__(self, peer: Peer, home: Path | None, front: Front) -> None:
        self._peer, self._home, self._front = peer, home, front
        self.engine: Engine | None = None

    def handle(self, request: p.Initialize | p.About) -> Struct:
        if isinstance(request, p.About):
            if not self.engine:
                raise InvalidInput("the first request is `initialize`")
            return self.engine.handle(request)
        if self.engine:
            raise InvalidInput("`initialize` comes once")
        chosen = configured(request.config, self._home)
        if chosen.unused:
            self._peer.notify("notice", p.Notice(f"these keys have no effect: {', '.join(chosen.unused)}"))
        lent = partial(HostClient, self._peer, chosen.settings.endpoint.timeout)
        model = guarded(chosen.settings, None if chosen.settings.endpoint.url else as_model(lent()))
        # The tables are the whole store's, so no one plugin's settings shape them.
        shared = structs.replace(
            config.load(chosen.home), seal_after_minutes=chosen.settings.seal_after_minutes
        )
        memory = Memory(Log(chosen.home), shared, model)
        memory.mines &= chosen.mines
        front = partial(self._front, lent(choosing=False), shared)
        self.engine = Engine(request.host, memory, chosen.settings, front)
        return p.Initialized(version("evolve-memory"))
