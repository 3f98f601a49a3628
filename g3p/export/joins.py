"""The steps of a SQL query over a database: the joins from the cases to each table that a model reads."""

import math
from collections import defaultdict
from collections.abc import Iterable

from sqlglot import exp

from g3p.data.columns import Column
from g3p.data.database.schema import CASES, Join
from g3p.export.dialects import Dialect, Sql, chained
from g3p.export.inputs import Inputs, Names
from g3p.export.steps import History, Step, Steps, Tables, of_case
from g3p.records import replace


class JoinedSteps(Steps):
    """`population` has the cases with their lookups. Each table of rows is joined to it and aggregated apart,
    so that no table multiplies the rows of another, and `variables` brings the aggregates together.
    """

    def __init__(self, inputs: Inputs, tables: Tables, dialect: Dialect) -> None:
        assert inputs.plan is not None
        self.plan, aliases = inputs.plan, Names(["c", "p"])
        self.aliases = {CASES: "c"} | {join.name: aliases.new(join.name) for join in self.plan.joins}
        self._used: dict[str, dict[str, str]] = defaultdict(dict)  # by join, its columns and their types
        super().__init__(inputs, tables, dialect)
        self._used[CASES] = {inputs.bag: ""} if inputs.bag else {}
        if inputs.time and inputs.as_of_column:
            self._used[CASES][inputs.as_of_column] = self.type_of(inputs.time)

    def carry(self, column: Sql) -> Sql:
        return column

    def stored(self, name: str) -> Sql:
        column = self.inputs.columns[name]
        return self.column_of(*self.plan.source(column.source), column)

    def column_of(self, join: str, name: str, like: Column | None = None) -> Sql:
        """Return a column of a join's table, which is then joined. Without `like`, it is a key."""
        self._used[join][name] = self.type_of(like) if like else self._used[join].get(name, "")
        return self.dialect.column(name, self.aliases[join])

    def finished(self) -> list[Step]:
        dialect, population, key = self.dialect, self.population, self.dialect.text(self.key)
        steps, self.variables.kept, self.variables.source = [], ["c.*"], f"{population.name} AS c"
        for table, history in self.histories.items():
            path, recent = self.plan.path(table), history.is_recent()
            numbered, rows = history.numbered(dialect.name(path[-1].table))
            history.step.source = f"{population.name} AS c"
            timed, precision = self.plan.timed(table), path[-1].precision
            joins = [join for join in self.plan.joins if (join.many and join in path) or join in timed]
            for join in joins:
                source, more = rows if join.name == table else None, recent if join is joins[-1] else []
                history.step.source += self._join(replace(join, precision=precision), source, more)
            history.step.source += self._lookups(table)
            self.variables.source += f"\n  LEFT JOIN {history.grouped.name} USING ({key})"
            steps += [*numbered, history.step, *history.row_steps, history.grouped]
        cases = dialect.table(self.tables.cases or CASES)
        lookups, population.materialized = self._lookups(CASES), bool(steps)
        if not dialect.keeps_order:  # an engine may run a step twice, and must number the cases alike
            keys = [exp.Ordered(this=dialect.column(name, "c")) for name in self._used[CASES]]
            population.columns[self.key.name] = exp.Window(
                this=exp.RowNumber(), order=exp.Order(expressions=keys)
            )
        elif lookups:  # which may change the order of the cases
            cases = f"(SELECT *, {dialect.row_number} AS g3p_case FROM {cases})"
            population.columns[self.key.name] = dialect.column("g3p_case", "c")
        population.source = f"{cases} AS c{self._with_parameters}{lookups}"
        return [*self._parameters, population, *steps, *[self.variables] * bool(steps)]

    def expected(self) -> dict[str, dict[str, str]]:
        found: dict[str, dict[str, str]] = {self.dialect.table(self.tables.cases or CASES): self._used[CASES]}
        for join in (join for join in self.plan.joins if join.name in self._used):
            known = found.setdefault(self.dialect.name(join.table), {})
            known |= {name: kind or known.get(name, "") for name, kind in self._used[join.name].items()}
        return found

    def _new_history(self, table: str) -> History:
        return _JoinedHistory(self, table)

    def _lookups(self, table: str) -> str:
        """Return the joins that bring what is used of the lookups from a table of rows, or from the cases."""
        needed = {join.name for name in list(self._used) for join in self.plan.path(name)}
        own = (join for join in self.plan.joins if self.plan.grain(join.name) == table and not join.many)
        return "".join(self._join(join) for join in own if join.name in needed and not join.dates)

    def _join(self, join: Join, source: str | None = None, more: Iterable[Sql] = ()) -> str:
        dialect, of_cases, link = self.dialect, self.plan.grain(join.name) == CASES, []
        for own, other in zip(join.keys, join.parent_keys, strict=True):
            parent = self.column_of(join.parent, other)
            if not of_cases and self.plan.grain(join.parent) == CASES:  # `population` hands the key on
                name = other if join.parent == CASES else f"{join.parent} {other}"
                parent = of_case(self.add(self.population, name, parent))
            link.append(dialect.sql("{0} = {1}", self.column_of(join.name, own), parent))
        if join.time:
            stored = self.column_of(join.name, join.time, self.time_column)
            link.append(self.has_passed(stored, join.precision, of_cases=of_cases))
        source, alias = source or dialect.name(join.table), dialect.name(self.aliases[join.name])
        table = source if source == alias else f"{source} AS {alias}"
        kind = "JOIN" if join.many or join.dates else "LEFT JOIN"
        return f"\n  {kind} {table} ON {dialect.text(chained(exp.And, [*link, *more]))}"


class _JoinedHistory(History):
    """A case with no rows is absent here, and gets each aggregate's result on no rows in `variables`."""

    _steps: JoinedSteps

    def __init__(self, steps: JoinedSteps, table: str) -> None:
        grouped, time = (
            steps.step(f"{table} variables", steps.dialect.text(steps.key)),
            steps.plan.time(table),
        )
        super().__init__(
            steps, steps.step(f"{table} history", "c.*"), grouped, steps.inputs.columns.get(time or "")
        )
        self._table, self.alias, grouped.group_by = table, steps.aliases[table], list(grouped.kept)

    def measure(self, name: str, aggregate: Sql, empty: float = math.nan, comment: str = "") -> Sql:
        column = super().measure(
            name, aggregate.this if isinstance(aggregate, exp.Coalesce) else aggregate, comment=comment
        )
        filled = (
            None
            if math.isnan(empty)
            else self._dialect.sql("COALESCE({0}, {1})", column, self._dialect.literal(empty))
        )
        self._steps.variables.columns[column.name] = filled or column.copy()
        return column

    def read_time(self) -> Sql:
        """A row's time is the latest of those on its path."""
        steps, times = self._steps, []
        for join in steps.plan.timed(self._table):
            times.append(
                steps.read(steps.time_column, steps.column_of(join.name, str(join.time), steps.time_column))
            )
        return (
            exp.Greatest(this=times[0], expressions=times[1:], ignore_nulls=True) if times[1:] else times[0]
        )

    def is_real(self) -> list[Sql]:
        return []
