"""Copying into an export the definitions that it uses, from modules that need only the standard library."""

import ast
import inspect
from collections.abc import Iterator
from functools import cache

from g3p.data import dates, meaning, numerals
from g3p.export import python_cells, python_runtime

_MODULES = (numerals, dates, meaning, python_cells, python_runtime)


def carried(code: str) -> tuple[list[str], list[str]]:
    """The imports and the definitions that some code needs, directly or not."""
    wanted, statements = _free_names(ast.parse(code)), _statements()
    while (
        more := {name for each, _ in statements if _defines(each) & wanted for name in _free_names(each)}
        - wanted
    ):
        wanted |= more
    needed = [(each, text) for each, text in statements if _defines(each) & wanted]
    imports = {text for each, text in needed if isinstance(each, ast.Import | ast.ImportFrom)}
    return sorted(imports, key=lambda text: (text[0] == "f", text)), [
        text for _, text in needed if text not in imports
    ]


@cache
def _statements() -> list[tuple[ast.stmt, str]]:
    return [each for module in _MODULES for each in _statements_of(inspect.getsource(module))]


def _statements_of(source: str) -> Iterator[tuple[ast.stmt, str]]:
    lines = source.splitlines()
    for statement in ast.parse(source).body:
        if not (isinstance(statement, ast.ImportFrom) and str(statement.module).startswith("g3p")):
            first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())])
            yield statement, "\n".join(lines[first - 1 : statement.end_lineno])


@cache
def _defines(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {alias.name for alias in statement.names}
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    return _names(statement, ast.Store)


def _free_names(code: ast.AST) -> set[str]:
    return _names(code, ast.Load)


def _names(code: ast.AST, context: type) -> set[str]:
    return {
        node.id for node in ast.walk(code) if isinstance(node, ast.Name) and isinstance(node.ctx, context)
    }
