"""The tests of one row: for each family, its words in a grammar and its menu on a data set."""

import itertools
import math
from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import cache
from random import Random
from typing import Any, ClassVar, assert_never

from g3p.data.columns import Column
from g3p.errors import suggestion
from g3p.evaluation.comparison import Comparison
from g3p.evaluation.same_choice import Test
from g3p.grammar.cursor import EQUALITIES, INEQUALITIES, Cursor, is_number
from g3p.grammar.menus import RARE, Detail, Menu, Odds, Value, any_of, neighbour, nudged, spread
from g3p.grammar.productions import COLUMN_PLACEHOLDERS, Pattern, Unfit, Word
from g3p.grammar.source import Source
from g3p.grammar.subjects import Subject, subject_of
from g3p.grammar.values import Values
from g3p.rules.conditions import Between, Contains, IsMissing, Near
from g3p.rules.row_tests import OneOf, RowTest
from g3p.rules.tree import Summary

MAX_SET_SIZE = 4  # a set counts as one comparison, so it has to stay readable
_LANDMARK_COLUMNS = 8


class Family(Menu):
    """Half of the draws treat all columns alike, and half favour those that tell the classes apart."""

    form: ClassVar[str]
    signs: ClassVar[tuple[str, ...]]  # the words that tell it from the other families
    placeholders: ClassVar[tuple[str, ...]] = ()

    def __init__(self, values: Values, subjects: list[Subject], operators: tuple[Any, ...]) -> None:
        self._values, self._operators, self._allowed = values, operators, {each[:2] for each in subjects}
        varying = [subject for subject in subjects if values.relevance(subject)] or subjects
        self._subjects = _favouring(varying, map(values.relevance, varying))
        self.n_columns = len({subject.column for subject in varying} - {None})

    @classmethod
    @abstractmethod
    def read(cls, words: Cursor) -> Pattern: ...

    @staticmethod
    def suits(pattern: Pattern, values: Values, column: Column) -> bool:
        """Whether a column of the right kind has anything to offer."""
        return True

    @staticmethod
    def spelt(source: Source, pattern: Any, subjects: list[Any], values: Values) -> list[Value]:
        """The leaves of a pattern that leaves no value to the search."""
        return []

    def admits(self, value: Any) -> bool:
        ours = isinstance(value, Summary) or (isinstance(value, RowTest) and family_of(value) is type(self))  # type: ignore[arg-type]
        operator = getattr(value, "operator", None)
        return ours and operator in (*self._operators, None) and subject_of(value)[:2] in self._allowed

    def moved(self, value: Any, subject: Subject) -> Value:
        """A like test of another subject."""
        return subject.compared(value.operator, value.value)


