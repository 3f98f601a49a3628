"""Made-up bags, on which a grammar can be sampled without data."""

import numpy as np

from g3p.data.bags import Bags, Store, one_table
from g3p.data.clock import Clock
from g3p.data.columns import Column, Kind
from g3p.grammar.cursor import is_number
from g3p.grammar.productions import Grammar, Pattern, Word
from g3p.records import replace
from g3p.rules.conditions import Near, NumericTerm
from g3p.rules.windows import SECONDS

CONCEPT = Near((NumericTerm("x1", 4.0, 1.5), NumericTerm("x2", 12.0, 3.0)))
_BAGS, _ROWS = 100, 10
_OWN: dict[str, Kind] = {"age": "number", "badge": "level"}
_MESSAGES = ("disk full", "login denied", "backup done", "login done")
_TIME = ""  # a name that no grammar uses


def spelt_out(grammar: Grammar) -> Grammar:
    """The grammar with each regular expression as a name of its own, since it has nothing to match."""

    def literal(word: Word) -> Word:
        return replace(word, literals=(*word.literals, *(f"/{regex}/" for regex in word.regexes)), regexes=())

    def spelt(pattern: Pattern) -> Pattern:
        column, values = pattern.column and literal(pattern.column), tuple(map(literal, pattern.values))
        where = tuple(tuple(map(spelt, choice)) for choice in pattern.where)
        return replace(pattern, column=column, values=values, where=where)

    productions = (
        replace(each, body=spelt(each.body)) if isinstance(each.body, Pattern) else each
        for each in grammar.productions
    )
    return replace(grammar, productions=tuple(productions))


def made_up_bags(grammar: Grammar) -> Bags:
    """With a few columns of each kind, and each column and level that the grammar names."""
    columns, random = _columns(grammar), np.random.default_rng(0)
    cells = {}
    for column in columns:
        count = _BAGS if column.scope == "bag" else _BAGS * _ROWS
        codes = random.integers(-1, len(column.codes) or 20, count, np.int32)
        cells[column.name] = codes if column.codes else np.where(codes < 0, np.nan, codes)
    lengths = [word for each in grammar.patterns if each.role in ("window", "within") for word in each.values]
    clock = Clock(dated=not any(is_number(text) for word in lengths for text in word.literals))
    steps = np.sort(random.integers(0, 100, (_BAGS, _ROWS))).ravel()
    cells[_TIME] = steps * clock.ticks(SECONDS["days"] if clock.dated else 1)
    columns += (Column(_TIME, kind="time", clock=clock),)
    return Bags(Store(columns, cells, one_table(np.arange(_BAGS + 1) * _ROWS), np.arange(_BAGS)))


def _columns(grammar: Grammar) -> tuple[Column, ...]:
    kinds: dict[str, Kind] = {
        "x1": "number",
        "x2": "number",
        "x3": "number",
        "colour": "level",
        "message": "text",
    }
    levels, own = dict.fromkeys(("red", "green", "blue", "grey")), set[str]()
    for pattern in grammar.patterns:
        for name in pattern.column.literals if pattern.column else ():
            if name not in kinds or (pattern.column == Word((name,)) and kinds[name] not in pattern.kinds):
                kinds[name] = pattern.kinds[0]
        if pattern.own and pattern.column:
            kinds = _OWN | kinds
            own |= {*_OWN, *pattern.column.literals}
        if "level" in pattern.kinds:
            levels |= dict.fromkeys(text for word in pattern.values for text in word.literals)
    coded = {"level": tuple(levels), "text": _MESSAGES}
    return tuple(
        Column(name, coded.get(kind), kind, "bag" if name in own else "row") for name, kind in kinds.items()
    )
