"""A model as one SELECT over typed tables: its variables, then the points, the total and the prediction."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from sqlglot import exp

from g3p.errors import G3PError, suggestion, warn
from g3p.export.dialects import DIALECTS, case
from g3p.export.expressions import SqlTranslator
from g3p.export.inputs import Inputs, was_interpreted
from g3p.export.query import WIDTH, Query, Tables
from g3p.export.translator import chained
from g3p.models.card_model import AnyCard
from g3p.models.concept_model import ConceptModel
from g3p.models.model import Model, members_of
from g3p.models.reasons import NO_VARIABLES, card_of, costs, wording
from g3p.models.variables import Variable
from g3p.records import replace
from g3p.rules.printing import visible

_NEEDS_TYPES = (
    "Training had to interpret the values in {}. The query does not, and stops if they are still text. "
    "Load the typed tables that `g3p convert --like MODEL` writes."
)
_NUMBER_AS_TEXT = (  # engines differ on whether a whole double ends in `.0`
    "CASE WHEN {0} = FLOOR({0}) AND ABS({0}) < 1e15 THEN CAST(CAST({0} AS BIGINT) AS TEXT) "
    "ELSE CAST({0} AS TEXT) END"
)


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

    writer = SqlTranslator(query := Query(inputs, tables, engine))
    result = {name: sql for name, sql in writer.answers(model).items() if scores or name == "prediction"}
    text = query.written(result | (_reasons(writer, card_of(model, reasons), reasons) if reasons else {}))
    if name == "spark" and "${" in text:
        raise G3PError("Spark would take the ${ in one of the model's names or values for a variable.")
    if query.numbered and query.rows_may_move:
        warn("PostgreSQL moves rows that are updated. If a column orders those of one time, give --order.")
    notice = ""
    if written := [repr(name) for name, column in inputs.columns.items() if was_interpreted(column)]:
        warn(notice := _NEEDS_TYPES.format(", ".join(written)))
    return "".join(f"-- {line}\n" for line in _header(query, notice)) + text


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


def _reasons(writer: SqlTranslator, card: AnyCard, count: int) -> dict[str, str]:
    """Return the columns of each case's top reasons, in the words of `predict`."""
    if not card.variables:
        return {f"reason_{n + 1}": "NULL" if n else writer.literal(NO_VARIABLES) for n in range(count)}
    first, ranks, choices = writer.query.stages["costs"], writer.query.stages["ranks"], defaultdict(list)
    first.hint = "MATERIALIZED"  # or an engine would copy each cost into every rank
    values = [(each, writer.variable(each, "rule")) for each in card.variables]
    lost = [first.add(f"cost {value}", writer.by_band(each, value, costs(each))) for each, value in values]
    for n, ((variable, value), own) in enumerate(zip(values, lost, strict=True)):
        # A tie goes to the earlier variable.
        ahead = [f"{other} {'>=' if m < n else '>'} {own}" for m, other in enumerate(lost) if m != n]
        rank = ranks.add(f"rank {n + 1}", chained("+", ["1", *(case([(each, "1")], "0") for each in ahead)]))
        words = ranks.add(f"words {n + 1}", _words(writer, card, variable, value))
        for place in range(1, count + 1):  # the first is given even if it costs nothing
            choices[place].append((f"{rank} = {place}" + f" AND {own} > 0" * (place > 1), words))
    return {f"reason_{place}": case(each) for place, each in choices.items()}


def _words(writer: SqlTranslator, card: AnyCard, variable: Variable, value: str) -> str:
    subject: Any = variable.subject
    dialect, by_band = writer.query.dialect, partial(writer.by_band, variable, value)
    form, *_ = forms = [wording(card, variable, band) for band in range(len(variable.points))]
    if variable.is_rule:
        return by_band([each.before for each in forms])
    shown = dialect.sql("CAST({0} AS TEXT)", value)
    if subject.result(writer.inputs.columns.__getitem__).kind == "number" and not variable.is_count:
        size, scale = f"ABS({dialect.double(value)} * {form.factor})", f"1e{form.decimals}"
        rounded = f"SIGN({value}) * FLOOR({size} * {scale} + 0.5) / {scale}"
        shown = dialect.sql(_NUMBER_AS_TEXT, writer.query.stages["costs"].add(f"shown {value}", rounded))
    after = by_band([each.after or "" for each in forms])
    if form.after_one:
        after = case([(f"{shown} = '1'", by_band([each.after_one or "" for each in forms]))], after)
    start = exp.DPipe(this=exp.var(dialect.literal(form.before)), expression=exp.var(shown))
    said = dialect.sql(exp.DPipe(this=start, expression=exp.var(after)))
    missing = dialect.literal(wording(card, variable, variable.missing, missing=True).before)
    return said if variable.is_count else case([(f"{value} IS NULL", missing)], said)


def _header(query: Query, notice: str) -> Iterator[str]:
    """Yield the lines of the comment that says what the query expects."""
    inputs, tables, dialect = query.inputs, query.tables, query.dialect
    each = f"row of the table {dialect.table(tables.cases or tables.rows)}"
    each = dialect.name(inputs.bag) if inputs.bag and not tables.cases else each
    yield visible(f"A g3p model for {dialect.title}, with a result for each {each}. It expects:")
    for table, columns in query.expected.items():
        keys_first = sorted(columns.items(), key=lambda pair: bool(pair[1]))
        listed = ", ".join(f"{name} {kind}".rstrip() for name, kind in keys_first)
        yield from _wrapped(f"{table} ({listed})", "  ")
    sentences = ["A missing value is NULL."] + ["A case with no as-of gets no result."] * bool(query.as_of)
    if len(query.expected) > 1:
        sentences.append("The keys of a join are integers on both sides, or text on both.")
    if any(column.kind == "number" for column in inputs.columns.values()):
        sentences.append("Numbers may also be integers or DECIMAL, but 32-bit floats need --float32.")
    if query.numbered:
        rows = "Rows of one time" if inputs.time else "Rows"
        sentences.append(f"{rows} count in their stored order, unless the export is given --order.")
    yield from _wrapped(" ".join([*sentences, notice]))


def _wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(
        visible(text), WIDTH, initial_indent=indent, subsequent_indent=2 * indent, break_long_words=False
    )
