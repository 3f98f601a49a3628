"""Seeded cases: bags with a time, an as-of, columns of their own and text, some of them empty."""

import numpy as np
import pandas as pd

from g3p.arrays import offsets_of
from g3p.data.bags import Bags, Histories, Store
from g3p.data.columns import ROWS, Clock, Column
from g3p.records import replace

MESSAGES = (
    "Disk FULL on node 7",
    "Redundant copy of block 12",
    "backup finished in 3 s",
    "login denied for guest",
    "login ok: 100% of 'checks'",
)
LEVELS, PLANS = ("ERROR", "INFO", "WARN"), ("basic", "gold")
START = 1_704_067_200  # 2024-01-01, in seconds
STEP = 6 * 3600  # few distinct times, so that rows tie and fall on the edges of windows


def until(bags, sizes, as_of=None):
    """Each case as it was when it had only its first `sizes` rows. The cases must be all of their data."""
    return bags.with_store(tables={ROWS: replace(bags._histories, sizes=sizes)}, as_of=as_of)


def cases(seed=0, ids=60, *, dated=True, as_of=True, most_rows=12):
    """Rows have `time`, `spend`, `level` and `message`, and bags `age` and `plan`; all but time have gaps.

    Times span 100 steps of six hours, or of 1 if not `dated`. With `as_of`, each id is two cases.
    """
    random = np.random.default_rng(seed)
    clock = Clock(dated=dated)
    counts = random.integers(0, most_rows + 1, ids)
    owners, rows = np.repeat(np.arange(ids), counts), counts.sum()
    steps = random.integers(0, 100, rows)
    steps = steps[np.lexsort((steps, owners))]
    of_case = random.permutation(np.tile(np.arange(ids), 2 if as_of else 1))
    ends = random.integers(20, 110, len(of_case)) if as_of else np.full(ids, 100)
    sizes = [(steps[owners == owner] < end).sum() for owner, end in zip(of_case, ends, strict=True)]

    def ticks(steps):
        return (START + STEP * steps if dated else steps) * clock.per_unit

    def numbers(values):
        return np.where(random.random(len(values)) < 0.1, np.nan, values)

    def codes(levels, count):
        return random.integers(-1, len(levels), count).astype(np.int32)

    columns = {
        Column("time", kind="time", clock=clock): ticks(steps),
        Column("spend"): numbers(random.integers(0, 400, rows) / 4),
        Column("level", LEVELS): codes(LEVELS, rows),
        Column("message", MESSAGES, "text"): codes(MESSAGES, rows),
        Column("age", scope="bag"): numbers(random.integers(18, 90, len(of_case))),
        Column("plan", PLANS, scope="bag"): codes(PLANS, len(of_case)),
    }
    reading = {"bag": "id", "label": "label", "time": "time", "bag_table": True}
    store = Store(
        tuple(columns),
        {column.name: cells for column, cells in columns.items()},
        {ROWS: Histories(offsets_of(counts)[of_case], np.array(sizes), shared=as_of)},
        of_case + 1,
        as_of=ticks(ends) if as_of else None,
        reading=reading | ({"as_of": "as_of"} if as_of else {}),
    )
    return Bags(store)


def database(seed=0, ids=60):
    """The cases with three tables: `trips` as above, `sky.weather`, which many share, and undated `cards`."""
    trips, random = cases(seed, ids)._store, np.random.default_rng(seed)
    times = np.sort(START + STEP * random.integers(0, 100, (3, 90))) * Clock(dated=True).per_unit
    skies, cards = random.integers(0, 3, 2 * ids), random.integers(0, 4, 2 * ids)
    tables = {
        "trips": trips.tables[ROWS],
        "sky.weather": Histories(90 * skies, (times[skies] < trips.as_of[:, None]).sum(axis=1), shared=True),
        "cards": Histories(offsets_of(cards)[:-1], cards),
    }
    shops = random.integers(0, 5, len(trips.values["time"])).astype(np.int32)
    columns = {
        **{replace(each, table="trips"): trips.values[each.name] for each in trips.columns},
        Column("shop", tuple("12345"), table="trips", identifier=True): shops,
        replace(trips.columns[0], table="sky.weather"): times.ravel(),
        Column("wind", table="sky.weather"): random.integers(0, 30, 270).astype(float),
        Column("spend", table="cards"): random.integers(0, 9, cards.sum()).astype(float),
        Column("plan", PLANS, table="cards"): random.integers(-1, 2, cards.sum()).astype(np.int32),
    }
    named = {
        replace(
            each, **{"name": f"{each.table}.{each.name}"} if each.scope == "row" else {"table": ROWS}
        ): cells
        for each, cells in columns.items()
    }
    values = {column.name: cells for column, cells in named.items()}
    return Bags(replace(trips, columns=tuple(named), values=values, tables=tables))


def raw_tables(bags):
    """The rows and the bag table behind `cases()`. The rows of an id go on past its earlier as-of."""
    own = {each.name: each.decoded(bags.feature(each.name)) for each in bags.columns if each.scope == "bag"}
    as_of = {} if bags.as_of is None else {"as_of": bags.time.decoded(bags.as_of)}
    bags = bags.unshared()
    rows = bags.to_frame().drop(columns=list(own)).set_index(bags.source_rows)
    rows.insert(0, "id", bags.ids[bags.owners])
    rows = rows[~rows.index.duplicated()].sort_index().reset_index(drop=True)
    return rows, pd.DataFrame({"id": bags.ids} | as_of | own)
