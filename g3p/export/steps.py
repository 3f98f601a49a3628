"""The steps of a SQL query that read its tables, and pair each case with the rows from before its as-of."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sqlglot import exp

from g3p.data.clock import Clock, Precision
from g3p.data.columns import ROWS, Column
from g3p.data.database.schema import CASES
from g3p.data.dates import PERIODS, zone_named
from g3p.errors import G3PError
from g3p.export.dialects import Dialect, Sql, chained, table_parts
from g3p.export.inputs import PARAMETER, Inputs, Names, span_name, ticks
from g3p.records import replace
from g3p.rules.windows import BY_ROWS, SECONDS, Span

_UNITS = {unit[:-1].upper(): SECONDS[unit] * 10**6 for unit in ("days", "hours", "minutes", "seconds")}
_LONGEST = 365_000 * _UNITS["DAY"]  # a longer interval could reach before an engine's first date


@dataclass(eq=False)
class Step:
    """A common table expression."""

    name: str
    source: str | None = None  # what follows FROM, if that is not the step before
    kept: list[str] = field(default_factory=list)  # what it selects unchanged, as SQL
    columns: dict[str, Sql] = field(default_factory=dict)
    comments: dict[str, str] = field(default_factory=dict)
    group_by: list[str] = field(default_factory=list)
    materialized: bool = False
    reads: bool = False  # whether it takes columns from a table of rows, and so keeps their names
    values: dict[str, Sequence[float]] = field(default_factory=dict)  # of a table of constants


@dataclass(frozen=True)
class Tables:
    rows: str
    cases: str | None  # None if the cases are the ids of the rows
    order: str | None  # a column that orders the rows of one time
    float32: frozenset[str]  # the columns that are stored as 32-bit floats


class Steps:
    """The steps up to the aggregates. Each gains its columns as they are asked for.

    `population` has a row for each case of a bag table. Without one, it is the step of the `History`.
    `variables` has a row for each case, with its aggregates and whatever is carried there.
    """

    def __init__(self, inputs: Inputs, tables: Tables, dialect: Dialect) -> None:
        self.inputs, self.tables, self.dialect = inputs, tables, dialect
        own = (name for name in inputs.columns if not inputs.plan or inputs.plan.source(name)[0] == CASES)
        self._unused = {*own, *filter(None, [inputs.bag, inputs.as_of_column, tables.order])}
        self.names = Names(self._unused)
        self._added: dict[tuple[str, str], str] = {}  # by step and SQL, the name of a column
        self._columns: dict[str, Sql] = {}
        self._homes: dict[str, Step] = {}  # by name, the step that computes a column
        linked = [join.table for join in inputs.plan.joins] if inputs.plan else [table_parts(tables.rows)[-1]]
        self._step_names = Names([*linked, *table_parts(tables.cases or CASES)[-1:]])
        self.population = self.step("population" if tables.cases else "history")
        self.variables, self._alias = self.step("variables"), "c" if tables.cases else "r"
        self.histories: dict[str, History] = {}
        self.id, self.key = self._identify()
        self._parameters = self._parameter_steps()
        self.as_of = None
        if inputs.has_as_of:
            self.as_of = self.carry(self.add(self.population, inputs.as_of_column or "as_of", self._as_of()))

    def history(self, table: str) -> "History":
        if table not in self.histories:
            self.histories[table] = self._new_history(table)
        return self.histories[table]

    def step(self, name: str, *kept: str) -> Step:
        return Step(self._step_names.new(name), kept=list(kept))

    def add(self, step: Step, name: str, value: Sql, comment: str = "") -> Sql:
        """Give a step a column, unless it has that value already, and return a reference to the column."""
        if (found := self._added.get(key := (step.name, self.dialect.text(value)))) is None:
            own = name in self._unused and name[:1].isalnum() and (step is self.population or step.reads)
            found = self._added[key] = name if own else self.names.new(name)
            self._unused.discard(found)
            self._homes[found] = step
            step.columns[found], step.comments[found] = value.copy(), comment
        return self.dialect.column(found)

    def describe(self, column: Sql, comment: str) -> None:
        self._homes[column.name].comments[column.name] = comment

    def carry(self, column: Sql) -> Sql:
        """Keep a column of `population` through the aggregation."""
        if (name := self.dialect.text(column)) not in self.variables.kept:
            self.variables.kept.append(name)
            self.variables.group_by.append(name)
        return column

    def is_of_cases(self, name: str) -> bool:
        return self.inputs.bag_table and name in self.inputs.features

    def kind(self, column: Column) -> str:
        """Return the key of its type and its reader in a dialect."""
        if column.categories is not None or column.mixed:
            return "text"
        if column.kind != "number" and column.clock.dated:
            return "zoned" if column.clock.zoned else "time"
        return "float32" if column.spelling.float32 or column.name in self.tables.float32 else "number"

    def column(self, name: str) -> Sql:
        """Return a column of any table as the model sees it."""
        if name not in self._columns:
            self._columns[name] = self._added_column(name)
        return self._columns[name].copy()

    def stored(self, name: str) -> Sql:
        """Return a column as its table holds it."""
        return self.dialect.column(self.inputs.columns[name].source, "c" if self.is_of_cases(name) else "r")

    def read(self, column: Column, stored: Sql) -> Sql:
        if column.mixed and column.kind == "number":
            return self.dialect.sql(self.dialect.try_number, stored)
        return self.dialect.sql(self.dialect.readers.get(self.kind(column), "{0}"), stored)

    def _added_column(self, name: str) -> Sql:
        column, of_cases = self.inputs.columns[name], self.is_of_cases(name)
        step = self.population if of_cases else self.history(column.table).step
        if column.kind == "time":
            return self.add(step, name, self.history(column.table).read_time())
        value = self.read(column, self.stored(name))
        markers = {"number": column.spelling.description["missing numbers"], "text": column.spelling.missing}
        for marker in markers.get("text" if column.kind == "level" else column.kind, ()):
            value = self.dialect.sql("NULLIF({0}, {1})", value, self.dialect.literal(marker))
        if column.kind == "date":
            value = self.in_utc(value, column)
        if column.kind == "date" and self.as_of and self.inputs.clock.dated:
            end = self.read_as_of() if step is self.population else of_case(self.end())
            passed = self._is_over(value, self.in_utc(end), column.clock)
            value = self.dialect.sql("CASE WHEN {0} THEN {1} END", passed, value)
        return self.add(step, name, value)

    def in_utc(self, time: Sql, column: Column | None = None) -> Sql:
        """Return a time of the rows' clock, or of another column's, as functions need it: without a zone."""
        zoned = (column or self.time_column).clock.zoned
        return self.dialect.sql(self.dialect.in_utc, time) if zoned and self.dialect.in_utc else time

    def end(self) -> Sql:
        """Return the as-of, as times are read."""
        return self.add(self.population, "history_end", self.read_as_of())

    def read_as_of(self) -> Sql:
        return self.read(self.time_column, self._as_of())

    def has_passed(self, stored: Sql, precision: Precision, *, of_cases: bool = False) -> Sql:
        """Return the part of a join that keeps the future out. `of_cases` says that it is in `population`."""
        if self.as_of is None:
            return self.dialect.sql("{0} IS NOT NULL", stored)
        as_stored = (
            "time" if precision == "instant" else self.kind(self.time_column)
        ) not in self.dialect.readers
        if as_stored:
            return self.is_over(stored, self._as_of() if of_cases else of_case(self.as_of), precision)
        end = self.read_as_of() if of_cases else of_case(self.end())
        return self.is_over(self.read(self.time_column, stored), end, precision)

    def is_over(self, time: Sql, end: Sql, precision: Precision) -> Sql:
        """Return whether a row's time is before the as-of: a whole day or month, if that is what it names."""
        if precision == "instant":  # as they are stored, so that an index can serve
            return self.dialect.sql("{0} < {1}", time, end)
        return self._is_over(
            self.in_utc(time), self.in_utc(end), replace(self.inputs.clock, precision=precision)
        )

    def _is_over(self, time: Sql, end: Sql, clock: Clock) -> Sql:
        """The same for any clock. Both times are in UTC if they had a zone."""
        dialect = self.dialect
        if clock.precision != "instant" or not clock.zoned:
            time, end = self._local(time, clock.zone * clock.zoned), self._local(end, clock.zone)
        if clock.precision in ("instant", "day"):
            end = dialect.sql(dialect.midnight, end) if clock.precision == "day" else end
            return dialect.sql("{0} < {1}", time, end)
        days, months = PERIODS[clock.precision]
        return dialect.sql(
            "{0} <= {1}", time, dialect.before(end, days or months, "DAY" if days else "MONTH")
        )

    def _local(self, utc: Sql, name: str) -> Sql:
        dialect, zone = self.dialect, zone_named(name)
        if (offset := zone and zone.utcoffset(None)) is not None:
            return dialect.before(utc, -offset // timedelta(minutes=1), "MINUTE") if offset else utc
        if not dialect.in_utc:
            raise G3PError(f"The model's dates follow the clocks of {name}, which {dialect.title} cannot do.")
        return dialect.sql("({0}) AT TIME ZONE 'UTC' AT TIME ZONE {1}", utc, dialect.literal(name))

    def earlier(self, time: Sql, span: Span) -> Sql:
        clock, dialect = self.inputs.clock, self.dialect
        length = span.on(clock)
        if not clock.dated:
            start = dialect.sql("CAST({0} AS DOUBLE) - {1}", time, dialect.literal(length / clock.per_unit))
            return dialect.rounded(start, len(str(clock.per_unit)) - 1)
        length = min(length, _LONGEST)
        fraction = (length / 1e6, "SECOND") if dialect.syntax == "sqlite" else (length, "MICROSECOND")
        # The days of a time with a zone follow the session's clock changes, but a rule's have 24 hours.
        units = list(_UNITS.items())[bool(clock.zoned and dialect.in_utc) :]
        amount, unit = next(((length // size, unit) for unit, size in units if not length % size), fraction)
        return dialect.before(time, amount, unit)

    @property
    def reads_rows(self) -> bool:
        return (
            self.tables.cases is None
            or bool(self.inputs.plan)
            or any(each.windows for each in self.histories.values())
        )

    def finished(self) -> list[Step]:
        """Return the steps in order. Call it once, when nothing more will be asked of them."""
        dialect, cases, history = self.dialect, self.tables.cases, self.history(ROWS)
        first, rows = history.numbered(dialect.table(self.tables.rows))
        first, rest = self._parameters + first, [history.step, *history.row_steps, self.variables]
        if cases is None:
            history.step.source = f"{rows} AS r{self._with_parameters}"
            return [*first, *rest]
        self.population.source = f"{dialect.table(cases)} AS c{self._with_parameters}"
        if not self.reads_rows:
            if self.inputs.bag:  # nothing is grouped, so the cases need no numbers
                del self.population.columns[self.key.name]
            return [*first, self.population]
        link = [dialect.sql("{0} = {1}", history.row_id, of_case(self.id))]
        if history.time_column:
            link += [self.has_passed(self.stored(history.time_column.name), self.inputs.clock.precision)]
        on = dialect.text(chained(exp.And, link + history.is_recent()))
        history.step.source = f"{self.population.name} AS c\n  LEFT JOIN {rows} AS r ON {on}"
        return [*first, self.population, *rest]

    def expected(self) -> dict[str, dict[str, str]]:
        """Return the tables that the query reads, with their columns and the types of those."""
        inputs, tables, dialect = self.inputs, self.tables, self.dialect
        cases, rows = ({inputs.bag: ""} if inputs.bag else {} for _ in range(2))
        if inputs.time and inputs.as_of_column:
            (cases if tables.cases else rows)[inputs.as_of_column] = self.type_of(inputs.time)
        for name, column in inputs.columns.items():
            (cases if self.is_of_cases(name) else rows)[column.source] = self.type_of(column)
        if tables.order:
            rows.setdefault(tables.order, "")
        found = [(tables.cases, cases), (tables.rows if self.reads_rows else None, rows)]
        return {dialect.table(table): columns for table, columns in found if table}

    def type_of(self, column: Column) -> str:
        return self.dialect.types.get(self.kind(column), "FLOAT(24)")

    def _new_history(self, table: str) -> "History":
        step = self.step("history", "c.*") if self.tables.cases else self.population
        return History(self, step, self.variables, self.inputs.time)

    @property
    def _with_parameters(self) -> str:
        return "".join(f" CROSS JOIN {step.name} AS p" for step in self._parameters)

    @property
    def time_column(self) -> Column:
        assert self.inputs.time is not None
        return self.inputs.time

    def _identify(self) -> tuple[Sql, Sql]:
        """Return a case's id and its key. A bag table's rows are numbered, since an id can be many cases."""
        bag, dialect, step, found = self.inputs.bag, self.dialect, self.population, []
        if not bag and not dialect.keeps_order:
            raise G3PError(
                f"{dialect.title} keeps no order of rows to number them by. Name an id with --bag."
            )
        if self.tables.cases or not bag:
            found.append(self.carry(self.add(step, "case_number", dialect.template(dialect.row_number))))
        if bag:
            found.append(self.carry(self.add(step, bag, dialect.column(bag, self._alias))))
        return found[-1], found[0]

    def _parameter_steps(self) -> list[Step]:
        """Return the step that holds one as-of for all cases, if the query has one."""
        given, clock, dialect = self.inputs.as_of_time, self.inputs.clock, self.dialect
        if not self.inputs.has_as_of or self.inputs.as_of_column:
            return []
        value: Sql = exp.CurrentDate() if clock.dated and given != PARAMETER else exp.var(dialect.parameter)
        if given and (moment := ticks(given, clock)) is not None:
            value = dialect.literal(moment / clock.per_unit)
            if clock.dated:
                zone = "+00:00" * (clock.zoned and not dialect.types["zoned"].endswith(" in UTC"))
                value = dialect.literal(f"{datetime(1970, 1, 1) + timedelta(microseconds=moment)}{zone}")
        kind = dialect.types[self.kind(self.time_column)].partition(" in ")[0]
        columns: dict[str, Sql] = {"as_of": exp.Cast(this=value, to=exp.var(kind))}
        comments = {"as_of": "No row from this time onwards is used."}
        return [Step(self._step_names.new("parameters"), "", [], columns, comments)]

    def _as_of(self) -> Sql:
        """Return the as-of as `population` finds it."""
        name = self.inputs.as_of_column
        return self.dialect.column(name, self._alias) if name else exp.column("as_of", "p")


class History:
    """The steps from one table's rows to its aggregates, which are in `grouped`.

    `step` pairs each case of a bag table with its rows, or with one row of NULLs if it has none. Without a
    bag table it is all the rows, so that no id is lost, and each aggregate leaves out the later ones.
    `row_steps` add what a row must know of its case's other rows.
    """

    alias = "r"

    def __init__(self, steps: Steps, step: Step, grouped: Step, time: Column | None) -> None:
        self._steps, self._dialect, self.time_column = steps, steps.dialect, time
        self.step, self.grouped, step.reads = step, grouped, True
        self.row_steps: list[Step] = []
        self.windows: list[Span | None] = []  # one for each use of the rows
        self.row_number: str | None = None  # the name of the rows' numbers, once their order matters

    def measure(self, name: str, aggregate: Sql, empty: float = math.nan, comment: str = "") -> Sql:
        """Name an aggregate, which is `empty` where a case has no rows at all."""
        return self._steps.add(self.grouped, name, aggregate, comment)

    @property
    def row_id(self) -> Sql:
        return self._dialect.column(self._steps.inputs.bag or "", self.alias)

    def time(self) -> Sql:
        assert self.time_column is not None
        return self._steps.column(self.time_column.name)

    def read_time(self) -> Sql:
        assert self.time_column is not None
        return self._steps.read(self.time_column, self._steps.stored(self.time_column.name))

    def end(self) -> Sql:
        """Return, for a row, its case's as-of, or else the time of the case's last row."""
        if self._steps.as_of is None:
            return self.over("last_time", self._dialect.sql("MAX({0}) OVER ()", self.time()))
        return self._steps.end()

    def is_visible(self) -> list[Sql]:
        """Return what a row must meet to be in its case's history, unless a join has seen to that."""
        if self._steps.tables.cases or not self.time_column:
            return []
        if self._steps.as_of is None:
            return [self._dialect.sql("{0} IS NOT NULL", self.time())]
        return [self._steps.is_over(self.time(), self.end(), self._steps.inputs.clock.precision)]

    def is_real(self) -> list[Sql]:
        """Return what tells a real row from the row of NULLs, if there can be one."""
        if not self._steps.tables.cases:
            return []
        marker = self.time() if self.time_column else self._steps.add(self.step, "row_id", self.row_id)
        return [self._dialect.sql("{0} IS NOT NULL", marker)]

    def is_recent(self) -> list[Sql]:
        """Return the part of a join that leaves out the rows which are too old for every window."""
        steps, lengths = self._steps, [window for window in self.windows if window and window.timed]
        if steps.as_of is None or len(lengths) < len(self.windows):
            return []
        longest = max(lengths, key=lambda window: window.on(steps.inputs.clock))
        return [
            self._dialect.sql("{0} >= {1}", self.read_time(), steps.earlier(of_case(self.end()), longest))
        ]

    def in_window(self, window: Span) -> Sql:
        steps, dialect = self._steps, self._dialect
        if window.unit == BY_ROWS:
            rank = dialect.template("ROW_NUMBER() OVER (ORDER BY {order} DESC)")
            recency = self.over("recency", rank, *self.is_visible())
            return dialect.sql("{0} <= {1}", recency, dialect.literal(int(window.length)))
        if steps.as_of and not steps.inputs.clock.dated:
            start = steps.earlier(steps.read_as_of(), window)
            start = steps.add(steps.population, f"start {span_name(window)}", start)
        else:
            start = steps.earlier(self.end(), window)
        return dialect.sql("{0} >= {1}", self.time(), start)

    def over(self, name: str, window: Sql, among: Sql | None = None) -> Sql:
        """Name a window function of each case's rows, or of only those that meet the condition `among`."""
        window = self.ordered(window.copy())
        window.set("partition_by", [each.copy() for each in (self._steps.key, among) if each is not None])
        needs = {column.name for column in window.find_all(exp.Column)}
        place = max((n for n, step in enumerate(self.row_steps, 1) if needs & set(step.columns)), default=0)
        if self._dialect.syntax == "mysql":  # MariaDB mixes up the orders of several windows in one SELECT
            places = (n for n, step in enumerate(self.row_steps) if window in step.columns.values())
            place = next(places, len(self.row_steps))
        if place == len(self.row_steps):
            self.row_steps.append(self._steps.step("sequences", "*"))
        return self._steps.add(self.row_steps[place], name, window)

    def ordered(self, template: Sql) -> Sql:
        """Put the order of the rows wherever a template has ORDER BY {order}."""
        for place in [each for each in template.find_all(exp.Placeholder) if each.name == "_order"]:
            keys = [*([self.time()] if self.time_column else []), self._tie_breaker()]
            term = place.parent
            assert term is not None and term.parent is not None
            term.parent.set("expressions", [exp.Ordered(**term.args | {"this": key}) for key in keys])
        return template

    def numbered(self, table: str) -> tuple[list[Step], str]:
        """Return the step that numbers a table's rows, if their order matters, and what to read them from."""
        if not self.row_number:
            return [], table
        step = self._steps.step("numbered_rows", "*")
        step.source, step.columns[self.row_number] = table, self._dialect.template(self._dialect.row_number)
        return [step], step.name

    def _tie_breaker(self) -> Sql:
        steps, dialect = self._steps, self._dialect
        if (name := steps.tables.order) in steps.inputs.columns and not steps.inputs.plan:
            return steps.column(name)
        if name is not None:
            return steps.add(self.step, name, dialect.column(name, self.alias))
        if not dialect.keeps_order:
            raise G3PError(
                f"The model depends on the order of the rows, which {dialect.title} does not keep. "
                "Name a column that holds it with --order."
            )
        self.row_number = self.row_number or Names(steps.inputs.columns).new("g3p_row")
        return steps.add(self.step, "row_order", dialect.column(self.row_number, self.alias))


def of_case(column: Sql) -> Sql:
    return exp.column(column.this.copy(), "c")