class Thresholds(Family):
    form, signs, placeholders = "threshold", INEQUALITIES, ("NUMBER",)

    @classmethod
    def read(cls, words: Cursor) -> Pattern:
        return cls.after(words.column("NUMERIC"), words)

    @classmethod
    def after(cls, column: Word | None, words: Cursor) -> Pattern:
        return Pattern(cls.form, column, ("number",), words.operators(INEQUALITIES), (words.number(),))

    @staticmethod
    def spelt(source: Source, pattern: Any, subjects: list[Any], values: Values) -> list[Value]:
        choices = itertools.product(subjects, pattern.operators, pattern.values[0].numbers)
        return [subject.compared(operator, number) for subject, operator, number in choices]

    def draw(self, rng: Random) -> Value:
        subject, operators = self._subjects.draw(rng), self._operators
        operator, cuts = operators[int(rng.random() * len(operators))], self._values.cuts(subject).common
        return self._leaf(subject, operator, cuts[int(rng.random() * len(cuts))])

    def nudge(self, value: Any, rng: Random) -> Value:
        subject = subject_of(value)
        cut = nudged(self._values.cuts(subject).distinct, value.value, rng)
        return self._leaf(subject, value.operator, cut)

    def listed(self, detail: Detail) -> list[Value]:
        return [
            self._leaf(subject, operator, cut)
            for subject in self._subjects.things
            for cut in spread(self._values.cuts(subject).distinct, detail.cuts)
            for operator in self._operators
        ]

    def landmarks(self) -> Iterable[tuple[int, Value]]:
        subjects = sorted(self._subjects.things, key=lambda each: -self._values.relevance(each))[
            :_LANDMARK_COLUMNS
        ]
        for place, subject in enumerate(subjects):
            for stage, cut in enumerate(self._values.round_cuts(subject)):
                for operator in self._operators:
                    yield RARE * (stage * len(subjects) + place), subject.compared(operator, cut)

    def moved(self, value: Any, subject: Subject) -> Value:
        old, new = (self._values.cuts(each).distinct for each in (subject_of(value), subject))
        place = max(bisect_right(old, value.value) - 1, 0)
        return self._leaf(subject, value.operator, new[place * len(new) // len(old)])

    @staticmethod
    def _leaf(subject: Subject, operator: Any, cut: float) -> Value:
        return subject.compared(operator, cut if operator in ("<=", ">") else _just_above(cut))


class Intervals(Family):
    form, signs = "between", ("BETWEEN",)

    @classmethod
    def read(cls, words: Cursor) -> Pattern:
        column = words.column("NUMERIC")
        words.need("BETWEEN")
        low = words.number()
        words.need("AND")
        high = words.placeholder("NUMBER") if low.placeholders else words.word("a number", _is_numeral)
        if any(one > other for one in low.numbers for other in high.numbers):
            raise words.source.error(low.line, "BETWEEN takes the lower number first.")
        return Pattern(cls.form, column, ("number",), values=(low, high))

    @staticmethod
    def spelt(source: Source, pattern: Any, subjects: list[Any], values: Values) -> list[Value]:
        ends = list(itertools.product(*(word.numbers for word in pattern.values)))
        return [Between(subject.column, low, high) for subject in subjects for low, high in ends]

    def draw(self, rng: Random) -> Value:
        subject = self._subjects.draw(rng)
        cuts = self._values.cuts(subject).distinct
        return self._leaf(subject.column, cuts, any_of(cuts, rng), any_of(cuts, rng))

    def nudge(self, value: Between, rng: Random) -> Value:
        cuts = self._values.cuts(subject_of(value)).distinct
        moved, kept = (value.low, value.high) if rng.random() < 0.5 else (value.high, value.low)
        other = cuts[max(bisect_right(cuts, kept) - 1, 0)]
        return self._leaf(value.column, cuts, nudged(cuts, moved, rng), other)

    @staticmethod
    def _leaf(column: str, cuts: list[float], one: float, other: float) -> Value:
        if one == other:
            place = bisect_right(cuts, one) - 1
            other = cuts[place - 1] if place else cuts[min(1, len(cuts) - 1)]
        low, high = sorted((one, other))
        return Between(column, min(_just_above(low), high), high)


class Levels(Family):
    """`=` and `!=`. A number goes with them only where the grammar spells it out."""

    form, signs, placeholders = "equality", EQUALITIES, ("LEVEL",)

    @classmethod
    def read(cls, words: Cursor) -> Pattern:
        return cls.after(words.column("NUMERIC", "NOMINAL"), words)

    @classmethod
    def after(cls, column: Word, words: Cursor) -> Pattern:
        operators = words.operators(EQUALITIES)
        if "NUMERIC" in column.placeholders:
            value = words.word('a fixed number such as "0" (NUMBER goes with <=, <, > or >=)', _is_numeral)
        else:
            value = words.word("LEVEL or a quoted level", lambda word: word.placeholders in ((), ("LEVEL",)))
        numeral = value.literals and all(map(is_number, value.literals))
        return Pattern(cls.form, column, ("number", "level") if numeral else ("level",), operators, (value,))

    @staticmethod
    def suits(pattern: Pattern, values: Values, column: Column) -> bool:
        return not pattern.tuned or bool(values.categories(column.name))

    @staticmethod
    def spelt(source: Source, pattern: Any, subjects: list[Any], values: Values) -> list[Value]:
        columns, word = _with_levels(source, pattern, subjects, values), pattern.values[0]
        return [
            subject.compared(operator, value)
            for subject, column in zip(subjects, columns, strict=True)
            for value in (word.numbers if column.kind == "number" else filter(word.spells, column.codes))
            for operator in pattern.operators
        ]

    def draw(self, rng: Random) -> Value:
        return self._on(self._subjects.draw(rng), rng)

    def nudge(self, value: Comparison, rng: Random) -> Value:
        return self._on(subject_of(value), rng)

    def listed(self, detail: Detail) -> list[Value]:
        return [
            subject.compared(operator, level)
            for subject in self._subjects.things
            for level in self._values.categories(subject.column)
            for operator in self._operators
        ]

    def landmarks(self) -> Iterable[tuple[int, Value]]:
        for subject, operator in itertools.product(self._subjects.things, self._operators):
            for place, level in enumerate(self._values.common_levels(subject.column)):
                yield place if operator == "=" else RARE * (RARE + place), subject.compared(operator, level)

    def _on(self, subject: Any, rng: Random) -> Value:
        operator = any_of(self._operators, rng)
        return subject.compared(operator, any_of(self._values.categories(subject.column), rng))


class LevelSets(Family):
    form, signs, placeholders = "in", ("IN",), ("LEVELS",)

    def __init__(self, values: Values, subjects: list[Subject], operators: tuple[Any, ...]) -> None:
        super().__init__(values, subjects, operators)
        self._sets = cache(lambda name: _level_sets(name, values.categories(name)))

    @classmethod
    def read(cls, words: Cursor) -> Pattern:
        column, levels = words.column("NOMINAL"), list[Word]()
        words.need("IN")
        while words.skip("," if levels else "{"):
            levels.append(words.word("a quoted level", lambda word: word.text is not None))
        if levels:
            words.need("}")
        values = tuple(levels) or (words.placeholder("LEVELS", 'LEVELS or "{"'),)
        return Pattern(cls.form, column, ("level",), values=values)

    @staticmethod
    def suits(pattern: Any, values: Values, column: Column) -> bool:
        fewest = 3 if pattern.column.placeholders else 1  # with two, a set says no more than =
        return not pattern.tuned or len(values.categories(column.name)) >= fewest

    @staticmethod
    def spelt(source: Source, pattern: Any, subjects: list[Any], values: Values) -> list[Value]:
        levels = tuple(word.literals[0] for word in pattern.values)
        columns = _with_levels(source, pattern, subjects, values)
        return [OneOf(column.name, levels) for column in columns if set(levels) & set(column.codes)]

    def draw(self, rng: Random) -> Value:
        return any_of(self._sets(self._subjects.draw(rng).column), rng)

    def nudge(self, value: OneOf, rng: Random) -> Value:
        return any_of(self._sets(value.column), rng)

    def listed(self, detail: Detail) -> list[Value]:
        return [each for subject in self._subjects.things for each in self._sets(subject.column)]


class Gaps(Family):
    form, signs = "missing", ("IS MISSING",)

    @classmethod
    def read(cls, words: Cursor) -> Pattern:
        column = words.column(*COLUMN_PLACEHOLDERS)
        words.need("IS MISSING")
        return Pattern(cls.form, column, COLUMN_PLACEHOLDERS["COLUMN"])

    @staticmethod
    def suits(pattern: Any, values: Values, column: Column) -> bool:
        return not pattern.column.placeholders or values.has_missing(column.name)

    @staticmethod
    def spelt(source: Source, pattern: Any, subjects: list[Any], values: Values) -> list[Value]:
        return [IsMissing(subject.column) for subject in subjects]


class Words(Family):
    """Within a column too, half of the draws favour the words that tell the classes apart."""

    form, signs, placeholders = "contains", ("CONTAINS",), ("WORD",)

    def __init__(self, values: Values, subjects: list[Subject], operators: tuple[Any, ...]) -> None:
        super().__init__(values, subjects, operators)
        scored = {subject.column: values.words(subject.column) for subject in subjects}
        self._words = {name: _favouring(list(words), words.values()) for name, words in scored.items()}

    @classmethod
    def read(cls, words: Cursor) -> Pattern:
        column = words.column("TEXT", "NOMINAL")
        words.need("CONTAINS")
        text = words.word(
            "WORD or a quoted text", lambda word: word.placeholders == ("WORD",) or word.only(len)
        )
        return Pattern(cls.form, column, ("text", "level"), values=(text,))

    @staticmethod
    def suits(pattern: Pattern, values: Values, column: Column) -> bool:
        return not pattern.tuned or bool(values.words(column.name))

    @staticmethod
    def spelt(source: Source, pattern: Any, subjects: list[Any], values: Values) -> list[Value]:
        return [Contains(subject.column, text) for subject in subjects for text in pattern.values[0].literals]

    def draw(self, rng: Random) -> Value:
        column = self._subjects.draw(rng).column
        return Contains(column, self._words[column].draw(rng))

    def nudge(self, value: Contains, rng: Random) -> Value:
        return Contains(value.column, self._words[value.column].draw(rng))

    def listed(self, detail: Detail) -> list[Value]:
        return [test for _, test in self.landmarks()]

    def landmarks(self) -> Iterable[tuple[int, Value]]:
        for name, words in self._words.items():
            yield from ((place, Contains(name, word)) for place, word in enumerate(words.things))


class Concepts(Family):
    """NEAR tests, which have no column. A nudge changes the radius, or the number of terms."""

    form, signs, placeholders = "near", ("NEAR",), ("CONCEPT",)

    def __init__(self, values: Values, subjects: list[Subject], operators: tuple[Any, ...]) -> None:
        if not values.concepts:
            raise Unfit("NEAR needs a concept, and none was found")
        self._concepts = values.concepts
        self._places = {
            near: (concept, length, radius)
            for concept in self._concepts
            for length, radii in enumerate(concept)
            for radius, near in enumerate(radii)
        }

    @classmethod
    def read(cls, words: Cursor) -> Pattern:
        words.need("NEAR")
        return Pattern(cls.form, values=(words.placeholder("CONCEPT"),))

    def draw(self, rng: Random) -> Value:
        return any_of(any_of(any_of(self._concepts, rng), rng), rng)

    def nudge(self, value: Near, rng: Random) -> Value:
        if value not in self._places:  # the user's own
            return self.draw(rng)
        concept, length, radius = self._places[value]
        radii = concept[length] if rng.random() < 0.5 else neighbour(concept, length, rng)
        return neighbour(radii, radius, rng)

    def admits(self, value: Any) -> bool:
        return isinstance(value, Near)


def family_of(test: Test) -> type[Family]:
    match test:
        case Comparison():
            return Thresholds if test.operator in INEQUALITIES else Levels
        case Between():
            return Intervals
        case OneOf():
            return LevelSets
        case IsMissing():
            return Gaps
        case Contains():
            return Words
        case Near():
            return Concepts
        case _:
            assert_never(test)


FAMILIES = {family.form: family for family in Family.__subclasses__()}
SIGNS = {sign: family for family in FAMILIES.values() if family is not Concepts for sign in family.signs}


def _favouring(things: list[Any], relevances: Iterable[float]) -> Odds[Any]:
    merits = [relevance**2 for relevance in relevances]
    mean = sum(merits) / len(merits) or 1
    return Odds(things, [1 + merit / mean for merit in merits])


def _is_numeral(word: Word) -> bool:
    return word.only(is_number)


def _just_above(cut: float) -> float:
    """`cell < _just_above(cut)` is `cell <= cut`, so that one bitset serves all four inequalities."""
    return math.nextafter(cut, math.inf)


def _with_levels(source: Source, pattern: Pattern, subjects: list[Any], values: Values) -> list[Column]:
    """The subjects' columns, of which some must have each level that the pattern names."""
    columns = [values.column(subject.column) for subject in subjects]
    levels = [level for column in columns for level in column.codes]
    for word in pattern.values if all(column.kind == "level" for column in columns) else ():
        unknown = [text for text in word.literals if text not in levels]
        if unknown or not any(map(word.spells, levels)):
            name = unknown[0] if unknown else str(word)
            raise source.error(
                word.line, f"{pattern.column} has no level {name!r}.{suggestion(name, levels)}"
            )
    return columns


def _level_sets(column: str, ranked: list[str]) -> list[OneOf]:
    """Every set of a few levels; of many, the most positive and the most negative ones."""
    sizes = range(2, min(len(ranked) - 1, MAX_SET_SIZE) + 1)
    sets: list[Sequence[str]]
    if len(ranked) <= 5:
        sets = [chosen for size in sizes for chosen in itertools.combinations(ranked, size)]
    else:
        sets = [end for size in sizes for end in (ranked[:size], ranked[-size:])]
    return [OneOf(column, tuple(sorted(chosen))) for chosen in sets or [[level] for level in ranked]]
