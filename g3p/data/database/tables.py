"""A database's tables: where they come from, their check against the schema, and the rows that links join."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from g3p.arrays import Integers
from g3p.data.columns import Column
from g3p.data.database.schema import CASES, Facts, Link, Plan, Schema, plan_joins
from g3p.data.drift import ENOUGH_BAGS
from g3p.data.formats import open_table
from g3p.data.formats.excel import open_workbook
from g3p.data.formats.frames import SOURCE, table_of
from g3p.data.formats.source import ZIP, unpacked
from g3p.data.formats.sql import Address, Connection
from g3p.data.ids import Grouping, joint_codes, places_of, read_ids
from g3p.data.options import BAG_NAMES, NONE, Options
from g3p.data.raw_columns import RawColumn
from g3p.data.roles import Names, Roles, Training, find_roles, with_markers
from g3p.data.table import Table
from g3p.errors import DataError, holding, listing, suggestion, warn
from g3p.records import replace

_FILE = re.compile(
    r"(?i)(?!readme\.|licen[cs]e\.)([^_.~].*?)\.(parquet|parq|pq|csv|tsv|txt|jsonl|xlsx|arff)(\.(gz|bz2|xz|zip))?"
)
FEW_MATCH = 0.05  # of a child's keys; unless most parents are found, as when those are a sample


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
        table = self.stack.enter_context(open_table(given, options))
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
    """A model's schema or else the one given, and any bag table. That is then read in no other way."""
    listed = database.match(CASES) if options.bag_table is None else options.bag_table
    if stored := Plan.of(options.remembered):
        return stored.schema, listed
    schema = Schema.load(database.beside(options.schema))
    own = listed is not None and database.table_at(listed)
    name = next((each for each in schema.tables if database.match(each) == own), CASES)
    return schema.for_cases(name), listed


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
        if not source.head().startswith(ZIP):
            return []
        with open_workbook(source) as book:
            return book.sheetnames


class Match(NamedTuple):
    """A link, followed."""

    parents: Integers  # per row of the child, the first row of the parent with its key, or -1
    first: Integers  # the same per row of the parent
    facts: Facts


