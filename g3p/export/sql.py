"""The model as one SELECT that scores tables in place, on SQLite, DuckDB and PostgreSQL."""

import re
import warnings
from collections.abc import Iterable
from decimal import Decimal
from typing import assert_never

from g3p.errors import G3PWarning
from g3p.export.inputs import Inputs
from g3p.export.sql_bags import BagSql, Tables
from g3p.export.sql_concepts import ConceptSql, logistic
from g3p.export.sql_doubts import doubts
from g3p.export.sql_query import Step, Workings
from g3p.export.sql_rules import RuleSql
from g3p.export.sql_syntax import chained, double, identifier, labels, number
from g3p.models.concept import ConceptModel
from g3p.models.model import Model
from g3p.models.numeric_card import NumericCardModel
from g3p.models.one_vs_rest import Member, OneVsRestModel, members_of
from g3p.models.rule import RuleModel
from g3p.models.scorecard import ScorecardModel
from g3p.rules.conditions import Rule
from g3p.rules.printing import condition_text

Columns = dict[str, str]  # expressions, by name


def to_sql(model: Model, inputs: Inputs, tables: Tables, *, scores: bool = False) -> str:
    """A query with the columns `bag`, any `as_of`, and `prediction`; with `scores`, those of `predict`."""
    bags = BagSql(inputs, tables)
    workings = Workings("g3p_rows", bags.last_step, keep=True)
    scorer = _Scorer(model, bags, RuleSql(bags, workings))
    columns = scorer.columns(model)
    for doubt in doubts(model, inputs, ordered=bags.ordered and tables.order is None):
        warnings.warn(doubt, G3PWarning, stacklevel=4)
    selects = bags.selects() | workings.selects()
    for step in scorer.steps():
        selects[f"g3p_{step.name}"] = step.select(next(reversed(selects)))
    result = bags.result(
        columns if scores else {"prediction": columns["prediction"]}, next(reversed(selects))
    )
    selects = scorer.concepts.tables() | selects
    # Left to inline the steps, an engine would repeat each expression wherever its name is used.
    steps = ",\n".join(f"{name} AS MATERIALIZED (\n  {select}\n)" for name, select in selects.items())
    return f"WITH {steps}\n{result}"


class _Scorer:
    def __init__(self, model: Model, bags: BagSql, rules: RuleSql) -> None:
        self._rules = rules
        self._per_bag, self._claims = Step("per_bag", bags.keys, grouped=True), Step("claim", bags.keys)
        self.concepts = ConceptSql(
            [each for each in members_of(model) if isinstance(each, ConceptModel)], bags
        )

    def steps(self) -> list[Step]:
        return [*self.concepts.steps(), self._per_bag, *([self._claims] if self._claims.columns else [])]

    def columns(self, model: Model) -> Columns:
        match model:
            case RuleModel() | ScorecardModel() | ConceptModel():
                (positive, scores), names = self._verdict(model), labels(model.classes)
                return {"prediction": f"CASE WHEN {positive} THEN {names[1]} ELSE {names[0]} END", **scores}
            case NumericCardModel():
                return self._amounts(model)
            case OneVsRestModel():
                return self._contest(model)
            case _:
                assert_never(model)

    def _verdict(self, model: Member) -> tuple[str, Columns]:
        """Whether a bag is positive, and its scores."""
        match model:
            case RuleModel():
                return self._per_bag.add(
                    f"{_comment(model.rule)}({self._rules.of_bag(model.rule.condition)})"
                ), {}
            case ScorecardModel():
                total = self._total((item.rule, str(item.points)) for item in model.items)
                log_odds = f"{number(model.intercept)} + {number(model.slope)} * {double(total)}"
                return f"{total} >= {model.cutoff}", {"total": total, "probability": logistic(log_odds)}
            case ConceptModel():
                probability = self.concepts.probability(model, self._per_bag)
                return f"{probability} > 0.5", {"probability": probability}
            case _:
                assert_never(model)

    def _amounts(self, model: NumericCardModel) -> Columns:
        """The amounts are added as whole numbers of their last decimal place, so that 0.1 + 0.2 is 0.3."""

        def scaled(amount: float) -> str:
            return number(float(Decimal(repr(float(amount))).scaleb(model.decimals)))

        total = self._total((item.rule, scaled(item.points)) for item in model.items)
        prediction = f"{double(f'{scaled(model.base)} + {total}')} / {scaled(1)}"
        ends = zip(("low", "high"), model.interval or (), strict=False)
        return {"prediction": prediction} | {name: f"{prediction} + {number(end)}" for name, end in ends}

    def _contest(self, model: OneVsRestModel) -> Columns:
        names, verdicts, scores = labels(model.classes), list(map(self._verdict, model.members)), {}
        if model.default is None:
            claims = [self._claims.add(own["probability"]) for _, own in verdicts]
            tests = [
                chained([f"{claim} >= {later}" for later in claims[place + 1 :]], " AND ")
                for place, claim in enumerate(claims[:-1])
            ]
            shares = [f"({claim} + 1e-300)" for claim in claims]  # no member may claim the bag at all
            for label, share in zip(model.classes, shares, strict=True):
                scores[identifier(f"probability_{label}")] = f"{share} / ({chained(shares, ' + ')})"
        else:
            tests = [positive for positive, _ in verdicts]
        otherwise = names[-1 if model.default is None else model.classes.index(model.default)]
        cases = "".join(f"\n    WHEN {test} THEN {name}" for test, name in zip(tests, names, strict=False))
        return {"prediction": f"CASE{cases}\n    ELSE {otherwise}\n  END", **scores}

    def _total(self, lines: Iterable[tuple[Rule, str]]) -> str:
        earned = [
            f"{_comment(rule)}CASE WHEN {self._rules.of_bag(rule.condition)} THEN {worth} ELSE 0 END"
            for rule, worth in lines
        ]
        return self._per_bag.add(chained(earned, "\n      + ") or "0")


def _comment(rule: Rule) -> str:
    """The rule's text. PostgreSQL's comments nest, so a name may neither open one nor close it."""
    return f"/* {re.sub(r'(?<=/)(?=[*])|(?<=[*])(?=/)', ' ', condition_text(rule.condition))} */\n      "
