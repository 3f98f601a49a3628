"""The SQL dialects. sqlglot writes each one's syntax, and a record holds what it cannot translate exactly."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from functools import cache

import sqlglot
from sqlglot import exp

from g3p.errors import G3PError
from g3p.records import Record, replace

_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg, exp.AtTimeZone)
_MORE_KEYWORDS = (
    "abort action autoincrement cascade collation concurrently conflict current_catalog current_schema "
    "current_role deferrable indexed nothing raise regexp session_user system_user transaction"
)
_AS_DOUBLE = "CAST({0} AS DOUBLE)"
_UNLESS = "CASE WHEN %s THEN %s ELSE {0} END"  # a test for the wrong type, and what then raises an error
_SQLITE_ERROR = "JSON_EXTRACT('0', {message})"  # which quotes it as a bad path
_NUMERAL = "^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$"


class _Arithmetic(str):
    """SQL that needs parentheses where it is the operand of more arithmetic."""


class Dialect(Record, kw_only=True):
    title: str
    syntax: str  # sqlglot's name for it, by which a function's record may also give it its own SQL
    portable: bool = False  # whether it takes each record's default SQL instead
    # The types that the tables should have, and how a column of each kind is read, if not just as it is.
    # Times with a zone are read as UTC, so that a day has 24 hours whatever the session's zone. A 32-bit
    # float is read as its shortest decimal, since engines would widen 0.3 to 0.30000001.
    types: Mapping[str, str]
    readers: Mapping[str, str] = {}
    in_utc: str | None = None  # where times keep their zone when they are read, as that is quicker
    # A column that stops the query unless it has its type, and any other form for one kind. Engines that
    # never convert text silently refuse to mix it with another type.
    check: str = "COALESCE({0}, CAST(NULL AS {type}))"
    checks: Mapping[str, str] = {}
    # Text that may hold a plain number, as that number or else NULL.
    try_number: str = f"CASE WHEN REGEXP_LIKE({{0}}, '{_NUMERAL}') THEN {_AS_DOUBLE} END"
    earlier: str = "{0} - INTERVAL '{amount}' {unit}"
    midnight: str = "CAST({0} AS DATE)"
    seconds: str  # from one time to another
    keeps_order: bool = False  # whether it reads a table's rows in the order in which they are stored
    parameter: str = ":as_of"
    has_values: bool = False  # whether a step may be VALUES (...), (...)
    has_materialized: bool = False
    rounds_doubles: bool = True  # whether ROUND takes a double and a number of decimals

    def parsed(self, template: str) -> exp.Expr:
        return _parsed(template, self.syntax)

    def sql(self, template: str | exp.Expr, /, *arguments: str, **named: str) -> str:
        """Write an expression in this dialect, with some SQL in the place of each `{0}` or `{name}`."""
        given = {f"_{key}": text for key, text in [*enumerate(arguments), *named.items()]}

        def filled(node: exp.Expr) -> exp.Expr:
            if not isinstance(node, exp.Column) or (text := given.get(node.name)) is None:
                return node
            enclosed = isinstance(text, _Arithmetic) and isinstance(node.parent, _ARITHMETIC)
            return exp.var(f"({text})" if enclosed else text)

        tree = self.parsed(template) if isinstance(template, str) else template
        text = tree.transform(filled).sql(self.syntax, unsupported_level=sqlglot.ErrorLevel.RAISE)
        return _Arithmetic(text) if isinstance(tree, _ARITHMETIC) else text

    def name(self, name: str) -> str:
        """Return a name that is in quotes only where it has to be."""
        plain = re.fullmatch("[a-z_][a-z0-9_]*", _checked(name)) is not None
        if plain and self.syntax == "snowflake" and name in _keywords():
            name = name.upper()  # as Snowflake stores a name that was created without quotes
        return exp.to_identifier(name, quoted=not plain or name.lower() in _keywords()).sql(self.syntax)

    def table(self, name: str) -> str:
        return ".".join(map(self.name, table_parts(name)))

    def literal(self, value: float | str) -> str:
        """Return a text, a truth value, or digits that become exactly this number."""
        if isinstance(value, str | bool):
            return exp.convert(_checked(str(value)) if isinstance(value, str) else value).sql(self.syntax)
        text = str(value).removesuffix(".0")
        if self.syntax == "sqlite" and isinstance(value, float):
            nearly_a_tie = abs(Decimal(text) - Decimal(value)) > 0.49 * math.ulp(value) > 0
            if nearly_a_tie or abs(value) > 1e50:  # SQLite may round the shortest form to the next double
                return f"{value:.17e}"
        # DuckDB would take a long fraction for a DECIMAL, and convert that inexactly.
        return text + "e0" * (len(text) > 15 and "." in text and "e" not in text)

    def checked(self, value: str, kind: str, wanted: str) -> str:
        """Return a column that raises an error unless it is of the `wanted` type."""
        message = self.literal(f"{value} must be {wanted}")
        return self.checks.get(kind, self.check).format(value, type=wanted, message=message)

    def double(self, value: str) -> str:
        return self.sql(_AS_DOUBLE, value)

    def without(self, value: str, missing: Iterable[float | str]) -> str:
        """Return a value that is NULL in place of each of these constants."""
        for constant in missing:
            value = f"NULLIF({value}, {self.literal(constant)})"
        return value

    def rounded(self, value: str, decimals: int) -> str:
        if not decimals or (self.rounds_doubles and decimals <= 15):
            return f"ROUND({value}, {decimals})" if decimals else f"ROUND({value})"
        return self.sql(f"ROUND({{0}} * 1e{decimals}) / 1e{decimals}", value)

    def before(self, time: str, amount: float, unit: str) -> str:
        """Return the time so many of a unit, such as DAY, earlier."""
        words = {"amount": amount, "negated": -amount, "unit": unit, "units": f"{unit.lower()}s"}
        if unit == "MONTH" and self.syntax == "sqlite":  # for which a month before 31 March is in March
            time = f"JULIANDAY({time}, 'start of month')"
        return self.sql(self.earlier.format("{0}", **words), time)


_POSTGRES = Dialect(
    title="PostgreSQL",
    syntax="postgres",
    types={"number": "DOUBLE PRECISION", "text": "TEXT", "time": "TIMESTAMP", "zoned": "TIMESTAMPTZ"},
    readers={
        "float32": "CAST(CAST(CAST({0} AS REAL) AS TEXT) AS DOUBLE)",
        "duration": "CAST(EXTRACT(EPOCH FROM CAST({0} AS INTERVAL)) AS DOUBLE)",  # the text of seconds is one
    },
    # Parquet's durations are loaded as whole numbers of a smaller unit.
    checks={"duration": "CASE WHEN PG_TYPEOF({0})::TEXT = 'bigint' THEN {message} ELSE '' END || {0}"},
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
    "default": replace(_POSTGRES, title="DuckDB and PostgreSQL", portable=True),
    "postgres": _POSTGRES,
    "duckdb": replace(_POSTGRES, title="DuckDB", syntax="duckdb", rounds_doubles=True),
    "sqlite": Dialect(
        title="SQLite",
        syntax="sqlite",
        types={"number": "REAL", "text": "TEXT", "time": "TEXT in ISO 8601", "zoned": "TEXT in ISO 8601"},
        readers={"time": "JULIANDAY({0})", "zoned": "JULIANDAY({0})"},  # as text, times would sort wrongly
        check=_UNLESS % ("TYPEOF({0}) = 'text'", _SQLITE_ERROR),
        checks={
            **dict.fromkeys(["time", "zoned"], _UNLESS % ("{0} NOT GLOB '????-??-??*'", _SQLITE_ERROR)),
            "duration": _UNLESS % ("TYPEOF({0}) IN ('text', 'integer')", _SQLITE_ERROR),
        },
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
        check=_UNLESS % ("COLLATION({0}) <> 'binary'", "(SELECT {0} UNION ALL SELECT {0})"),
        seconds="TIMESTAMPDIFF(MICROSECOND, {0}, {1}) / 1e6",
        parameter="?",
        try_number=f"CASE WHEN REGEXP_INSTR({{0}}, '{_NUMERAL}') > 0 THEN {_AS_DOUBLE} END",  # for MariaDB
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
        check=_UNLESS % ("TYPEOF({0}) = 'string'", "RAISE_ERROR({message})"),
        seconds="TIMESTAMPDIFF(MICROSECOND, {0}, {1}) / 1e6",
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
        check=_UNLESS % ("IS_VARCHAR(TO_VARIANT({0}))", "CAST({message} || {0} AS {type})"),
        earlier="DATEADD({unit}, {negated}, {0})",
        seconds="CAST(DATEDIFF(MICROSECOND, {0}, {1}) AS DOUBLE) / 1e6",
        parameter="?",
    ),
}


def case(choices: Sequence[tuple[str, str]], otherwise: str | None = None) -> str:
    """Return the result of the first test that holds."""
    whens = " ".join(f"WHEN {test} THEN {result}" for test, result in choices)
    return f"CASE {whens} END" if otherwise is None else f"CASE {whens} ELSE {otherwise} END"


def table_parts(name: str) -> list[str]:
    """Split `schema.table`. A name that has a dot of its own comes in double quotes."""
    if re.fullmatch(r'"([^"]|"")+"(\."([^"]|"")+")*', name):
        return [part.replace('""', '"') for part in re.findall(r'"((?:[^"]|"")+)"', name)]
    if not all(parts := name.split(".")):
        raise G3PError(f"{name!r} is not a table's name.")
    return parts


def _checked(text: str) -> str:
    if "\0" in text:
        raise G3PError(f"SQL cannot hold the NUL character in {text!r}.")
    return text


@cache
def _parsed(template: str, syntax: str) -> exp.Expr:
    return sqlglot.parse_one("SELECT " + re.sub(r"\{(\w+)\}", r"_\1", template), syntax).expressions[0]


@cache
def _keywords() -> set[str]:
    """Return the words that any engine may take for its own. They are quoted in every dialect."""
    words = set(_MORE_KEYWORDS.split())
    for syntax in map(sqlglot.Dialect.get_or_raise, ("mysql", "duckdb", "bigquery", "redshift")):
        words |= {*syntax.generator_class.RESERVED_KEYWORDS, *syntax.tokenizer_class.KEYWORDS}
    return {word.lower() for word in words}
