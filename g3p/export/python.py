"""A model as a Python module that needs only the standard library, with one function for each variable."""

import ast
import builtins
import inspect
import keyword
import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from pprint import pformat
from typing import Any, NamedTuple, assert_never

from g3p.data import dates, meaning, numerals
from g3p.data.columns import ROWS, Column
from g3p.data.database.schema import CASES, Join
from g3p.errors import G3PError
from g3p.export import runtime
from g3p.export.inputs import PARAMETER, Inputs, Names, band_tests, variable_name
from g3p.models.card_model import AnyCard, NumericCardModel, ScorecardModel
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
from g3p.rules.values import Aggregate, Call, Constant, Field, Value, table_name
from g3p.rules.windows import SECONDS, Span, unit_ticks

_OF_A_BAG = "predict(rows) takes one bag, as a list with a dict for each row, and returns its label."
_OF_A_CASE = """predict(rows, case) takes one id's rows, as dicts, and the case's row of the bag table.
predict_all(rows, cases) takes both whole tables, and returns a label for each case."""
_OF_A_DATABASE = """predict(tables, case) takes a dict of tables, each a list of dicts, and one of the cases.
predict_all(tables, cases) indexes the tables once, and returns a label for each case."""
_OF_TIME = "No row from the as-of onwards is used. `as_of=` gives that time, or overrides the data's."
_AXES = """# numeric: the column, its centre, its scale, and what stands in for a missing value
# categorical: the column, and the costs of its categories, of any other, and of a missing value"""
_DIVIDER = "# The model ends here. The rest reads the input as g3p does, and holds what the model calls."


def to_python(model: Model, inputs: Inputs) -> str:
    if inputs.as_of_time == PARAMETER:
        raise G3PError("A Python module takes its as-of as the argument `as_of`. Leave out --as-of.")
    writer = _Writer(inputs)
    parts = [f"CLASSES = {list(model.classes)!r}"] * bool(model.classes)
    parts += [*writer.public(model), *writer.scores, *writer.variables, _DIVIDER, *writer.functions]
    schema = "SCHEMA = (\n" + pformat(writer.schema(), width=110, sort_dicts=False) + "\n)"
    needed = _needed("\n".join([*parts, schema]))
    imports = sorted({code for code in needed if code.startswith(("import ", "from "))})
    usage = [_OF_A_DATABASE if inputs.database else _OF_A_CASE if inputs.bag_table else _OF_A_BAG]
    usage += [_OF_TIME] * inputs.has_as_of
    head = "\n".join(['"""A model exported by g3p.\n', *usage, 'A missing value is None.\n"""\n', *imports])
    return "\n\n\n".join([head, *parts, *(code for code in needed if code not in imports), schema]) + "\n"


class _Code(str):
    """Text that `repr` leaves as it is."""

    __repr__ = str.__str__


