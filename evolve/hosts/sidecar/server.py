"""The sidecar's process: it sets the engine up from the plugin's first request, and serves until its end."""

import logging
import os
import signal
import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from threading import Lock
from typing import Any

from msgspec import Struct

from evolve import config
from evolve.errors import InvalidInput
from evolve.hosts.sidecar import protocol as p
from evolve.hosts.sidecar.configuration import Configured, configured
from evolve.hosts.sidecar.engine import Engine, FromUser
from evolve.hosts.sidecar.host_client import HostClient
from evolve.hosts.sidecar.rpc import Peer
from evolve.log.log import Log
from evolve.memory import Memory
from evolve.models import as_model, guarded
from evolve.session.session import LiveSession


class Serving(Struct):
    """What the answer to a person may need besides the session."""

    host: HostClient
    memory: Memory
    chosen: Configured


Front = Callable[[Serving, LiveSession, FromUser], Struct]
"""Answers the slash command, the panel and the tab. `cli/` has it."""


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
        self._entry: dict[str, Any] = {}
        self._reading, self._config_read = Lock(), b""
        self.engine: Engine | None = None

    def handle(self, request: p.Initialize | p.About) -> Struct:
        if isinstance(request, p.About):
            if not self.engine:
                raise InvalidInput("the first request is `initialize`")
            self._follow_config(self.engine)
            return self.engine.handle(request)
        if self.engine:
            raise InvalidInput("`initialize` comes once")
        self._entry, chosen = request.config, configured(request.config, self._home)
        self._memory = Memory(Log(chosen.home), chosen.settings)
        self._config_read = self._config_text()
        self._adopt(chosen)
        self.engine = Engine(request.host, self._memory, chosen.in_force, self._answer)
        return p.Initialized(version("evolve-memory"))

    def _answer(self, session: LiveSession, request: FromUser) -> Struct:
        host = HostClient(self._peer, self._chosen.settings.endpoint.timeout, choosing=False)
        return self._front(Serving(host, self._memory, self._chosen), session, request)

    def _adopt(self, chosen: Configured) -> None:
        settings, memory = chosen.settings, self._memory
        # The tables are the whole store's, so no one plugin's settings shape them.
        reflects = chosen.mines and settings.endpoint.url
        own = {
            "seal_after_minutes": settings.seal_after_minutes,
            "evolution.reflection_model": settings.evolution.reflection_model if reflects else "",
        }
        shared = config.override(config.load(chosen.home), own)
        lent = as_model(HostClient(self._peer, settings.endpoint.timeout))
        memory.model = guarded(settings, None if settings.endpoint.url else lent)
        memory.settings, memory.mines, self._chosen = shared, shared.mines and chosen.mines, chosen
        for notice in chosen.notices:
            self._peer.notify("notice", p.Notice(notice))

    def _follow_config(self, engine: Engine) -> None:
        """A gateway runs for weeks, and `evolve config set` is to hold from the next request on."""
        with self._reading:
            if (text := self._config_text()) == self._config_read:
                return
            self._config_read = text
            try:
                self._adopt(configured(self._entry, self._chosen.home))
            except (InvalidInput, OSError) as error:
                self._peer.notify("notice", p.Notice(f"the settings stay as they were: {error}"))
            else:
                engine.change(self._chosen.in_force)

    def _config_text(self) -> bytes:
        try:
            return self._memory.log.store.config.read_bytes()
        except OSError:
            return b""
