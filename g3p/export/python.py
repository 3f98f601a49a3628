"""A model as a Python module that needs only the standard library, with one function for each variable."""

import ast
import builtins
import inspect
import keyword
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import cache
from typing import Any, assert_never

from msgspec.structs import asdict

from g3p.data import dates, meaning, numerals
from g3p.data.columns import Column
from g3p.errors import G3PError
from g3p.export import runtime
from g3p.export.inputs import PARAMETER, Inputs, Names, band_tests, variable_name
from g3p.models.card_model import CardModel, NumericCardModel, ScorecardModel
from g3p.models.concept_model import Concept, ConceptModel, NumericAxis
from g3p.models.model import Member, Model, OneVsRestModel, RuleModel
from g3p.models.variables import Variable
from g3p.records import replace
from g3p.rules.conditions import (
    And,
    Between,
    Compare,
    Condition,
    Contains,
    Followed,
    In,
    IsMissing,
    Near,
    NumericTerm,
    Or,
    Quantified,
    explicit,
    folded,
)
from g3p.rules.printing import number_text as number
from g3p.rules.printing import span_text, value_text, visible
from g3p.rules.values import Aggregate, Call, Constant, Field, Value
from g3p.rules.windows import BY_ROWS, SECONDS, Span, unit_ticks

_OF_A_BAG = "predict(rows) takes one bag, as a list with a dict for each row, and returns its label."
_OF_A_CASE = """predict(rows, case) takes one id's rows, as dicts, and the case's row of the bag table.
predict_all(rows, cases) takes both whole tables, and returns a label for each case."""
_OF_A_DATABASE = """predict(tables, case) takes a dict of tables, each a list of dicts, and one of the cases.
predict_all(tables, cases) indexes the tables once, and returns a label for each case."""
_OF_TIME = (
    "No row from the as-of onwards is used. `as_of=` gives that time, or overrides the one in the data."
)
_AXES = """# numeric: the column, its centre, its scale, and what stands in for a missing value
# categorical: the column, and the costs of its categories, of any other, and of a missing value"""
_DIVIDER = "# The model ends here. The rest reads the input as g3p does, and holds what the model calls."


def to_python(model: Model, inputs: Inputs) -> str:
    if inputs.as_of_time == PARAMETER:
        raise G3PError("A Python module takes its as-of as the argument `as_of`. Leave out --as-of.")
    writer = _Writer(inputs)
    parts = [f"CLASSES = {list(model.classes)!r}"] * bool(model.classes)
    parts += [*writer.public(model), *writer.scores, *writer.variables, _DIVIDER, *writer.functions]
    imports, helpers = _needed("\n".join([*parts, schema := _schema(inputs, writer.tables)]))
    usage = [
        _OF_A_DATABASE if inputs.plan else _OF_A_CASE if inputs.bag_table else _OF_A_BAG,
        *[_OF_TIME] * inputs.has_as_of,
    ]
    head = "\n".join(['"""A model exported by g3p.\n', *usage, 'A missing value is None.\n"""\n', *imports])
    return "\n\n\n".join([head, *parts, *helpers, schema]) + "\n"


