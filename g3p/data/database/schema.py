"""A database's schema as the user writes it, and the joins by which the cases reach its tables."""

import re
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from g3p.data.columns import Precision
from g3p.errors import DataError, suggestion
from g3p.records import Record, decode, replace

CASES = "cases"  # what a schema calls the bag table
MAX_JOINS = 1000
MAX_BYTES = 2**20
NEARLY_ALWAYS = 0.9
Type = Literal["number", "category", "text", "date", "identifier", "mixed", "excluded"]

_ID_AFFIX = re.compile(r"(?i:[\W_](id|key)$|^id[\W_])|(?<=[a-z])(Id|ID)$")


class Link(NamedTuple):
    """Many rows of the child refer to one row of the parent."""

    child: str
    keys: tuple[str, ...]
    parent: str
    parent_keys: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "Link":
        sides = [side.strip().rpartition(".") for side in text.split("->")]
        keys = [tuple(map(str.strip, columns.split("+"))) for _, _, columns in sides]
        if len(sides) != 2 or not all(side[0] for side in sides) or len(keys[0]) != len(keys[1]):
            raise DataError(
                f"The schema's link {text!r} must read 'child.key -> parent.key', with as many columns on "
                "each side. A + joins the columns of a composite key."
            )
        return cls(sides[0][0], keys[0], sides[1][0], keys[1])

    def __str__(self) -> str:
        return f"{self.child}.{'+'.join(self.keys)} -> {self.parent}.{'+'.join(self.parent_keys)}"


class Facts(NamedTuple):
    """What following a link finds."""

    rows: int  # of the child
    keyed: int  # of those, with a key
    matched: int  # and of those, with a parent
    parents: int
    found: int  # of those, with a child


class Schema(Record, omit_defaults=True, dict=True):
    """What a schema file holds. A column is written `table.column`."""

    links: tuple[str, ...]
    times: Mapping[str, str] = {}  # each dated table's time column
    depth: Annotated[int, msgspec.Meta(ge=1)] = 3  # the most links to a table of rows; its lookups, one fewer
    time_unit: str | None = None
    ignore: tuple[str, ...] = ()  # tables, paths and columns
    types: Mapping[str, Type] = {}
    missing: Mapping[str, tuple[str | int | float, ...]] = {}
    special: Mapping[str, tuple[float, ...]] = {}  # numbers that are codes, such as -9 for "not asked"
    trust: tuple[str, ...] = ()  # columns that a check for leakage or mismatch doubts in vain

    @classmethod
    def load(cls, given: Any) -> "Schema":
        """From a TOML file, or from a dict of the same form."""
        name = "The schema" if isinstance(given, Mapping) else str(given)
        try:
            if not isinstance(given, Mapping):
                if (path := Path(given).expanduser()).stat().st_size > MAX_BYTES:
                    raise ValueError("it is larger than 1 MiB")
                given = tomllib.loads(path.read_text("utf-8-sig"))
            flat = {key: dict(_flat(given[key])) for key in given if isinstance(given[key], Mapping)}
            return msgspec.convert({**given, **flat}, cls)
        except (OSError, TypeError, ValueError, RecursionError, msgspec.ValidationError) as error:
            unknown = re.search("unknown field `(.*)`", str(error))
            hint = suggestion(unknown[1], cls.__struct_fields__) if unknown else ""
            raise DataError(f"{name} cannot be read as a schema: {error}.{hint}") from None

    @cached_property
    def parsed(self) -> list[Link]:
        links = dict.fromkeys(map(Link.parse, self.links))
        return [link for link in links if not link.child == link.parent == CASES]

    @cached_property
    def followed(self) -> list[Link]:
        return [link for link in self.parsed if not {link.child, link.parent} & set(self.ignore)]

    @cached_property
    def tables(self) -> set[str]:
        return {name for link in self.parsed for name in (link.child, link.parent)}

    def keys(self, table: str) -> set[str]:
        ends = (end for link in self.followed for end in (link[:2], link[2:]))
        return {key for name, keys in ends if name == table for key in keys}

    def about(self, table: str, section: Collection[str]) -> dict[str, Any]:
        """The entries of a section, such as `types`, that are about one table, by column."""
        entries = section if isinstance(section, Mapping) else dict.fromkeys(section)
        return {key[len(table) + 1 :]: each for key, each in entries.items() if self.table_of(key) == table}

    def table_of(self, column: str) -> str | None:
        return max((name for name in self.tables if column.startswith(f"{name}.")), key=len, default=None)

    def columns(self, table: str) -> list[str]:
        """Those that it names, other than to ignore them."""
        declared = self.about(table, [*self.types, *self.missing, *self.special])
        return sorted(self.keys(table).union(declared, filter(None, [self.times.get(table)])))

    def for_cases(self, own: str = CASES) -> "Schema":
        """With the table that holds the cases called CASES."""
        renamed = partial(re.compile(rf"(^\s*|->\s*){re.escape(own)}(?=\.|$)").sub, rf"\1{CASES}")
        changes: dict[str, Any] = {}
        for name, section in msgspec.structs.asdict(self).items():
            if isinstance(section, Mapping):
                changes[name] = {renamed(key): each for key, each in section.items()}
            elif isinstance(section, tuple):
                changes[name] = tuple(map(renamed, section))
        if not (schema := replace(self, **changes)).keys(CASES):
            raise DataError(
                "No link of the schema starts from the cases. Add one, such as 'cases.id -> customers.id', "
                "or give --bag-table the name of a table that it links."
            )
        return schema


