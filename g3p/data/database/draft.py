"""Drafting a schema from a database's declared foreign keys, its names and its values."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import permutations
from typing import Any

import numpy as np

from g3p.data import numerals
from g3p.data.database.cases import KEY_NAME, TIME_NAME
from g3p.data.database.schema import CASES, Link
from g3p.data.database.sources import open_database
from g3p.data.ids import key_text
from g3p.data.options import Options
from g3p.data.raw_columns import RawColumn
from g3p.data.roles import AS_OF_NAME
from g3p.data.table import Table, notice
from g3p.data.times import Calendar, holds_dates, read_dates
from g3p.errors import DataError
from g3p.runtime import muted

SAMPLED_ROWS = 1_000_000  # of each table behind a connection
BY_NAME, BY_VALUE = 0.5, 0.9  # the least share of a key's values that its parent must have

_BAG_TABLES = (CASES, "train", "test")
_BIRTH = re.compile(r"(?i)birth|born|dob")
_Candidate = tuple[Any, Link, str]  # its rank, and the evidence for it


def draft_schema(source: Any, options: Options) -> str:
    """The text of a schema file, with the evidence for each line in a comment."""
    with open_database(source) as database:
        listed = options.bag_table or next(filter(database.tables.__contains__, _BAG_TABLES), None)
        options, connection = options.for_bag_table(), database.connection
        tables = {} if listed is None else {CASES: _columns(database.bag_table(listed, options), options)}
        own = None if listed is None else database.table_at(listed)
        for name in sorted(database.tables.keys() - {*_BAG_TABLES, own}):
            try:
                sample = connection and connection.table(
                    f"SELECT * FROM {connection.tables[name]} LIMIT {SAMPLED_ROWS}"
                )
                tables[name] = _columns(sample or database.open(name, options), options)
            except DataError as error:
                notice(f"Left out {name!r}. {error}")
        declared = []
        for link in map(Link.parse, connection.foreign_keys() if connection else []):
            child, parent = (CASES if each == own else each or "" for each in map(database.match, link[::2]))
            declared += (
                [link._replace(child=child, parent=parent)] if {child, parent} <= tables.keys() else []
            )
    with muted():
        return _Draft(tables, declared).text()


def _columns(table: Table, options: Options) -> dict[str, RawColumn]:
    return {name: RawColumn(table, name, table.take(name), options) for name in table.names}


class _Draft:
    def __init__(self, tables: dict[str, dict[str, RawColumn]], declared: list[Link]) -> None:
        self._tables, self._values = tables, cache(self._distinct)
        self._rows = {name: max(map(len, columns.values()), default=0) for name, columns in tables.items()}
        self._dates = {
            name: [each for each in columns.values() if holds_dates(each)] for name, columns in tables.items()
        }
        self._keys = {
            name: [each.name for each in columns.values() if _may_be_key(each)]
            for name, columns in tables.items()
        }
        self._links = dict.fromkeys(declared, "declared")  # each with its evidence
        for child, columns in self._keys.items():
            for column in columns:
                self._add_best(self._single_links(child, column))
        for child, parent in permutations(tables, 2):
            self._add_best(self._composite_links(child, parent))
        if self._keys.get(CASES) and not self._links_of(CASES):  # no name says what the cases' ids are
            links = {
                Link(CASES, (self._keys[CASES][0],), *each[2:]) for each in self._links if len(each.keys) == 1
            }
            ranked = (((self._share(link), -self._rows[link.parent]), link) for link in links)
            self._add_best(
                (rank, link, "a guess from the values alone") for rank, link in ranked if rank[0] >= BY_VALUE
            )

    def text(self) -> str:
        links, parents = self._links, Counter(link[2:] for link in self._links if link.child != link.parent)
        if parents and not self._links_of(CASES):
            parent, keys = parents.most_common(1)[0][0]
            links[Link(CASES, keys, parent, keys)] = (
                "a guess: a case is a row of the table that most others refer to"
            )
        lines = ["# A draft. Check each link, and that each time says when a row became known.", "links = ["]
        for link in sorted(links, key=lambda link: (link.child != CASES, link.child)):
            lines.append(f"    {_quoted(str(link))},  # {links[link]}")
        lines += ["]", "", "[times]"]
        for name in self._tables:
            if name not in {each for link in links for each in link[::2]}:
                lines.append(f"# No link was found for {_quoted(name)}.")
            elif name != CASES and (times := list(map(_quoted, self._times(name)))):
                key = name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _quoted(name)
                lines.append(f"{key} = {times[0]}" + (f"  # or {', '.join(times[1:])}" if times[1:] else ""))
            elif name != CASES:
                lines.append(f"# {_quoted(name)} has no time of its own.")
        return "\n".join(lines) + "\n"

    def _times(self, name: str) -> list[str]:
        """Dates that are nearly always filled. The latest comes first, since no later one can then leak."""
        if all(_BIRTH.search(raw.name) for each in self._dates.values() for raw in each):
            named = (raw for raw in self._tables[name].values() if TIME_NAME.search(raw.name))
            return [raw.name for raw in named if raw.stored_as in ("integers", "floats")]
        medians = {}
        for raw in (each for each in self._dates[name] if not _BIRTH.search(each.name)):
            with suppress(DataError):
                ticks = read_dates(raw, Calendar("dmy"))[1]
                if np.isnan(ticks).sum() <= 0.05 * len(ticks):
                    medians[raw.name] = np.nanmedian(ticks) if len(ticks) else 0
        return sorted(medians, key=medians.__getitem__, reverse=True)

    def _single_links(self, child: str, column: str) -> Iterator[_Candidate]:
        own, words = _plain(column), _is_words(self._tables[child][column])
        for parent, key in ((name, key) for name in self._keys if name != CASES for key in self._keys[name]):
            link, other, stem = Link(child, (column,), parent, (key,)), _plain(key), _stem(parent)
            is_its_id = other in ("id", f"{stem}id")
            if child == parent:
                named = is_its_id and column != key and own.endswith(("parentid", f"{stem}id", "managerid"))
            else:
                named = own == other != "id" or (is_its_id and own.removesuffix("id").endswith(stem))
            if not (named or (words and child != parent)) or not self._is_unique(parent, (key,)):
                continue
            # Of two tables that are one to one, the parent has the key's name, or else more rows.
            ranks = [(_stem(each) in other, self._rows[each], each) for each in (child, parent)]
            backwards = (
                child not in (CASES, parent) and ranks[0] > ranks[1] and self._is_unique(child, (column,))
            )
            if not backwards and (share := self._share(link)) >= (BY_NAME if named else BY_VALUE):
                yield (named, is_its_id, share, self._rows[parent]), link, f"{share:.0%} of its values match"

    def _composite_links(self, child: str, parent: str) -> Iterator[_Candidate]:
        """The ids and words that two tables have in common, unless other links account for them."""
        common = (self._tables[parent][each] for each in self._keys[parent] if each in self._keys[child])
        keys = tuple(raw.name for raw in common if KEY_NAME.search(raw.name) or _is_words(raw))
        singles = {link.keys[0] for link in self._links_of(child, parent) if len(link.keys) == 1}
        implied = any({child, parent} == set(link[::2]) for link in self._links)
        implied |= any(set(keys) <= set(self._keys[link.parent]) for link in self._links_of(child))
        if len(keys) > 1 and parent != CASES and singles.isdisjoint(keys) and not implied:
            link = Link(child, keys, parent, keys)
            if self._is_unique(parent, keys) and (share := self._share(link)) >= BY_VALUE:
                yield share, link, f"{share:.0%} of its values match"

    def _add_best(self, candidates: Iterable[_Candidate]) -> None:
        for _, link, evidence in sorted(candidates)[-1:]:
            if not any(set(other.keys) >= set(link.keys) for other in self._links_of(link.child)):
                self._links[link] = evidence

    def _links_of(self, *children: str) -> list[Link]:
        return [link for link in self._links if link.child in children]

    def _distinct(self, name: str, columns: tuple[str, ...]) -> set[Any]:
        texts = [key_text(self._tables[name][each]) for each in columns]
        if len(texts) == 1:
            return set(texts[0].categories)
        rows = zip(*(text.spread(np.array(text.categories, object), None) for text in texts), strict=True)
        return {row for row in rows if None not in row}

    def _is_unique(self, name: str, columns: tuple[str, ...]) -> bool:
        return len(self._values(name, columns)) == self._rows[name]

    def _share(self, link: Link) -> float:
        return len(self._values(*link[:2]) & self._values(*link[2:])) / max(len(self._values(*link[:2])), 1)


def _may_be_key(raw: RawColumn) -> bool:
    whole = raw.stored_as == "floats" and not (np.asarray(raw.values) % 1 > 0).any()
    suits = whole or raw.stored_as in ("integers", "words", "categories")
    return suits and not AS_OF_NAME.fullmatch(raw.name) and not holds_dates(raw)


def _is_words(raw: RawColumn) -> bool:
    return raw.stored_as in ("words", "categories") and not all(
        map(numerals.is_number, raw.filled.categories[:100])
    )


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _stem(table: str) -> str:
    """A table's name in the singular, roughly."""
    return re.sub(r"(?<=ss)es$|(?<![su])s$", "", re.sub("ies$", "y", _plain(table.rpartition(".")[2])))


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
