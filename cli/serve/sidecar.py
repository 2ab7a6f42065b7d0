"""`evolve serve`, and the requests that it answers for a person."""

import click
from msgspec import Struct

from evolve.cli.options import home_option
from evolve.cli.serve import slash
from evolve.hosts.sidecar import protocol as p
from evolve.hosts.sidecar import server
from evolve.hosts.sidecar.engine import FromUser
from evolve.session.session import LiveSession


def _front(serving: server.Serving, session: LiveSession, request: FromUser) -> Struct:
    """The tables and the benchmark are slow to import, and most sessions need neither."""
    if isinstance(request, p.RunCommand):
        return p.Said(slash.run(serving, session, request))
    if isinstance(request, p.Explore):
        from evolve.cli.serve.panel import explore

        return explore(session, request, serving.memory.settings)
    from evolve.cli.serve import tab

    if isinstance(request, p.RunBench):
        return tab.start(serving.host, session, request)
    return tab.listed(session, request)


@click.command()
@home_option
@click.pass_context
def serve(ctx: click.Context) -> None:
    """Answer a host's plugin in JSON-RPC over standard input and output, until the input ends."""
    server.serve(ctx.meta.get("home"), _front)
