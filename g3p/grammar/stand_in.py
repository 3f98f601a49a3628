"""Made-up bags, on which a grammar can be sampled without data."""

from dataclasses import replace

import numpy as np

from g3p.data.bags import Bags, Store
from g3p.data.columns import Column, Kind
from g3p.grammar.productions import Grammar, Pattern, Production, Word
from g3p.rules.tree import Near, NumericTerm

CONCEPT = Near((NumericTerm("x1", 4.0, 1.5), NumericTerm("x2", 12.0, 3.0)))
_BAGS, _ROWS = 100, 10


def spelt_out(grammar: Grammar) -> Grammar:
    """The grammar with each regular expression as a name of its own, since it has nothing to match."""

    def literal(word: Word) -> Word:
        return replace(word, literals=(*word.literals, *(f"/{regex}/" for regex in word.regexes)), regexes=())

    def spelt(production: Production) -> Production:
        if not isinstance(body := production.body, Pattern):
            return production
        column = body.column and literal(body.column)
        return replace(production, body=replace(body, column=column, values=tuple(map(literal, body.values))))

    return replace(grammar, productions=tuple(map(spelt, grammar.productions)))


def made_up_bags(grammar: Grammar) -> Bags:
    """With a few columns of each kind, and each column and level that the grammar names."""
    kinds: dict[str, Kind] = {"x1": "number", "x2": "number", "x3": "number", "colour": "level"}
    levels = dict.fromkeys(("red", "green", "blue", "grey"))
    for pattern in grammar.patterns:
        for name in pattern.column.literals if pattern.column else ():
            if name not in kinds or (pattern.column == Word((name,)) and kinds[name] not in pattern.kinds):
                kinds[name] = pattern.kinds[0]
        if "level" in pattern.kinds:
            levels |= dict.fromkeys(text for word in pattern.values for text in word.literals)
    columns = tuple(Column(name, tuple(levels) if kind == "level" else None) for name, kind in kinds.items())
    random = np.random.default_rng(0)
    cells = {}
    for column in columns:
        codes = random.integers(-1, len(column.codes) or 20, _BAGS * _ROWS, np.int32)
        cells[column.name] = codes if column.codes else np.where(codes < 0, np.nan, codes)
    return Bags(Store(columns, cells, np.arange(_BAGS + 1) * _ROWS, np.arange(_BAGS)))