class _Writer:
    """A missing number is NaN, which fails every inequality. Any other missing value is None.

    Where a method takes a `table`, it speaks of one row of that table, or of the case if that is None.
    """

    def __init__(self, inputs: Inputs) -> None:
        self._inputs, self._source = inputs, "tables" if inputs.database else "rows"
        helpers = (name for statement in _statements() for name in statement.defines)
        public = ("predict", "predict_all", "probability", "classes", "schema")
        self._names = Names([*keyword.kwlist, *dir(builtins), *helpers, *public])
        self.scores: list[str] = []
        self.variables: list[str] = []
        self.functions: list[str] = []  # those of the rule language that the model calls
        self._defined: dict[Any, str] = {}  # the names of both
        self._tables: dict[str, None] = {}  # those whose rows are used

    def public(self, model: Model) -> Iterator[str]:
        match model:
            case RuleModel() | ScorecardModel() | ConceptModel():
                positive, probability = self._member(model, "")
                yield self._public("predict", f"return CLASSES[1] if {positive} else CLASSES[0]")
                if probability:
                    yield self._public("probability", f"return {probability}  # of CLASSES[1]")
            case NumericCardModel():
                total = f"round({float(model.base)} + {self._total(model, '')}, {model.decimals}) + 0.0"
                limited = "min(max({}, {}), {})".format(total, *model.limits) if model.limits else total
                yield self._public("predict", f"return {limited}")
            case OneVsRestModel():
                yield self._public("predict", *self._many_classes(model))
            case _:
                assert_never(model)
        if self._inputs.bag_table:
            as_of, default = (", as_of", "=None") if self._inputs.time else ("", "")
            tables = "tables" if self._inputs.database else '{"rows": rows}'
            each = f"return [predict(database, case{as_of}) for case in cases]"
            head = f"predict_all({self._source}, cases{as_of}{default})"
            yield _function(head, f"database = Database({tables})", each)

    def schema(self) -> dict[str, Any]:
        """Return what `read_case` needs to know of the tables."""
        inputs = self._inputs
        schema = {
            "time": inputs.time and ("as_of", *_reader(inputs.time)),
            "needs as-of": inputs.has_as_of,
            "as-of column": inputs.as_of_column,
            "as-of": inputs.as_of_time,
            "case": self._columns(CASES, CASES),
            "lookups": [self._join(join, CASES) for join in inputs.joins(CASES, self._tables)],
            "tables": {
                name: [self._join(join, name) for join in inputs.joins(name)] for name in self._tables
            },
        }
        return {key: value for key, value in schema.items() if value is not None}

    def _join(self, join: Join, table: str) -> dict[str, Any]:
        inputs, found = self._inputs, dict[str, Any](name=join.name, table=join.table, keys=join.keys)
        found |= {
            "parent": join.parent,
            "parent keys": join.parent_keys,
            "lookup": not (join.many or join.dates),
        }
        if join.time and inputs.time:
            reader, spelling = _reader(inputs.time)
            period = {"precision": join.precision, "on a path": True} if inputs.database else {}
            found["time"] = (join.time, reader, spelling | period)
        if (windows := inputs.windows(table)) and inputs.plan.timed(table) == [
            inputs.plan.by_name[join.name]
        ]:
            longest = max(window.on(inputs.clock) if window.timed else 0 for window in windows)
            most_rows = max(0 if window.timed else int(window.length) for window in windows)
            found["windows"] = (_Code(self._ticks(Fraction(longest))), most_rows)
        return found | self._columns(join.name, table)

    def _columns(self, join: str, table: str) -> dict[str, Any]:
        found: dict[str, Any] = {"columns": {}, "dates": {}}
        for column in self._inputs.columns_of(table):
            if (source := self._inputs.source(column))[0] == join:
                found["dates" if column.kind == "date" else "columns"][column.name] = (
                    source[1],
                    *_reader(column),
                )
        return found

    def _public(self, name: str, *lines: str) -> str:
        case, timed = self._inputs.bag_table, self._inputs.time is not None
        reader = "read_case" if self._inputs.database else "read_bag"
        given = f"{self._source}, {'case' if case else None}, {'as_of' if timed else None}, SCHEMA"
        head = f"{name}({self._source}{', case' * case}{', as_of=None' * timed})"
        return _function(head, f"bag = {reader}({given})", *lines)

    def _table_of(self, node: Any) -> str:
        self._tables[table := self._inputs.table_of(node)] = None
        return table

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

    def _total(self, card: AnyCard, suffix: str) -> str:
        place = len(self.scores)
        parts = [
            self._score(f"points {suffix} {n}", *self._points(each))
            for n, each in enumerate(card.variables, 1)
        ]
        call = self._score(f"total {suffix}", "return sum([", *(f"    {part}," for part in parts), "])")
        self.scores.insert(place, self.scores.pop())  # the whole is read before its parts
        return call

    def _points(self, variable: Variable) -> Iterator[str]:
        subject: Any = variable.subject
        yield f"# {variable.name}"
        if variable.is_rule:
            yield f"return {variable.points[1]} if {self._holds(subject)} else 0"
            return
        of_row = not subject.aggregated and not self._inputs.features.issuperset(subject.columns)
        if table := self._table_of(subject) if of_row else None:
            yield f"row = only_row(bag[{table!r}])"
        yield f"value = {self._value(subject, table)}"
        for test, band in band_tests(variable):
            sign = "in" if isinstance(test, tuple) else "<="
            holds = "is_missing(value)" if test is None else f"value {sign} {test}"
            yield f"if {holds}:\n        return {variable.points[band]}"
        yield f"return {variable.points[len(variable.edges)]}"

    def _votes(self, model: ConceptModel, suffix: str) -> str:
        concepts = self._names.new(f"concepts {suffix}").upper()
        table = self._table_of(model.concepts[0].summary.condition) if model.concepts else ROWS
        presence = f"{model.combine.replace('-', '_')}(bag, {table!r}, concept)"
        lines = [f"[concept] = {concepts}", f"return {presence}"]
        if boosting := model.boosting:
            presence = f"(1 + {presence}) / 2" if boosting.one_sided else presence
            votes = f'concept["weight"] * vote({presence}, {boosting.n_bags}) for concept in {concepts}'
            lines = [f"votes = [{votes}]", f"return logistic({number(2 * boosting.prior)} + sum(votes))"]
        call = self._score(f"presence {suffix}", *lines)
        listed = (line for concept in model.concepts for line in _concept(concept))
        self.scores.append("\n    ".join([f"{_AXES}\n{concepts} = [", *listed]) + "\n]")
        return call

    def _holds(self, condition: Condition) -> str:
        return self._condition(explicit(condition, self._inputs.features), None)

    def _condition(self, condition: Condition, table: str | None) -> str:
        match condition:
            case And(operands) | Or(operands):
                texts = ((self._condition(each, table), isinstance(each, And | Or)) for each in operands)
                word = " and " if isinstance(condition, And) else " or "
                return word.join(f"({text})" if enclose else text for text, enclose in texts)
            case Followed():
                raise AssertionError("FOLLOWED BY stands straight after a quantifier.")
            case Quantified():
                return self._quantified(condition)
            case Compare(value, "!=", str(category)):
                return f"{self._value(value, table)} not in {(category, None)}"
            case Compare(value, "!=", constant):
                return f"abs({self._value(value, table)} - {constant!r}) > 0"
            case Compare(value, operator, constant):
                text = repr(constant) if isinstance(constant, str) else number(constant)
                return f"{self._value(value, table)} {'==' if operator == '=' else operator} {text}"
            case Between(value, low, high):
                return f"{number(low)} <= {self._value(value, table)} <= {number(high)}"
            case In(value, categories):
                return f"{self._value(value, table)} in {categories!r}"
            case IsMissing(value):
                return f"is_missing({self._value(value, table)})"
            case Contains(value, text):
                return f"{folded(text)!r} in ({self._value(value, table)} or '').encode().lower()"
            case Near(terms):
                return " + ".join(self._term(term, table) for term in terms) + " <= 1"
            case _:
                assert_never(condition)

    def _term(self, term: Any, table: str | None) -> str:
        value = self._value(Field(term.column), table)
        if isinstance(term, NumericTerm):
            return f"square(({value} - {number(term.centre)}) / {number(term.width)})"
        return f"penalty({value}, {term.category!r}, {number(term.penalty)})"

    def _quantified(self, clause: Quantified) -> str:
        table = self._table_of(clause)
        counted = Aggregate("count", None, clause.condition, clause.window, table_name(table))
        if clause.within:
            text = f"The greatest {value_text(counted)} within {span_text(clause.within)}"
            rows, length = self._rows(table, counted.where, counted.window), self._length(clause.within)
            matches = self._variable(clause, text, f"return longest_burst({rows}, {length})")
        else:
            matches = self._value(counted, None)
        if clause.kind not in ("every", "percent"):
            return f"{matches} {'<=' if clause.forbids else '>='} {int(clause.amount or not clause.forbids)}"
        rows = self._value(replace(counted, where=None), None)
        if clause.amount is None:
            return f"{matches} == {rows}"
        return f"{matches} >= max({number(clause.amount)} * {rows} / 100, 1)"

    def _value(self, value: Value, table: str | None) -> str:
        match value:
            case Constant(constant):
                return number(constant)
            case Field(name) if self._inputs.is_of_cases(name):
                return f"bag.features[{name!r}]"
            case Field(name) if table:
                return "row.time" if self._inputs.columns[name].kind == "time" else f"row[{name!r}]"
            case Field():  # without a bag table, a feature is repeated on each of the case's rows
                return self._value(Aggregate("first", value), None)
            case Call():
                call = self._call(value, table)
                return call if table else self._variable(value, value_text(value), f"return {call}")
            case Aggregate():
                return self._variable(value, value_text(value), *self._aggregate(value))
            case _:
                assert_never(value)

    def _variable(self, node: Any, text: str, *lines: str) -> str:
        if node not in self._defined:
            self._defined[node] = name = self._names.new(variable_name(node))
            self.variables.append(_function(f"{name}(bag)", f"# {text}", *lines))
        return f"{self._defined[node]}(bag)"

    def _call(self, call: Call, table: str | None) -> str:
        record = call.record
        given = dict(zip("xyz", (self._value(each, table) for each in call.arguments), strict=False))
        if record.from_as_of and self._inputs.has_as_of:
            given["as_of"] = "bag.as_of"
        elif record.from_as_of:
            given["as_of"] = f"now(bag, {table or self._table_of(call.arguments[0])!r})"
        missing = " or ".join(f"is_missing({name})" for name in given)
        given |= {"unit": self._unit(call)} if "{unit}" in record.python else {}
        if record.name not in self._defined:
            self._defined[record.name] = name = self._names.new(record.name + " of" * ("OF" in record.words))
            result = record.python.format(*"xyz", as_of="as_of", unit="unit")
            lines = f"if {missing}:", "    return math.nan", f"return {result}"
            self.functions.append(_function(f"{name}({', '.join(given)})", *lines))
        return f"{self._defined[record.name]}({', '.join(given.values())})"

    def _aggregate(self, node: Aggregate) -> list[str]:
        record, table = node.record, self._table_of(node)
        rows = self._rows(table, None, node.window)
        if record.takes == "rows":
            values = self._rows(table, node.where, node.window)
        else:
            value = "row.time" if node.value is None else self._value(node.value, table)
            where = f" if {self._condition(node.where, table)}" if node.where else ""
            values = f"present({value} for row in {rows}{where})"
        if record.python == "len(values)":
            return [f"return len({values})"]
        is_number = node.result(self._inputs.columns.__getitem__).kind == "number"
        empty = number(node.empty) if not math.isnan(node.empty) else "math.nan" if is_number else "None"
        result = record.python.format(unit=self._unit(node) if "{unit}" in record.python else "")
        lines = [f"rows = {rows}", "if not rows:", "    return math.nan"] if record.needs_rows else []
        return [*lines, f"values = {values}", "if not values:", f"    return {empty}", f"return {result}"]

    def _rows(self, table: str, where: Condition | None, window: Span | None) -> str:
        """Return the code for a list of the rows that count."""
        if isinstance(where, Followed):
            first, then = (self._rows(table, part, window) for part in where.parts)
            within = f", {self._length(where.within)}" if where.within else ""
            return f"followed(bag[{table!r}], {first}, {then}{within})"
        rows = f"bag[{table!r}]"
        if window is not None:
            by_rows = f"{rows}[-{int(window.length)}:]"
            rows = f"recent(bag, {table!r}, {self._length(window)})" if window.timed else by_rows
        return rows if where is None else f"[row for row in {rows} if {self._condition(where, table)}]"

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


