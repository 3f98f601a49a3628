"""A model as one SELECT over typed tables: its variables, then the points, the total and the prediction."""

import math
import textwrap
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import assert_never

from sqlglot import exp

from g3p.data.columns import ROWS, Column
from g3p.errors import G3PError, G3PWarning, suggestion
from g3p.export.dialects import DIALECTS, Dialect, Sql, chained
from g3p.export.inputs import Inputs
from g3p.export.joins import JoinedSteps
from g3p.export.reasons import Reasons
from g3p.export.steps import Step, Steps, Tables
from g3p.export.variables import Variables
from g3p.models.card_model import CardModel, NumericCardModel, ScorecardModel
from g3p.models.concept_model import ConceptModel, NominalAxis, NumericAxis
from g3p.models.model import Member, Model, OneVsRestModel, RuleModel, members_of
from g3p.models.reasons import card_of
from g3p.records import replace
from g3p.rules.printing import condition_text, visible
from g3p.rules.values import Field

_WIDTH = 110
_Columns = dict[str, Sql]


def to_sql(
    model: Model,
    inputs: Inputs,
    *,
    dialect: str | None = None,
    table: str | None = None,
    bag_table: str | None = None,
    order: str | None = None,
    float32: Iterable[str] = (),
    scores: bool = False,
    reasons: int = 0,
) -> str:
    """Return a query for `bag`, any `as_of` and `prediction`; with `scores`, all the columns of `predict`."""
    if (name := (dialect or "default").lower()) not in DIALECTS:
        known = ", ".join(DIALECTS)
        raise G3PError(f"There is no dialect {dialect!r}, only {known}.{suggestion(name, DIALECTS)}")
    tables = Tables(
        "data" if table is None else table,
        "cases" if bag_table is None and inputs.bag_table else bag_table,
        order,
        frozenset([float32] if isinstance(float32, str) else float32),
    )
    if inputs.plan and table is not None:
        raise G3PError("The model is of a database, whose tables keep the schema's names. Leave out --table.")
    if _scores_single_rows(model, inputs, table, bag_table):
        tables = replace(tables, cases=tables.cases or tables.rows)
        inputs = replace(inputs, features=set(inputs.columns), bag_table=True)
    elif inputs.bag is None and (tables.cases or inputs.time):
        raise G3PError("The query needs the column of ids, to find each case's rows. Name it with --bag.")
    _check_columns(model, inputs, tables, name)
    steps = (JoinedSteps if inputs.plan else Steps)(inputs, tables, DIALECTS[name])
    # A model without time also runs on SQLite by default, so only one with time gets PostgreSQL's own forms.
    scorer = _Scorer(model, steps, "postgres" if name == "default" and inputs.time else name)
    columns = scorer.columns(model)
    result = {"bag": steps.id} | ({"as_of": steps.as_of} if steps.as_of else {})
    result |= columns if scores else {"prediction": columns["prediction"]}
    worded = Reasons(steps, scorer.variables)
    result |= worded.columns(card_of(model), reasons) if reasons else {}
    later = [step for step in (*scorer.steps, *worded.steps) if step.columns]
    query = _written([*steps.finished(), *later, Step("", columns=result)], steps.dialect)
    if steps.dialect.keeps_order and steps.reads_rows:
        query += f"ORDER BY {steps.dialect.text(steps.key) if tables.cases else 'bag'}\n"
    if name == "spark" and "${" in query:
        raise G3PError("Spark would take the ${ in one of the model's names or values for a variable.")
    for notice in (notices := list(_notices(steps))):
        warnings.warn(notice, G3PWarning, stacklevel=4)
    return "".join(f"-- {line}\n" for line in _header(steps, notices)) + query


def _scores_single_rows(model: Model, inputs: Inputs, table: str | None, bag_table: str | None) -> bool:
    """Return whether the model is of a plain table, whose rows are known to be the cases."""
    of_bags = isinstance(members_of(model)[0], ConceptModel) or any(
        rule.condition.aggregated for rule in model.rules
    )
    if of_bags or inputs.time or not model.tabular:
        return False
    if bag_table is not None or inputs.bag_table:
        return table is None and not inputs.bag_table
    banded = any(not each.is_rule for card in members_of(model) for each in getattr(card, "variables", ()))
    return banded or inputs.bag == (model.origin.reading.get("bag") or None)


