"""Witnesses: a few rows that show every way in which the values of each column are written.

They are read along with each part, so that all parts settle on the date order, zone, precision, decimal mark
and types that the whole would.
"""

from contextlib import suppress

import numpy as np
import pandas as pd

from g3p.data import numerals
from g3p.data.findings import holding
from g3p.data.options import Options
from g3p.data.raw_columns import RawColumn
from g3p.data.roles import Roles
from g3p.data.stored import Text
from g3p.data.table import Table
from g3p.data.times import holds_dates, time_witnesses
from g3p.errors import DataError

MOST_CATEGORIES = 60


def witnesses_in(table: Table, options: Options, roles: Roles) -> list[int]:
    rows = set[int]()
    for name in (name for name in table.names if name != roles.bag):
        raw = RawColumn(table, name, table.take(name), options)
        with suppress(DataError), holding():  # the part that has a faulty value reports it
            if name in (roles.time, roles.as_of) or holds_dates(raw):
                rows.update(time_witnesses(raw))
            if (isinstance(raw.values, Text) and name != roles.time) or name == roles.label:
                rows.update(_of_each_form(raw))
            elif raw.stored_as == "floats":
                rows.add(int(np.isnan(raw.values).argmin()))
    return sorted(rows)


def _of_each_form(raw: RawColumn) -> list[int]:
    """The first categories; and among numbers, the least, the greatest and one of each spelling."""
    values = raw.text.categories
    chosen = list(range(min(len(values), MOST_CATEGORIES)))
    if any(map(numerals.is_number, values[:: len(values) // 1000 + 1])):
        numbers = pd.to_numeric(pd.Series(values), errors="coerce")
        chosen += [*numbers.nsmallest(2).index, *numbers.nlargest(2).index]
        digits = pd.Series(values, dtype="string[pyarrow]").str.replace("[1-9]", "1", regex=True)
        chosen += list(
            digits.str.replace(r"(\d)\d", r"\1_", regex=True).drop_duplicates().index[:MOST_CATEGORIES]
        )
    firsts = pd.Series(raw.text.codes).drop_duplicates()
    return list(firsts.index[np.isin(firsts, chosen)])