def _reader(column: Column) -> tuple[_Code, dict[str, Any]]:
    """Return the function that reads a column, and what that needs to know."""
    spelling, clock = column.spelling.description, column.clock
    if column.categories is not None:
        return _Code("as_category"), {
            key: spelling[key] for key in ("missing", "levels", "aliases", "numerals")
        }
    numbers = {key: spelling[key] for key in ("missing", "missing numbers", "decimal", "unit")}
    if column.kind == "number":
        numbers |= {"float32": True} if column.spelling.float32 else {}
        return _Code("as_mixed" if column.mixed else "as_number"), numbers
    if clock.dated:
        about = {name: getattr(clock, name) for name in ("order", "precision", "zone", "zoned")}
        return _Code("as_date"), about | {
            "missing": spelling["missing"],
            "last year": column.spelling.last_year,
        }
    units = {"ticks per unit": clock.per_unit, "seconds per unit": SECONDS.get(clock.unit, 1)}
    return _Code("as_plain_time"), numbers | units


class _Statement(NamedTuple):
    """An import or a definition that can be copied into an export."""

    code: str
    defines: set[str]
    uses: set[str]


def _needed(code: str) -> list[str]:
    """Return the statements that some code needs, directly or not."""
    wanted, needed = _names(ast.parse(code), ast.Load), list[_Statement]()
    while (more := [each for each in _statements() if each.defines & wanted]) != needed:
        needed, wanted = more, wanted.union(*(each.uses for each in more))
    return [each.code for each in needed]


@cache
def _statements() -> list[_Statement]:
    found = []
    for source in map(inspect.getsource, (runtime, numerals, dates, meaning)):
        for node in ast.parse(source).body:
            if not isinstance(node, ast.Import | ast.ImportFrom):
                first = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])
                code = "\n".join(source.splitlines()[first - 1 : node.end_lineno])
                named = isinstance(node, ast.FunctionDef | ast.ClassDef) and {node.name}
                found.append(_Statement(code, named or _names(node, ast.Store), _names(node, ast.Load)))
            elif not (opening := ast.unparse(node).partition("import ")[0]).startswith("from g3p"):
                found += [
                    _Statement(f"{opening}import {each.name}", {each.name}, set()) for each in node.names
                ]
    return found


def _names(code: ast.AST, context: type) -> set[str]:
    return {
        each.id for each in ast.walk(code) if isinstance(each, ast.Name) and isinstance(each.ctx, context)
    }
