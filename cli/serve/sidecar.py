"""`evolve serve`, and the requests that it answers for a person."""

import click
from msgspec import Struct

from evolve.cli.options import home_option
from evolve.cli.serve import slash
from evolve.hosts.sidecar import protocol as p
from evolve.hosts.sidecar import server
from evolve.hosts.sidecar.engine import FromUser
from evolve.hosts.sidecar.host_client import HostClient
from evolve.session.session import LiveSession
from evolve.settings import Settings


def _front(host: HostClient, tables: Settings, session: LiveSession, request: FromUser) -> Struct:
    """The tables and the benchmark are slow to import, and most sessions need neither."""
    if isinstance(request, p.RunCommand):
        return p.Said(slash.run(host, session, request))
    if isinstance(request, p.Explore):
        from evolve.cli.serve.panel import explore

        return explore(session, request, tables)
    from evolve.cli.serve import tab

    return (
        tab.start(host, session, request) if isinstance(request, p.RunBench) else tab.listed(session, request)
    )


@click.command()
@home_option
@click.pass_context
def serve(ctx: click.Context) -> None:
    """Answer a host's plugin in JSON-RPC over standard input and output, until the input ends."""
    server.serve(ctx.meta.get("home"), _front)
