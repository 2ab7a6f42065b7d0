import json
import os

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from evolve.cli.main import main
from evolve.importing.ingest import ImportOptions, import_paths
from evolve.log.log import Log
from tests.support.transcripts import write

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A scratch store and a scratch user, so that no test sees this machine's transcripts or settings."""
    for name in list(os.environ):
        if name.startswith(
            ("EVOLVE_", "LCM_", "DSH_", "OPENCLAW_", "CLAUDE_", "CODEX_", "PI_", "GEMINI_", "XDG_DATA_")
        ):
            monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "user"))
    monkeypatch.setenv("EVOLVE_HOME", str(tmp_path / "store"))
    return tmp_path / "store"


class Cli:
    def __call__(self, *args, code=0, input=None):
        result = CliRunner().invoke(main, [str(arg) for arg in args], input=input, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options).stdout)

    def sql(self, query):
        return [tuple(row.values()) for row in self.json("sql", query)]


@pytest.fixture
def cli():
    return Cli()


@pytest.fixture
def log(home):
    return Log(home)


@pytest.fixture
def add(log, tmp_path):
    """Import these records as a file, and give the report."""

    def add(records, name="transcript.jsonl", **options):
        return import_paths(log, [write(tmp_path / name, records)], ImportOptions(**options))

    return add
