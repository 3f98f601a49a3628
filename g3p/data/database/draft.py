"""Drafting a schema from a database's declared foreign keys, its names and its values."""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import permutations
from typing import Any

import numpy as np

from g3p.data import numerals
from g3p.data.database.columns import ID_NAME
from g3p.data.database.schema import CASES, Link, Schema
from g3p.data.database.sources import open_database
from g3p.data.database.tables import Tables
from g3p.data.options import Options
from g3p.data.roles import AS_OF_NAME
from g3p.data.stored import Text
from g3p.data.times import Calendar, holds_dates, read_dates
from g3p.errors import DataError
from g3p.runtime import muted

log = logging.getLogger(__name__)

SAMPLED_ROWS = 1_000_000  # of each table behind a connection
BY_NAME, BY_VALUE = 0.5, 0.9  # the least share of a key's values that its parent must have

_BAG_TABLES = (CASES, "train", "test")
_BIRTH = re.compile(r"(?i)birth|born|dob")
_PLAIN_TIME = re.compile(r"(?i)(time|offset|(^|_)(day|week|cycle|step))$|(^|_)date|timestamp")


def draft_schema(source: Any, options: Options) -> str:
    """The text of a schema file, with the evidence for each line in a comment."""
    with open_database(source) as database:
        tables, connection = Tables(database, Schema(()), options.for_bag_table()), database.connection
        own = database.table_at(options.bag_table) if options.bag_table else None
        apart = [name for name in _BAG_TABLES if name in database.tables]
        for name in sorted(database.tables.keys() - set(apart)):
            try:
                if connection:
                    sample = connection.table(f"SELECT * FROM {connection.tables[name]} LIMIT {SAMPLED_ROWS}")
                    tables.add(name, database.load(sample, options, name))
                tables[name].take(tables[name].names[0])
            except DataError as error:
                tables.opened.pop(name, None)
                log.info("Left out %r. %s", name, error)
        if options.bag_table and not own:
            tables.add(CASES, database.load(database.beside(options.bag_table), tables.options(CASES), CASES))
        elif own in apart or (apart and not own):
            tables.add(CASES, database.open(own or apart[0], tables.options(CASES)))
            own = None
        with muted():
            draft = _Draft(tables, connection.foreign_keys() if connection else [])
            return draft.text(own)


