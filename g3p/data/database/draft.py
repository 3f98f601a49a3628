"""Drafting a schema from a database's declared foreign keys, its names and its values."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import permutations
from typing import Any

import numpy as np

from g3p.data import meaning
from g3p.data.database.cases import KEY_NAME, TIME_NAME
from g3p.data.database.schema import CASES, Link
from g3p.data.database.tables import open_database
from g3p.data.ids import key_text, letters
from g3p.data.options import Options
from g3p.data.raw_columns import RawColumn
from g3p.data.roles import AS_OF_NAME
from g3p.data.stored import Text
from g3p.data.table import Table
from g3p.data.times import Calendar, holds_dates, read_dates
from g3p.errors import DataError, muted, notice

SAMPLED_ROWS = 1_000_000  # of each table behind a connection
BY_NAME, BY_VALUE = 0.5, 0.9  # the least share of a key's values that its parent must have

_BAG_TABLES = (CASES, "train", "test")

_quoted = partial(json.dumps, ensure_ascii=False)  # as TOML writes a string

Links = dict[Link, str]  # each with the evidence for it


def draft_schema(source: Any, options: Options) -> str:
    """The text of a schema file, with the evidence for each line in a comment."""
    with open_database(source) as database:
        listed = options.bag_table or next(filter(database.tables.__contains__, _BAG_TABLES), None)
        options, server = options.for_bag_table(), database.connection
        tables = {} if listed is None else {CASES: _Sample(database.bag_table(listed, options), options)}
        own = None if listed is None else database.table_at(listed)
        for name in sorted(database.tables.keys() - {*_BAG_TABLES, own}):
            try:
                some = server and server.table(f"SELECT * FROM {server.tables[name]} LIMIT {SAMPLED_ROWS}")
                tables[name] = _Sample(some or database.open(name, options), options)
            except DataError as error:
                notice(f"Left out {name!r}. {error}")
        links: Links = {}
        for link in map(Link.parse, server.foreign_keys() if server else []):
            child, parent = (CASES if each == own else each or "" for each in map(database.match, link[::2]))
            if child in tables and parent in tables:
                links[link._replace(child=child, parent=parent)] = "declared"
    with muted():
        _find_links(tables, links)
        return _text(tables, links)


class _Sample:
    """The columns of one table."""

    def __init__(self, table: Table, options: Options) -> None:
        self.raws = {name: RawColumn(table, name, table.take(name), options) for name in table.names}
        self.rows, self.values = max(map(len, self.raws.values()), default=0), cache(self._values)
        dates = [name for name, raw in self.raws.items() if holds_dates(raw)]
        self.dates = [self.raws[name] for name in dates if not re.search(r"(?i)birth|born|dob", name)]
        others = (name for name in self.raws if name not in dates and not AS_OF_NAME.fullmatch(name))
        self.keys = [name for name in others if _may_be_key(self.raws[name])]

    def _values(self, *columns: str) -> set[Any]:
        texts = [key_text(self.raws[name]) for name in columns]
        rows = zip(*(text.spread(np.array(text.categories, object), None) for text in texts), strict=True)
        return {row for row in rows if None not in row} if texts[1:] else set(texts[0].categories)

    def is_unique(self, *columns: str) -> bool:
        return len(self.values(*columns)) == self.rows

    def is_words(self, column: str) -> bool:
        some = self.raws[column].filled.categories[:100] if isinstance(self.raws[column].values, Text) else []
        return not all(map(meaning.is_number, some))

    def times(self, *, dated: bool) -> list[str]:
        """Dates that are nearly always filled. The latest comes first, since no later one can then leak."""
        if not dated:
            numbers = (name for name, raw in self.raws.items() if raw.stored_as in ("integers", "floats"))
            return list(filter(TIME_NAME.search, numbers))
        medians = {}
        for raw in self.dates:
            with suppress(DataError):
                ticks = read_dates(raw, Calendar("dmy"))[1]
                if np.isnan(ticks).sum() <= 0.05 * len(ticks):
                    medians[raw.name] = np.nanmedian(ticks) if len(ticks) else 0
        return sorted(medians, key=medians.__getitem__, reverse=True)


def _may_be_key(raw: RawColumn) -> bool:
    whole = raw.stored_as == "floats" and not (np.asarray(raw.values) % 1 > 0).any()
    return whole or raw.stored_as in ("integers", "words", "categories")


def _find_links(tables: dict[str, _Sample], links: Links) -> None:
    """Add the links of one column, then those of several, and then a guess at that of the cases."""

    def add_best(candidates: Iterable[tuple[Link, Any, float]], guess: str = "") -> None:
        """Each has a rank, and the least share of its values that the parent must have.

        A tie goes to the larger parent; but in a guess to the smaller, whose keys are covered better.
        """
        found = []
        for link, rank, least in candidates:
            own, others = (tables[name].values(*keys) for name, keys in (link[:2], link[2:]))
            if (share := len(own & others) / max(len(own), 1)) >= least:
                found.append((rank, share, tables[link.parent].rows * (-1 if guess else 1), link))
        for _, share, _, link in sorted(found)[-1:]:
            if not any(each.child == link.child and set(each.keys) >= set(link.keys) for each in links):
                links[link] = guess or f"{share:.0%} of its values match"

    for child, column in ((name, each) for name, table in tables.items() for each in table.keys):
        add_best(_single_links(tables, child, column))
    for child, parent in permutations(tables, 2):
        add_best(_composite_links(tables, links, child, parent))
    parents = Counter(link[2:] for link in links if link.child != link.parent)
    if CASES in tables and tables[CASES].keys and all(link.child != CASES for link in links):
        own = (tables[CASES].keys[0],)
        guesses = ((Link(CASES, own, *end), 0, BY_VALUE) for end in parents if len(end[1]) == 1)
        add_best(guesses, "a guess from the values alone")
    if parents and all(link.child != CASES for link in links):
        parent, keys = parents.most_common(1)[0][0]
        links[Link(CASES, keys, parent, keys)] = "a guess: the table that most others refer to"


def _single_links(tables: dict[str, _Sample], child: str, column: str) -> Iterator[tuple[Link, Any, float]]:
    own, words = letters(column), tables[child].is_words(column)
    for parent, key in ((name, key) for name, table in tables.items() if name != CASES for key in table.keys):
        other, stem = letters(key), _stem(parent)
        is_its_id = other in ("id", f"{stem}id")
        if child == parent:
            named = is_its_id and column != key and own.endswith(("parentid", f"{stem}id", "managerid"))
        else:
            named = own == other != "id" or (is_its_id and own.removesuffix("id").endswith(stem))
        if not (named or (words and child != parent)) or not tables[parent].is_unique(key):
            continue
        # Of two tables that are one to one, the parent has the key's name, or else more rows.
        ranks = [(_stem(each) in other, tables[each].rows, each) for each in (child, parent)]
        if child in (CASES, parent) or ranks[0] < ranks[1] or not tables[child].is_unique(column):
            yield Link(child, (column,), parent, (key,)), (named, is_its_id), BY_NAME if named else BY_VALUE


def _composite_links(tables: dict[str, _Sample], links: Links, child: str, parent: str) -> Iterator[Any]:
    """The ids and words that two tables have in common, unless other links account for them."""
    common = (each for each in tables[parent].keys if each in tables[child].keys)
    keys = tuple(each for each in common if KEY_NAME.search(each) or tables[parent].is_words(each))
    singles = {link.keys[0] for link in links if link.child in (child, parent) and len(link.keys) == 1}
    implied = not singles.isdisjoint(keys) or any({child, parent} == set(link[::2]) for link in links)
    implied |= any(set(keys) <= set(tables[link.parent].keys) for link in links if link.child == child)
    if keys[1:] and parent != CASES and not implied and tables[parent].is_unique(*keys):
        yield Link(child, keys, parent, keys), 0, BY_VALUE


def _text(tables: dict[str, _Sample], links: Links) -> str:
    lines = ["# A draft. Check each link, and that each time says when a row became known.", "links = ["]
    for link in sorted(links, key=lambda link: (link.child != CASES, link.child)):
        lines.append(f"    {_quoted(str(link))},  # {links[link]}")
    lines += ["]", "", "[times]"]
    dated = any(table.dates for table in tables.values())
    for name in (name for name in tables if name != CASES):
        if all(name not in link[::2] for link in links):
            lines.append(f"# No link was found for {_quoted(name)}.")
        elif times := list(map(_quoted, tables[name].times(dated=dated))):
            key = name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _quoted(name)
            lines.append(f"{key} = {times[0]}" + (f"  # or {', '.join(times[1:])}" if times[1:] else ""))
        else:
            lines.append(f"# {_quoted(name)} has no time of its own.")
    return "\n".join(lines) + "\n"


def _stem(table: str) -> str:
    """A table's name in the singular, roughly."""
    return re.sub(r"(?<=ss)es$|(?<![su])s$", "", re.sub("ies$", "y", letters(table.rpartition(".")[2])))
