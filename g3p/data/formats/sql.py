"""SQLite and DuckDB files and PostgreSQL servers, read as Arrow over connections that cannot write."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from g3p.data.passwords import is_url, split_url
from g3p.data.stored import Stored, stored
from g3p.data.table import Table, check_shape
from g3p.errors import DataError, listing, suggestion
from g3p.records import Record

_QUERY = re.compile(r"(?i)[\s(]*(select|with)\s")
_HEADING = "SELECT * FROM {} LIMIT 0"


class _Engine(NamedTuple):
    name: str
    driver: str
    tables: str  # a query for each table's name and its SQL
    links: str  # and for each foreign key's child, columns, parent and columns
    heading: str = _HEADING  # and for the names of a table's columns
    begin: str = ""


_SQLITE = _Engine(
    "SQLite",
    "adbc_driver_sqlite.dbapi",
    """SELECT name, printf('"%w"', name) FROM sqlite_master
       WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite!_%' ESCAPE '!'""",
    """SELECT m.name, group_concat(k."from", '+'), k."table", group_concat(coalesce(k."to",
           (SELECT name FROM pragma_table_info(k."table") WHERE pk = k.seq + 1)), '+')
       FROM sqlite_master m, pragma_foreign_key_list(m.name) k GROUP BY m.name, k.id""",
)
_DUCKDB = _Engine(
    "DuckDB",
    "duckdb",
    """SELECT if(table_schema = 'main', '', table_schema || '.') || table_name,
           format('"{}"."{}"."{}"', table_catalog.replace('"', '""'), table_schema.replace('"', '""'),
                  table_name.replace('"', '""'))
       FROM information_schema.tables""",
    """SELECT if(schema_name = 'main', '', schema_name || '.') || table_name,
           array_to_string(constraint_column_names, '+'),
           if(schema_name = 'main', '', schema_name || '.') || referenced_table,
           array_to_string(referenced_column_names, '+')
       FROM duckdb_constraints() WHERE constraint_type = 'FOREIGN KEY'""",
)
_POSTGRES = _Engine(
    "PostgreSQL",
    "adbc_driver_postgresql.dbapi",
    """SELECT replace(oid::regclass::text, '"', ''), format('%s.%I', relnamespace::regnamespace, relname)
       FROM pg_class
       WHERE relkind IN ('r', 'v', 'm', 'p', 'f') AND NOT relispartition
           AND relnamespace::regnamespace::text !~ '^(pg_|information_schema$)'""",
    """SELECT replace(conrelid::regclass::text, '"', ''), string_agg(a.attname, '+' ORDER BY place),
           replace(confrelid::regclass::text, '"', ''), string_agg(b.attname, '+' ORDER BY place)
       FROM pg_constraint k, unnest(conkey, confkey) WITH ORDINALITY AS keys(own, other, place),
           pg_attribute a, pg_attribute b
       WHERE contype = 'f' AND conparentid = 0 AND (a.attrelid, a.attnum) = (conrelid, own)
           AND (b.attrelid, b.attnum) = (confrelid, other)
       GROUP BY k.oid, conrelid, confrelid""",
    "SELECT (NULL::{}).* LIMIT 0",  # `SELECT *` needs the right to read every column
    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",  # one snapshot, so that the tables agree
)


class Address(Record):
    """A database, and after any `#` one of its tables or a query."""

    name: str  # which holds no password
    engine: _Engine
    part: str = ""

    @classmethod
    def of(cls, given: Any) -> "Address | None":
        """None for any other source."""
        if not isinstance(given, str | os.PathLike):
            return None
        if is_url(text := str(given)):
            name, _, part = split_url(text)
            return cls(name, _POSTGRES, part)
        for end in [len(text), *(mark.start() for mark in re.finditer("#", text))]:
            if os.path.isfile(path := os.path.expanduser(text[:end])):  # noqa: PTH111, PTH113  # of any length
                with Path(path).open("rb") as file:
                    head = file.read(16)
                engine = _SQLITE if head == b"SQLite format 3\0" else head[8:12] == b"DUCK" and _DUCKDB
                return cls(text[:end], engine, text[end + 1 :]) if engine else None
        return None


