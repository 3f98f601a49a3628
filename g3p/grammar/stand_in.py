"""Made-up columns and values, on which a grammar can be sampled without data."""

from dataclasses import replace

from g3p.data.bags import Column
from g3p.grammar.binding import needs_levels
from g3p.grammar.productions import Grammar, Pattern, Production, Word
from g3p.grammar.values import Cuts, Subject
from g3p.rules.tree import Near, NumericTerm

_LEVELS = ("red", "green", "blue", "grey")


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


class StandInValues:
    """A few columns of each kind, and each column and level that the grammar names."""

    tabular = False

    def __init__(self, grammar: Grammar) -> None:
        kinds = {"x1": False, "x2": False, "x3": False, "colour": True}
        levels = dict.fromkeys(_LEVELS)
        for pattern in (each.body for each in grammar.productions if isinstance(each.body, Pattern)):
            nominal = bool(needs_levels(pattern))
            for name in pattern.column.literals if pattern.column else ():
                if pattern.column and (pattern.column.text or name not in kinds):
                    kinds[name] = nominal if needs_levels(pattern) is not None else kinds.get(name, False)
            if pattern.form in ("equality", "in"):
                levels |= dict.fromkeys(text for word in pattern.values for text in word.literals)
        self.columns = tuple(
            Column(name, tuple(levels) if nominal else None) for name, nominal in kinds.items()
        )

    def relevance(self, subject: Subject) -> float:
        return 1.0

    def has_missing(self, column: str) -> bool:
        return True

    def cuts(self, subject: Subject) -> Cuts:
        cuts = [float(cut) for cut in range(1, 20)]
        return Cuts(cuts, cuts)

    def levels(self, column: str) -> list[str]:
        return list(_LEVELS)

    def row_counts(self) -> list[float]:
        return [2.0, 3.0, 5.0, 10.0]

    def concepts(self) -> list[list[list[Near]]]:
        return [[[Near((NumericTerm("x1", 4.0, 1.5), NumericTerm("x2", 12.0, 3.0)))]]]