class _Writer:
    """A missing number is NaN, which fails every inequality. Any other missing value is None."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        helpers = (name for statement, _ in _statements() for name in _defined(statement))
        self._names = Names(
            [*keyword.kwlist, *dir(builtins), *helpers, "predict", "predict_all", "probability"]
        )
        self.scores: list[str] = []
        self.variables: list[str] = []
        self.functions: list[str] = []  # those of the rule language that the model calls
        self._defined: dict[Any, str] = {}  # the names of both
        self.tables: dict[str, None] = {}  # of a database, those whose rows are used
        self._banded: Value | None = None  # the value whose bands are being written
        self._source = "tables" if inputs.plan else "rows"

    def public(self, model: Model) -> Iterator[str]:
        match model:
            case RuleModel() | ScorecardModel() | ConceptModel():
                positive, probability = self._member(model, "")
                yield self._public("predict", f"return CLASSES[1] if {positive} else CLASSES[0]")
                if probability:
                    about = '"""Return the probability of CLASSES[1]."""'
                    yield self._public("probability", f"return {probability}", about=[about])
            case NumericCardModel():
                total = f"round({float(model.base)} + {self._total(model, '')}, {model.decimals}) + 0.0"
                limited = "min(max({}, {}), {})".format(total, *model.limits) if model.limits else total
                yield self._public("predict", f"return {limited}")
            case OneVsRestModel():
                yield self._public("predict", *self._many_classes(model))
            case _:
                assert_never(model)
        if self._inputs.bag_table:
            given, default = (", as_of", "=None") if self._inputs.time else ("", "")
            pairs = f"rows_of_cases(rows, cases, {self._inputs.bag!r})"
            each = f"return [predict(rows, case{given}) for rows, case in {pairs}]"
            joined = "tables = Database(tables)", f"return [predict(tables, case{given}) for case in cases]"
            lines = joined if self._inputs.plan else [each]
            yield _function(f"predict_all({self._source}, cases{given}{default})", *lines)

    def _public(self, name: str, *lines: str, about: Any = ()) -> str:
        case, timed = self._inputs.bag_table, self._inputs.time is not None
        reader = "read_case" if self._inputs.plan else "read_bag"
        given = f"{self._source}, {'case' if case else None}, {'as_of' if timed else None}, SCHEMA"
        head = f"{name}({self._source}{', case' * case}{', as_of=None' * timed})"
        return _function(head, *about, f"bag = {reader}({given})", *lines)

    def _bag_of(self, node: Any) -> str:
        """Return the code for the case with the rows of a node's table."""
        if not self._inputs.plan:
            return "bag"
        self.tables[table := self._inputs.table_of(node)] = None
        return f"bag.tables[{table!r}]"

    def _on(self, node: Any) -> list[str]:
        return [f"bag = {self._bag_of(node)}"] if self._inputs.plan else []

    def _score(self, name: str, *lines: str) -> str:
        self.scores.append(_function(call := f"{self._names.new(name)}(bag)", *lines))
        return call

    def _many_classes(self, model: OneVsRestModel) -> Iterator[str]:
        decisions = [self._member(member, str(member.classes[1])) for member in model.members]
        if model.default is None:
            yield f"claims = [{', '.join(probability for _, probability in decisions)}]"
            yield "return CLASSES[claims.index(max(claims))]"
        else:
            yield from (f"if {test}:\n        return CLASSES[{n}]" for n, (test, _) in enumerate(decisions))
            yield f"return {model.default!r}"

    def _member(self, model: Member, suffix: str) -> tuple[str, str]:
        """Return the code for whether a bag is positive, and for any probability of that."""
        match model:
            case RuleModel(rule=rule):
                return self._score(f"rule {suffix}", f"# {rule}", f"return {self._holds(rule.condition)}"), ""
            case ScorecardModel():
                total = self._total(model, suffix)
                log_odds = f"{number(model.intercept)} + {number(model.slope)} * {total}"
                return f"{total} >= {model.cutoff}", f"logistic({log_odds})"
            case ConceptModel():
                probability = self._votes(model, suffix)
                return f"{probability} > 0.5", probability
            case _:
                assert_never(model)

    def _total(self, card: CardModel, suffix: str) -> str:
        place = len(self.scores)
        parts = [f"    {self._points(each, f'{suffix} {n}')}," for n, each in enumerate(card.variables, 1)]
        call = self._score(f"total {suffix}", "return sum([", *parts, "])")
        self.scores.insert(place, self.scores.pop())  # the whole is read before its parts
        return call

    def _points(self, variable: Variable, suffix: str) -> str:
        subject: Any = variable.subject
        (tests, other), lines = band_tests(variable), [f"# {variable.name}"]
        if not variable.is_rule:
            of_row = not subject.aggregated and not self._inputs.features.issuperset(subject.columns)
            lines += ["row = only_row(bag)"] * of_row + [f"value = {self._value(subject, of_row)}"]
            self._banded = subject
        for test, band in tests:
            holds = self._holds(test) if variable.is_rule else self._condition(test, False)
            lines += [f"if {holds}:", f"    return {variable.points[band]}"]
        self._banded = None
        return self._score(f"points {suffix}", *lines, f"return {variable.points[other]}")

    def _votes(self, model: ConceptModel, suffix: str) -> str:
        table, presence = self._names.new(f"concepts {suffix}").upper(), model.combine.replace("-", "_")
        lines = [f"return {presence}(bag, {table}[0])"]
        if boosting := model.boosting:
            presence = ("(1 + {}) / 2" if boosting.one_sided else "{}").format(f"{presence}(bag, concept)")
            votes = f'concept["weight"] * vote({presence}, {boosting.n_bags}) for concept in {table}'
            lines = [f"votes = [{votes}]", f"return logistic({number(2 * boosting.prior)} + sum(votes))"]
        lines[:0] = self._on(model.concepts[0].summary.condition) if model.concepts else []
        call, concepts = self._score(f"presence {suffix}", *lines), map(_concept, model.concepts)
        self.scores.append(
            "\n    ".join([f"{_AXES}\n{table} = [", *(line for each in concepts for line in each)]) + "\n]"
        )
        return call

    def _holds(self, condition: Condition) -> str:
        return self._condition(explicit(condition, self._inputs.features), False)

    def _condition(self, condition: Condition, per_row: bool) -> str:
        match condition:
            case And(operands) | Or(operands):
                texts = ((self._condition(each, per_row), isinstance(each, And | Or)) for each in operands)
                word = " and " if isinstance(condition, And) else " or "
                return word.join(f"({text})" if enclose else text for text, enclose in texts)
            case Followed():
                raise AssertionError("FOLLOWED BY stands straight after a quantifier.")
            case Quantified():
                return self._quantified(condition)
            case Compare(value, "!=", str(category)):
                return f"{self._value(value, per_row)} not in {(category, None)}"
            case Compare(value, "!=", constant):
                return f"abs({self._value(value, per_row)} - {constant!r}) > 0"
            case Compare(value, operator, constant):
                text = repr(constant) if isinstance(constant, str) else number(constant)
                return f"{self._value(value, per_row)} {'==' if operator == '=' else operator} {text}"
            case Between(value, low, high):
                return f"{number(low)} <= {self._value(value, per_row)} <= {number(high)}"
            case In(value, categories):
                return f"{self._value(value, per_row)} in {categories!r}"
            case IsMissing(value):
                return f"is_missing({self._value(value, per_row)})"
            case Contains(value, text):
                return f"{folded(text)!r} in ({self._value(value, per_row)} or '').encode().lower()"
            case Near(terms):
                return " + ".join(self._term(term, per_row) for term in terms) + " <= 1"
            case _:
                assert_never(condition)

    def _term(self, term: Any, per_row: bool) -> str:
        value = self._value(Field(term.column), per_row)
        if isinstance(term, NumericTerm):
            return f"square(({value} - {number(term.centre)}) / {number(term.width)})"
        return f"penalty({value}, {term.category!r}, {number(term.penalty)})"

    def _quantified(self, clause: Quantified) -> str:
        counted = Aggregate("count", None, clause.condition, clause.window, clause.table)
        if clause.within:
            text = f"The greatest {value_text(counted)} within {span_text(clause.within)}"
            burst = (
                f"longest_burst({self._rows(counted.where, counted.window)}, {self._length(clause.within)})"
            )
        matches = (
            self._variable(clause, text, *self._on(clause), f"return {burst}")
            if clause.within
            else self._value(counted, False)
        )
        if clause.kind not in ("every", "percent"):
            return f"{matches} {'<=' if clause.forbids else '>='} {int(clause.amount or not clause.forbids)}"
        rows = self._value(replace(counted, where=None), False)
        if clause.amount is None:
            return f"{matches} == {rows}"
        return f"{matches} >= max({number(clause.amount)} * {rows} / 100, 1)"

    def _value(self, value: Value, per_row: bool) -> str:
        match value:
            case self._banded:
                return "value"
            case Constant(constant):
                return number(constant)
            case Field(name):
                return f"{'bag.features' if name in self._inputs.features else 'row'}[{name!r}]"
            case Call():
                call = self._call(value, per_row)
                return call if per_row else self._variable(value, value_text(value), f"return {call}")
            case Aggregate():
                return self._variable(value, value_text(value), *self._on(value), *self._aggregate(value))
            case _:
                assert_never(value)

    def _variable(self, node: Any, text: str, *lines: str) -> str:
        if node not in self._defined:
            self._defined[node] = name = self._names.new(variable_name(node))
            self.variables.append(_function(f"{name}(bag)", f"# {text}", *lines))
        return f"{self._defined[node]}(bag)"

    def _call(self, call: Call, per_row: bool) -> str:
        record = call.record
        given = dict(zip("xyz", (self._value(each, per_row) for each in call.arguments), strict=False))
        if record.from_as_of:  # without an as-of, time runs to the last row of the argument's table
            own = per_row or self._inputs.has_as_of
            given["as_of"] = f"{'bag' if own else self._bag_of(call.arguments[0])}.as_of"
        missing = " or ".join(f"is_missing({name})" for name in given)
        given |= {"unit": self._unit(call)} if "{unit}" in record.python else {}
        if record.name not in self._defined:
            self._defined[record.name] = name = self._names.new(record.name + " of" * ("OF" in record.words))
            result = record.python.format(*"xyz", as_of="as_of", unit="unit")
            lines = f"if {missing}:", "    return math.nan", f"return {result}"
            self.functions.append(_function(f"{name}({', '.join(given)})", *lines))
        return f"{self._defined[record.name]}({', '.join(given.values())})"

    def _aggregate(self, node: Aggregate) -> list[str]:
        record, rows = node.record, self._rows(None, node.window)
        if record.takes == "rows":
            values = self._rows(node.where, node.window)
        else:
            value = "row.time" if node.value is None else self._value(node.value, True)
            where = f" if {self._condition(node.where, True)}" if node.where else ""
            values = f"present({value} for row in {rows}{where})"
        if record.python == "len(values)":
            return [f"return len({values})"]
        is_number = node.result(self._inputs.columns.__getitem__).kind == "number"
        empty = number(node.empty) if not math.isnan(node.empty) else "math.nan" if is_number else "None"
        result = record.python.format(unit=self._unit(node) if "{unit}" in record.python else "")
        lines = [f"rows = {rows}", "if not rows:", "    return math.nan"] if record.needs_rows else []
        return [*lines, f"values = {values}", "if not values:", f"    return {empty}", f"return {result}"]

    def _rows(self, condition: Condition | None, window: Span | None) -> str:
        """Return the code for a list of the rows that count."""
        rows = "bag.rows"
        if window is not None:
            by_rows = window.unit == BY_ROWS
            rows = f"bag.rows[-{int(window.length)}:]" if by_rows else f"recent(bag, {self._length(window)})"
        if isinstance(condition, Followed):
            first, then = (self._rows(part, window) for part in condition.parts)
            within = f", {self._length(condition.within)}" if condition.within else ""
            return f"followed(bag.rows, {first}, {then}{within})"
        return rows if condition is None else f"[row for row in {rows} if {self._condition(condition, True)}]"

    def _unit(self, node: Call | Aggregate) -> str:
        return self._ticks(unit_ticks(node.unit, self._inputs.clock))

    def _length(self, span: Span) -> str:
        return self._ticks(Fraction(span.on(self._inputs.clock)))

    def _ticks(self, ticks: Fraction) -> str:
        length = ticks / self._inputs.clock.per_unit
        if not self._inputs.clock.dated:
            return str(length) if length.denominator == 1 else repr(length)
        unit = next((each for each in ("days", "hours", "minutes") if not length % SECONDS[each]), "seconds")
        return f"timedelta({unit}={number(float(length / SECONDS[unit]))})"


