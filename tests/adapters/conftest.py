import os

import pytest

import evolve
from tests.adapters.errands import BUDGET
from tests.support.provider import Provider


@pytest.fixture
def provider(home, monkeypatch):
    """Where every SDK sends its requests. None has anywhere else to send anything."""
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith(
            ("ANTHROPIC_", "OPENAI_", "LANGCHAIN_", "LANGSMITH_")
        ):
            monkeypatch.delenv(name)
    with Provider() as provider:
        settings = {
            "ANTHROPIC_BASE_URL": provider.url,
            "ANTHROPIC_API_KEY": "dummy",
            "OPENAI_BASE_URL": f"{provider.url}/v1",
            "OPENAI_API_KEY": "dummy",
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "LANGSMITH_TRACING": "false",
            "EVOLVE_BUDGET": str(BUDGET),
        }
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        yield provider


@pytest.fixture
def memory(provider):
    with evolve.open(evolution={"enabled": False}) as memory:
        yield memory
