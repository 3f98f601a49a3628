"""A model as a Python module that needs only the standard library, with one function for each variable."""

import ast
import builtins
import inspect
import keyword
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache
from pprint import pformat
from typing import Any, get_args

from msgspec.structs import asdict

from g3p.data import dates, meaning
from g3p.data.columns import Column
from g3p.data.database.schema import CASES, Join
from g3p.errors import G3PError
from g3p.export import runtime
from g3p.export.inputs import PARAMETER, Inputs, Names, variable_name
from g3p.export.translator import Form, Stage, Translator
from g3p.models.concept_model import ConceptModel
from g3p.models.model import Model
from g3p.records import encode
from g3p.rules.conditions import Condition, Followed, Quantified
from g3p.rules.functions import FUNCTIONS
from g3p.rules.printing import number_text as number
from g3p.rules.printing import value_text
from g3p.rules.values import Aggregate, Call, Field
from g3p.rules.windows import SECONDS, Span, unit_ticks

_OF_A_BAG = "predict(rows) takes one bag, as a list with a dict for each row, and returns its label."
_OF_A_CASE = """predict(rows, case) takes one id's rows, as dicts, and the case's row of the bag table.
predict_all(rows, cases) takes both whole tables, and returns a label for each case."""
_OF_A_DATABASE = """predict(tables, case) takes a dict of tables, each a list of dicts, and one of the cases.
predict_all(tables, cases) indexes the tables once, and returns a label for each case."""
_OF_TIME = "No row from the as-of onwards is used. `as_of=` gives that time, or overrides the data's."
_OWN_NAMES = "predict predict_all probability classes schema bag as_of case rows tables"
_DIVIDER = "# The model ends here. The rest reads the input as g3p does, and holds what the model calls."


def to_python(model: Model, inputs: Inputs) -> str:
    if inputs.as_of_time == PARAMETER:
        raise G3PError("A Python module takes its as-of as the argument `as_of`. Leave out --as-of.")
    writer = _Writer(inputs)
    parts = [f"CLASSES = {list(model.classes)!r}"] * bool(model.classes) + list(writer.public(model))
    parts += [*(code for stage in reversed(get_args(Stage)) for code in writer.stages[stage]), _DIVIDER]
    parts += writer.functions.values()
    schema = _constant("SCHEMA", writer.schema())
    needed = _needed("\n".join([*parts, schema]))
    imports = sorted({code for code in needed if code.startswith(("import ", "from "))})
    usage = [_OF_A_DATABASE if inputs.database else _OF_A_CASE if inputs.bag_table else _OF_A_BAG]
    usage += [_OF_TIME] * inputs.has_as_of
    head = "\n".join(['"""A model exported by g3p.\n', *usage, 'A missing value is None.\n"""\n', *imports])
    return "\n\n\n".join([head, *parts, *(code for code in needed if code not in imports), schema]) + "\n"


class _Code(str):
    """Text that `repr` leaves as it is."""

    __repr__ = str.__str__


