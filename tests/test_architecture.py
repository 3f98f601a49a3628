import ast
from pathlib import Path

import pytest

import g3p

ROOT = Path(g3p.__file__).parents[1]
LAYERS = {
    "data": 0,
    "rules": 1,
    "grammar": 2,
    "search": 3,
    "export": 3,
    "report": 3,
    "learners": 4,
    "evaluation": 5,
    "cli": 6,
}


def imported(folder):
    """The modules that a package imports from, each as a list of its name's parts."""
    nodes = [node for path in folder.rglob("*.py") for node in ast.walk(ast.parse(path.read_text("utf-8")))]
    names = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    names += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    assert names
    return [name.split(".") for name in names]


@pytest.mark.parametrize("package", LAYERS)
def test_imports_run_one_way(package):
    used = {parts[1] for parts in imported(ROOT / "g3p" / package) if parts[0] == "g3p" and parts[1:]}
    assert not {other for other in used if LAYERS.get(other, 0) > LAYERS[package]}


def test_dd_imports_nothing_from_g3p():
    assert "g3p" not in {parts[0] for parts in imported(ROOT / "dd")}


def test_every_public_name_can_be_imported():
    assert [getattr(g3p, name).__name__ for name in g3p.__all__] == g3p.__all__
