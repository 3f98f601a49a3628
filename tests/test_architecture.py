import ast
from pathlib import Path

import pytest

import g3p

ROOT = Path(g3p.__file__).parents[1]
# From the bottom up. A part may import from the lines before its own, and from none beside it.
STACK = [
    ["errors"],
    ["files", "parallel", "records"],
    ["data"],
    ["metrics", "rules"],
    ["grammar", "models"],
    ["explaining", "search"],
    ["export"],
    ["report"],
    ["learners"],
    ["evaluation"],
    ["cli"],
]
LAYERS = {part: layer for layer, parts in enumerate(STACK) for part in parts}


def imported(part):
    """The modules that a package or a module imports from, each as a list of its name's parts."""
    paths = part.rglob("*.py") if part.is_dir() else [part.with_suffix(".py")]
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_text("utf-8")))]
    names = [f"{node.module}.{node.names[0].name}" for node in nodes if isinstance(node, ast.ImportFrom)]
    names += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    assert names
    return [name.split(".") for name in names]


def test_every_part_has_a_layer():
    parts = {path.relative_to(ROOT / "g3p").parts[0].removesuffix(".py") for path in ROOT.glob("g3p/**/*.py")}
    assert parts - {"__init__", "__main__"} == set(LAYERS)


@pytest.mark.parametrize("part", LAYERS)
def test_imports_run_one_way(part):
    used = {names[1] for names in imported(ROOT / "g3p" / part) if names[0] == "g3p" and names[1:]}
    assert not {other for other in used - {part} if LAYERS[other] >= LAYERS[part]}


def test_dd_imports_nothing_from_g3p():
    assert "g3p" not in {parts[0] for parts in imported(ROOT / "dd")}


def test_every_public_name_can_be_imported():
    assert [getattr(g3p, name).__name__ for name in g3p.__all__] == g3p.__all__
