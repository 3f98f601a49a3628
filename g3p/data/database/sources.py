"""Where a database's tables come from: a folder, a workbook, a connection or a dict."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from g3p.data.database.schema import CASES, Facts, Link, Plan, Schema, plan_joins
from g3p.data.formats import open_table
from g3p.data.formats.excel import open_workbook
from g3p.data.formats.frames import SOURCE
from g3p.data.formats.source import ZIP, is_workbook, unpacked
from g3p.data.formats.sql import Address, Connection
from g3p.data.options import Options
from g3p.data.table import Table
from g3p.errors import DataError, holding, listing, notice, suggestion
from g3p.records import replace

_FILE = re.compile(
    r"(?i)(?!readme\.|licen[cs]e\.)([^_.~].*?)\.(parquet|parq|pq|csv|tsv|txt|jsonl|xlsx|arff)(\.(gz|bz2|xz|zip))?"
)


@dataclass
class Database:
    name: str
    format: str
    tables: Mapping[str, Sequence[Any]]  # what `open_table` takes for each name; several are ambiguous
    stack: ExitStack
    connection: Connection | None = None
    facts: Mapping[Link, Facts] = field(default_factory=dict)  # of the whole, if this is a part of it

    def match(self, name: str) -> str | None:
        """A table in whatever letter case, since some servers fold names."""
        alike = [each for each in self.tables if each.casefold() == name.casefold()]
        return name if name in self.tables else alike[0] if len(alike) == 1 else None

    def find(self, name: str) -> str:
        if found := self.match(name):
            return found
        hint = suggestion(name, self.tables) or f" Its tables are {listing(self.tables, 20)}."
        raise DataError(f"{self.name} has no table {name!r}.{hint}")

    def given(self, name: str) -> Any:
        given, *others = self.tables[self.find(name)]
        if others:
            raise DataError(f"The table {name!r} could be {given} or {others[0]}. Move one of them.")
        return given

    def open(self, name: str, options: Options) -> Table:
        given, is_sheet = self.given(name := self.find(name)), self.format == "Excel"
        given = self.connection.table(name) if self.connection else given
        table = self.load(given, replace(options, sheet=name) if is_sheet else options, name)
        table.source = f"Sheet {name!r} of {self.name}" if is_sheet else table.source
        return table

    def load(self, given: Any, options: Options, name: str) -> Table:
        """A table whose columns can be taken more than once, until the database is closed."""
        table = self.stack.enter_context(open_table(given, options, may_be_empty=True))
        table.fetch = cache(table.fetch)
        table.source = f"The table {name!r}" if table.source == SOURCE else table.source
        return table

    def bag_table(self, given: Any, options: Options) -> Table:
        """One of its tables, or any other source."""
        if own := self.table_at(given):
            return self.open(own, options)
        if isinstance(given, str) and re.fullmatch(r"\w+", given) and not _exists(given):
            self.find(given)  # which suggests a table
        return self.load(self.beside(given), options, CASES)

    def table_at(self, given: Any) -> str | None:
        """The table that a bag table is, by its name, its file or its frame."""
        if not isinstance(given, str | os.PathLike):
            return next((name for name, each in self.tables.items() if each[0] is given), None)
        if (address := Address.of(given)) and self.connection and address.name == self.name:
            return self.match(address.part)
        if not _exists(path := Path(self.beside(given)).expanduser()):
            return self.match(str(given))
        files = self.tables.items() if self.format == "folder" else ()
        return next((name for name, each in files if each[0].samefile(path)), None)

    def path_of(self, given: Any) -> Any:
        """Where a folder's bag table is."""
        return self.given(own) if (own := self.table_at(given)) else self.beside(given)

    def beside(self, given: Any) -> Any:
        """A file that is not where it is said to be may be in the database's folder."""
        absent = isinstance(given, str | os.PathLike) and not _exists(given)
        return Path(self.name, given) if absent and _exists(Path(self.name, given)) else given


_exists = os.path.exists  # unlike Path's, it takes a query that is too long for a file's name


@contextmanager
def open_database(given: Any) -> Iterator[Database]:
    address = Address.of(given)
    path = Path(given).expanduser() if isinstance(given, str | os.PathLike) and not address else None
    with ExitStack() as stack:
        if isinstance(given, Database):
            yield given
        elif isinstance(given, Mapping):
            yield Database(SOURCE, "dict", {str(name): [each] for name, each in given.items()}, stack)
        elif address and not address.part:
            found = stack.enter_context(closing(Connection(address, given)))
            tables = {name: [name] for name in found.tables}
            yield Database(address.name, address.engine.name, tables, stack, found)
        elif path and path.is_dir():
            yield Database(str(path), "folder", _files_by_table(path), stack)
        elif path and (sheets := _sheets(given)):
            yield Database(str(given), "Excel", {name: [given] for name in sheets}, stack)
        else:
            raise DataError(
                "A schema links several tables, so the data must be a folder, a workbook, a SQLite or DuckDB "
                "file, a PostgreSQL URL or a dict of frames. This is one table."
            )


def settled_schema(database: Database, options: Options) -> tuple[Schema, Any]:
    """A model's schema or the one given, and any bag table. That is then read in no other way."""
    stored = Plan.of(options.remembered)
    listed = database.match(CASES) if options.bag_table is None else options.bag_table
    if options.schema is None and stored:
        return stored.schema, listed
    schema = Schema.load(database.beside(options.schema))
    own = listed is not None and database.table_at(listed)
    schema = schema.for_cases(next((each for each in schema.tables if database.match(each) == own), CASES))
    if stored and set(schema.links) != set(stored.schema.links):
        notice("The model keeps the schema that it was trained with, so --schema is not used.")
    return stored.schema if stored else schema, listed


def sources_read(source: Any, options: Options) -> list[Any]:
    """A folder's bag table and tables, each as often as joins add to its size; none for another database."""
    if not os.path.isdir(os.path.expanduser(source)):  # noqa: PTH111, PTH112  # Path refuses a long query
        return []
    with open_database(source) as database, holding():
        schema, listed = settled_schema(database, options)
        plan = Plan.of(options.remembered) or plan_joins(schema)
        names = [plan.table(plan.grain(join.name)) for join in plan.joins]
        names += [CASES, *(join.table for join in plan.joins if not join.many)]
        paths = {name: database.given(name) for name in set(names) if database.match(name)}
        return list(map((paths | {CASES: database.path_of(listed)}).get, names))


def _files_by_table(folder: Path) -> dict[str, list[Path]]:
    found = defaultdict(list)
    for path in sorted(folder.iterdir()):
        if (file := _FILE.fullmatch(path.name)) or (path.is_dir() and path.name[0] not in "_."):
            found[file[1] if file else path.name].append(path)
    return dict(found)


def _sheets(given: Any) -> list[str]:
    with unpacked(given) as source:
        if not (source.head().startswith(ZIP) and is_workbook(source)):
            return []
        with open_workbook(source) as book:
            return book.sheetnames
