import pytest

from evolve.importers.ingest import import_paths
from evolve.log.log import Log
from tests.importers.hosts import write


@pytest.fixture
def log(home):
    return Log(home)


@pytest.fixture
def add(log, tmp_path):
    """Import these records as a file, and give the report."""

    def add(records, name="transcript.jsonl", **options):
        return import_paths(log, [write(tmp_path / name, records)], **options)

    return add
