"""serve."""

import logging
import os
import signal
import sys
from functools import partial
from importlib.metadata import version
from pathlib import Path

import click
from msgspec import Struct, structs

from evolve import config
from evolve.cli.options import home_option
from evolve.cli.serve import slash
from evolve.errors import InvalidInput
from evolve.hosts.sidecar import protocol as p
from evolve.hosts.sidecar.configuration import configured
from evolve.hosts.sidecar.engine import Engine, FromUser
from evolve.hosts.sidecar.host_client import Lent
from evolve.hosts.sidecar.rpc import Peer
from evolve.log.log import Log
from evolve.memory import OpenStore, guarded
from evolve.session.session import HostSession
from evolve.settings import Settings


class _Notices(logging.Handler):
    def __init__(self, peer: Peer) -> None:
        super().__init__(logging.WARNING)
        self._peer = peer

    def emit(self, record: logging.LogRecord) -> None:
        self._peer.notify("notice", p.Notice(record.getMessage().removeprefix("evolve: ")))


def _front(lent: Lent, tables: Settings, session: HostSession, request: FromUser) -> Struct:
    """The tables and the benchmark are slow to import, and most sessions need neither."""
    if isinstance(request, p.Command):
        return p.Said(slash.run(lent, session, request))
    if isinstance(request, p.Explore):
        from evolve.cli.serve.panel import explore

        return explore(session, request, tables)
    from evolve.cli.serve import tab

    return tab.start(lent, session, request) if isinstance(request, p.Bench) else tab.listed(session, request)


class _Server:
    def __init__(self, peer: Peer, home: Path | None) -> None:
        self._peer, self._home = peer, home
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
        lent = Lent(self._peer, chosen.settings.endpoint.timeout)
        model = guarded(chosen.settings, None if chosen.settings.endpoint.url else lent.complete)
        # The tables are the whole store's, so no one plugin's settings shape them.
        shared = structs.replace(
            config.load(chosen.home), seal_after_minutes=chosen.settings.seal_after_minutes
        )
        store = OpenStore(Log(chosen.home), shared, model)
        store.mines &= chosen.mines
        self.engine = Engine(request.host, store, chosen.settings, partial(_front, lent, store.settings))
        return p.Initialized(version("evolve-memory"))


@click.command()
@home_option
@click.pass_context
def serve(ctx: click.Context) -> None:
    """Answer a host's plugin in JSON-RPC over standard input and output, until the input ends."""
    # Ctrl-C reaches the host's children too, and the host still has its last records to send.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    peer = Peer(os.fdopen(os.dup(sys.stdout.fileno()), "wb"))
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # nothing else can write into the protocol
    logging.getLogger("evolve").addHandler(_Notices(peer))
    server = _Server(peer, ctx.meta.get("home"))
    peer.serve(
        sys.stdin.buffer, server.handle, slow=(p.Maintain, p.Call, p.Command, p.Explore, p.Bench, p.Runs)
    )
    if server.engine:
        server.engine.close()
