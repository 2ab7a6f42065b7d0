"""The tree keeps its design: imports point one way, and a name means one thing."""

import ast
import tomllib
from collections import Counter
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path

from evolve.formats.transcripts.hosts import FORMATS
from evolve.store.versions import sources_of

ROOT = Path(__file__).parent.parent
LAYERS = """
    errors regex ids events tokens settings files store config workers log folds formats models
    context recall learning upkeep importing session memory hosts adapters projections bench cli
""".split()  # noqa: SIM905
"""Each may import only those before it."""
BRIDGE = ("memory", "projections")


def _name(path):
    return ".".join(["evolve", *path.relative_to(ROOT).with_suffix("").parts]).replace(
        "evolve.evolve", "evolve"
    )


FILES = [path for top in ("evolve", "projections", "bench", "cli") for path in (ROOT / top).rglob("*.py")]
TREES = {_name(path): ast.parse(path.read_bytes()) for path in FILES if not path.stem.startswith("__")}


def imported_by(tree):
    """Wherever the statement stands: at the top, in a function, or for the type checker."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in TREES)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            yield from {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)} & TREES.keys()


IMPORTS = {module: set(imported_by(tree)) for module, tree in TREES.items()}


def test_a_late_import_is_seen():
    tree = ast.parse("def late():\n    from evolve.cli import main\n    import evolve.log.log")
    assert set(imported_by(tree)) == {"evolve.cli.main", "evolve.log.log"}


def test_imports_point_one_way():
    upward = [
        f"{module} imports {other}"
        for module, others in IMPORTS.items()
        for other in others
        if (pair := (module.split(".")[1], other.split(".")[1])) != BRIDGE
        and LAYERS.index(pair[0]) < LAYERS.index(pair[1])
    ]
    assert upward == []


def test_no_modules_import_each_other():
    others = {module: others - {module} for module, others in IMPORTS.items()}
    assert len(list(TopologicalSorter(others).static_order())) == len(TREES)


def test_the_tables_use_nothing_that_uses_the_bridge():
    above = {name.split(".")[1] for name in sources_of(*(m for m in TREES if ".projections." in m))}
    assert above.isdisjoint({"memory", "hosts", "adapters"})


def test_versions_see_every_import():
    for module in TREES:
        reached, waiting = set(), {module}
        while waiting:
            reached |= waiting
            waiting = {other for one in waiting for other in IMPORTS[one]} - reached
        assert sources_of(module).keys() == reached


def test_few_modules_lie_loose():
    assert len(list(ROOT.glob("evolve/*.py"))) <= 12


def test_the_wheel_has_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    assert set(listed) == {_name(path).rpartition(".")[0] for path in FILES}


def test_a_class_name_means_one_thing():
    names = Counter(
        node.name for tree in TREES.values() for node in tree.body if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_every_host_format_is_listed():
    defined = {
        module for module in TREES if ".transcripts." in module and hasattr(import_module(module), "FORMAT")
    }
    assert {import_module(module).FORMAT for module in defined} == set(FORMATS.values())