class _Writer(Translator):
    """A missing number is NaN, which fails every inequality. Any other missing value is None."""

    AND, OR = "and", "or"

    def __init__(self, inputs: Inputs) -> None:
        super().__init__(inputs)
        functions = (f"{name}_of" for name in FUNCTIONS)
        self._names = Names([*keyword.kwlist, *dir(builtins), *_helpers(), *functions, *_OWN_NAMES.split()])
        self.stages: dict[str, list[str]] = defaultdict(list)
        self.functions: dict[str, str] = {}  # those of the rule language that the model calls
        self._calls: dict[str, str] = {}  # by its code, the call of each step
        self._tables: dict[str, None] = {}  # those whose rows are used

    def public(self, model: Model) -> Iterator[str]:
        inputs, answers = self.inputs, self.answers(model)
        source, reader = ("tables", "read_case") if inputs.database else ("rows", "read_bag")
        case, as_of = ", case" * inputs.bag_table, ", as_of=None" * bool(inputs.time)
        given = f"{source}{case or ', None'}, {'as_of' if as_of else None}, SCHEMA"
        for name, answer in (("predict", "prediction"), ("probability", "probability")):
            if code := answers.get(answer):
                yield _function(f"{name}({source}{case}{as_of})", f"bag = {reader}({given})", _body(code))
        if inputs.bag_table:
            tables = "tables" if inputs.database else '{"rows": rows}'
            each = f"return [predict(database, case{as_of.removesuffix('=None')}) for case in cases]"
            yield _function(f"predict_all({source}, cases{as_of})", f"database = Database({tables})", each)

    def write(self, form: Form, *parts: str) -> str:
        return form.python.format(*parts)

    def literal(self, constant: Any) -> str:
        return repr(float(constant) if isinstance(constant, float) else constant)  # not as numpy's

    def define(self, stage: Stage, name: str, code: str, comment: str = "") -> str:
        """Later steps may call a variable or an estimate several times, so its last result is kept."""
        if code not in self._calls:
            call = f"{self._names.new(name)}(bag)"
            self._calls |= {code: call, call: call}
            function = _function(call, *[f"# {comment}"] * bool(comment), _body(code))
            self.stages[stage].append("@lru_cache(1)\n" * (stage != "points") + function)
        return self._calls[code]

    def choice(self, choices: Sequence[tuple[str, str]], otherwise: str) -> str:
        tests = "".join(f"if {_enclosed(test)}:\n        return {result}\n    " for test, result in choices)
        return f"{tests}return {otherwise}"

    def rounded(self, value: str, decimals: int) -> str:
        return f"round({value}, {decimals}) + 0.0"

    def contains(self, value: str, wanted: str) -> str:
        return f"{wanted.encode()!r} in ({value} or '').encode().lower()"

    def has_burst(self, clause: Quantified, table: str, least: int) -> str:
        rows, length = self._rows(table, clause.condition, clause.window), self._length(clause.within)
        return f"longest_burst({rows}, {length}) {'<' if clause.forbids else '>='} {least}"

    def measured(self, value: Field | Call | Aggregate, table: str | None) -> str:
        if isinstance(value, Aggregate):
            return self.define("variables", variable_name(value), self._aggregate(value), value_text(value))
        if isinstance(value, Call):
            return self._call(value, table)
        if self.inputs.is_of_cases(name := value.name):
            return f"bag.features[{name!r}]"
        if not table and name in self.inputs.features:  # all the case's rows have its one value
            return self.measured(Aggregate("first", value), None)
        row = "row" if table else f"only_row({self._rows(self.inputs.table_of(value))})"
        return f"{row}.time" if self.inputs.columns[name].kind == "time" else f"{row}[{name!r}]"

    def probability(self, model: ConceptModel, suffix: str) -> str:
        concepts = self._names.new(f"concepts {suffix}").upper()
        listed = [
            {"roughly": str(each.summary), "weight": each.signed_weight, "axes": each.axes}
            for each in model.concepts
        ]
        self.stages["variables"].append(_constant(concepts, encode(listed)))
        rows = self._rows(self.inputs.table_of(model.concepts[0].summary.condition)) if model.concepts else []
        presence = f"{model.combine.replace('-', '_')}({rows}, bag.features, concept)"
        code = f"[concept] = {concepts}\n    return {presence}"
        if boosting := model.boosting:
            presence = f"(1 + {presence}) / 2" if boosting.one_sided else presence
            votes = f'concept["weight"] * vote({presence}, {boosting.n_bags}) for concept in {concepts}'
            code = f"votes = [{votes}]\n    return logistic({2 * boosting.prior} + sum(votes))"
        return self.define("estimates", f"presence {suffix}", code)

    def schema(self) -> dict[str, Any]:
        """Return what `read_case` needs to know of the tables."""
        inputs = self.inputs
        return {
            "time": inputs.time and _column(inputs.time, "as_of"),
            "as-of": {"needed": inputs.has_as_of, "column": inputs.as_of_column, "time": inputs.as_of_time},
            "case": self._columns(CASES, CASES),
            "lookups": [self._join(join, CASES) for join in inputs.joins(CASES, self._tables)],
            "tables": {
                name: [self._join(each, name) for each in inputs.joins(name)] for name in self._tables
            },
        }

    def _join(self, join: Join, table: str) -> dict[str, Any]:
        inputs, found = self.inputs, asdict(join) | self._columns(join.name, table)
        found["lookup"] = not (found.pop("many") or join.dates)
        if join.time and inputs.time:
            period = {"precision": join.precision, "on a path": bool(inputs.database)}
            found["time"] = _column(inputs.time, join.time) | period
        dates_alone = [each.name for each in inputs.plan.timed(table)] == [join.name]
        if dates_alone and (windows := inputs.windows(table)):
            longest = max(window.on(inputs.clock) if window.timed else 0 for window in windows)
            most_rows = max(0 if window.timed else int(window.length) for window in windows)
            found["windows"] = (_Code(self._ticks(Fraction(longest))), most_rows)
        return found

    def _columns(self, join: str, table: str) -> dict[str, Any]:
        """Dates are apart, since whether one is known depends on the as-of."""
        found: dict[str, Any] = {"columns": {}, "dates": {}}
        for column in self.inputs.columns_of(table):
            own, source = self.inputs.source(column)
            if own == join:
                found["dates" if column.kind == "date" else "columns"][column.name] = _column(column, source)
        return found

    def _call(self, call: Call, table: str | None) -> str:
        record = call.record
        given = dict(zip("xyz", (self.value(each, table) for each in call.arguments), strict=False))
        if record.from_as_of:
            own = table or self.inputs.table_of(call.arguments[0])
            given["as_of"] = "bag.as_of" if self.inputs.has_as_of else f"now(bag, {self._rows(own)})"
        missing = " or ".join(f"is_missing({name})" for name in given)
        given |= {"unit": self._unit(call)} if "{unit}" in record.python else {}
        name, result = f"{call.function}_of", record.python.format(*"xyz", as_of="as_of", unit="unit")
        body = self.choice([(missing, "math.nan")], result)
        self.functions[name] = _function(f"{name}({', '.join(given)})", body)
        return f"{name}({', '.join(given.values())})"

    def _aggregate(self, node: Aggregate) -> str:
        record, table = node.record, self.inputs.table_of(node)
        rows = self._rows(table, None, node.window)
        if record.takes == "rows":
            values = self._rows(table, node.where, node.window)
        else:
            value = "row.time" if node.value is None else self.value(node.value, table)
            where = f" if {self.condition(node.where, table)}" if node.where else ""
            values = f"present({value} for row in {rows}{where})"
        if record.python == "len(values)":
            return f"len({values})"
        is_number = node.result(self.inputs.columns.__getitem__).kind == "number"
        empty = number(node.empty) if not math.isnan(node.empty) else "math.nan" if is_number else "None"
        result = record.python.format(unit=self._unit(node) if "{unit}" in record.python else "")
        lines = [f"rows = {rows}"] * record.needs_rows + [f"values = {values}"]
        choices = [("not rows", "math.nan")] * record.needs_rows + [("not values", empty)]
        return "\n    ".join([*lines, self.choice(choices, result)])

    def _rows(self, table: str, where: Condition | None = None, window: Span | None = None) -> str:
        """Return the code for a list of the rows that count."""
        self._tables[table], rows = None, f"bag[{table!r}]"
        if isinstance(where, Followed):
            first, then = (self._rows(table, part, window) for part in where.parts)
            return f"followed({rows}, {first}, {then}, {where.within and self._length(where.within)})"
        if window and window.timed:
            rows = f"recent(bag, {rows}, {self._length(window)})"
        elif window:
            rows += f"[-{int(window.length)}:]"
        return rows if where is None else f"[row for row in {rows} if {self.condition(where, table)}]"

    def _unit(self, node: Call | Aggregate) -> str:
        return self._ticks(unit_ticks(node.unit, self.inputs.clock))

    def _length(self, span: Any) -> str:
        return self._ticks(Fraction(span.on(self.inputs.clock)))

    def _ticks(self, ticks: Fraction) -> str:
        length = ticks / self.inputs.clock.per_unit
        if not self.inputs.clock.dated:
            return str(length) if length.denominator == 1 else repr(length)
        unit = next((each for each in ("days", "hours", "minutes") if not length % SECONDS[each]), "seconds")
        return f"timedelta({unit}={number(float(length / SECONDS[unit]))})"


