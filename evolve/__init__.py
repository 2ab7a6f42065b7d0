"""A local, lossless memory layer for AI agents.

The public API is what this module exports, and the adapters' classes. The rest is internal and may change.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from evolve.errors import EvolveError, InvalidInput

if TYPE_CHECKING:
    from evolve.memory import Memory
    from evolve.models import Model
    from evolve.session.api import Session

__all__ = ["EvolveError", "InvalidInput", "Memory", "Model", "Session", "open"]

# Loaded on first use, so that the command line starts quickly.
_LATE = {"Memory": "evolve.memory", "Model": "evolve.models", "Session": "evolve.session.api"}


def open(
    home: str | os.PathLike[str] | None = None, *, model: "Model | None" = None, **settings: Any
) -> "Memory":
    """Open a store: `home`, else $EVOLVE_HOME, else ~/.evolve. Further arguments are settings.

    `model` is a function to call in place of the configured endpoint.
    """
    from evolve import config
    from evolve.log.log import Log
    from evolve.memory import Memory
    from evolve.models import guarded
    from evolve.store.layout import find_home

    log = Log(find_home(home))
    chosen = config.override(config.load(log.home), settings)
    return Memory(log, chosen, guarded(chosen, model))


def __getattr__(name: str) -> Any:
    if name not in _LATE:
        raise AttributeError(f"module 'evolve' has no attribute {name!r}")
    return getattr(import_module(_LATE[name]), name)
