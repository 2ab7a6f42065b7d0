import pytest

from tests.support.claude_code import settle


@pytest.fixture
def hooked(tmp_path, tmp_path_factory, monkeypatch, home):
    """For tests that run `evolve hook`."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.getbasetemp() / "bytecode"))
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    yield
    settle(home)
