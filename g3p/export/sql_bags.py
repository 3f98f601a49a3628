"""A query's first steps: from the raw tables to each bag's rows."""

from dataclasses import dataclass

from g3p.data.columns import Column
from g3p.export.inputs import Inputs, ticks
from g3p.export.sql_cells import cell, source, stored
from g3p.export.sql_query import BAG, END, ROW, TIME, Workings
from g3p.export.sql_syntax import identifier, refusal, string, table_name
from g3p.records import replace

_CASES, _CELLS, _BAGS = "g3p_cases", "g3p_cells", "g3p_bags"
_ID, _KEY, _AS_OF = "g3p_id", "g3p_key", "g3p_as_of"
_NUMBERED = "ROW_NUMBER() OVER ()"
_LONGEST_NAME = 63  # bytes; PostgreSQL cuts a name there


@dataclass(frozen=True)
class Tables:
    rows: str
    cases: str | None = None
    order: str | None = None  # a column that orders the rows of one time; by default, as they are read


class BagSql:
    """Its last step has a line for each row of each bag, and one with no ROW for a bag that has none."""

    def __init__(self, inputs: Inputs, tables: Tables) -> None:
        self.inputs, self._tables = inputs, tables
        self.names = _names([*inputs.rows, *inputs.own])
        self.joined = inputs.time is not None or tables.cases is not None
        self.keys = (BAG, _ID, *[_AS_OF] * inputs.cut) if self.joined else (BAG,)  # what names a bag
        self.last_step = _BAGS if self.joined else _CELLS
        self.ordered = False  # whether the query has come to depend on the order of the rows

    @property
    def row(self) -> str:
        """What is NULL where a bag has no row."""
        return ROW if self.joined else "1"

    def order(self) -> list[str]:
        """What a bag's rows are sorted by."""
        self.ordered = True
        return [TIME, ROW] if self.inputs.time else [ROW]

    def selects(self) -> dict[str, str]:
        rows = self._sheet(_CELLS, self._tables.rows, self.inputs.rows)
        ids = _NUMBERED if self.inputs.bag is None else stored(self.inputs.bag)
        if self.joined or self.ordered:
            by = self._tables.order
            rows.let(_NUMBERED if by is None else f"ROW_NUMBER() OVER (ORDER BY {stored(by)})", ROW)
        if not self.joined:
            rows.let(ids, BAG)
            return rows.selects()
        if time := self.inputs.time:
            rows.let(cell(time, (), rows.let), TIME)
        rows.let(ids if self._tables.cases is None else _key(ids), _KEY)
        cases = self._cases_of(rows) if self._tables.cases is None else self._listed_cases(ids)
        return rows.selects() | cases | {_BAGS: self._join()}

    def result(self, columns: dict[str, str], source: str) -> str:
        """The last SELECT, of the bags' ids and these expressions over `source`."""
        heads = {"bag": _ID if self.joined else BAG} | ({"as_of": _AS_OF} if self.inputs.cut else {})
        listed = ",\n  ".join(f"{expression} AS {name}" for name, expression in (heads | columns).items())
        return f"SELECT {listed}\nFROM {source}\nORDER BY {BAG}\n"

    def _sheet(self, name: str, table: str, columns: tuple[Column, ...]) -> Workings:
        sheet = Workings(name, source(table), keep=False)
        for column in columns:
            sheet.let(cell(column, self.inputs.named[column.name], sheet.let), self.names[column.name])
        return sheet

    def _listed_cases(self, ids: str) -> dict[str, str]:
        cases = self._sheet(_CASES, self._tables.cases or "", self.inputs.own)
        for name, expression in {BAG: _NUMBERED, _ID: ids, _KEY: _key(ids)}.items():
            cases.let(expression, name)
        self._add_as_of(cases)
        return cases.selects()

    def _cases_of(self, rows: Workings) -> dict[str, str]:
        """Without a bag table, each id of the rows is a case."""
        self._add_as_of(rows)
        ends = f", MIN({_AS_OF}) AS {_AS_OF}, MIN({END}) AS {END}" * self.inputs.cut
        ids = ", ".join(f"{_KEY} AS {name}" for name in (_KEY, BAG, _ID))
        return {_CASES: f"SELECT {ids}{ends}\n  FROM {_CELLS}\n  GROUP BY {_KEY}"}

    def _add_as_of(self, sheet: Workings) -> None:
        inputs = self.inputs
        if inputs.time is not None and inputs.as_of is not None:
            sheet.let(stored(inputs.as_of), _AS_OF)
            end = sheet.let(cell(replace(inputs.time, name=inputs.as_of), (), sheet.let))
            lacking = refusal("a case has no as-of", f"COALESCE(CAST({_AS_OF} AS TEXT), 'NULL')")
            sheet.let(f"CASE WHEN {end} IS NULL THEN {lacking} ELSE {end} END", END)
        elif inputs.as_of_time is not None:
            sheet.let(f"CAST({string(inputs.as_of_time)} AS TEXT)", _AS_OF)
            sheet.let(str(ticks(inputs.as_of_time, inputs.clock)), END)

    def _join(self) -> str:
        inputs = self.inputs
        of_case = [*self.keys, *[END] * inputs.cut, *(self.names[each.name] for each in inputs.own)]
        of_row = [ROW, *[TIME] * bool(inputs.time), *(self.names[each.name] for each in inputs.rows)]
        columns = ", ".join([*(f"c.{name}" for name in of_case), *(f"r.{name}" for name in of_row)])
        timely = f" AND r.{TIME} " + (f"< c.{END}" if inputs.cut else "IS NOT NULL") if inputs.time else ""
        return (
            f"/* The empty unions tell SQLite that both sides are large, so that it builds an index. */\n"
            f"  SELECT {columns}\n  FROM {self._large(_CASES, of_case)} AS c\n"
            f"  LEFT JOIN {self._large(_CELLS, of_row)} AS r\n  ON r.{_KEY} = c.{_KEY}{timely}"
        )

    def _large(self, step: str, names: list[str]) -> str:
        nothing = f"SELECT NULL{', NULL' * len(names)} FROM {table_name(self._tables.rows)} WHERE 1 = 0"
        return f"(SELECT {', '.join([_KEY, *names])} FROM {step}\n    UNION ALL {nothing})"


def _key(ids: str) -> str:
    """The two tables may store their ids as different types, and 7.0 is 7."""
    text = f"TRIM(CAST({ids} AS TEXT), g3p_spaces)"
    return f"CASE WHEN {text} LIKE '%.0' THEN SUBSTR({text}, 1, LENGTH({text}) - 2) ELSE {text} END"


def _names(columns: list[Column]) -> dict[str, str]:
    """What the query calls each column: its own name, unless an engine might take that for another."""
    folded = [column.name.lower() for column in columns]
    clear = {name for name in folded if folded.count(name) == 1 and "g3p_" not in name}
    return {
        name: identifier(name)
        if name.lower() in clear and len(name.encode()) <= _LONGEST_NAME
        else f"g3p_{place}"
        for place, name in enumerate((column.name for column in columns), 1)
    }
