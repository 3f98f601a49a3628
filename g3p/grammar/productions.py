"""A grammar in normal form: each production is one operation on symbols, or one kind of leaf."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from g3p.data.columns import Kind
from g3p.grammar.source import Source
from g3p.rules.tree import QuantifierKind, Statistic

COLUMN_PLACEHOLDERS: dict[str, tuple[Kind, ...]] = {
    "NUMERIC": ("number",),
    "NOMINAL": ("level",),
    "TEXT": ("text",),
    "COLUMN": ("number", "level", "text"),
}
Verb = Literal["same", "and", "or", "followed"] | QuantifierKind
Setting = Literal["amount", "window", "within"]  # a leaf that fills the node's field of this name
Role = Literal["test", "clause"] | Setting  # a test speaks of a row, and a clause of a bag
SETTINGS: tuple[Setting, ...] = get_args(Setting)


class Unfit(Exception):
    """An alternative that this data has no use for."""


@dataclass(frozen=True)
class Word:
    """What may stand at one place of a rule: any of these texts, matches or things from the data."""

    literals: tuple[str, ...] = ()
    regexes: tuple[str, ...] = ()
    placeholders: tuple[str, ...] = ()
    line: int = field(default=0, compare=False)

    def spells(self, text: str) -> bool:
        return text in self.literals or any(re.fullmatch(regex, text) for regex in self.regexes)

    def only(self, fits: Callable[[str], object]) -> bool:
        """Whether it allows nothing but literals that fit."""
        return not self.regexes and not self.placeholders and all(map(fits, self.literals))

    @property
    def numbers(self) -> list[float]:
        return [float(text) for text in self.literals]

    @property
    def text(self) -> str | None:
        """The one literal, if that is all that it allows."""
        return self.literals[0] if len(self.literals) == 1 and self.only(lambda text: True) else None

    def __str__(self) -> str:
        quoted = [f'"{text}"' for text in self.literals] + [f"/{regex}/" for regex in self.regexes]
        return " | ".join([*quoted, *self.placeholders])


@dataclass(frozen=True)
class Reference:
    symbol: str
    line: int

    def __str__(self) -> str:
        return self.symbol


Item = Word | Reference


@dataclass(frozen=True)
class Pattern:
    """A family of leaves. The form of a test names its family, and that of an amount its quantifier.

    A clause is a test of a `statistic`, or without one, of a column of the bag's own.
    """

    form: str
    column: Word | None = None
    kinds: tuple[Kind, ...] = ()  # that the column may have
    operators: tuple[str, ...] = ()
    values: tuple[Word, ...] = ()
    role: Role = "test"
    statistic: Statistic | None = None
    window: "Pattern | None" = None
    where: "tuple[tuple[Any, ...], ...]" = ()  # for each test, its alternatives: symbols, and later patterns

    @property
    def own(self) -> bool:
        return self.role == "clause" and self.statistic is None

    @property
    def inner(self) -> "list[Pattern]":
        return [*filter(None, [self.window]), *(each for choice in self.where for each in choice)]

    @property
    def tuned(self) -> bool:
        """Whether the search chooses its value."""
        return bool(self.values and self.values[0].placeholders)


@dataclass(frozen=True)
class Operation:
    """`same` passes its one argument on; the others take their settings, and then their conditions."""

    verb: Verb
    arguments: tuple[str, ...]


@dataclass(frozen=True)
class Production:
    symbol: str
    body: Operation | Pattern
    share: float  # its chance among the symbol's productions
    line: int

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.body.arguments if isinstance(self.body, Operation) else ()


@dataclass(frozen=True)
class Grammar:
    source: Source
    productions: tuple[Production, ...]  # the start symbol's come first
    speaks_of_bags: bool  # else the whole rule is a row condition, read as SOME
    defaults: Mapping[str, Any]  # the search settings that the file asks for

    @property
    def start(self) -> str:
        return self.productions[0].symbol

    @property
    def patterns(self) -> list[Pattern]:
        outer = [each.body for each in self.productions if isinstance(each.body, Pattern)]
        return outer + [inner for pattern in outer for inner in pattern.inner]

    @property
    def speaks_of_time(self) -> bool:
        verbs = {each.body.verb for each in self.productions if isinstance(each.body, Operation)}
        statistics = {pattern.statistic for pattern in self.patterns}
        return bool((verbs | statistics | self.forms) & {"followed", "last", "change", "window", "within"})

    @property
    def forms(self) -> set[str]:
        return {pattern.form for pattern in self.patterns}


def least(productions: Iterable[Production], cost: Callable[[Production, list[int]], int]) -> dict[str, int]:
    """Each symbol's cheapest derivation, by fixpoint. A symbol that never ends is absent."""
    productions, best = list(productions)[::-1], dict[str, int]()
    changed = True
    while changed:
        changed = False
        for production in productions:
            if all(argument in best for argument in production.arguments):
                found = cost(production, [best[argument] for argument in production.arguments])
                if production.symbol not in best or found < best[production.symbol]:
                    best[production.symbol], changed = found, True
    return best


def depth_of(production: Production, depths: list[int]) -> int:
    return 1 + max(depths, default=-1)


def size_of(production: Production, sizes: list[int]) -> int:
    body = production.body
    return sum(sizes) if isinstance(body, Operation) else (body.role not in SETTINGS) + len(body.where)


def is_exact_amount(value: float) -> bool:
    """Whether the search can hold this k or p of a quantifier without rounding it."""
    return 0 <= value <= 1e9 and round(value, 4) == value