class Connection:
    def __init__(self, address: Address, given: Any) -> None:
        self.name, self._engine = address.name, address.engine
        try:
            driver = import_module(self._engine.driver)
        except ImportError:
            extra = self._engine.name.lower()
            raise DataError(f"{self._engine.name} needs a driver: pip install 'g3p[{extra}]'") from None
        self._begun = False
        self._failure, path = (driver.Error, pa.ArrowException, OSError), Path(self.name).expanduser()
        with self._reported():
            if self._engine is _POSTGRES:
                self._connection = driver.connect(split_url(str(given))[1])
            elif self._engine is _SQLITE:
                self._connection = driver.connect(f"{path.resolve().as_uri()}?mode=ro")
            else:
                self._connection = driver.connect(path, True, {"enable_external_access": False})
            self._cursor = self._connection.cursor()
            if self._engine is _SQLITE:  # any value may have any type, so all rows settle a column's
                self._cursor.adbc_statement.set_options(**{"adbc.sqlite.query.batch_rows": str(2**24)})

    def close(self) -> None:
        self._cursor.close()
        self._connection.close()

    @cached_property
    def tables(self) -> dict[str, str]:
        """Each table or view, as SQL spells it."""
        return dict(sorted(self._rows(self._engine.tables)))

    def foreign_keys(self) -> list[str]:
        return sorted("{}.{} -> {}.{}".format(*row) for row in self._rows(self._engine.links))

    def table(self, part: str) -> Table:
        """A table by its name, or the result of a query. With neither, the only table."""
        if _QUERY.match(part):
            source, name = f"({part.rstrip().removesuffix(';')}\n) AS result", f"The query of {self.name}"
        elif (part := part or next(iter(self.tables), "") * (len(self.tables) == 1)) in self.tables:
            source, name = self.tables[part], f"{self.name}#{part}"
        elif part:
            hint = suggestion(part, self.tables) or f" Its tables are {listing(self.tables)}."
            raise DataError(f"{self.name} has no table {part!r}.{hint}")
        else:
            raise DataError(
                f"{self.name} has the tables {listing(self.tables) or 'none'}. Name one, as in "
                f"{self.name}#TABLE, or read them all with --schema, which `g3p schema` drafts."
            )
        heading = self._engine.heading if part in self.tables else _HEADING
        fields = list(self._arrow(heading.format(source)).schema)

        @cache
        def columns() -> dict[int, pa.ChunkedArray]:
            places = [place for place, each in enumerate(table.names) if each not in table.unwanted]
            selected = ", ".join(_selected(fields[place]) for place in places)
            found = self._arrow(f"SELECT {selected} FROM {source}")
            check_shape(name, *found.shape)
            return dict(zip(places, found.columns, strict=True))

        def fetch(place: int, as_text: bool) -> Stored:
            column, lasts = columns().pop(place), pa.types.is_interval(fields[place].type)
            return stored(column.cast(pa.duration("us")) if lasts else column, as_text)

        names = [field.name for field in fields]
        table = Table(source=name, names=names, fetch=fetch, layout={"format": self._engine.name})
        return table

    def _arrow(self, query: str) -> pa.Table:
        with self._reported():
            if self._engine is _DUCKDB:
                return self._cursor.sql(query).to_arrow_table()
            if self._engine.begin and not self._begun:
                self._connection.rollback()
                self._cursor.execute(self._engine.begin)
            self._begun = False  # a query that fails ends its transaction
            self._cursor.execute(query)
            found, self._begun = self._cursor.fetch_arrow_table(), True
            return found

    def _rows(self, query: str) -> list[Any]:
        return list(zip(*(column.to_pylist() for column in self._arrow(query).columns), strict=True))

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except self._failure as error:
            raise DataError(f"Cannot read {self.name}: {' '.join(str(error).split())}") from None


def _selected(field: pa.Field) -> str:
    """SQL for a column, which gives the types that Arrow would garble as a file would hold them."""
    name, kind = '"{}"'.format(field.name.replace('"', '""')), field.type
    if (field.metadata or {}).get(b"POSTGRESQL:type") == b"money":  # it would come as cents
        return f"CAST(CAST({name} AS NUMERIC) AS TEXT)"
    if isinstance(kind, pa.BaseExtensionType) or pa.types.is_decimal(kind):
        return f"CAST({name} AS TEXT)"
    if pa.types.is_interval(kind):
        return f"CAST(EXTRACT(EPOCH FROM {name}) * 1000000 AS BIGINT)"
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):  # `infinity` would wrap round into the past
        return f"CASE WHEN isfinite({name}) THEN {name} END"
    return name