def _check_columns(model: Model, inputs: Inputs, tables: Tables, dialect: str) -> None:
    names = {*inputs.columns, *(column.name for column in model.schema)}
    names |= {*filter(None, [inputs.bag, inputs.as_of_column, model.origin.reading.get("label")])}
    if unknown := sorted(tables.float32 - names):
        raise G3PError(f"The model has no column {unknown[0]!r}.{suggestion(unknown[0], names)}")
    spellings = Counter(name.lower() for name in names)
    for name in inputs.columns if dialect not in ("postgres", "snowflake") else ():
        if spellings[name.lower()] > 1:
            raise G3PError(
                f"Column {name!r} differs from another only in letter case, which most engines ignore. "
                "Rename one and train again, or use --dialect postgres."
            )


class _Scorer:
    """Builds the steps from the variables to the prediction."""

    def __init__(self, model: Model, steps: Steps, variant: str) -> None:
        self._steps, self.variables, self._dialect = steps, Variables(steps, variant), steps.dialect
        self._sql, self._literal = steps.dialect.sql, steps.dialect.literal
        self._points, self._totals, self._claims = (
            steps.step(name, "*") for name in ("points", "totals", "estimates")
        )
        self.steps = [self.variables.derived, self._points, self._totals, self._claims]
        self._members = members_of(model)
        if any(isinstance(member, ConceptModel) and member.concepts for member in self._members):
            self._concepts = _Concepts(self._members, steps)

    def columns(self, model: Model) -> _Columns:
        match model:
            case RuleModel() | ScorecardModel() | ConceptModel():
                positive, scores = self._decision(model, "")
                return {"prediction": self._choice(model, [(positive, 1)], 0), **scores}
            case NumericCardModel():
                return self._number(model)
            case OneVsRestModel():
                return self._many_classes(model)
            case _:
                assert_never(model)

    def _decision(self, model: Member, suffix: str) -> tuple[Sql, _Columns]:
        """Return whether a case is positive, and its scores."""
        match model:
            case RuleModel(rule=rule):
                holds = self.variables.holds(rule.condition)
                return self._steps.add(
                    self._points, f"rule {suffix}", holds, condition_text(rule.condition)
                ), {}
            case ScorecardModel():
                total, link = self._total(model, suffix), map(self._literal, (model.intercept, model.slope))
                log_odds = self._sql("{1} + {2} * CAST({0} AS DOUBLE)", total, *link)
                most = abs(model.intercept) + model.slope * sum(
                    max(map(abs, v.points)) for v in model.variables
                )
                scaled = (
                    self._sql("{1} + {2} * {0}", total, *map(self._literal, model.scale_terms))
                    if model.scale
                    else None
                )
                scores = {"total": total, **({"score": scaled} if scaled else {})}
                scores["probability"] = self._logistic(log_odds, most)
                return self._sql("{0} >= {1}", total, self._literal(model.cutoff)), scores
            case ConceptModel():
                probability = self._probability(model, suffix)
                return self._sql("{0} > 0.5", probability), {"probability": probability}
            case _:
                assert_never(model)

    def _total(self, card: CardModel, suffix: str, base: float = 0) -> Sql:
        parts = [self._literal(base)] if base or not card.variables else []
        for number, each in enumerate(card.variables, 1):
            points = self.variables.by_band(each, list(map(self._literal, each.points)))
            parts.append(self._steps.add(self._points, f"points {suffix} {number}", points))
            if not isinstance(each.subject, Field):
                self._steps.describe(parts[-1] if each.is_rule else self.variables.value(each), each.name)
        return self._steps.add(self._totals, f"total {suffix}", chained(exp.Add, parts))

    def _number(self, card: NumericCardModel) -> _Columns:
        def limited(number: Sql) -> Sql:
            text = "CASE WHEN {0} < {1} THEN {1} WHEN {0} > {2} THEN {2} ELSE {0} END"
            return self._sql(text, number, *map(self._literal, card.limits)) if card.limits else number

        total = self._sql("CAST({0} AS DOUBLE)", self._total(card, "", card.base))
        estimate = self._steps.add(
            self._claims, "estimate", limited(self._dialect.rounded(total, card.decimals))
        )
        ends = zip(("low", "high"), card.interval or (), strict=False)
        return {"prediction": estimate} | {
            name: limited(self._sql("{0} + {1}", estimate, self._literal(end))) for name, end in ends
        }

    def _many_classes(self, model: OneVsRestModel) -> _Columns:
        decisions = [self._decision(each, str(each.classes[1])) for each in model.members]
        if model.default is not None:
            tests = [(positive, place) for place, (positive, _) in enumerate(decisions)]
            return {"prediction": self._choice(model, tests, model.classes.index(model.default))}
        claims = [
            self._steps.add(self._claims, f"claim {label}", scores["probability"])
            for label, (_, scores) in zip(model.classes, decisions, strict=True)
        ]
        tests = [
            (
                chained(exp.And, [self._sql("{0} >= {1}", claim, later) for later in claims[place + 1 :]]),
                place,
            )
            for place, claim in enumerate(claims[:-1])
        ]
        shares = [self._sql("{0} + 1e-300", claim) for claim in claims]  # no class may claim the case at all
        whole = chained(exp.Add, [share.copy() for share in shares])
        return {"prediction": self._choice(model, tests, -1)} | {
            f"probability_{label}": self._sql("{0} / {1}", share, whole)
            for label, share in zip(model.classes, shares, strict=True)
        }

    def _choice(self, model: Model, tests: Sequence[tuple[Sql, int]], otherwise: int) -> Sql:
        """Return the class of the first test that holds. The classes are given by their places."""
        worded = any(isinstance(label, str) for label in model.classes)
        labels = [self._literal(str(label) if worded else label) for label in model.classes]
        choices = [exp.If(this=test, true=labels[place].copy()) for test, place in tests]
        return exp.Case(ifs=choices, default=labels[otherwise])

    def _logistic(self, log_odds: Sql, most: float) -> Sql:
        """`most` bounds the log-odds. PostgreSQL raises an error where EXP overflows or underflows."""
        guards = "CASE WHEN {0} < -700 THEN 0 WHEN {0} > 700 THEN 1 ELSE 1 / (1 + EXP(-{0})) END"
        return self._sql("1 / (1 + EXP(-{0}))" if most < 700 else guards, log_odds)

    def _probability(self, model: ConceptModel, suffix: str) -> Sql:
        steps, sql, boosting = self._steps, self._sql, model.boosting

        def over_concepts(name: str, found: Sql, empty: float = 0) -> Sql:
            if len(self._members) > 1:
                own = sql("{0} = {1}", self._concepts.member, self._literal(self._members.index(model)))
                found = self._dialect.filtered(found, own)
            return self._concepts.rows.measure(f"{name} {suffix}", found, empty)

        if boosting is None:
            return over_concepts("probability", sql("MAX({0})", self._concepts.presence(model)))
        parts, n = [sql("CAST({0} AS DOUBLE)", self._literal(2 * boosting.prior))], boosting.n_bags
        if model.concepts:
            presence = sql("(1 + {0}) / 2" if boosting.one_sided else "{0}", self._concepts.presence(model))
            votes = f"SUM({{0}} * LN(({n} * {{1}} + 1) / ({n} * (1 - {{1}}) + 1)))"
            weights = sum(each.weight if each.positive else -each.weight for each in model.concepts)
            absent = 0 if boosting.one_sided else -weights * math.log(n + 1)
            parts.append(over_concepts("votes", sql(votes, self._concepts.weight, presence), absent))
        most = 2 * abs(boosting.prior) + math.log(n + 1) * sum(each.weight for each in model.concepts)
        return self._logistic(steps.add(self._totals, f"log_odds {suffix}", chained(exp.Add, parts)), most)


