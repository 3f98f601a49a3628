"""A model as one SELECT over typed tables: its variables, then the points, the total and the prediction."""

import math
import textwrap
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, assert_never

from sqlglot import exp

from g3p.data.columns import Column
from g3p.errors import G3PError, G3PWarning, suggestion
from g3p.export.dialects import DIALECTS, case, chained
from g3p.export.inputs import Inputs
from g3p.export.query import WIDTH, Query, Step, Tables
from g3p.export.variables import Variables
from g3p.models.card_model import AnyCard, NumericCardModel, ScorecardModel
from g3p.models.concept_model import ConceptModel, NumericAxis
from g3p.models.model import Member, Model, OneVsRestModel, RuleModel, members_of
from g3p.models.reasons import NO_VARIABLES, card_of, check_count, costs, wording
from g3p.models.variables import Variable
from g3p.records import replace
from g3p.rules.printing import visible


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
    # A model without time also runs on SQLite by default, so only one with time gets PostgreSQL's own forms.
    engine = replace(DIALECTS[name], portable=name == "default" and not inputs.time)
    rows = "data" if table is None else table
    cases = "cases" if bag_table is None and inputs.bag_table else bag_table
    if inputs.database and table is not None:
        raise G3PError("The model is of a database, whose tables keep the schema's names. Leave out --table.")
    if _scores_single_rows(model, inputs, table, bag_table):
        cases, inputs.features, inputs.bag_table = cases or rows, set(inputs.columns), True
    elif inputs.bag is None and (cases or inputs.time):
        raise G3PError("The query needs the column of ids, to find each case's rows. Name it with --bag.")
    if inputs.bag is None and not engine.keeps_order:
        raise G3PError(f"{engine.title} keeps no order of rows to number them by. Name an id with --bag.")
    tables = Tables(rows, cases, order, frozenset([float32] if isinstance(float32, str) else float32))
    _check_columns(model, inputs, tables, name)

    scorer = _Scorer(query := Query(inputs, tables, engine))
    columns = scorer.columns(model)
    result = columns if scores else {"prediction": columns["prediction"]}
    text = scorer.written(result | (scorer.reasons(card_of(model), reasons) if reasons else {}))
    if name == "spark" and "${" in text:
        raise G3PError("Spark would take the ${ in one of the model's names or values for a variable.")
    for notice in (notices := list(_notices(query))):
        warnings.warn(notice, G3PWarning, stacklevel=4)
    return "".join(f"-- {line}\n" for line in _header(query, notices)) + text


