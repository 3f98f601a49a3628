"""The steps of a SQL query that read its tables, and pair each case with its rows from before its as-of.

`population` has the cases. Each table of rows is joined to it and aggregated apart, so that no table
multiplies the rows of another, and `variables` brings the aggregates together.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from g3p.data.columns import ROWS, Clock, Column
from g3p.data.database.schema import CASES, Join
from g3p.data.dates import PERIODS, zone_named
from g3p.errors import G3PError
from g3p.export.dialects import Dialect, case, table_parts
from g3p.export.inputs import PARAMETER, Inputs, Names, ticks, was_interpreted
from g3p.records import replace
from g3p.rules.printing import span_text, visible
from g3p.rules.windows import SECONDS, Span

WIDTH = 110
STORED_ORDER = "none"  # in place of a column that orders the rows
_STAGES = ("points", "totals", "estimates", "costs", "ranks")
_UNITS = {unit[:-1].upper(): SECONDS[unit] * 10**6 for unit in ("days", "hours", "minutes", "seconds")}
_LONGEST = 365_000 * _UNITS["DAY"]  # a longer interval could reach before an engine's first date


class Tables(NamedTuple):
    rows: str
    cases: str | None  # None if the cases are the ids of the rows
    order: str | None  # a column that orders the rows of one time
    float32: frozenset[str]  # the columns that are stored as 32-bit floats


@dataclass(eq=False)
class Step:
    """A common table expression. Each gains its columns as they are asked for."""

    name: str
    new_name: Callable[[str], str]  # for a column
    kept: list[str]  # what it selects unchanged
    source: str | None = None  # what follows FROM, if that is not the step before
    columns: dict[str, str] = field(default_factory=dict)
    comments: dict[str, str] = field(default_factory=dict)
    select: str = "SELECT"
    grouped: bool = False  # whether it is grouped by what it keeps
    hint: str = ""  # MATERIALIZED or NOT MATERIALIZED

    def add(self, name: str, sql: str, comment: str = "") -> str:
        """Add a column, unless the step has that value already, and return the column's name."""
        found = next((each for each, known in self.columns.items() if known == sql), None)
        self.columns[found := found or self.new_name(name)] = sql
        self.comments |= {found: visible(comment)} if comment else {}
        return found

    def lines(self, before: str) -> Iterator[str]:
        """Unless the SELECT is short, each column that it adds gets a line."""
        plain = {name for name, sql in self.columns.items() if sql in (name, *(f"{t}.{name}" for t in "cpr"))}
        items = {name: sql if name in plain else f"{sql} AS {name}" for name, sql in self.columns.items()}
        whole = f"{self.select} {', '.join([*self.kept, *items.values()])}"
        if not items or (len(whole) <= WIDTH and not self.comments):
            yield whole
        else:
            yield " ".join([self.select, *(f"{each}," for each in self.kept)])
            for place, (name, item) in enumerate(items.items(), 1):
                comment = f"  -- {self.comments[name]}" if name in self.comments else ""
                yield f"  {item}{',' * (place < len(items))}{comment}"
        if source := before if self.source is None else self.source:
            yield f"FROM {source}"
        if self.grouped:
            yield f"GROUP BY {', '.join(self.kept)}"


class Constants(NamedTuple):
    """A step that is a table of numbers."""

    name: str
    new_name: Callable[[str], str]
    columns: dict[str, Sequence[float]]

    def add(self, name: str, numbers: Sequence[float]) -> str:
        self.columns[name := self.new_name(name)] = numbers
        return name

    def text(self, dialect: Dialect) -> str:
        """The casts in its first row make the columns doubles."""
        first, *rest = (list(map(dialect.literal, row)) for row in zip(*self.columns.values(), strict=True))
        rows = [", ".join(row) for row in (map(dialect.double, first), *rest)]
        listed = "VALUES (" + "),\n    (".join(rows) + ")"
        selected = "SELECT " + "\n  UNION ALL SELECT ".join(rows)
        return f"{self.name} ({', '.join(self.columns)}) AS (\n  {listed if dialect.has_values else selected}"