class _Concepts:
    """The steps from the rows to each concept's presence in each case.

    The centres and scales are a table with a row for each concept, since engines take minutes to plan an
    expression for each. The CASEs keep clear of underflow, on which PostgreSQL raises an error.
    """

    def __init__(self, models: Sequence[ConceptModel], steps: Steps) -> None:
        self._steps, self._sql, self._literal = steps, steps.dialect.sql, steps.dialect.literal
        self._all = [concept for model in models for concept in model.concepts]
        self._table = steps.step("concepts")
        self.rows = rows = steps.history(
            steps.inputs.table_of(self._all[0].summary.condition) if steps.inputs.plan else ROWS
        )
        self._number = self._constant("concept", list(range(1, len(self._all) + 1)))
        self.member = self._constant("member", [n for n, model in enumerate(models) for _ in model.concepts])
        weights = [float(each.weight if each.positive else -each.weight) for each in self._all]
        self.weight = self._constant("weight", weights)
        kept = [*rows.grouped.kept, *map(steps.dialect.text, (self._number, self.member, self.weight))]
        distances, self._presences = steps.step("distances", *kept), steps.step("presences", *kept)
        distances.source = f"{rows.step.name} CROSS JOIN {self._table.name}"
        distances.materialized, self._presences.group_by = True, kept
        distance = chained(exp.Add, list(self._terms()) or [self._literal(0)])
        self._distance = steps.add(distances, "distance", distance)
        rows.row_steps += [self._table, distances, self._presences]
        rows.windows.append(None)

    def presence(self, model: ConceptModel) -> Sql:
        if model.combine == "most-likely-cause":
            least = self._steps.add(self._presences, "least_distance", self._sql("MIN({0})", self._distance))
            return self._sql("CASE WHEN {0} > 700 THEN 0.0 ELSE EXP(-{0}) END", least)
        total = "SUM(CASE WHEN {0} > 40 THEN 0 WHEN {0} < 1e-15 THEN -40 ELSE LN(1 - EXP(-{0})) END)"
        log_absence = self._steps.add(self._presences, "log_absence", self._sql(total, self._distance))
        return self._sql("CASE WHEN {0} < -40 THEN 1.0 ELSE 1 - EXP({0}) END", log_absence)

    def _constant(self, name: str, values: Sequence[float]) -> Sql:
        self._table.values[name := self._steps.names.new(name)] = values
        return self._steps.dialect.column(name)

    def _terms(self) -> Iterator[Sql]:
        sql, literal = self._sql, self._literal
        # For each term, its axis in each concept.
        shared: dict[tuple[str, float, tuple[float, ...], int], dict[int, NumericAxis]] = {}
        costs = []
        for place, concept in enumerate(self._all):
            for axis in concept.axes:
                if isinstance(axis, NumericAxis) and abs(axis.scale) > 1e-100:
                    terms = (
                        shared.setdefault((axis.column, axis.fill, axis.special, n), {}) for n in count()
                    )
                    next(term for term in terms if place not in term)[place] = axis
            if own := [self._cost(axis) for axis in concept.axes if not isinstance(axis, NumericAxis)]:
                costs.append(exp.If(this=literal(place + 1), true=chained(exp.Add, own)))
        for (name, fill, special, _), axes in shared.items():
            listed = [axes.get(place, NumericAxis(name, 0, 0, fill)) for place in range(len(self._all))]
            scale = self._constant(f"scale {name}", [float(axis.scale) for axis in listed])
            centre = self._constant(f"centre {name}", [float(axis.centre) for axis in listed])
            value = self._steps.column(name)
            for code in special:
                value = sql("NULLIF({0}, {1})", value, literal(code))
            yield sql("POWER({0} * (COALESCE({1}, {2}) - {3}), 2)", scale, value, literal(fill), centre)
        if costs:
            yield sql("CAST({0} AS DOUBLE)", exp.Case(this=self._number, ifs=costs, default=literal(0)))
        for is_row in self.rows.is_real() + self.rows.is_visible():  # all else is far from every concept
            yield sql("CASE WHEN {0} THEN 0 ELSE 1000 END", is_row)

    def _cost(self, axis: NominalAxis) -> Sql:
        value, literal = self._steps.column(axis.column), self._literal
        tests = [(self._sql("{0} IS NULL", value), axis.missing)]
        tests += [(self._sql("{0} = {1}", value, literal(category)), cost) for category, cost in axis.costs]
        choices = [exp.If(this=test, true=literal(cost)) for test, cost in tests]
        return exp.Case(ifs=choices, default=literal(axis.other))