class _Draft:
    def __init__(self, tables: Tables, declared: list[str]) -> None:
        self._tables, self._names = tables, sorted(tables.opened, key=lambda name: name != CASES)
        self._columns = {
            name: [each for each in tables[name].names if tables.raw(name, each).stored_as != "lists"]
            for name in self._names
        }
        self._dates = {name: dict(self._dates_of(name)) for name in self._names}
        self._keys = {
            name: list(filter(lambda each: self._may_be_key(name, each), self._columns[name]))
            for name in self._names
        }
        self._links: dict[Link, str] = {}  # each with its evidence
        for link in map(Link.parse, declared):
            child, parent = map(tables.database.match, (link.child, link.parent))
            if child in tables.opened and parent in tables.opened:
                self._links[link._replace(child=child, parent=parent)] = "declared"
        for name in self._names:
            for column in self._keys[name]:
                self._add_best(self._single_links(name, column))
        for child, parent in permutations(self._names, 2):
            self._add_best(self._composite_links(child, parent))
        if CASES in self._names and not any(link.child == CASES for link in self._links):
            self._add_best(self._links_of_ids())

    def text(self, cases: str | None) -> str:
        lines = ["# A draft. Check each link, and that each time says when a row became known."]
        lines += [f"cases = {_quoted(cases)}"] if cases else []
        lines += ["links = ["]
        parents = Counter(link[2:] for link in self._links if link.child != link.parent)
        if not cases and not any(link.child == CASES for link in self._links):
            for (parent, keys), _ in parents.most_common(1):
                guess = _quoted(str(Link(CASES, keys, parent, keys)))
                lines.append(
                    f"    {guess},  # a guess: a case is a row of the table that most others refer to"
                )
        ordered = sorted(self._links, key=lambda link: self._names.index(link.child))
        lines += [f"    {_quoted(str(link))},  # {self._links[link]}" for link in ordered]
        lines += ["]", "", "[times]"]
        linked = {name for link in self._links for name in (link.child, link.parent)}
        for name in self._names:
            times = self._times(name)
            if name not in linked:
                lines.append(f"# No link was found for {_quoted(name)}.")
            elif times and name != CASES:
                others = f"  # or {', '.join(map(_quoted, times[1:]))}" if times[1:] else ""
                key = name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _quoted(name)
                lines.append(f"{key} = {_quoted(times[0])}{others}")
            elif name != CASES:
                lines.append(f"# {_quoted(name)} has no time of its own.")
        return "\n".join(lines) + "\n"

    def _dates_of(self, name: str) -> Iterator[tuple[str, float | None]]:
        """Each column of dates, with its median if it is nearly always filled."""
        for column in self._columns[name]:
            if holds_dates(raw := self._tables.raw(name, column)):
                with suppress(DataError):
                    ticks = read_dates(raw, Calendar("dmy"))[1]
                    known = ticks[~np.isnan(ticks)]
                    yield (
                        column,
                        None if len(known) < 0.95 * len(ticks) else np.median(known) if len(known) else 0,
                    )

    def _times(self, name: str) -> list[str]:
        """The latest date comes first, since no later one can then leak."""
        dates = {
            key: each
            for key, each in self._dates[name].items()
            if each is not None and not _BIRTH.search(key)
        }
        if any(not _BIRTH.search(column) for each in self._dates.values() for column in each):
            return sorted(dates, key=dates.__getitem__, reverse=True)
        named = filter(_PLAIN_TIME.search, self._tables[name].names)
        return [
            column for column in named if self._tables.raw(name, column).stored_as in ("integers", "floats")
        ]

    def _may_be_key(self, name: str, column: str) -> bool:
        raw: Any = self._tables.raw(name, column)
        if (
            column in self._dates[name]
            or AS_OF_NAME.fullmatch(column)
            or raw.stored_as in ("dates", "durations", "truths")
        ):
            return False
        return raw.stored_as != "floats" or not (raw.values % 1 > 0).any()

    def _single_links(self, name: str, column: str) -> Iterator[tuple[Any, Link, str]]:
        own = _plain(column)
        for parent in self._names:
            stem = _stem(parent)
            for key in self._keys[parent] if parent != CASES else ():
                link, other = Link(name, (column,), parent, (key,)), _plain(key)
                is_its_id = other in ("id", f"{stem}id")
                if name == parent:
                    named = (
                        is_its_id and column != key and own.endswith(("parentid", f"{stem}id", "managerid"))
                    )
                else:
                    named = own == other != "id" or (is_its_id and own.removesuffix("id").endswith(stem))
                if not (named or (name != parent and self._is_words(name, column))) or not self._is_key(
                    parent, key
                ):
                    continue
                # Of two tables that are one to one, the parent has the key's name, or else more rows.
                ranks = [(_stem(each) in other, self._count(each), each) for each in (name, parent)]
                if name not in (CASES, parent) and self._is_key(name, column) and ranks[0] > ranks[1]:
                    continue
                if (share := self._share(link)) >= (BY_NAME if named else BY_VALUE):
                    yield (
                        (named, is_its_id, share, self._count(parent)),
                        link,
                        f"{share:.0%} of its values match",
                    )

    def _composite_links(self, child: str, parent: str) -> Iterator[tuple[Any, Link, str]]:
        keys = tuple(
            column
            for column in self._keys[parent]
            if column in self._keys[child] and (ID_NAME.search(column) or self._is_words(parent, column))
        )
        linked = {
            key
            for link in self._links
            if link.child in (child, parent) and len(link.keys) == 1
            for key in link.keys
        }
        pairs = [{link.child, link.parent} for link in self._links]
        above = (self._keys[link.parent] for link in self._links if link.child == child)
        implied = {child, parent} in pairs or any(set(keys) <= set(each) for each in above)
        if len(keys) > 1 and parent != CASES and linked.isdisjoint(keys) and not implied:
            with suppress(DataError):  # the key repeats
                link = Link(child, keys, parent, keys)
                facts = self._tables.facts(link)
                if (rate := facts.matched / max(facts.keyed, 1)) >= BY_VALUE:
                    yield rate, link, f"{rate:.0%} of its rows match"

    def _links_of_ids(self) -> Iterator[tuple[Any, Link, str]]:
        """Where no name says what the cases' ids are, the key that they cover best."""
        parents = {(link.parent, link.parent_keys) for link in self._links if len(link.keys) == 1}
        for parent, keys in sorted(parents):
            for column in self._keys[CASES][:1]:
                link = Link(CASES, (column,), parent, keys)
                if (share := self._share(link)) >= BY_VALUE:
                    yield (share, -self._count(parent)), link, "a guess from the values alone"

    def _add_best(self, candidates: Iterator[tuple[Any, Link, str]]) -> None:
        if best := max(candidates, default=None):
            _, link, evidence = best
            if not any(
                other.child == link.child and set(other.keys) >= set(link.keys) for other in self._links
            ):
                self._links[link] = evidence

    def _count(self, name: str) -> int:
        return len(self._tables[name].take(self._tables[name].names[0]))

    def _is_key(self, name: str, column: str) -> bool:
        values = self._tables[name].take(column)
        some = Text.of(values[:1000])
        return len(some.categories) == len(some) and len(self._tables.key(name, column).categories) == len(
            values
        )

    def _is_words(self, name: str, column: str) -> bool:
        if not isinstance(self._tables[name].take(column), Text):
            return False
        return not all(map(numerals.is_number, self._tables.key(name, column).categories[:100]))

    def _share(self, link: Link) -> float:
        own = self._tables.key(link.child, link.keys[0]).categories
        found = set(own).intersection(self._tables.key(link.parent, link.parent_keys[0]).categories)
        return len(found) / max(len(own), 1)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _stem(table: str) -> str:
    """A table's name in the singular, roughly."""
    return re.sub(r"(?<=ss)es$|(?<![su])s$", "", re.sub("ies$", "y", _plain(table.rpartition(".")[2])))


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