def _function(head: str, *lines: str) -> str:
    return "\n    ".join([f"def {head}:", *lines])


def _concept(concept: Concept) -> Iterator[str]:
    axes: dict[str, list[Any]] = {"numeric": [], "categorical": []}
    for axis in concept.axes:
        if isinstance(axis, NumericAxis):
            axes["numeric"].append(
                (axis.column, *map(float, (axis.centre, axis.scale, axis.fill)), axis.special)
            )
        else:
            costs = {category: float(cost) for category, cost in axis.costs}
            axes["categorical"].append((axis.column, costs, float(axis.other), float(axis.missing)))
    yield f"{{  # roughly: {visible(str(concept.summary))}"
    yield f'    "weight": {number(concept.weight if concept.positive else -concept.weight)},'
    for kind, listed in axes.items():
        yield from (f'    "{kind}": [', *(f"        {axis!r}," for axis in listed), "    ],")
    yield "},"


def _schema(inputs: Inputs, tables: Iterable[str]) -> str:
    """Return the code for what `read_bag` or `read_case` needs to know of the columns."""
    of_rows = [name for name in inputs.columns if name not in inputs.features]
    schema: dict[str, Any] = {
        "rows": of_rows,
        "features": [name for name in inputs.columns if name in inputs.features],
        "time": inputs.time and inputs.time.name,
        "needs as-of": inputs.has_as_of,
        "as-of column": inputs.as_of_column,
        "as-of time": inputs.as_of_time,
    }
    readers = {name: _reader(column) for name, column in inputs.columns.items()}
    for column in (each for each in inputs.columns.values() if each.source != each.name):
        readers[column.name][1]["source"] = column.source
    if plan := inputs.plan:
        schema["rows"] = {
            table: [name for name in of_rows if inputs.columns[name].table == table] for table in tables
        }
        used = [*schema["features"], *(name for names in schema["rows"].values() for name in names)]
        schema["sources"] = {
            each.name: plan.source(each.source)
            for each in map(inputs.columns.__getitem__, used)
            if each.kind != "time"
        }
        ends = [*tables, *(join for join, _ in schema["sources"].values())]
        ends += [join.name for table in tables for join in plan.timed(table)]
        needed = [join for end in ends for join in plan.path(end)]
        joins = {join.name: join for join in sorted(needed, key=lambda j: (len(plan.path(j.name)), j.many))}
        schema["joins"] = {name: asdict(join) | {"rows of": plan.grain(name)} for name, join in joins.items()}
        readers = {name: readers[name] for name in [*used, *filter(None, [schema["time"]])]}
        times = (f"{name}.{join.time}" for name, join in joins.items() if join.time)
        readers = dict.fromkeys(times, readers[schema["time"]]) | readers
    schema["columns"] = {
        name: _Code(f"({reader}, {spelling})") for name, (reader, spelling) in readers.items()
    }
    lines = []
    for key, value in schema.items():
        entries = (
            [f"    {name!r}: {each!r}," for name, each in value.items()] if isinstance(value, dict) else None
        )
        lines += [f"{key!r}: {value!r},"] if entries is None else [f"{key!r}: {{", *entries, "},"]
    return "\n    ".join(["SCHEMA = {", *lines]) + "\n}"