def _header(steps: Steps, notices: list[str]) -> Iterator[str]:
    """Yield the lines of the comment that says what the query expects."""
    inputs, tables, dialect = steps.inputs, steps.tables, steps.dialect
    each = f"row of the table {dialect.table(tables.cases or tables.rows)}"
    each = dialect.name(inputs.bag) if inputs.bag and not tables.cases else each
    yield visible(f"A g3p model for {dialect.title}, with a result for each {each}. It expects:")
    for table, columns in steps.expected().items():
        listed = ", ".join(f"{dialect.name(name)} {kind}".rstrip() for name, kind in columns.items())
        yield from _wrapped(f"{table} ({listed})", "  ")
    keys = " or ".join(dialect.name(name) for name in (inputs.bag, inputs.as_of_column) if name)
    sentences = [f"A missing value is NULL{f', and no {keys} is missing' * bool(keys)}."]
    if inputs.plan:
        sentences.append("The keys of a join are integers on both sides, or text on both.")
    elif tables.cases and steps.reads_rows:
        sentences.append("The ids are integers in both tables, or text in both.")
    if "number" in map(steps.kind, inputs.columns.values()):
        sentences.append("Numbers may also be integers or DECIMAL, but 32-bit floats need --float32.")
    yield from _wrapped(" ".join(sentences + notices))


