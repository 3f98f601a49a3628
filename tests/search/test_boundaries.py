import ast
from pathlib import Path

import pytest

import g3p.search
from tests.generated import space_of

GATES = {"index", "scoring", "checkpoint"}  # but for the index, they only hand bags on
MODULES = [path for path in Path(g3p.search.__file__).parent.glob("*.py") if path.stem not in GATES]
PLAIN_EVALUATION = {"holds", "matches", "truth", "evaluate", "distance", "bags", "_bags"}


@pytest.mark.parametrize("path", MODULES, ids=lambda path: path.stem)
def test_the_search_reaches_the_data_only_through_its_scorer_and_index(path):
    nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
    imported = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    assert not [name for name in imported if name.startswith("g3p.data")]
    used = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    assert not used & PLAIN_EVALUATION


def test_a_space_does_not_hand_out_its_bags():
    assert not [value for value in vars(space_of("mi")).values() if isinstance(value, g3p.Bags)]