class _Code(str):
    __repr__ = str.__str__


def _reader(column: Column) -> tuple[str, dict[str, Any]]:
    """Return the name of the function that reads a column, and what that needs to know."""
    spelling, clock = column.spelling.description, column.clock
    if column.categories is not None:
        return "as_category", {key: spelling[key] for key in ("missing", "levels", "aliases", "numerals")}
    numbers = {key: spelling[key] for key in ("missing", "missing numbers", "decimal", "unit")}
    if column.kind == "number":
        numbers |= {"float32": True} if column.spelling.float32 else {}
        return "as_mixed" if column.mixed else "as_number", numbers
    if clock.dated:
        century = {"last year": column.spelling.last_year}
        about = {name: getattr(clock, name) for name in ("order", "precision", "zone", "zoned")}
        return "as_date", {
            "missing": spelling["missing"],
            "orders rows": column.kind == "time",
        } | about | century
    return "as_plain_time", numbers | {
        "ticks per unit": clock.per_unit,
        "seconds per unit": SECONDS.get(clock.unit, 1),
    }


def _needed(code: str) -> tuple[list[str], list[str]]:
    """Return the imports and the definitions that some code needs, directly or not."""
    wanted, needed = _names(ast.parse(code), ast.Load), list[tuple[ast.stmt, str]]()
    while len(more := [each for each in _statements() if _defined(each[0]) & wanted]) > len(needed):
        needed = more
        wanted |= {name for statement, _ in needed for name in _names(statement, ast.Load)}
    modules = defaultdict[str, set[str]](set)
    for statement, _ in needed:
        if isinstance(statement, ast.ImportFrom):
            modules[str(statement.module)] |= _defined(statement) & wanted
    imports = sorted({ast.unparse(each) for each, _ in needed if isinstance(each, ast.Import)})
    imports += [
        f"from {module} import {', '.join(sorted(names))}" for module, names in sorted(modules.items())
    ]
    return imports, [text for each, text in needed if not isinstance(each, ast.Import | ast.ImportFrom)]


@cache
def _statements() -> list[tuple[ast.stmt, str]]:
    """Return what can be copied into an export: each top-level statement, with its source."""
    found = []
    for source in map(inspect.getsource, (runtime, numerals, dates, meaning)):
        lines = source.splitlines()
        for statement in ast.parse(source).body:
            if not (isinstance(statement, ast.ImportFrom) and str(statement.module).startswith("g3p")):
                first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())])
                found.append((statement, "\n".join(lines[first - 1 : statement.end_lineno])))
    return found


@cache
def _defined(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {alias.name for alias in statement.names}
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    return _names(statement, ast.Store)


def _names(code: ast.AST, context: type) -> set[str]:
    return {
        node.id for node in ast.walk(code) if isinstance(node, ast.Name) and isinstance(node.ctx, context)
    }
