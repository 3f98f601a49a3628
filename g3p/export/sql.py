"""The model as one SELECT that scores a table in place, on SQLite, DuckDB and PostgreSQL."""

from g3p.export.sql_cells import select_cells
from g3p.export.sql_concepts import ConceptSql, logistic
from g3p.export.sql_query import BAG, Step
from g3p.export.sql_rules import of_bag
from g3p.export.sql_syntax import chained, double, labels, number
from g3p.models.concept import ConceptModel
from g3p.models.model import Model
from g3p.models.one_vs_rest import OneVsRestModel, members_of
from g3p.models.rule import RuleModel
from g3p.models.scorecard import ScorecardModel

DEFAULT_TABLE = "data"


def to_sql(model: Model, table: str | None = None, bag: str | None = None) -> str:
    """A query with the columns `bag` and `prediction`.

    `bag` is the column of ids, by default the one that training used. A plain table's rows are numbered.
    """
    scorer = _Scorer(model)
    prediction = scorer.prediction(model)
    selects = {"g3p_cells": select_cells(model, DEFAULT_TABLE if table is None else table, bag)}
    for step in scorer.steps():
        selects[f"g3p_{step.name}"] = step.select(next(reversed(selects)))
    source = next(reversed(selects))
    selects = scorer.concepts.tables() | selects
    # Left to inline the steps, an engine would repeat each expression wherever its name is used.
    steps = ",\n".join(f"{name} AS MATERIALIZED (\n  {select}\n)" for name, select in selects.items())
    result = f"SELECT {BAG} AS bag,\n  {prediction} AS prediction\nFROM {source}"
    return f"WITH {steps}\n{result}\nORDER BY {BAG}\n"


class _Scorer:
    def __init__(self, model: Model) -> None:
        self._per_bag, self._claims = Step("per_bag", grouped=True), Step("claim")
        self.concepts = ConceptSql([each for each in members_of(model) if isinstance(each, ConceptModel)])

    def steps(self) -> list[Step]:
        return [*self.concepts.steps(), self._per_bag, *([self._claims] if self._claims.columns else [])]

    def prediction(self, model: Model) -> str:
        names = labels(model.classes)
        if not isinstance(model, OneVsRestModel):
            return f"CASE WHEN {self._decision(model)} THEN {names[1]} ELSE {names[0]} END"
        if model.default is None:
            claims = [self._claims.add(self._probability(member)) for member in model.members]
            tests = [
                chained([f"{claim} >= {later}" for later in claims[place + 1 :]], " AND ")
                for place, claim in enumerate(claims[:-1])
            ]
            otherwise = names[-1]
        else:
            tests = [self._decision(member) for member in model.members]
            otherwise = names[model.classes.index(model.default)]
        cases = "".join(f"\n    WHEN {test} THEN {name}" for test, name in zip(tests, names, strict=False))
        return f"CASE{cases}\n    ELSE {otherwise}\n  END"

    def _decision(self, model: Model) -> str:
        if isinstance(model, RuleModel):
            return self._per_bag.add(f"({of_bag(model.rule.condition)})")
        if isinstance(model, ScorecardModel):
            return f"{self._total(model)} >= {model.cutoff}"
        return f"{self._probability(model)} > 0.5"

    def _probability(self, model: Model) -> str:
        if isinstance(model, ConceptModel):
            return self.concepts.probability(model, self._per_bag)
        assert isinstance(model, ScorecardModel)
        return logistic(f"{number(model.intercept)} + {number(model.slope)} * {double(self._total(model))}")

    def _total(self, model: ScorecardModel) -> str:
        earned = [
            f"CASE WHEN {of_bag(item.rule.condition)} THEN {item.points} ELSE 0 END" for item in model.items
        ]
        return self._per_bag.add(chained(earned, "\n      + ") or "0")