def _flat(section: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads `trans.amount = ...`, without quotes, as a table within a table."""
    for key, value in section.items():
        yield from _flat(value, f"{prefix}{key}.") if isinstance(value, Mapping) else [(prefix + key, value)]


class Join(Record, omit_defaults=True):
    """One step of a path from the cases. The columns that it brings are called `name.column`.

    A row of `table` joins where its `keys` equal the parent's `parent_keys`, none is missing, and its `time`,
    if it has one, is before the case's as-of. If `many`, it makes the table of rows called `name`, and a
    row's time is the latest of those that `Plan.timed` lists. Otherwise it is a lookup, whose columns are
    missing where no row joins.
    """

    name: str
    parent: str  # the name of the join before it, or CASES
    table: str  # in the database
    keys: tuple[str, ...]
    parent_keys: tuple[str, ...]
    many: bool = False
    time: str | None = None
    # A lookup that gives undated rows their time, as an order does its items. They count only if it joins.
    dates: bool = False
    precision: Precision = "instant"  # of its time; for a table of rows, the coarsest on its path

    @property
    def prefix(self) -> str:
        return "" if self.name == CASES else f"{self.name}."


class Plan(Record, dict=True):
    """How a database was read, which `Bags.reading` holds under "database"."""

    schema: Schema
    joins: tuple[Join, ...]  # each after its parent

    @classmethod
    def of(cls, reading: Mapping[str, Any]) -> "Plan | None":
        """None for data that was not read with a schema."""
        return decode(reading["database"], cls) if reading.get("database") else None

    def fault(self) -> str | None:
        known = {CASES}
        for join in self.joins:
            if join.name in known or join.parent not in known or len(join.keys) != len(join.parent_keys):
                return f"The join {join.name!r} is damaged."
            known.add(join.name)
        return None

    @cached_property
    def by_name(self) -> dict[str, Join]:
        return {join.name: join for join in self.joins}

    def path(self, name: str) -> tuple[Join, ...]:
        """The joins from the cases to this one."""
        return () if name == CASES else (*self.path(self.by_name[name].parent), self.by_name[name])

    def table(self, name: str) -> str:
        return CASES if name == CASES else self.by_name[name].table

    def link(self, join: Join) -> Link:
        up = Link(self.table(join.parent), join.parent_keys, join.table, join.keys)
        return up if not join.many and up in self.schema.parsed else Link(*up[2:], *up[:2])

    def without(self, names: Collection[str]) -> "Plan":
        """Less some joins, and those beyond them."""
        kept = (join for join in self.joins if not any(each.name in names for each in self.path(join.name)))
        return replace(self, joins=tuple(kept))

    def reaching(self, names: Collection[str]) -> "Plan":
        """With only the joins that lead to these, or that date their rows."""
        kept = {join.name for name in self.by_name.keys() & names for join in self.path(name)}
        joins = (join for join in self.joins if join.name in kept or (join.dates and join.parent in kept))
        return replace(self, joins=tuple(joins))

    def grain(self, name: str) -> str:
        """The table of rows that a join's columns belong to, or CASES if they are features."""
        return next((join.name for join in reversed(self.path(name)) if join.many), CASES)

    def timed(self, name: str) -> list[Join]:
        """The joins of whose times a row of this table has the latest."""
        above = [join.name for join in self.path(name) if join.many]
        own = (join for join in self.joins if join.name in above or (join.dates and join.parent in above))
        return [join for join in own if join.time]

    def source(self, column: str) -> tuple[str, str]:
        """The join that brings a column, or CASES, and the column's name in that join's table."""
        name = max((name for name in self.by_name if column.startswith(f"{name}.")), key=len, default=None)
        return (CASES, column) if name is None else (name, column[len(name) + 1 :])


class _Step(NamedTuple):
    link: Link
    up: bool  # from the child to the parent
    many: bool

    @property
    def table(self) -> str:
        return self.link.parent if self.up else self.link.child

    def undoes(self, other: "_Step") -> bool:
        return self.link == other.link and self.up != other.up


_Steps = tuple[_Step, ...]


def plan_joins(schema: Schema, facts: Callable[[Link], Facts] = lambda _: Facts(1, 0, 0, 0, 0)) -> Plan:
    """Every path within the schema's depth. Without `facts`, no link is one to one or dates a table."""
    paths: list[_Steps] = [()]
    for path in paths:  # which grows, breadth first
        paths += [(*path, step) for step in _next_steps(path, schema, facts)]
        if len(paths) > MAX_JOINS:
            raise DataError(f"The schema has over {MAX_JOINS:,} paths. Lower its depth, or remove links.")
    names, joins = _names(paths[1:], schema.followed), []
    timed = set[_Steps]()  # the tables of rows that take their time from a lookup
    for path in paths[1:]:
        link, up, many = step = path[-1]
        keys = (link.parent_keys, link.keys) if up else (link.keys, link.parent_keys)
        time, (rows, lookups) = schema.times.get(step.table), _split(path)
        undated = not any(each.many and each.table in schema.times for each in rows)
        undated &= timed.isdisjoint(rows[:end] for end in range(len(rows)))
        may_date = bool(time and rows and len(lookups) == 1 and undated)
        if dates := may_date and facts(link).keyed >= NEARLY_ALWAYS * facts(link).rows:
            timed.add(rows)
        joins.append(Join(names[path], names[path[:-1]], step.table, *keys, many, time, dates))
    return Plan(schema, tuple(joins))


def _next_steps(path: _Steps, schema: Schema, facts: Callable[[Link], Facts]) -> Iterator[_Step]:
    """A path is lookups from the cases, then tables of rows, then lookups from the last of those."""
    table, (rows, lookups) = path[-1].table if path else CASES, _split(path)
    may_look_up = len(lookups) < schema.depth - bool(rows)
    may_descend = len(path) < schema.depth and not (rows and lookups)
    for link in schema.followed:
        up, down, dated = _Step(link, True, False), _Step(link, False, True), link.child in schema.times
        if may_look_up and link.child == table and link.parent != CASES and not _returns_to_case((*path, up)):
            yield up
        if may_descend and link.parent == table and link.child != CASES:
            if dated:
                yield down
            elif not (path and down.undoes(path[-1])):  # a row's siblings, such as other orders, need a time
                one_to_one = not rows and facts(link).found == facts(link).matched > 0
                yield down._replace(many=not one_to_one)


def _returns_to_case(path: _Steps) -> bool:
    """Whether its last steps lead back to a row that the case itself looks up, and so bring nothing new."""
    left: list[_Step] = []
    for step in path:
        if undone := bool(left) and step.up and step.undoes(left[-1]):
            left.pop()
        else:
            left.append(step)
    return undone and not any(step.many for step in left)


def _split(path: _Steps) -> tuple[_Steps, _Steps]:
    """The steps as far as its last table of rows, and the lookups after that."""
    end = max((place + 1 for place, step in enumerate(path) if step.many), default=0)
    return path[:end], path[end:]


def _names(paths: Sequence[_Steps], links: Sequence[Link]) -> dict[_Steps, str]:
    """Each path's shortest ending that no path as short shares. A row's lookups are spelt in full."""
    words = {path: [_word(path[: end + 1], links) for end in range(len(path))] for path in paths}
    rivals = [path for path in paths if not all(_split(path))]
    names: dict[_Steps, str] = {(): CASES}
    for path, own in words.items():
        if path in rivals:
            # The clients of the account's district are `district.client`, as `client` would mislead.
            first = next((place for place, step in enumerate(path) if step.many), 0)
            size = len(path) - first + 1 if first > 1 else 1
            if len(path) > 1 and own[-1] != path[-1].table and (len(path) > 2 or own[0] != path[0].table):
                size = max(size, 1 + (not path[-1].up))  # `flights_by_dest` must say whose destination
            others = [words[other] for other in rivals if other != path and len(other) <= len(path)]
            while size < len(own) and any(other[-size:] == own[-size:] for other in others):
                size += 1
            name = ".".join(own[-size:])
        else:
            name = f"{names[path[:-1]]}.{own[-1]}"
        while name in names.values():
            name += "_"
        names[path] = name
    return names


def _word(path: _Steps, links: Sequence[Link]) -> str:
    """The last step's table; or its key, where the table would not say which link is meant."""
    link, up, _ = step = path[-1]
    twins = [other for other in links if (other.child, other.parent) == (link.child, link.parent)]
    if len(twins) == 1 and link.child != link.parent:
        return step.table
    own = [key for key in link.keys if not all(key in other.keys for other in twins)] or link.keys
    role = "_".join(_ID_AFFIX.sub("", key) or key for key in own)
    if up:
        return role
    return link.child if len(path) > 1 and _word(path[:-1], links) == role else f"{link.child}_by_{role}"
