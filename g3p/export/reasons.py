"""The steps of a SQL query that give each case its top reasons, in the words of `predict`."""

from functools import partial
from typing import Any

from sqlglot import exp

from g3p.export.dialects import Sql, chained
from g3p.export.steps import Steps
from g3p.export.variables import Variables
from g3p.models.card_model import AnyCard
from g3p.models.reasons import NO_VARIABLES, Wording, check_count, costs, wording
from g3p.models.variables import Variable


class Reasons:
    def __init__(self, steps: Steps, variables: Variables) -> None:
        self._steps, self._variables = steps, variables
        self._sql, self._literal = steps.dialect.sql, steps.dialect.literal
        self.steps = self._costs, self._ranks = steps.step("costs", "*"), steps.step("ranks", "*")
        self._costs.materialized = True  # or an engine would copy each cost into every rank

    def columns(self, card: AnyCard, count: int) -> dict[str, Sql]:
        check_count(count)
        sql, literal, add = self._sql, self._literal, self._steps.add
        lost = [
            add(self._costs, f"cost {n}", self._variables.by_band(each, list(map(literal, costs(each)))))
            for n, each in enumerate(card.variables, 1)
        ]
        choices: list[list[Sql]] = [[] for _ in range(count)]
        for n, (variable, own) in enumerate(zip(card.variables, lost, strict=True)):
            ahead = [  # a tie goes to the earlier variable
                sql(f"CASE WHEN {{0}} {'>=' if m < n else '>'} {{1}} THEN 1 ELSE 0 END", other, own)
                for m, other in enumerate(lost)
                if m != n
            ]
            rank = add(self._ranks, f"rank {n + 1}", chained(exp.Add, [literal(1), *ahead]))
            words = add(self._ranks, f"words {n + 1}", self._words(card, variable))
            for place, listed in enumerate(choices, 1):  # the first is given even if it costs nothing
                test = sql(f"{{0}} = {place}" + " AND {1} > 0" * (place > 1), rank, own)
                listed.append(exp.If(this=test, true=words.copy()))
        if not lost:
            return {f"reason_{n + 1}": exp.Null() if n else literal(NO_VARIABLES) for n in range(count)}
        return {f"reason_{place}": exp.Case(ifs=listed) for place, listed in enumerate(choices, 1)}

    def _words(self, card: AnyCard, variable: Variable) -> Sql:
        sql, literal, by_band = self._sql, self._literal, partial(self._variables.by_band, variable)
        forms = [wording(card, variable, band) for band in range(len(variable.points))]
        if variable.is_rule:
            return by_band([literal(form.before) for form in forms])
        shown, value = self._shown(variable, forms[0]), self._variables.value(variable)
        after = by_band([literal(form.after or "") for form in forms])
        if forms[0].after_one:
            one = by_band([literal(form.after_one or "") for form in forms])
            after = sql("CASE WHEN {0} = '1' THEN {1} ELSE {2} END", shown, one, after)
        said = exp.DPipe(this=exp.DPipe(this=literal(forms[0].before), expression=shown), expression=after)
        missing = literal(wording(card, variable, variable.missing, missing=True).before)
        return (
            said
            if variable.is_count
            else sql("CASE WHEN {0} IS NULL THEN {1} ELSE {2} END", value, missing, said)
        )

    def _shown(self, variable: Variable, form: Wording) -> Sql:
        """Return the case's value as text. Engines differ on whether a whole double ends in `.0`."""
        subject: Any = variable.subject
        value, scale = self._variables.value(variable), f"1e{form.decimals}"
        if subject.result(self._steps.inputs.columns.__getitem__).kind != "number" or variable.is_count:
            return exp.cast(value, "TEXT")
        rounded = f"SIGN({{0}}) * FLOOR(ABS(CAST({{0}} AS DOUBLE) * {form.factor}) * {scale} + 0.5) / {scale}"
        number = self._steps.add(self._costs, f"shown {value.name}", self._sql(rounded, value))
        whole, text = exp.cast(exp.cast(number, "BIGINT"), "TEXT"), exp.cast(number, "TEXT")
        return self._sql(
            "CASE WHEN {0} = FLOOR({0}) AND ABS({0}) < 1e15 THEN {1} ELSE {2} END", number, whole, text
        )