class Query:
    def __init__(self, inputs: Inputs, tables: Tables, dialect: Dialect) -> None:
        self.inputs, self.tables, self.dialect = inputs, tables, dialect
        self.expected: dict[str, dict[str, str]] = defaultdict(dict)  # by table, its columns and their types
        self.histories: dict[str, History] = {}
        self.numbered: set[str] = set()  # the tables whose rows are taken in their stored order
        self.rows_may_move = not tables.order and dialect.syntax == "postgres"  # when they are updated
        self._constants: list[Constants] = []
        # By the name of each join, its table and the alias of that.
        self._sources = {ROWS: dialect.table(tables.rows), CASES: dialect.table(tables.cases or tables.rows)}
        self._aliases, aliases = {ROWS: "r" if tables.cases else "c", CASES: "c"}, Names(["c", "p"])
        for join in inputs.plan.joins if inputs.database else ():
            self._sources[join.name] = dialect.name(join.table)
            self._aliases[join.name] = dialect.name(aliases.new(join.name))
        taken = [table_parts(name)[-1] for name in (tables.rows, tables.cases or CASES)]
        self._step_names = Names([*taken, *(join.table for join in inputs.plan.joins)])

        # The steps from `variables` onwards see none of the earlier columns, so they may use the same names.
        self._names, self._later_names = Names(), Names()
        self.population, self.starts = self.step("population"), self.step("windows", "*")
        self.parameters = self._parameters()
        bag, add = inputs.bag, self.population.add
        self.key = add("case_number", "ROW_NUMBER() OVER ()") if tables.cases or not bag else ""
        self.id = add(bag, self.stored(CASES, bag)) if bag else self.key
        self.key = self.key or self.id  # a bag table's rows are numbered, since an id can be many cases
        self.as_of = self.end = self._own_end = ""  # as stored, as times are read, and that in `population`
        if inputs.time and inputs.has_as_of:
            name = inputs.as_of_column
            stored = self.stored(CASES, name, inputs.time) if name else "p.as_of"
            self.as_of, self._own_end = add(name or "as_of", stored), self._read(inputs.time, stored)
            self.end = add("history_end", self._own_end)
        kept = dict.fromkeys(filter(None, [self.key, self.id, self.as_of]))
        self.variables = self.step("variables", *kept, later=True)
        self.stages = {name: self.step(name, "*", later=True) for name in _STAGES}
        self.stages["variables"] = self.variables
        self._later_names = Names(name.strip('"`') for name in kept)
        self.columns = self.read_columns(CASES, self.population, self._own_end)  # by name, the SQL of each

    def step(self, name: str, *kept: str, later: bool = False, grouped: bool = False) -> Step:
        def new_name(wanted: str) -> str:
            return self.dialect.name((self._later_names if later else self._names).new(wanted))

        return Step(self._step_names.new(name), new_name, list(kept), grouped=grouped)

    def constants(self, name: str) -> Constants:
        self._constants.append(Constants((step := self.step(name)).name, step.new_name, {}))
        return self._constants[-1]

    def history(self, table: str) -> "History":
        if table not in self.histories:
            self.histories[table] = History(self, table)
        return self.histories[table]

    def stored(self, join: str, name: str, like: Column | None = None) -> str:
        """Return a column of a join's table, which the query then expects. Without `like`, it is a key."""
        known, name = self.expected[self._sources[join]], self.dialect.name(name)
        known[name] = self._type(like) if like else known.get(name, "")
        if like and like.spelling.duration:
            known[name] += f" in {like.clock.unit or 'seconds'}"
        return f"{self._aliases[join]}.{name}"

    def read_columns(self, table: str, step: Step, end: str) -> dict[str, str]:
        """Give a step a table's columns as the model sees them. A date is missing until it is over."""
        found = {}
        for column in self.inputs.columns_of(table):
            value = self._read(column, self.stored(*self.inputs.source(column), column))
            if column.categories is not None:
                value = self.dialect.without(value, column.spelling.missing)
            elif column.kind == "number":
                value = self.dialect.without(value, column.spelling.description["missing numbers"])
            else:
                value = self.in_utc(value, column.clock)
                if end and self.inputs.clock.dated:
                    value = case([(self._is_over(value, self.in_utc(end), column.clock), value)])
            found[column.name] = step.add(column.name, value)
        return found

    def time_of(self, join: Join) -> str:
        assert self.inputs.time and join.time
        return self._read(self.inputs.time, self.stored(join.name, join.time, self.inputs.time))

    def in_utc(self, time: str, clock: Clock | None = None) -> str:
        """Return a time of the rows' clock, or of another, as functions need it: without a zone."""
        zoned = (clock or self.inputs.clock).zoned
        return self.dialect.sql(self.dialect.in_utc, time) if zoned and self.dialect.in_utc else time

    def earlier(self, time: str, span: Span) -> str:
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

    def tie_breaker(self, table: str) -> str:
        """Return the column that orders a table's rows of one time: the user's, or else their numbers."""
        order, dialect = self.tables.order, self.dialect
        if order not in (None, STORED_ORDER):
            return self.stored(table, str(order))
        time = self.inputs.time_of(table)
        if (self.rows_may_move and not time) or not dialect.keeps_order:
            cure = ", or give --order none to take them as they are stored" * dialect.keeps_order
            raise G3PError(
                f"The model depends on the order of the rows{' that share a time' * bool(time)}, which "
                f"{'PostgreSQL' if self.rows_may_move else dialect.title} does not keep. "
                f"Name a column that holds it with --order{cure}."
            )
        self.numbered.add(table)
        return f"{self._aliases[table]}.g3p_row"

    def written(self, result: dict[str, str]) -> str:
        """Return the query that gives these columns. Call it once, when nothing more will be asked of it."""
        dialect, parts, before = self.dialect, [each.text(self.dialect) for each in self._constants], ""
        for step in [*self._steps(), *(self.stages[name] for name in _STAGES if self.stages[name].columns)]:
            head = " ".join(filter(None, [step.name, "AS", step.hint * dialect.has_materialized, "("]))
            parts, before = [*parts, "\n  ".join([head, *step.lines(before)])], step.name
        keys = {"bag": self.id, "as_of": self.as_of}.items()
        kept = [column if column == name else f"{column} AS {name}" for name, column in keys if column]
        last = Step("", str, kept, columns={dialect.name(name): sql for name, sql in result.items()})
        lines = ["WITH " + "\n), ".join(parts), ")", *last.lines(before)]
        if self.as_of:  # a case without one has no rows, and would pass for a case that never had any
            lines.append(f"WHERE {self.as_of} IS NOT NULL")
        if dialect.keeps_order and self.key in self.variables.kept:
            lines.append(f"ORDER BY {self.key if self.tables.cases else 'bag'}")
        return "\n".join([*lines, ""])

    def _steps(self) -> list[Step]:
        """Return those as far as `variables`."""
        steps, population, sources = [], self.population, [self.population.name]
        if self.starts.columns:
            self.starts.source = f"{self.parameters[0].name} AS p"
            self.parameters.append(self.starts)
        for step in self.parameters[-1:]:  # PostgreSQL would store it, and then read no table in parallel
            step.hint = "NOT MATERIALIZED"
        for table, history in self.histories.items():
            history.step.source = self._rows(table, history)
            branches = history.branches or [[*history.row_steps, history.aggregates]]
            steps += [history.step, *(step for branch in branches for step in branch)]
            sources += [branch[-1].name for branch in branches]
        lookups = self._joined(self.inputs.joins(CASES, self.histories), self._own_end)
        population.source = self._cases(numbered=bool(lookups) and self.dialect.keeps_order) + lookups
        if not self.tables.cases:
            population.select = "SELECT DISTINCT"
        elif self.inputs.bag and not (steps or lookups):  # nothing is joined, so the cases need no numbers
            del population.columns[self.key], self.variables.kept[0]
        elif not self.dialect.keeps_order:  # an engine may run a step twice, and must number the cases alike
            keys = ", ".join(f"c.{name}" for name in self.expected[self._sources[CASES]])
            population.columns[self.key] = f"ROW_NUMBER() OVER (ORDER BY {keys})"
        elif lookups:  # which may change the order of the cases
            population.columns[self.key] = "c.g3p_row"
        population.hint = "MATERIALIZED" * bool(steps and self.tables.cases)
        # With neither a bag table nor a time, every case has rows, and so is among the aggregates.
        needed = bool(self.tables.cases or self.inputs.time or not steps)
        first, *rest = sources if needed else sources[1:]
        self.variables.source = first + "".join(f"\n  LEFT JOIN {each} USING ({self.key})" for each in rest)
        return [*self.parameters, *[population] * needed, *steps, self.variables]

    def _cases(self, *, numbered: bool) -> str:
        parameters = "".join(f" CROSS JOIN {step.name} AS p" for step in self.parameters[-1:])
        return self._table(CASES, numbered) + parameters

    def _rows(self, table: str, history: "History") -> str:
        """Without a bag table each row holds its case's id and as-of, so there is nothing to join."""
        joins, where = self.inputs.joins(table), []
        if self.tables.cases:
            source = f"{self.population.name} AS c" + self._joined(joins, history.end)
        else:
            source = self._cases(numbered=table in self.numbered)
            where = [self._has_passed(join, history.end) for join in joins if join.time]
        if (windows := self.inputs.windows(table)) and all(window.timed for window in windows):
            reach = max(windows, key=lambda window: window.on(self.inputs.clock))
            where.append(f"{history.step.columns[history.time]} >= {self.earlier(history.end, reach)}")
        return source + f"\n  WHERE {' AND '.join(where)}" * bool(where)

    def _joined(self, joins: Iterable[Join], end: str) -> str:
        grain, text = self.inputs.plan.grain, ""
        for join in joins:
            link = []
            for own, other in zip(join.keys, join.parent_keys, strict=True):
                parent = self.stored(join.parent, other)
                if grain(join.parent) == CASES != grain(join.name):  # `population` hands the key on
                    name = other if join.parent == CASES else f"{join.parent} {other}"
                    parent = f"c.{self.population.add(name, parent)}"
                link.append(f"{self.stored(join.name, own)} = {parent}")
            link += [self._has_passed(join, end)] if join.time else []
            kind = "JOIN" if join.many or join.dates else "LEFT JOIN"
            text += f"\n  {kind} {self._table(join.name, join.name in self.numbered)} ON {' AND '.join(link)}"
        return text

    def _table(self, join: str, numbered: bool) -> str:
        table, alias = self._sources[join], self._aliases[join]
        table = f"(SELECT *, ROW_NUMBER() OVER () AS g3p_row FROM {table})" if numbered else table
        return table if table == alias else f"{table} AS {alias}"

    def _parameters(self) -> list[Step]:
        """Return the step that holds one as-of for all cases, if the query has one."""
        inputs, dialect, clock = self.inputs, self.dialect, self.inputs.clock
        if not inputs.time or not inputs.has_as_of or inputs.as_of_column:
            return []
        value = dialect.parameter if inputs.as_of_time == PARAMETER or not clock.dated else "CURRENT_DATE"
        if inputs.as_of_time and (moment := ticks(inputs.as_of_time, clock)) is not None:
            zone = "+00:00" * (clock.zoned and not dialect.types["zoned"].endswith(" in UTC"))
            date = clock.dated and f"{datetime(1970, 1, 1) + timedelta(microseconds=moment)}{zone}"
            value = dialect.literal(date or moment / clock.per_unit)
        step = self.step("parameters")
        step.source, step.comments["as_of"] = "", "No row from this time onwards is used."
        step.columns["as_of"] = f"CAST({value} AS {self._type(inputs.time).partition(' in ')[0]})"
        return [step]

    def _kind(self, column: Column) -> str:
        """Return the key of its type, its check and its reader in a dialect."""
        if column.categories is not None or column.mixed:
            return "text"
        if column.kind != "number" and column.clock.dated:
            return "zoned" if column.clock.zoned else "time"
        if column.spelling.duration and column.clock.unit in ("", "seconds"):
            return "duration"
        return "float32" if column.spelling.float32 or column.name in self.tables.float32 else "number"

    def _type(self, column: Column) -> str:
        types = {"float32": "FLOAT(24)", "duration": self.dialect.types["number"], **self.dialect.types}
        return types[self._kind(column)]

    def _read(self, column: Column, stored: str) -> str:
        dialect, kind = self.dialect, self._kind(column)
        if column.mixed and column.kind == "number":
            commas = column.spelling.decimal == ","
            return dialect.sql(dialect.try_number, f"REPLACE({stored}, ',', '.')" if commas else stored)
        # SQLite lets any value into any column, and would take text to be above every number.
        if kind != "text" and (was_interpreted(column) or dialect.syntax == "sqlite"):
            stored = dialect.checked(stored, kind, self._type(column))
        reader = dialect.readers.get(kind, dialect.readers.get("number") if kind == "duration" else None)
        return dialect.sql(reader, stored) if reader else stored

    def _has_passed(self, join: Join, end: str) -> str:
        """Return the part of a join that keeps the future out."""
        time, clock = self.time_of(join), replace(self.inputs.clock, precision=join.precision)
        if not end or join.precision == "instant":
            return f"{time} < {end}" if end else f"{time} IS NOT NULL"
        return self._is_over(self.in_utc(time), self.in_utc(end), clock)

    def _is_over(self, time: str, end: str, clock: Clock) -> str:
        """Return whether a time is before `end`: the whole day or month, if it names one."""
        dialect = self.dialect
        if clock.precision != "instant" or not clock.zoned:
            time, end = self._local(time, clock.zone * clock.zoned), self._local(end, clock.zone)
        if clock.precision in ("instant", "day"):
            return f"{time} < {dialect.sql(dialect.midnight, end) if clock.precision == 'day' else end}"
        days, months = PERIODS[clock.precision]
        return f"{time} <= {dialect.before(end, days or months, 'DAY' if days else 'MONTH')}"

    def _local(self, utc: str, name: str) -> str:
        dialect, zone = self.dialect, zone_named(name)
        if (offset := zone and zone.utcoffset(None)) is not None:
            return dialect.before(utc, -offset // timedelta(minutes=1), "MINUTE") if offset else utc
        if not dialect.in_utc:
            raise G3PError(f"The model's dates follow the clocks of {name}, which {dialect.title} cannot do.")
        return dialect.sql("{0} AT TIME ZONE 'UTC' AT TIME ZONE {1}", utc, dialect.literal(name))


class History:
    """The steps from one table's rows to its `aggregates`, which lack any case that has no rows.

    `step` pairs each case with its rows, and `row_steps` add what a row must know of its case's others.
    """

    def __init__(self, query: Query, table: str) -> None:
        self._query, self._table, prefix = query, table, f"{table} " * bool(query.inputs.database)
        self.step = query.step(f"{prefix}history")
        self.aggregates = query.step(f"{prefix}aggregates", query.key, grouped=True)
        self.row_steps: list[Step] = []
        self.branches: list[list[Step]] = []  # in place of those, for concepts: steps that end in aggregates
        if query.tables.cases:
            self.step.kept, self.end = ["c.*"], query.end and f"c.{query.end}"  # the as-of in `step`
        else:
            self.step.columns = dict(query.population.columns)
            self.end = query.end and self.step.columns[query.end]
        # A row's time is the latest of those on its path.
        times = list(map(query.time_of, query.inputs.plan.timed(table)))
        greatest = "MAX" if query.dialect.syntax == "sqlite" else "GREATEST"
        latest = f"{greatest}({', '.join(times)})" if times[1:] else "".join(times)
        self.time = latest and self.step.add(f"{prefix}time", latest)
        query.columns |= query.read_columns(table, self.step, self.end)

    def now(self) -> str:
        """Return, for a row, its case's as-of, or else the time of the case's last row."""
        query = self._query
        return query.end or self.over("last_time", f"MAX({self.time}) OVER (PARTITION BY {query.key})")

    def order(self, direction: str = "") -> str:
        """Return what follows ORDER BY."""
        keys = (self.time, self.step.add("row_order", self._query.tie_breaker(self._table)))
        return ", ".join(f"{key} {direction}".rstrip() for key in keys if key)

    def in_window(self, window: Span) -> str:
        query = self._query
        if window.timed and query.parameters and not query.tables.cases:  # once, and not for each row
            start = query.starts.add(f"start {span_text(window)}", query.earlier(self.end, window))
            self.step.columns[start] = f"p.{start}"
            return f"{self.time} >= {start}"
        if window.timed:
            return f"{self.time} >= {query.earlier(self.now(), window)}"
        rank = f"ROW_NUMBER() OVER (PARTITION BY {query.key} ORDER BY {self.order('DESC')})"
        return f"{self.over('recency', rank)} <= {int(window.length)}"

    def over(self, name: str, window: str) -> str:
        """Name a window function, in a later step than any that it uses."""
        steps = self.row_steps
        place = max((n for n, step in enumerate(steps, 1) if any(map(window.count, step.columns))), default=0)
        if self._query.dialect.syntax == "mysql":  # MariaDB mixes up the orders of the windows in one SELECT
            place = next((n for n, step in enumerate(steps) if window in step.columns.values()), len(steps))
        if place == len(steps):
            steps.append(self._query.step("sequences", "*"))
        return steps[place].add(name, window)