def _scores_single_rows(model: Model, inputs: Inputs, table: str | None, bag_table: str | None) -> bool:
    """Return whether the model is of a plain table, whose rows are known to be the cases."""
    members, aggregated = members_of(model), any(rule.condition.aggregated for rule in model.rules)
    if aggregated or isinstance(members[0], ConceptModel) or inputs.time or not model.tabular:
        return False
    if bag_table is not None or inputs.bag_table:
        return table is None and not inputs.bag_table
    banded = any(not each.is_rule for card in members for each in getattr(card, "variables", ()))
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

    def __init__(self, query: Query) -> None:
        self._query, self._variables, self._dialect = query, Variables(query), query.dialect
        self._sql, self._literal = query.dialect.sql, query.dialect.literal
        names = ("points", "totals", "estimates", "costs", "ranks")
        self._steps = [query.step(name, "*", later=True) for name in names]
        self._points, self._totals, self._estimates, self._costs, self._ranks = self._steps
        self._costs.materialized = True  # or an engine would copy each cost into every rank
        self._constants: list[str] = []  # the steps that list concepts

    def written(self, result: dict[str, str]) -> str:
        """Return the query that gives these columns."""
        query, dialect, parts, before = self._query, self._dialect, self._constants, ""
        for step in [*query.steps(), *(step for step in self._steps if step.columns)]:
            head = f"{step.name} AS {'MATERIALIZED ' * (step.materialized and dialect.has_materialized)}("
            parts, before = [*parts, "\n  ".join([head, *step.lines(before)])], step.name
        keys = {"bag": query.id, "as_of": query.as_of}.items()
        kept = [column if column == name else f"{column} AS {name}" for name, column in keys if column]
        last = Step("", str, kept, columns={dialect.name(name): sql for name, sql in result.items()})
        lines = ["WITH " + "\n), ".join(parts), ")", *last.lines(before)]
        if dialect.keeps_order and query.key in query.variables.kept:
            lines.append(f"ORDER BY {query.key if query.tables.cases else 'bag'}")
        return "\n".join([*lines, ""])

    def columns(self, model: Model) -> dict[str, str]:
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

    def _decision(self, model: Member, suffix: str) -> tuple[str, dict[str, str]]:
        """Return whether a case is positive, and its scores."""
        match model:
            case RuleModel(rule=rule):
                return self._variables.rule(f"rule {suffix}", rule.condition), {}
            case ScorecardModel():
                scores = {"total": (total := self._total(model, suffix))}
                if model.scale:
                    scores["score"] = "{1} + {2} * {0}".format(total, *map(self._literal, model.scale_terms))
                link = map(self._literal, (model.intercept, model.slope))
                most = sum(max(map(abs, each.points)) for each in model.variables) * model.slope
                log_odds = self._sql("{1} + {2} * CAST({0} AS DOUBLE)", total, *link)
                scores["probability"] = self._logistic(log_odds, most + abs(model.intercept))
                return f"{total} >= {model.cutoff}", scores
            case ConceptModel():
                probability = self._probability(model, suffix)
                return f"{probability} > 0.5", {"probability": probability}
            case _:
                assert_never(model)

    def _total(self, card: AnyCard, suffix: str, base: float = 0) -> str:
        parts = [self._literal(base)] if base or not card.variables else []
        for number, each in enumerate(card.variables, 1):
            points = self._variables.by_band(
                each, self._variables.column(each, f"rule {suffix} {number}"), each.points
            )
            parts.append(self._points.add(f"points {suffix} {number}", points))
        return self._totals.add(f"total {suffix}", chained("+", parts))

    def _number(self, card: NumericCardModel) -> dict[str, str]:
        def limited(number: str) -> str:
            text = "CASE WHEN {0} < {1} THEN {1} WHEN {0} > {2} THEN {2} ELSE {0} END"
            return text.format(number, *map(self._literal, card.limits)) if card.limits else number

        total = self._dialect.double(self._total(card, "", card.base))
        estimate = self._estimates.add("estimate", limited(self._dialect.rounded(total, card.decimals)))
        ends = zip(("low", "high"), map(self._literal, card.interval or ()), strict=False)
        return {"prediction": estimate} | {name: limited(f"{estimate} + {end}") for name, end in ends}

    def _many_classes(self, model: OneVsRestModel) -> dict[str, str]:
        decisions = [self._decision(each, str(each.classes[1])) for each in model.members]
        if model.default is not None:
            tests = [(positive, place) for place, (positive, _) in enumerate(decisions)]
            return {"prediction": self._choice(model, tests, model.classes.index(model.default))}
        claims = [
            self._estimates.add(f"claim {label}", scores["probability"])
            for label, (_, scores) in zip(model.classes, decisions, strict=True)
        ]
        beats = ([f"{claim} >= {later}" for later in claims[n + 1 :]] for n, claim in enumerate(claims[:-1]))
        tests = [(chained("AND", each), place) for place, each in enumerate(beats)]
        shares = [f"{claim} + 1e-300" for claim in claims]  # no class may claim the case at all
        return {"prediction": self._choice(model, tests, -1)} | {
            f"probability_{label}": f"({share}) / ({chained('+', shares)})"
            for label, share in zip(model.classes, shares, strict=True)
        }

    def _choice(self, model: Model, tests: Sequence[tuple[str, int]], otherwise: int) -> str:
        """Return the class of the first test that holds. The classes are given by their places."""
        worded = any(isinstance(label, str) for label in model.classes)
        labels = [self._literal(str(label) if worded else label) for label in model.classes]
        return case([(test, labels[place]) for test, place in tests], labels[otherwise])

    def _logistic(self, log_odds: str, most: float) -> str:
        """`most` bounds the log-odds. PostgreSQL raises an error where EXP overflows or underflows."""
        plain = self._sql("1 / (1 + EXP(-{0}))", log_odds)
        return plain if most < 700 else case([(f"{log_odds} < -700", "0"), (f"{log_odds} > 700", "1")], plain)

    def _probability(self, model: ConceptModel, suffix: str) -> str:
        """A case that has no rows has none of the concepts."""
        variables, boosting, double = self._query.variables, model.boosting, self._dialect.double
        if boosting is None:
            presence, _, aggregates = self._presences(model, suffix)
            found = aggregates.add(f"presence {suffix}", f"MAX({presence})")
            return variables.add(f"probability {suffix}", f"COALESCE({found}, 0)")
        parts, n = [double(self._literal(2 * boosting.prior))], boosting.n_bags
        if model.concepts:
            presence, weight, aggregates = self._presences(model, suffix)
            presence = f"((1 + {presence}) / 2)" if boosting.one_sided else presence
            vote = f"{weight} * LN(({n} * {presence} + 1) / ({n} * (1 - {presence}) + 1))"
            weights = sum(each.weight if each.positive else -each.weight for each in model.concepts)
            absent = self._literal(0 if boosting.one_sided else -weights * math.log(n + 1))
            parts.append(f"COALESCE({aggregates.add(f'votes {suffix}', f'SUM({vote})')}, {absent})")
        most = 2 * abs(boosting.prior) + math.log(n + 1) * sum(each.weight for each in model.concepts)
        return self._logistic(variables.add(f"log_odds {suffix}", " + ".join(parts)), most)

    def _presences(self, model: ConceptModel, suffix: str) -> tuple[str, str, Step]:
        """Return a concept's presence in a case, its weight, and the step that adds up a case's concepts.

        The centres and scales are a table with a row for each concept, since engines take minutes to plan an
        expression for each. The CASEs keep clear of underflow, on which PostgreSQL raises an error.
        """
        query, concepts, literal = self._query, model.concepts, self._literal
        rows = query.history(query.inputs.table_of(concepts[0].summary.condition))
        table, constants = query.step(f"concepts {suffix}"), dict[str, list[Any]]()

        def constant(name: str, values: Iterable[Any]) -> str:
            constants[name := table.new_name(name)] = list(values)
            return name

        number = constant("concept", range(1, len(concepts) + 1))
        weight = constant("weight", (float(each.weight) * (1 if each.positive else -1) for each in concepts))
        # Numeric axes share a term if they read one column in one way. A concept may have two such axes.
        shared, terms = defaultdict[Any, dict[int, NumericAxis]](dict), []
        for place, concept in enumerate(concepts):
            seen, own = Counter[Any](), []
            for axis in concept.axes:
                if not isinstance(axis, NumericAxis):
                    value = query.columns[axis.column]
                    tests = [(f"{value} = {literal(each)}", literal(cost)) for each, cost in axis.costs]
                    own.append(
                        case([(f"{value} IS NULL", literal(axis.missing)), *tests], literal(axis.other))
                    )
                elif abs(axis.scale) > 1e-100:
                    seen[key := (axis.column, axis.fill, axis.special)] += 1
                    shared[*key, seen[key]][place] = axis
            terms += [(f"{number} = {place + 1}", chained("+", own))] * bool(own)
        parts = [self._dialect.double(case(terms, "0") if terms else "0")] * bool(terms or not shared)
        for (name, fill, special, _), axes in shared.items():
            listed = [axes.get(place, NumericAxis(name, 0, 0, fill)) for place in range(len(concepts))]
            scale = constant(f"scale {name}", (float(axis.scale) for axis in listed))
            centre = constant(f"centre {name}", (float(axis.centre) for axis in listed))
            value = self._dialect.without(query.columns[name], special)
            parts.append(f"POWER({scale} * (COALESCE({value}, {literal(fill)}) - {centre}), 2)")
        self._constants.append(self._table_of_constants(table.name, constants))

        distances = query.step(f"distances {suffix}", query.key, number, weight)
        presences = query.step(f"presences {suffix}", *distances.kept)
        distances.source, distances.materialized = f"{rows.step.name} CROSS JOIN {table.name}", True
        distance, presences.grouped = distances.add("distance", chained("+", parts)), True
        if model.combine == "most-likely-cause":
            least = presences.add("least_distance", f"MIN({distance})")
            presence = f"CASE WHEN {least} > 700 THEN 0.0 ELSE EXP(-{least}) END"
        else:
            total = "SUM(CASE WHEN {0} > 40 THEN 0 WHEN {0} < 1e-15 THEN -40 ELSE LN(1 - EXP(-{0})) END)"
            absence = presences.add("log_absence", total.format(distance))
            presence = f"CASE WHEN {absence} < -40 THEN 1.0 ELSE 1 - EXP({absence}) END"
        aggregates = query.step(f"aggregates {suffix}", query.key)
        aggregates.grouped = True
        rows.branches.append([distances, presences, aggregates])
        return presence, weight, aggregates

    def _table_of_constants(self, name: str, columns: dict[str, list[Any]]) -> str:
        """The casts in its first row make the columns doubles."""
        first, *rest = (list(map(self._literal, row)) for row in zip(*columns.values(), strict=True))
        rows = [", ".join(row) for row in ([first[0], *map(self._dialect.double, first[1:])], *rest)]
        listed = "VALUES (" + "),\n    (".join(rows) + ")"
        selected = "SELECT " + "\n  UNION ALL SELECT ".join(rows)
        return f"{name} ({', '.join(columns)}) AS (\n  {listed if self._dialect.has_values else selected}"

    def reasons(self, card: AnyCard, count: int) -> dict[str, str]:
        """Return the columns of each case's top reasons, in the words of `predict`."""
        check_count(count)
        if not card.variables:
            return {f"reason_{n + 1}": "NULL" if n else self._literal(NO_VARIABLES) for n in range(count)}
        columns = {each: self._variables.column(each, "rule") for each in card.variables}
        lost = [
            self._costs.add(f"cost {n}", self._variables.by_band(each, columns[each], costs(each)))
            for n, each in enumerate(card.variables, 1)
        ]
        choices = defaultdict(list)
        for n, (variable, own) in enumerate(zip(card.variables, lost, strict=True)):
            # A tie goes to the earlier variable.
            ahead = [f"{other} >= {own}" for other in lost[:n]] + [
                f"{other} > {own}" for other in lost[n + 1 :]
            ]
            rank = self._ranks.add(
                f"rank {n + 1}", chained("+", ["1", *(case([(each, "1")], "0") for each in ahead)])
            )
            words = self._ranks.add(f"words {n + 1}", self._words(card, variable, columns[variable]))
            for place in range(1, count + 1):  # the first is given even if it costs nothing
                choices[f"reason_{place}"].append(
                    (f"{rank} = {place}" + f" AND {own} > 0" * (place > 1), words)
                )
        return {name: case(each) for name, each in choices.items()}

    def _words(self, card: AnyCard, variable: Variable, value: str) -> str:
        subject: Any = variable.subject
        by_band = partial(self._variables.by_band, variable, value)
        form, *_ = forms = [wording(card, variable, band) for band in range(len(variable.points))]
        if variable.is_rule:
            return by_band([each.before for each in forms])
        shown = self._sql("CAST({0} AS TEXT)", value)
        if subject.result(self._query.inputs.columns.__getitem__).kind == "number" and not variable.is_count:
            size, scale = f"ABS({self._dialect.double(value)} * {form.factor})", f"1e{form.decimals}"
            number = self._costs.add(
                f"shown {value}", f"SIGN({value}) * FLOOR({size} * {scale} + 0.5) / {scale}"
            )
            # Engines differ on whether a whole double ends in `.0`.
            whole = "WHEN {0} = FLOOR({0}) AND ABS({0}) < 1e15 THEN CAST(CAST({0} AS BIGINT) AS TEXT)"
            shown = self._sql(f"CASE {whole} ELSE CAST({{0}} AS TEXT) END", number)
        after = by_band([each.after or "" for each in forms])
        if form.after_one:
            after = case([(f"{shown} = '1'", by_band([each.after_one or "" for each in forms]))], after)
        start = exp.DPipe(this=exp.var(self._literal(form.before)), expression=exp.var(shown))
        said = self._sql(exp.DPipe(this=start, expression=exp.var(after)))
        missing = self._literal(wording(card, variable, variable.missing, missing=True).before)
        return said if variable.is_count else case([(f"{value} IS NULL", missing)], said)


