"""The tables that a schema names, checked against it, and the rows that its links join."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from g3p.data import numerals
from g3p.data.database.schema import CASES, Facts, Link, Schema
from g3p.data.database.sources import Database
from g3p.data.guards import NEARLY_ALL
from g3p.data.ids import places_of
from g3p.data.options import Options
from g3p.data.ranges import Integers
from g3p.data.raw_columns import RawColumn
from g3p.data.stored import Text, factorize
from g3p.data.table import Table, listing
from g3p.errors import DataError
from g3p.records import replace

FEW_MATCH = 0.05  # of a child's keys; unless most parents are found, as when those are a sample


class Match(NamedTuple):
    """A link, followed."""

    parents: Integers  # per row of the child, the first row of the parent with its key, or -1
    first: Integers  # the same per row of the parent
    facts: Facts


class Tables:
    """Each table is opened when it is first asked for, and each link is followed once."""

    def __init__(self, database: Database, schema: Schema, options: Options) -> None:
        self.database, self.schema, self._options = database, schema, options
        self.opened: dict[str, Table] = {}
        self.matches: dict[Link, Match] = {}
        self._keys: dict[tuple[str, str], Text] = {}

    def __getitem__(self, name: str) -> Table:
        if name not in self.opened:
            self.add(name, self.database.open(name, self.options(name)))
        return self.opened[name]

    def add(self, name: str, table: Table) -> None:
        """Check the columns that the schema names, and spell them as it does."""
        named = self.schema.columns(name)
        if not table.named:
            raise DataError(f"{table.source} needs a header, since its columns are known by name.")
        joined = self.schema.keys(name) | ({self.schema.times.get(name)} if name != CASES else set())
        for each in named:
            if not table.match(each) and (each in joined or "database" not in self._options.remembered):
                problem = f"The schema names {name}.{each}, but {table.source} has no such column."
                raise DataError(problem + table.hint(each))
        table.respell(named)
        table.spelt = self.schema.keys(name) - {self.schema.times.get(name)}
        self.opened[name] = table

    def options(self, name: str) -> Options:
        """The options for one table, with its own spellings of a missing value."""
        markers = self.schema.of_table(name, self.schema.missing).items()
        missing_in = [(column, str(marker)) for column, each in markers for marker in each]
        return replace(self._options, missing_in=missing_in, attributes=self.schema.columns(name))

    def prepare(self, name: str, unwanted: set[str], spelt: Iterable[str | None]) -> None:
        """Before any column is taken, say which are not to be fetched, and which must keep their spelling."""
        table = self[name]
        table.spelt = {*table.spelt, *spelt}
        table.unwanted = unwanted - self.schema.keys(name) - {self.schema.times.get(name)}

    def raw(self, name: str, column: str) -> RawColumn:
        return RawColumn(self[name], column, self[name].take(column), self.options(name))

    def key(self, name: str, column: str) -> Text:
        if (name, column) not in self._keys:
            self._keys[name, column] = key_text(self.raw(name, column))
        return self._keys[name, column]

    def follow(self, link: Link) -> Match:
        if link not in self.matches:
            self.matches[link] = self._matched(link)
        return self.matches[link]

    def facts(self, link: Link) -> Facts:
        return self.database.facts.get(link) or self.follow(link).facts

    def is_single(self, link: Link) -> bool:
        """Whether a link is one to one."""
        return self.facts(link).found == self.facts(link).matched > 0

    def is_filled(self, link: Link) -> bool:
        return self.facts(link).keyed >= NEARLY_ALL * self.facts(link).rows

    def mismatch(self, link: Link) -> str | None:
        """What to say of a link that matches almost nothing."""
        facts = self.facts(link)
        if facts.matched >= FEW_MATCH * facts.keyed or 2 * facts.found > facts.parents:
            return None
        own, others = (listing(self.key(name, keys[-1]).categories, 3) for name, keys in (link[:2], link[2:]))
        problem = f"The link {link} matches {facts.matched:,} of {facts.keyed:,} rows."
        if own and others:
            problem += f" The keys of {link.child} are {own}, and those of {link.parent} are {others}."
        return f"{problem} Are these the right columns?"

    def _codes(self, link: Link, own: str, other: str) -> tuple[Any, Any]:
        """One column of the parent's key and of the child's, as codes that are -1 where it is missing."""
        raws = self.raw(link.parent, other), self.raw(link.child, own)
        if all(
            raw.integers is not None and raw.integers.dtype.kind == "i" and not raw.spelling.missing
            for raw in raws
        ):
            codes = factorize(np.concatenate([raw.integers for raw in raws]))[0]  # far quicker than as text
            return codes[: len(raws[0])], codes[len(raws[0]) :]
        texts = self.key(link.child, own), self.key(link.parent, other)
        trusted = own in self.schema.among(link.child, self.schema.trust) or other in self.schema.among(
            link.parent, self.schema.trust
        )
        wanted, listed = (np.array(each.categories, dtype=object) for each in texts)
        places = places_of(wanted, listed, trusted=trusted, tables=f"The two sides of the link {link}")
        return texts[1].codes, texts[0].spread(np.where(places < 0, len(listed), places), -1)

    def _matched(self, link: Link) -> Match:
        pairs = [self._codes(link, *each) for each in zip(link.keys, link.parent_keys, strict=True)]
        count, (codes, *others) = len(pairs[0][0]), (np.concatenate(pair, dtype=np.int64) for pair in pairs)
        for part in others:
            joint = pd.factorize(codes * (part.max(initial=0) + 1) + part)[0]
            codes = np.where((codes < 0) | (part < 0), -1, joint)
        rows = np.full(codes.max(initial=0) + 2, -1)
        rows[codes[:count][::-1]] = np.arange(count)[::-1]
        first, parents = np.split(np.where(codes < 0, -1, rows[codes]), [count])
        repeats = (first >= 0) & (first != np.arange(count))
        if link.parent != CASES and repeats.any():  # one id may be a case at several times
            raise self._repeated(link, int(repeats.argmax()))
        keyed, distinct = int((codes[count:] >= 0).sum()), int((first == np.arange(count)).sum())
        children = np.bincount(parents + 1)[1:]
        facts = Facts(len(parents), keyed, int(children.sum()), distinct, int((children > 0).sum()))
        return Match(parents, first, facts)

    def _repeated(self, link: Link, row: int) -> DataError:
        keys = (self.key(link.parent, column) for column in link.parent_keys)
        shown = listing(key.categories[key.codes[row]] for key in keys)
        return DataError(
            f"{self[link.parent].where(row)}: the key {shown} "
            f"repeats, but the link {link} needs each to name one row of {link.parent}. Remove the "
            "duplicates, add a column to the key with +, or turn the link round: it runs from many to one."
        )


def key_text(raw: RawColumn) -> Text:
    """`NA` and `NULL` are missing among numbers, but `NA` may well be a key among words."""
    filled = raw.without_missing(raw.text)
    if all(map(numerals.is_number, filled.categories[:100])):
        return filled
    return raw.without_missing(raw.text, frozenset({"NULL", "\\N"}))
