"""`evolve ui`."""

import secrets
import socket
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from evolve.cli import store
from evolve.cli.options import common, home
from evolve.cli.output import print_json, say, warn


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="On 127.0.0.1. Default: a free one.")
@click.option("--open", "launch", is_flag=True, help="Open the address in your browser.")
@common
def ui(port: int, launch: bool, as_json: bool) -> None:
    """Serve a local page for sessions, contexts, what was learned and the benchmark."""
    import uvicorn

    from evolve.cli.web.app import create

    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise click.ClickException(f"port {port} cannot be used: {error.strerror}") from None
    with listener:
        warn("Bringing the tables up to date. The first time, a large store takes a while.")
        store.projector().catch_up()
        port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
        # The access log would hold the token.
        config = uvicorn.Config(
            create(home(), token, port), log_level="warning", access_log=False, proxy_headers=False, ws="none"
        )
        url = f"http://127.0.0.1:{port}/?token={token}"
        print_json({"url": url}) if as_json else say(url)
        warn("Whoever has this address on this machine can read the store. Ctrl-C stops the page.")
        with suppress(KeyboardInterrupt), TemporaryDirectory(prefix="evolve-") as folder:
            if launch:  # through a private file, since every user can read a browser's command line
                door = Path(folder, "open.html")
                door.write_text(f'<!doctype html><meta http-equiv="refresh" content="0; url={url}">')
                click.launch(door.as_uri())
            uvicorn.Server(config).run([listener])
