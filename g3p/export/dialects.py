"""The SQL dialects. sqlglot writes each one's syntax, and a record holds what it cannot translate exactly."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cache, reduce
from typing import Any

import sqlglot
from sqlglot import exp

from g3p.errors import G3PError

Sql = exp.Expr

# From the loosest to the tightest. Anything else needs no parentheses, and gives its operands none.
_OPERATORS: tuple[Any, ...] = (
    exp.Or,
    exp.And,
    exp.Not,
    exp.Predicate,
    (exp.Add, exp.Sub),
    (exp.Mul, exp.Div),
    exp.Neg,
)
_LONGEST_CHAIN = 50  # engines refuse an expression that is about 1,000 operators deep
_MORE_KEYWORDS = (
    "abort action autoincrement cascade collation concurrently conflict current_catalog current_schema "
    "current_role deferrable indexed nothing raise regexp session_user system_user transaction"
)
_AS_DOUBLE = "CAST({0} AS DOUBLE)"
_NUMERAL = "^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$"


@dataclass(frozen=True, kw_only=True)
class Dialect:
    title: str
    syntax: str  # sqlglot's name for it
    # The types that the tables should have, and how a column of each kind is read, if not just as it is.
    # Times with a zone are read as UTC, so that a day has 24 hours whatever the session's zone. A 32-bit
    # float is read as its shortest decimal, since engines would widen 0.3 to 0.30000001.
    types: Mapping[str, str]
    readers: Mapping[str, str] = field(default_factory=dict)
    in_utc: str | None = None  # where times keep their zone when they are read, as that is quicker
    # Text that may hold a plain number, as that number or else NULL.
    try_number: str = f"CASE WHEN REGEXP_LIKE({{0}}, '{_NUMERAL}') THEN {_AS_DOUBLE} END"
    earlier: str = "{0} - INTERVAL '{amount}' {unit}"
    midnight: str = "CAST({0} AS DATE)"
    seconds: str  # from one time to another
    row_number: str = "ROW_NUMBER() OVER ()"
    keeps_order: bool = False  # whether those numbers follow the order in which the rows were loaded
    parameter: str = ":as_of"
    has_filter: bool = True  # whether an aggregate may be written with FILTER (WHERE ...)
    has_values: bool = False  # whether a step may be VALUES (...), (...)
    has_materialized: bool = False
    rounds_doubles: bool = True  # whether ROUND takes a double and a number of decimals

    def template(self, text: str) -> Sql:
        """Parse an expression in which `{0}` and `{name}` stand for others."""
        return _parsed(text, self.syntax).copy()

    def sql(self, text: str, /, *arguments: Sql, **named: Sql) -> Sql:
        return filled(self.template(text), *arguments, **named)

    def text(self, expression: Sql) -> str:
        return expression.sql(self.syntax, unsupported_level=sqlglot.ErrorLevel.RAISE)

    def identifier(self, name: str) -> exp.Identifier:
        """Return a name that is in quotes only where it has to be."""
        plain = re.fullmatch("[a-z_][a-z0-9_]*", self._checked(name)) is not None
        if plain and self.syntax == "snowflake" and name in _keywords():
            name = name.upper()  # as Snowflake stores a name that was created without quotes
        return exp.to_identifier(name, quoted=not plain or name.lower() in _keywords())

    def column(self, name: str, table: str | None = None) -> Sql:
        return exp.column(self.identifier(name), self.identifier(table) if table and table[1:] else table)

    def name(self, name: str) -> str:
        return self.text(self.identifier(name))

    def table(self, name: str) -> str:
        return ".".join(map(self.name, table_parts(name)))

    def literal(self, value: float | str) -> Sql:
        if isinstance(value, str):
            return exp.Literal.string(self._checked(value))
        if isinstance(value, bool):
            return exp.Boolean(this=value)
        size = exp.Literal(this=self.number(abs(value)), is_string=False)
        return exp.Neg(this=size) if value < 0 else size

    def number(self, value: float) -> str:
        """Return digits that become exactly this number."""
        text = str(value).removesuffix(".0")
        if self.syntax == "sqlite" and isinstance(value, float):
            nearly_a_tie = abs(Decimal(text) - Decimal(value)) > 0.49 * math.ulp(value) > 0
            if nearly_a_tie or abs(value) > 1e50:  # SQLite may round the shortest form to the next double
                return f"{value:.17e}"
        # DuckDB would take a long fraction for a DECIMAL, and convert that inexactly.
        return text + "e0" * (len(text) > 15 and "." in text and "e" not in text)

    def rounded(self, value: Sql, decimals: int) -> Sql:
        if not decimals or (self.rounds_doubles and decimals <= 15):
            return self.sql(f"ROUND({{0}}, {decimals})" if decimals else "ROUND({0})", value)
        return self.sql(f"ROUND({{0}} * 1e{decimals}) / 1e{decimals}", value)

    def before(self, time: Sql, amount: float, unit: str) -> Sql:
        """Return the time so many of a unit, such as DAY, earlier."""
        words = {"amount": amount, "negated": -amount, "unit": unit, "units": f"{unit.lower()}s"}
        if unit == "MONTH" and self.syntax == "sqlite":  # for which a month before 31 March is in March
            time = self.sql("JULIANDAY({0}, 'start of month')", time)
        return self.sql(self.earlier.format("{0}", **words), time)

    def filtered(self, aggregate: Sql, where: Sql) -> Sql:
        """Return a call of an aggregate function that looks only at some rows."""
        if self.has_filter:
            return exp.Filter(this=aggregate.copy(), expression=exp.Where(this=where.copy()))
        value = (aggregate := aggregate.copy()).this
        value = value.expressions[0] if isinstance(value, exp.Distinct) else value
        value.replace(
            self.sql("CASE WHEN {0} THEN {1} END", where, self.literal(1) if value.is_star else value)
        )
        return aggregate

    def _checked(self, text: str) -> str:
        if "\0" in text:
            raise G3PError(f"SQL cannot hold the NUL character in {text!r}.")
        return text


_POSTGRES = Dialect(
    title="PostgreSQL",
    syntax="postgres",
    types={"number": "DOUBLE PRECISION", "text": "TEXT", "time": "TIMESTAMP", "zoned": "TIMESTAMPTZ"},
    readers={"float32": "CAST(CAST(CAST({0} AS REAL) AS TEXT) AS DOUBLE)"},
    in_utc="{0} AT TIME ZONE 'UTC'",
    earlier="{0} - INTERVAL '{amount} {units}'",
    seconds="EXTRACT(EPOCH FROM CAST({1} AS TIMESTAMP) - {0})",
    parameter="$1",
    keeps_order=True,
    has_values=True,
    has_materialized=True,
    rounds_doubles=False,
)
DIALECTS = {
    "default": replace(_POSTGRES, title="DuckDB and PostgreSQL"),
    "postgres": _POSTGRES,
    "duckdb": replace(_POSTGRES, title="DuckDB", syntax="duckdb", rounds_doubles=True),
    "sqlite": Dialect(
        title="SQLite",
        syntax="sqlite",
        types={"number": "REAL", "text": "TEXT", "time": "TEXT in ISO 8601", "zoned": "TEXT in ISO 8601"},
        readers={"time": "JULIANDAY({0})", "zoned": "JULIANDAY({0})"},  # as text, times would sort wrongly
        try_number="CASE WHEN {0} = CAST({0} AS REAL) THEN CAST({0} AS REAL) END",
        earlier="JULIANDAY({0}, '{negated} {units}')",
        midnight="JULIANDAY({0}, 'start of day')",
        seconds="ROUND(({1} - {0}) * 86400, 3)",
        keeps_order=True,
        has_values=True,
        has_materialized=True,
    ),
    # The other engines divide and average a DECIMAL to only a few places, so they read numbers as doubles.
    "mysql": Dialect(
        title="MySQL and MariaDB",
        syntax="mysql",
        types={"number": "DOUBLE", "text": "TEXT", "time": "DATETIME(6)", "zoned": "DATETIME(6) in UTC"},
        readers={
            "number": _AS_DOUBLE,
            "float32": "CAST(CAST(CAST({0} AS FLOAT) AS CHAR) AS DOUBLE)",
            "text": "CONVERT({0} USING utf8mb4) COLLATE utf8mb4_bin",  # the default ignores case and accents
        },
        seconds="TIMESTAMPDIFF(MICROSECOND, {0}, {1}) / 1e6",
        parameter="?",
        try_number=f"CASE WHEN REGEXP_INSTR({{0}}, '{_NUMERAL}') > 0 THEN {_AS_DOUBLE} END",  # for MariaDB
        has_filter=False,
    ),
    "spark": Dialect(
        title="Spark",
        syntax="spark",
        types={"number": "DOUBLE", "text": "STRING", "time": "TIMESTAMP_NTZ", "zoned": "TIMESTAMP"},
        readers={
            "number": _AS_DOUBLE,
            "float32": "CAST(CAST(CAST({0} AS FLOAT) AS STRING) AS DOUBLE)",
            "zoned": "TIMESTAMP_NTZ '1970-01-01' + MAKE_DT_INTERVAL(0, 0, 0, UNIX_MICROS({0}) / 1000000.0)",
        },
        seconds="TIMESTAMPDIFF(MICROSECOND, {0}, {1}) / 1e6",
        row_number="MONOTONICALLY_INCREASING_ID()",
        has_values=True,
    ),
    "bigquery": Dialect(
        title="BigQuery",
        syntax="bigquery",
        types={"number": "FLOAT64", "text": "STRING", "time": "DATETIME", "zoned": "TIMESTAMP"},
        readers={"number": _AS_DOUBLE, "zoned": "DATETIME({0}, 'UTC')"},
        earlier="DATETIME_SUB({0}, INTERVAL {amount} {unit})",
        seconds="DATETIME_DIFF({1}, {0}, MICROSECOND) / 1e6",
        parameter="@as_of",
    ),
    "snowflake": Dialect(
        title="Snowflake",
        syntax="snowflake",
        types={"number": "DOUBLE", "text": "VARCHAR", "time": "TIMESTAMP_NTZ", "zoned": "TIMESTAMP_TZ"},
        readers={"number": _AS_DOUBLE, "zoned": "CAST(CONVERT_TIMEZONE('UTC', {0}) AS TIMESTAMP_NTZ)"},
        earlier="DATEADD({unit}, {negated}, {0})",
        seconds="CAST(DATEDIFF(MICROSECOND, {0}, {1}) AS DOUBLE) / 1e6",
        row_number="ROW_NUMBER() OVER (ORDER BY NULL)",
        parameter="?",
    ),
}


def filled(template: Sql, /, *arguments: Sql, **named: Sql) -> Sql:
    """Put copies of these expressions in their places, in parentheses where those are needed."""
    given = {f"_{key}": value for key, value in [*enumerate(arguments), *named.items()]}
    for place in [each for each in template.find_all(exp.Placeholder) if each.name in given]:
        value = given[place.name].copy()
        if place is template:
            return value
        outer = _precedence(place.parent) + (place.arg_key != "this")
        place.replace(exp.Paren(this=value) if _precedence(value) < outer <= len(_OPERATORS) else value)
    return template


def chained(operator: type[exp.Binary], operands: Sequence[Sql]) -> Sql:
    """Join expressions with AND, OR or +."""
    if len(operands) == 1:
        return operands[0]
    if len(operands) > _LONGEST_CHAIN:
        starts = range(0, len(operands), _LONGEST_CHAIN)
        groups = (chained(operator, operands[start : start + _LONGEST_CHAIN]) for start in starts)
        return chained(operator, [exp.Paren(this=group) for group in groups])
    enclosed = (exp.Or, exp.And) if operator is exp.Or else exp.Or
    operands = [exp.Paren(this=each) if isinstance(each, enclosed) else each for each in operands]
    return reduce(lambda left, right: operator(this=left, expression=right), operands)


def table_parts(name: str) -> list[str]:
    """Split `schema.table`. A name that has a dot of its own comes in double quotes."""
    if re.fullmatch(r'"([^"]|"")+"(\."([^"]|"")+")*', name):
        return [part.replace('""', '"') for part in re.findall(r'"((?:[^"]|"")+)"', name)]
    if not all(parts := name.split(".")):
        raise G3PError(f"{name!r} is not a table's name.")
    return parts


def _precedence(node: Sql | None) -> int:
    return next((rank for rank, kind in enumerate(_OPERATORS) if isinstance(node, kind)), len(_OPERATORS) + 1)


@cache
def _parsed(text: str, syntax: str) -> Sql:
    def marked(node: Sql) -> Sql:
        if isinstance(node, exp.Not) and isinstance(node.this, exp.Is):  # sqlglot would write NOT x IS NULL
            return exp.Is(this=node.this.this.transform(marked), expression=exp.Null(), negate=True)
        return (
            exp.Placeholder(this=node.name) if isinstance(node, exp.Column) and node.name[0] == "_" else node
        )

    select = sqlglot.parse_one("SELECT " + re.sub(r"\{(\w+)\}", r"_\1", text), syntax)
    return select.expressions[0].transform(marked)


@cache
def _keywords() -> set[str]:
    """Return the words that any engine may take for its own. They are quoted in every dialect."""
    words = set(_MORE_KEYWORDS.split())
    for syntax in (
        sqlglot.Dialect.get_or_raise(name) for name in ("mysql", "duckdb", "bigquery", "redshift")
    ):
        words |= {*syntax.generator_class.RESERVED_KEYWORDS, *syntax.tokenizer_class.KEYWORDS}
    return {word.lower() for word in words}
