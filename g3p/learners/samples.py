"""Random rules of a grammar, to show its author what it allows. Without data, columns are synthetic."""

from random import Random
from typing import Any

import numpy as np

from g3p.data.bags import Bags, Store, one_table
from g3p.data.columns import Clock, Column, Kind
from g3p.grammar.notation import Word
from g3p.grammar.productions import Grammar
from g3p.grammar.templates import column_holes, constants_of, spans_of
from g3p.learners.problem import Problem, go_on
from g3p.learners.restarts import Search
from g3p.records import replace
from g3p.rules.conditions import Rule
from g3p.rules.editing import plainly, rewritten
from g3p.rules.predicates import Compare, In, Near, NumericTerm, Predicate
from g3p.rules.values import Aggregate
from g3p.rules.windows import BY_ROWS, SECONDS, Span
from g3p.search.scoring import Space
from g3p.search.variation import Grower
from g3p.settings import MAX_DEPTH, MAX_SIZE, SearchSettings

_MOST_SPARE = 4  # comparisons beyond the fewest, so that a sample is quick to read
_CASES, _ROWS = 100, 10
_CONCEPT = Near((NumericTerm("x1", 4.0, 1.5), NumericTerm("x2", 12.0, 3.0)))
_KINDS: dict[str, Kind] = {"x1": "number", "x2": "number", "colour": "level", "message": "text"}
_FEATURES: dict[str, Kind] = {"age": "number", "income": "number", "badge": "level", "born": "date"}
_MESSAGES = ("disk full", "login denied", "backup done", "login done")


def sample_rules(grammar: Grammar, data: tuple[Bags, Any] | None, count: int, seed: int) -> list[Rule]:
    settings = SearchSettings(max_size=_MOST_SPARE)
    pair: Any = "no", "yes"
    if data is None:
        grammar = replace(grammar, productions=rewritten(grammar.productions, _spelt_out))
        bags = _synthetic_bags(grammar)
        space = Space(grammar, bags, np.arange(len(bags)) % 2 == 0, settings, concepts=lambda: [_CONCEPT])
    else:
        bags, y = data
        classes = np.unique(y).tolist()
        positive = classes[0] if bags.positive is None else bags.positive
        others = [label for label in classes if label != positive]
        pair = others[0] if len(others) == 1 else f"non-{positive}", positive
        problem = Problem(bags, y == positive, None, pair, seed, go_on)
        space = Search(problem, grammar, settings, (), {}).space()
    language = space.language
    language.check_fits(MAX_DEPTH, MAX_SIZE)
    grower = Grower(language, Random(seed), MAX_DEPTH, language.sizes[language.pset.ret] + _MOST_SPARE)
    return [Rule(plainly(x.condition(), bags), pair[1], pair[0]) for x in grower.ramped_half_and_half(count)]


def _spelt_out(part: Any) -> Word | None:
    """A word with each regular expression as a name of its own, since there is nothing to match."""
    if not isinstance(part, Word):
        return None
    return replace(part, literals=(*part.literals, *(f"/{regex}/" for regex in part.regexes)), regexes=())


def _synthetic_bags(grammar: Grammar) -> Bags:
    """With a few columns of each kind, and each column and category that the grammar names."""
    spans = [each.template for each in grammar.productions if isinstance(each.template, Span)]
    spans += [x.window for each in grammar.productions for x in each.nodes if getattr(x, "window", None)]
    units = {span.unit for each in spans for span in spans_of(each)} - {BY_ROWS, *SECONDS}
    clock = Clock(dated=not units, unit=next(filter(None, units), ""))
    step, random = clock.ticks(SECONDS["hours"] * 23 if clock.dated else 1), np.random.default_rng(0)
    columns, values = _columns(grammar, clock), {}
    for column in columns:
        count = _CASES * (1 if column.scope == "bag" else _ROWS)
        codes = random.integers(-1, len(column.codes) or 20, count, np.int32)
        numbers = np.where(codes < 0, np.nan, codes) * (-1000.0 * step if column.kind == "date" else 1)
        values[column.name] = codes if column.codes else numbers
        if column.kind == "time":
            values[column.name] = np.sort(random.integers(0, 100, (_CASES, _ROWS))).ravel() * step
    tables, as_of = one_table(np.arange(_CASES + 1) * _ROWS), np.full(_CASES, 100 * step)
    return Bags(Store(columns, values, tables, np.arange(_CASES), as_of=as_of))


def _columns(grammar: Grammar, clock: Clock) -> tuple[Column, ...]:
    kinds, features, categories = dict(_KINDS), set[str](), dict.fromkeys(("red", "green", "blue", "grey"))
    predicates = ((each, x) for each in grammar.productions for x in each.nodes if isinstance(x, Predicate))
    for production, template in predicates:
        for word, fitting, within in column_holes(template):
            for name in word.literals:
                if name not in kinds or (word.text and kinds[name] not in fitting):
                    kinds[name] = fitting[0]
            of_case = production.kind == "case" and template is production.template
            if of_case and not isinstance(within, Aggregate):
                kinds, features = _FEATURES | kinds, features | {*_FEATURES, *word.literals}
            if "level" in fitting and isinstance(template, Compare | In):
                categories |= dict.fromkeys(text for each in constants_of(template) for text in each.literals)
    kinds[min({"time", "t", ""} - set(kinds), key=lambda name: -len(name))] = "time"
    coded = {"level": tuple(categories), "text": _MESSAGES}
    return tuple(
        Column(name, coded.get(kind), kind, "bag" if name in features else "row", clock)
        for name, kind in kinds.items()
    )