def _header(query: Query, notices: list[str]) -> Iterator[str]:
    """Yield the lines of the comment that says what the query expects."""
    inputs, tables, dialect = query.inputs, query.tables, query.dialect
    each = f"row of the table {dialect.table(tables.cases or tables.rows)}"
    each = dialect.name(inputs.bag) if inputs.bag and not tables.cases else each
    yield visible(f"A g3p model for {dialect.title}, with a result for each {each}. It expects:")
    for table, columns in query.expected.items():
        keys_first = sorted(columns.items(), key=lambda pair: bool(pair[1]))
        listed = ", ".join(f"{name} {kind}".rstrip() for name, kind in keys_first)
        yield from _wrapped(f"{table} ({listed})", "  ")
    keys = " or ".join(dialect.name(name) for name in (inputs.bag, inputs.as_of_column) if name)
    sentences = [f"A missing value is NULL{f', and no {keys} is missing' * bool(keys)}."]
    if len(query.expected) > 1:
        sentences.append("The keys of a join are integers on both sides, or text on both.")
    if any(column.kind == "number" for column in inputs.columns.values()):
        sentences.append("Numbers may also be integers or DECIMAL, but 32-bit floats need --float32.")
    if any(history.numbered for history in query.histories.values()):
        sentences.append(
            f"Rows{' of one time' * bool(inputs.time)} count in the order in which they are stored."
        )
    yield from _wrapped(" ".join(sentences + notices))


def _wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(
        visible(text), WIDTH, initial_indent=indent, subsequent_indent=2 * indent, break_long_words=False
    )


def _notices(query: Query) -> Iterator[str]:
    if written := [repr(name) for name, column in query.inputs.columns.items() if _was_interpreted(column)]:
        yield (
            f"Training had to interpret the values in {', '.join(written)}, which the query does not do. "
            "Load the typed tables that `g3p convert --like MODEL` writes."
        )
    if query.takes_stored_order:
        yield "PostgreSQL moves rows that are updated. If a column orders those of one time, give --order."


def _was_interpreted(column: Column) -> bool:
    spelling = column.spelling
    return not (spelling.plain and column.clock.iso) or bool(spelling.unit) or spelling.duration