def _function(head: str, *lines: str) -> str:
    return "\n    ".join([f"def {head}:", *lines])


def _body(code: str) -> str:
    """Return an expression as the body of a function. Statements are that already."""
    return code if "\n    return " in code else f"return {_enclosed(code)}"


def _enclosed(expression: str) -> str:
    return f"({expression})" if "\n" in expression else expression


def _constant(name: str, value: Any) -> str:
    return f"{name} = (\n{pformat(value, width=180, sort_dicts=False)}\n)"


def _column(column: Column, source: str | None) -> dict[str, Any]:
    """Return the function that reads a column, and what that needs to know."""
    spelling, clock = column.spelling, column.clock
    about: dict[str, Any] = {"float32": spelling.float32, "mixed": column.mixed}
    if column.categories is not None or column.kind == "number":
        reader = "as_number" if column.kind == "number" else "as_category"
    else:
        reader = "as_date" if clock.dated else "as_plain_time"
        about |= asdict(clock) | {"last year": spelling.last_year, "seconds": SECONDS.get(clock.unit, 1)}
    return {"name": source, "reader": _Code(reader), **spelling.description, **about}


def _needed(code: str) -> list[str]:
    """Return the helpers that some code needs, directly or not."""
    helpers, needed = _helpers(), set[str]()
    while more := (_names(ast.parse(code), ast.Load) & helpers.keys()) - needed:
        code, needed = "\n".join(helpers[name] for name in more), needed | more
    return list(dict.fromkeys(code for name, code in helpers.items() if name in needed))


@cache
def _helpers() -> dict[str, str]:
    """Return, by name, each import and definition that can be copied into an export."""
    found: dict[str, str] = {}
    for source in map(inspect.getsource, (runtime, dates, meaning)):
        for node in ast.parse(source).body:
            if not isinstance(node, ast.Import | ast.ImportFrom):
                first = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])
                code = "\n".join(source.splitlines()[first - 1 : node.end_lineno])
                target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", node)
                for name in [node.name] if hasattr(node, "name") else _names(target, ast.Store):
                    found[name] = f"{found[name]}\n{code}" if isinstance(node, ast.AugAssign) else code
            elif not (start := ast.unparse(node).partition("import ")[0]).startswith("from g3p"):
                found |= {each.name: f"{start}import {each.name}" for each in node.names}
    return found


def _names(code: ast.AST, context: type) -> set[str]:
    names = (each for each in ast.walk(code) if isinstance(each, ast.Name))
    return {each.id for each in names if isinstance(each.ctx, context)}
