"""A model as named steps from its variables to its prediction, which SQL and Python spell in their own ways.

In SQL a step is a column, and in Python a function. Nothing is ever negated, so a comparison with NULL or
NaN acts as false, as one with a missing value does in a rule. Where a method takes a `table`, it speaks of
one row of that table, or of the case if that is None.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from g3p.export.inputs import Inputs, variable_name
from g3p.models.card_model import AnyCard, NumericCardModel, ScorecardModel
from g3p.models.concept_model import ConceptModel
from g3p.models.model import Member, Model, OneVsRestModel, RuleModel
from g3p.models.variables import Variable
from g3p.records import replace
from g3p.rules.conditions import And, Condition, Followed, Or, Quantified, explicit
from g3p.rules.predicates import Between, Compare, Contains, In, IsMissing, Near, NumericTerm, folded
from g3p.rules.printing import condition_text
from g3p.rules.values import Aggregate, Call, Constant, Field, Value, table_name

Stage = Literal["variables", "points", "totals", "estimates"]  # a step may use those of earlier stages

_DEEP = 8
_LONGEST_CHAIN = 50  # engines refuse an expression that is about 1,000 operators deep
_LONGEST_LINE = 200


class Form(NamedTuple):
    sql: str
    python: str  # which may use what `g3p.export.runtime` defines


_SIGNS = {sign: Form(f"{{0}} {sign} {{1}}", f"{{0}} {sign} {{1}}") for sign in ("<=", "<", ">", ">=")}
_SIGNS |= {"=": Form("{0} = {1}", "{0} == {1}"), "!=": Form("{0} <> {1}", "differs({0}, {1})")}
_BETWEEN = Form("{0} BETWEEN {1} AND {2}", "{1} <= {0} <= {2}")
_IN = Form("{0} IN ({1})", "{0} in ({1})")
_IS_MISSING = Form("{0} IS NULL", "is_missing({0})")
_PERCENT = Form("{0} >= {2} * CAST(NULLIF({1}, 0) AS DOUBLE) / 100", "{0} >= max({2} * {1} / 100, 1)")
_LINEAR = Form("{1} + {2} * CAST({0} AS DOUBLE)", "{1} + {2} * {0}")
_DOUBLE = Form("CAST({0} AS DOUBLE)", "float({0})")
_LOGISTIC = Form("1 / (1 + EXP(-{0}))", "logistic({0})")
_GUARDED_LOGISTIC = _LOGISTIC._replace(
    sql=f"CASE WHEN {{0}} < -700 THEN 0 WHEN {{0}} > 700 THEN 1 ELSE {_LOGISTIC.sql} END"
)
# The terms of a NEAR are doubles, so that they add up exactly as in `predict`.
_SQUARE = Form("POWER((CAST({0} AS DOUBLE) - {1}) / {2}, 2)", "square(({0} - {1}) / {2})")
_PENALTY = Form("CASE WHEN {0} = {1} THEN 0 WHEN {0} <> {1} THEN {2} END", "penalty({0}, {1}, {2})")


class Translator(ABC):
    AND, OR = "AND", "OR"

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs

    @abstractmethod
    def write(self, form: Form, *parts: str) -> str: ...

    @abstractmethod
    def literal(self, constant: Any) -> str: ...

    @abstractmethod
    def define(self, stage: Stage, name: str, code: str, comment: str = "") -> str:
        """Add a step, and return the code that refers to it."""

    @abstractmethod
    def choice(self, choices: Sequence[tuple[str, str]], otherwise: str) -> str:
        """Return the result of the first test that holds."""

    @abstractmethod
    def measured(self, value: Field | Call | Aggregate, table: str | None) -> str: ...

    @abstractmethod
    def contains(self, value: str, wanted: str) -> str: ...

    @abstractmethod
    def has_burst(self, clause: Quantified, table: str, least: int) -> str:
        """Return whether a case has a burst of so many rows; or has none, if the clause forbids it."""

    @abstractmethod
    def rounded(self, value: str, decimals: int) -> str: ...

    @abstractmethod
    def probability(self, model: ConceptModel, suffix: str) -> str: ...

    def answers(self, model: Model) -> dict[str, str]:
        """Return the code for each column of `predict`."""
        match model:
            case RuleModel() | ScorecardModel() | ConceptModel():
                positive, scores = self._decision(model, "")
                return {"prediction": self._class(model, [positive], [1, 0]), **scores}
            case NumericCardModel():
                return self._number(model)
            case OneVsRestModel():
                return self._many_classes(model)

    def labels(self, model: Model) -> Sequence[Any]:
        return model.classes

    def variable(self, variable: Variable, name: str) -> str:
        """`name` serves if the variable is a rule."""
        subject: Any = variable.subject
        if variable.is_rule:
            return self._rule(name, subject)
        value = self.compared(subject, None, *variable.edges, *(each for each, _ in variable.listed))
        comment = "" if isinstance(subject, Field) else variable.name
        return self.define("variables", variable_name(subject), value, comment)

    def by_band(self, variable: Variable, value: str, constants: Sequence[Any]) -> str:
        """Return one of the constants, for the band that a case is in."""
        results, last = list(map(self.literal, constants)), len(variable.edges)
        tests = [(value, 1)] if variable.is_rule else []
        if variable.missing != last and not variable.is_count:
            tests.append((self.write(_IS_MISSING, value), variable.missing))
        for band in dict.fromkeys(band for _, band in variable.listed):
            tests.append(
                (self._among(value, tuple(x for x, place in variable.listed if place == band)), band)
            )
        tests += [(f"{value} <= {self.literal(edge)}", band) for band, edge in enumerate(variable.edges)]
        return self.choice([(test, results[band]) for test, band in tests], results[last])

    def condition(self, condition: Condition, table: str | None) -> str:
        literal, write = self.literal, self.write
        match condition:
            case And(operands) | Or(operands):
                if condition.nesting > _DEEP:  # SQLite's parser holds few open parentheses that follow a sign
                    operands = tuple(sorted(operands, key=lambda each: -each.nesting))
                sign = self.AND if isinstance(condition, And) else self.OR
                return chained(sign, [self.operand(each, table, And | Or) for each in operands])
            case Followed():
                raise AssertionError("It is the whole condition of a count, which each language sees to.")
            case Quantified():
                return self._quantified(condition)
            case Compare(value, operator, constant):
                return write(_SIGNS[operator], self.compared(value, table, constant), literal(constant))
            case Between(value, low, high):
                return write(_BETWEEN, self.compared(value, table, low, high), literal(low), literal(high))
            case In(value, categories):
                return self._among(self.value(value, table), categories)
            case IsMissing(value):
                return write(_IS_MISSING, self.value(value, table))
            case Contains(value, text):
                return self.contains(self.value(value, table), folded(text).decode())
            case Near(terms):
                return chained("+", [self._term(term, table) for term in terms]) + " <= 1"

    def operand(self, condition: Condition, table: str | None, enclosed: Any = Or) -> str:
        code = self.condition(condition, table)
        return f"({code})" if isinstance(condition, enclosed) else code

    def value(self, value: Value, table: str | None) -> str:
        return self.literal(value.number) if isinstance(value, Constant) else self.measured(value, table)

    def compared(self, value: Value, table: str | None, *thresholds: float | str) -> str:
        """Return a value as it is compared with these thresholds."""
        return self.value(value, table)

    def logistic(self, log_odds: str, most: float) -> str:
        """`most` bounds the size of the log-odds. PostgreSQL raises an error where EXP is out of range."""
        return self.write(_LOGISTIC if most < 700 else _GUARDED_LOGISTIC, log_odds)

    def _decision(self, model: Member, suffix: str) -> tuple[str, dict[str, str]]:
        """Return whether a case is positive, and its scores."""
        match model:
            case RuleModel(rule=rule):
                return self._rule(f"rule {suffix}", rule.condition), {}
            case ScorecardModel():
                scores = {"total": (total := self._total(model, suffix))}
                if model.scale:
                    scores["score"] = "{1} + {2} * {0}".format(total, *map(self.literal, model.scale_terms))
                most = sum(max(map(abs, each.points)) for each in model.variables) * model.slope
                log_odds = self.write(_LINEAR, total, *map(self.literal, (model.intercept, model.slope)))
                scores["probability"] = self.logistic(log_odds, most + abs(model.intercept))
                return f"{total} >= {model.cutoff}", scores
            case ConceptModel():
                probability = self.probability(model, suffix)
                return f"{probability} > 0.5", {"probability": probability}

    def _total(self, card: AnyCard, suffix: str, base: float = 0) -> str:
        parts = [self.literal(base)] if base or not card.variables else []
        for number, each in enumerate(card.variables, 1):
            points = self.by_band(each, self.variable(each, f"rule {suffix} {number}"), each.points)
            parts.append(self.define("points", f"points {suffix} {number}", points))
        return self.define("totals", f"total {suffix}", chained("+", parts))

    def _number(self, card: NumericCardModel) -> dict[str, str]:
        def limited(number: str) -> str:
            limits = zip("<>", map(self.literal, card.limits or ()), strict=False)
            tests = [(f"{number} {sign} {limit}", limit) for sign, limit in limits]
            return self.choice(tests, number) if tests else number

        total = self.rounded(self.write(_DOUBLE, self._total(card, "", card.base)), card.decimals)
        estimate = self.define("estimates", "estimate", limited(total))
        ends = zip(("low", "high"), map(self.literal, card.interval or ()), strict=False)
        return {"prediction": estimate} | {name: limited(f"{estimate} + {end}") for name, end in ends}

    def _many_classes(self, model: OneVsRestModel) -> dict[str, str]:
        decisions = [self._decision(each, str(each.classes[1])) for each in model.members]
        places, claims = range(len(decisions)), []
        if model.default is not None:
            tests, default = [positive for positive, _ in decisions], model.classes.index(model.default)
            return {"prediction": self._class(model, tests, [*places, default])}
        for label, (_, scores) in zip(model.classes, decisions, strict=True):
            claims.append(self.define("estimates", f"claim {label}", scores["probability"]))
        beats = ([f"{claims[n]} >= {later}" for later in claims[n + 1 :]] for n in places[:-1])
        tests = [chained(self.AND, each) for each in beats]
        shares = [f"{claim} + 1e-300" for claim in claims]  # no class may claim the case at all
        return {"prediction": self._class(model, tests, places)} | {
            f"probability_{label}": f"({share}) / ({chained('+', shares)})"
            for label, share in zip(model.classes, shares, strict=True)
        }

    def _class(self, model: Model, tests: Sequence[str], places: Sequence[int]) -> str:
        """Return the class of the first test that holds, or else the last. Classes are given by place."""
        *labels, otherwise = (self.literal(self.labels(model)[place]) for place in places)
        return self.choice(list(zip(tests, labels, strict=True)), otherwise)

    def _rule(self, name: str, condition: Condition) -> str:
        holds = self.condition(explicit(condition, self.inputs.features), None)
        return self.define("variables", name, holds, condition_text(condition))

    def _among(self, value: str, constants: Sequence[Any]) -> str:
        listed = ", ".join(map(self.literal, constants))
        return self.write(_IN if constants[1:] else _SIGNS["="], value, listed)

    def _term(self, term: Any, table: str | None) -> str:
        value = self.value(Field(term.column), table)
        if isinstance(term, NumericTerm):
            return self.write(_SQUARE, value, self.literal(term.centre), self.literal(term.width))
        cost = self.write(_DOUBLE, self.literal(term.penalty))
        return self.write(_PENALTY, value, self.literal(term.category), cost)

    def _quantified(self, clause: Quantified) -> str:
        table, least = self.inputs.table_of(clause), int(clause.amount or 0) + clause.forbids
        if clause.within and least > 1:
            return self.has_burst(clause, table, least)
        rows = Aggregate("count", None, None, clause.window, table_name(table))
        matches = self.value(replace(rows, where=clause.condition), None)
        if clause.kind in ("every", "percent"):
            form = _PERCENT if clause.amount else _SIGNS["="]
            return self.write(form, matches, self.value(rows, None), self.literal(clause.amount or 0))
        tests = {"some": (">", 0), "no": ("=", 0), "count": (">=", least), "most": ("<=", least - 1)}
        sign, count = tests[clause.kind]
        return self.write(_SIGNS[sign], matches, str(count))


def chained(sign: str, operands: Sequence[str]) -> str:
    """Join expressions with a sign such as +."""
    if len(operands) > _LONGEST_CHAIN:
        starts = range(0, len(operands), _LONGEST_CHAIN)
        return chained(sign, [f"({chained(sign, operands[at : at + _LONGEST_CHAIN])})" for at in starts])
    gap = "\n      " if sum(map(len, operands)) > _LONGEST_LINE else " "
    return f"{gap}{sign} ".join(operands)
