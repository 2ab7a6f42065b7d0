import pytest

from tests.support.scripted_agents import agent_server, reader


@pytest.fixture
def live(cli):
    """Runs `evolve bench live` against a script. Gives the report and the requests that the server got."""

    def run(*args, script=reader, code=0):
        with agent_server(script) as (url, requests):
            return cli.json("bench", "live", "--url", url, "--model", "scripted", *args, code=code), requests

    return run


@pytest.fixture
def scenario(tmp_path):
    """A user's scenario, whose one fact is in files/notes.txt."""
    (tmp_path / "files").mkdir()
    (tmp_path / "files/notes.txt").write_text("Shut the valve.\nThe port is 8412.\n")
    path = tmp_path / "ports.toml"
    path.write_text('task = "Which port?"\nfolder = "files"\nfacts = { port = 8412 }\n')
    return path
