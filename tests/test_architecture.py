import ast
import subprocess
import sys
from pathlib import Path

import pytest

import dd
import g3p

ROOT = Path(g3p.__file__).parents[1]
# From the bottom up. A part may import from the lines before its own, and from none beside it.
STACK = [
    ["arrays", "errors"],
    ["files", "parallel", "records", "settings"],
    ["data"],
    ["metrics", "rules"],
    ["grammar", "models"],
    ["tasks"],
    ["explaining", "search"],
    ["cards", "export"],
    ["report"],
    ["learners"],
    ["evaluation"],
    ["large"],
    ["cli"],
]
LAYERS = {part: layer for layer, parts in enumerate(STACK) for part in parts}


def imported(part):
    """The modules that a package or a module imports from, each as a list of its name's parts."""
    paths = part.rglob("*.py") if part.is_dir() else [part.with_suffix(".py")]
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_text("utf-8")))]
    froms = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    names = [f"{node.module}.{alias.name}" for node in froms for alias in node.names]
    names += [ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute) and _of_dd(node)]
    names += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    assert names
    return [name.split(".") for name in names]


def _of_dd(attribute):
    return isinstance(attribute.value, ast.Name) and attribute.value.id == "dd"


def test_every_part_has_a_layer():
    parts = {path.relative_to(ROOT / "g3p").parts[0].removesuffix(".py") for path in ROOT.glob("g3p/**/*.py")}
    assert parts - {"__init__", "__main__"} == set(LAYERS)


@pytest.mark.parametrize("part", LAYERS)
def test_imports_run_one_way(part):
    used = {names[1] for names in imported(ROOT / "g3p" / part) if names[0] == "g3p" and names[1:]}
    assert not {other for other in used - {part} if LAYERS[other] >= LAYERS[part]}


def test_dd_imports_nothing_from_g3p():
    assert "g3p" not in {parts[0] for parts in imported(ROOT / "dd")}


def test_g3p_uses_only_the_public_names_of_dd():
    used = {names[1] for names in imported(ROOT / "g3p") if names[0] == "dd" and names[1:]}
    assert {"kernel", "label_key"} <= used <= set(dd.__all__)


def test_the_rule_for_the_positive_class_is_light():
    code = "import sys, g3p; g3p.musk1(); print(sorted({'dd', 'numba', 'sklearn'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == "['dd']"


@pytest.mark.parametrize("package", [g3p, dd])
def test_every_public_name_can_be_imported(package):
    assert [getattr(package, name).__name__ for name in package.__all__] == package.__all__