class Tables:
    """A database as one reading of it needs it. Each table is opened once, and each link is followed once.

    Its `schema` takes in what the options say of columns. Its `plan` has a model's joins, or else all that
    the schema allows, and its `roles` are those of the bag table's columns.
    """

    def __init__(self, database: Database, options: Options, model: Training | None) -> None:
        if options.time is not None:
            raise DataError("With a schema, each table's time column is named under [times], not by --time.")
        self.database, self.options, self.stored = database, options, Plan.of(options.remembered)
        self.schema, listed = settled_schema(database, options)
        if listed is None and not model and options.label != NONE and options.labels is None:
            raise DataError(
                "A database needs a table with a line for each case and its label. Name it with --bag-table, "
                "which takes a file or one of the tables, or make one with `g3p cases`."
            )
        self.opened: dict[str, Table] = {}
        self.matches: dict[Link, Match] = {}
        self.ids = cache(lambda name, column: Grouping(*read_ids(self.raw(name, column))))
        self._known: dict[str, dict[str, Column]] = defaultdict(dict)  # a model's columns, by table and name
        stored = self._for_model(self.stored, model) if self.stored and model else None
        own = self._every_entity() if listed is None else database.bag_table(listed, self.options_of(CASES))
        self._add(CASES, own)
        names = self.schema.tables - {CASES, *self.schema.ignore}
        names = {join.table for join in stored.joins} if stored else names
        self.roles = self._settle_roles({name: self[name] for name in sorted(names)}, model)
        for name, table in self.opened.items():
            self._add(name, table)  # again, since the options may have changed which columns are words
        self.plan = stored or self._new_plan()

    def __getitem__(self, name: str) -> Table:
        if name not in self.opened:
            self._add(name, self.database.open(name, self.options_of(name)))
        return self.opened[name]

    def _add(self, name: str, table: Table) -> None:
        """Check its keys and its time, spell its columns as the schema does, and say which are wanted."""
        schema, time, known = self.schema, self.schema.times.get(name), self._known[name]
        if not table.named:
            raise DataError(f"{table.source} needs a header, since its columns are known by name.")
        joined = schema.keys(name) | ({time} if name != CASES else set())
        for each in sorted(each for each in joined if each and not table.match(each)):
            raise DataError(f"{table.source} lacks the schema's column {each!r}.{table.hint(each)}")
        table.respell([*schema.columns(name), *known])
        unused = table.names - known.keys() if self.stored and name != CASES else ()
        table.unwanted = {*unused, *schema.about(name, schema.ignore)} - joined
        types = schema.about(name, schema.types)
        words = [each for each in types if types[each] in ("category", "text")]
        words += [each for each, column in known.items() if column.categories is not None]
        table.spelt, self.opened[name] = {*schema.keys(name), *words} - {time}, table

    def _for_model(self, plan: Plan, model: Training) -> Plan:
        """An absent table stops nothing unless the model needs it, or it has all the rows or dates some."""
        sole = sum(join.many for join in plan.joins) == 1
        required = {join.name for join in plan.joins if join.dates or (sole and join.many)}
        for column in model.schema:
            path, name = plan.source(column.source)
            self._known[plan.table(path)][name] = column
            required.update(join.name for join in plan.path(path) if column.name in model.needed)
        absent = {join.name for join in plan.joins if not self.database.match(join.table)}
        return plan.without(absent - required)

    def _first_link(self) -> tuple[tuple[str, ...], str, tuple[str, ...]]:
        """The keys of the cases, the first table that they link to, and its keys."""
        link = next(link for link in self.schema.followed if CASES in (link.child, link.parent))
        return (link.keys, *link[2:]) if link.child == CASES else (link.parent_keys, *link[:2])

    def _every_entity(self) -> Table:
        """In place of a bag table: a case for each key of the table that the cases link to."""
        own, name, columns = self._first_link()
        if lacking := sorted(self.schema.keys(CASES) - set(own)):
            raise DataError(f"The cases have the key {lacking[0]!r} too, so they need a --bag-table.")
        keys = {each: self.ids(name, column) for each, column in zip(own, columns, strict=True)}
        codes = [key.codes for key in keys.values()]
        firsts = np.unique(joint_codes(codes), return_index=True)[1]
        firsts = firsts[np.min(codes, axis=0)[firsts] >= 0]
        return table_of({each: key.ids[key.codes[firsts]] for each, key in keys.items()}, self[name].source)

    def _settle_roles(self, linked: dict[str, Table], model: Training | None) -> Roles:
        """The id is `id` or else the first key, and the as-of is `as_of` or else the cases' own time."""
        table, schema, options = self[CASES], self.schema, self.options
        table.bag = table.match(*BAG_NAMES, "id") or self._first_link()[0][-1]
        table.label_last &= table.names[-1] not in schema.keys(CASES)
        as_of = schema.times.get(CASES) if options.as_of is None and not model else options.as_of
        unit, names = options.time_unit or schema.time_unit, Names([table], linked, partial=model is not None)
        self.options = with_markers(replace(options, bag_table=table, as_of=as_of, time_unit=unit), names)
        roles = find_roles(names, self.options, model)

        def full(name: str) -> str:
            return f"{CASES}.{name}" if name in table.names else name

        types: dict[str, Any] = dict(schema.types)
        told = {**roles.kinds, **dict.fromkeys(roles.ignore, "excluded")}
        for name, kind in {} if model else told.items():
            types[full(name)] = "category" if kind == "level" else kind
        missing = dict(schema.missing)
        for name, marker in self.options.missing_in:
            missing[full(name)] = (*missing.get(full(name), ()), marker)
        trust = tuple(sorted({*schema.trust, *map(full, roles.trust)}))
        self.schema = replace(schema, types=types, missing=missing, trust=trust)
        return roles

    def _new_plan(self) -> Plan:
        """Less the paths that the schema ignores. All that it names must be there."""
        schema, plan = self.schema, plan_joins(self.schema, self.facts)
        known = [f"{name}.{column}" for name, table in self.opened.items() for column in table.names]
        known += [*schema.tables, *plan.by_name]
        for key in (*schema.times, *schema.types, *schema.missing, *schema.special, *schema.ignore):
            if key not in known and schema.table_of(key) not in schema.ignore:
                hint = suggestion(key, known)
                raise DataError(f"The schema names {key!r}, which is no table, path or column.{hint}")
        return plan.without(schema.ignore)

    def options_of(self, name: str) -> Options:
        """The options for one table, with its own spellings of a missing value."""
        markers = self.schema.about(name, self.schema.missing).items()
        own = [(column, str(marker)) for column, each in markers for marker in each]
        return replace(self.options.for_bag_table(), missing_in=own, attributes=self.schema.columns(name))

    def raw(self, name: str, column: str) -> RawColumn:
        return RawColumn(self[name], column, self[name].take(column), self.options_of(name))

    def facts(self, link: Link) -> Facts:
        return self.database.facts.get(link) or self.match(link).facts

    def check_match(self, link: Link) -> None:
        """Stop if a link matches almost nothing. In new data, a few keys or some of them may well be new."""
        facts = self.facts(link)
        if facts.matched >= FEW_MATCH * facts.keyed or 2 * facts.found > facts.parents or self._trusts(link):
            return
        own, others = (self.ids(name, keys[-1]).ids.tolist() for name, keys in (link[:2], link[2:]))
        problem = (
            f"The link {link} matches {facts.matched:,} of {facts.keyed:,} rows. The keys of {link.child} "
            f"are {listing(own, 3) or 'none'}, and those of {link.parent} are {listing(others, 3) or 'none'}."
        )
        if not self.stored or (not facts.matched and min(facts.keyed, facts.parents) >= ENOUGH_BAGS):
            raise DataError(f"{problem} If that is right, give --trust {link.child}.{link.keys[0]}.")
        warn(problem)

    def _trusts(self, link: Link) -> bool:
        keys = (f"{name}.{key}" for name, keys in (link[:2], link[2:]) for key in keys)
        return not set(keys).isdisjoint(self.schema.trust)

    def _codes(self, link: Link, own: str, other: str) -> Integers:
        """One column of the parent's key and then of the child's, as codes, or -1 where it is missing."""
        child, parent = self.ids(link.child, own), self.ids(link.parent, other)
        places = places_of(child.ids, parent.ids, None if self._trusts(link) else f"The sides of {link}")
        places = np.append(np.where(places < 0, len(parent.ids), places), -1)
        return np.append(parent.codes, places[child.codes])

    def match(self, link: Link) -> Match:
        if link in self.matches:
            return self.matches[link]
        parts = [self._codes(link, *each) for each in zip(link.keys, link.parent_keys, strict=True)]
        codes = parts[0] if len(parts) == 1 else np.where(np.min(parts, axis=0) < 0, -1, joint_codes(parts))
        keys = [self.ids(link.parent, column) for column in link.parent_keys]
        own = np.arange(len(keys[0].codes))
        rows = np.full(codes.max(initial=0) + 2, -1)
        rows[codes[own[::-1]]], rows[-1] = own[::-1], -1
        first, parents = np.split(rows[codes], [len(own)])
        repeats = np.flatnonzero((first >= 0) & (first != own))
        if link.parent != CASES and len(repeats):  # one id may be a case at several times
            shown = listing(str(key.ids[key.codes[repeats[0]]]) for key in keys)
            raise DataError(
                f"{self[link.parent].where(int(repeats[0]))}: the key {shown} repeats, but the link {link} "
                f"needs each to name one row of {link.parent}. Remove the duplicates, add a column to the "
                "key with +, or turn the link round: it runs from many to one."
            )
        children = np.bincount(parents + 1)[1:]
        counts = np.sum(codes[len(own) :] >= 0), children.sum(), np.sum(first == own), np.sum(children > 0)
        return self.matches.setdefault(link, Match(parents, first, Facts(len(parents), *map(int, counts))))