def _wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(
        visible(text), _WIDTH, initial_indent=indent, subsequent_indent=2 * indent, break_long_words=False
    )


def _notices(steps: Steps) -> Iterator[str]:
    if written := [repr(name) for name, column in steps.inputs.columns.items() if _was_interpreted(column)]:
        yield (
            f"Training had to interpret the text in {', '.join(written)}, which the query does not do. "
            "Load the typed tables that `g3p convert --like MODEL` writes."
        )
    if lengths := [repr(name) for name, column in steps.inputs.columns.items() if column.spelling.duration]:
        yield (
            f"The query takes the durations in {', '.join(lengths)} as numbers, as training did. "
            "Load the typed tables that `g3p convert --like MODEL` writes."
        )
    if any(history.row_number for history in steps.histories.values()):
        yield (
            f"The model depends on the order of the rows{' of one time' * bool(steps.inputs.time)}, and "
            "the query takes them as they are stored. If a column holds their order, name it with --order."
        )


def _was_interpreted(column: Column) -> bool:
    return not (column.spelling.plain and column.clock.iso) or bool(column.spelling.unit)


def _written(steps: list[Step], dialect: Dialect) -> str:
    """Return the query. The last step is its result."""
    parts, before = [], ""
    for step in steps[:-1]:
        head = step.name + f" ({', '.join(map(dialect.name, step.values))})" * bool(step.values)
        head += " AS MATERIALIZED (" if step.materialized and dialect.has_materialized else " AS ("
        lines = _values(step, dialect) if step.values else _select(step, before, dialect)
        parts.append("\n  ".join([head, *lines]) + "\n)")
        before = step.name
    return "\n".join(["WITH " + ",\n".join(parts), *_select(steps[-1], before, dialect), ""])


def _select(step: Step, before: str, dialect: Dialect) -> Iterator[str]:
    """Yield the lines of a SELECT. Unless it is short, each column that it computes gets a line."""
    kept, items = list(step.kept), list[tuple[str, str]]()
    for name, value in step.columns.items():
        text, alias = dialect.text(value), dialect.name(name)
        if len(text) > 2 * _WIDTH and isinstance(value, exp.Add | exp.Connector):
            sign = "+" if isinstance(value, exp.Add) else value.key.upper()
            text = f"\n      {sign} ".join(map(dialect.text, value.flatten(unnest=False)))
        plain = isinstance(value, exp.Column)
        text += "" if plain and dialect.text(value.this) == alias else f" AS {alias}"
        if plain and not items:
            kept.append(text)
        else:
            items.append((text, visible(step.comments.get(name, ""))))
    whole = ", ".join([*kept, *(text for text, _ in items)])
    if not items or (len(whole) <= _WIDTH and not any(step.comments.values())):
        yield f"SELECT {whole}"
    else:
        yield " ".join(["SELECT", *(f"{each}," for each in kept)])
        for place, (text, comment) in enumerate(items, 1):
            line = f"  {text}{',' * (place < len(items))}"
            if comment and len(line) > _WIDTH:
                yield from (f"  -- {comment}", line)
            else:
                yield line + f"  -- {comment}" * bool(comment)
    if source := before if step.source is None else step.source:
        yield f"FROM {source}"
    if step.group_by:
        yield f"GROUP BY {', '.join(step.group_by)}"


def _values(step: Step, dialect: Dialect) -> Iterator[str]:
    """Yield the lines of a table of constants. The casts in its first row make the columns doubles."""
    first, *rest = zip(*step.values.values(), strict=True)
    double = dialect.types["number"]
    casts = (f"CAST({dialect.number(n)} AS {double})" if isinstance(n, float) else str(n) for n in first)
    rows = [", ".join(casts), *(", ".join(map(dialect.number, row)) for row in rest)]
    if dialect.has_values:
        yield "VALUES " + ",\n    ".join(f"({row})" for row in rows)
    else:
        yield "\n  UNION ALL ".join(f"SELECT {row}" for row in rows)
