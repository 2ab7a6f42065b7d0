"""Versions of derived state, taken from the code that derives it, so that nobody has to raise a number."""

import os
import re
from functools import cache
from hashlib import blake2b
from importlib import import_module

_IMPORT = re.compile(rb"from (evolve[\w.]*) import (\([^)]*|.*)")
"""Every hook asks for a version, and parsing the modules would take longer than all the rest of it."""
_BESIDE = ("bench", "cli", "projections")
"""In a checkout, these packages are not inside `evolve/`."""


@cache
def code_version(*modules: str) -> str:
    """A hash of these modules and of all that they import of evolve, at once or late."""
    hashed = blake2b(digest_size=8)
    for _, source in sorted(sources_of(*modules).items()):
        hashed.update(source)
    return hashed.hexdigest()


def sources_of(*modules: str) -> dict[str, bytes]:
    """By name, the source of these modules and of those that they depend on."""
    found: dict[str, bytes] = {}
    waiting = list(modules)
    while waiting:
        if (module := waiting.pop()) not in found:
            found[module], imported = _read(module)
            waiting += imported
    return found


@cache
def _read(module: str) -> tuple[bytes, list[str]]:
    with open(_path(module), "rb", buffering=0) as file:  # noqa: PTH123
        source, imported = file.read(), []
    for parent, names in _IMPORT.findall(source):
        if _is_module(parent := parent.decode()):
            imported.append(parent)
        else:
            imported += filter(
                _is_module, (f"{parent}.{name}" for name in re.findall(r"\w+", names.decode()))
            )
    return source, imported


@cache
def _is_module(name: str) -> bool:
    return os.path.isfile(_path(name))  # noqa: PTH113


@cache
def _path(module: str) -> str:
    """Making a `Path` of each would take as long as reading them."""
    parts = module.split(".")
    depth = 2 if parts[1:] and parts[1] in _BESIDE else 1
    return "/".join([import_module(".".join(parts[:depth])).__path__[0], *parts[depth:]]) + ".py"
