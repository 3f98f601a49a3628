"""Generated data sets whose labels follow a known rule."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.parquet

BAG_SIZE = 20
_CHUNK_ROWS = 500_000
_EVENTS_IN_A_CASE = 30
_EVENTS = ["open", "close", "read", "write", "seek", "sync", "lock", "unlock", "list", "stat", "move", "copy"]

DENSE_COLUMNS = {"f7", "f23", "f41"}
SPARSE_COLUMNS = {"w1234", "w4321"}
LEVELS_COLUMNS = {"x", "code"}


def dense(rows: int, seed: int = 0) -> pd.DataFrame:
    """Fifty normal columns. A bag is positive if some row has f7 > 0.8 AND f23 <= -0.5 AND f41 > 0.1."""
    cells = np.random.default_rng(seed).standard_normal((50, rows)).round(4)
    frame = pd.DataFrame({f"f{number}": column for number, column in enumerate(cells, 1)}, copy=False)
    fires = (frame["f7"] > 0.8) & (frame["f23"] <= -0.5) & (frame["f41"] > 0.1)
    return _labelled(frame, fires, BAG_SIZE, first_bag=seed * rows)


def write_dense(path: Path, rows: int) -> None:
    tables = map(pyarrow.Table.from_pandas, _dense_chunks(rows))
    first = next(tables)
    with pyarrow.parquet.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def narrow(rows: int, seed: int = 0, *, rare: bool = False) -> pd.DataFrame:
    """Twenty normal columns, with the rule of `dense` on f3, f7 and f11; or one true of 1 bag in 5,000."""
    cells = np.random.default_rng([seed, 2]).standard_normal((20, rows)).round(4)
    frame = pd.DataFrame({f"f{number}": column for number, column in enumerate(cells, 1)}, copy=False)
    first, second, third = (2.1, -2, 1.96) if rare else (0.8, -0.5, 0.1)
    fires = (frame["f3"] > first) & (frame["f7"] <= second) & (frame["f11"] > third)
    return _labelled(frame, fires, BAG_SIZE, first_bag=seed * rows)


def write_narrow(folder: Path, rows: int, *, rare: bool = False) -> None:
    """Parquet files, with each bag's rows in two of them."""
    folder.mkdir()
    for chunk in range(rows // (2 * _CHUNK_ROWS)):
        frame = narrow(2 * _CHUNK_ROWS, chunk, rare=rare)
        for half in 0, 1:
            frame[half::2].to_parquet(
                folder / f"{chunk}-{half}.parquet", index=False, use_dictionary=False, compression=None
            )


def sparse(seed: int = 0, rows: int = 2000, columns: int = 6000) -> pd.DataFrame:
    """One cell in fifty is set. A bag of ten is positive if some row has w1234 > 0 OR w4321 > 0."""
    random = np.random.default_rng(seed)
    cells = np.where(random.random((rows, columns)) < 0.02, random.random((rows, columns)).round(3), 0)
    frame = pd.DataFrame(cells, columns=[f"w{number}" for number in range(1, columns + 1)])
    return _labelled(frame, (frame["w1234"] > 0) | (frame["w4321"] > 0), 10)


def many_levels(seed: int = 0, rows: int = 500_000, levels: int = 50_000) -> pd.DataFrame:
    """A bag is positive if some row has code = c0 AND x > 0. That level is in one row of twenty."""
    random = np.random.default_rng(seed)
    codes = np.where(random.random(rows) < 0.05, 0, random.integers(0, levels, rows))
    frame = pd.DataFrame(
        {"x": random.standard_normal(rows).round(4), "code": np.char.add("c", codes.astype(str))}
    )
    return _labelled(frame, (codes == 0) & (frame["x"] > 0), BAG_SIZE)


def order(cases: int = 2000, seed: int = 0, *, timed: bool = False) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Rows and cases. Each case has one `retry` and one `timeout` among other events.

    In a positive case the retry comes first. With `timed` it always does, and a positive case's timeout
    comes within five minutes where a negative one's takes more than ten.
    """
    random, (events, seconds, label) = np.random.default_rng([seed, 1]), _background(cases, seed)
    soon, late = random.uniform(10, 300, cases), random.uniform(600, 7200, cases)
    delays = np.where(label, soon, late) if timed else np.where(label, late, -late)
    events[:, :2], seconds[:, 1] = ("retry", "timeout"), seconds[:, 0] + delays
    if timed:  # so that both classes have two rows close together, and two far apart
        seconds[:, 2] = seconds[:, 0] + np.where(label, late, soon)
    return _tables(events, seconds, label, random)


def bursts(cases: int = 2000, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Rows and cases. Each case has six `denied`, and five rows within ten minutes.

    In a positive case those five are all denied, and in a negative one up to three are.
    """
    random, (events, seconds, label) = np.random.default_rng([seed, 1]), _background(cases, seed)
    seconds[:, :5] = seconds[:, :1] + random.uniform(0, 600, (cases, 5))
    first = np.where(label, 0, random.integers(2, 6, cases))[:, None]
    events[(np.arange(_EVENTS_IN_A_CASE) - first) // 6 == 0] = "denied"
    return _tables(events, seconds, label, random)


def _background(cases: int, seed: int) -> tuple[Any, Any, Any]:
    random, shape = np.random.default_rng(seed), (cases, _EVENTS_IN_A_CASE)
    events = random.choice(np.array(_EVENTS, object), shape)
    return events, random.uniform(0, 86_400, shape), random.random(cases) < 0.5


def _tables(events: Any, seconds: Any, label: Any, random: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    ids = np.arange(len(label))
    rows = {
        "id": np.repeat(ids, _EVENTS_IN_A_CASE),
        "time": pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds.ravel().round(), "s"),
        "event": events.ravel(),
        "load": random.standard_normal(events.size).round(2),
    }
    return pd.DataFrame(rows), pd.DataFrame({"id": ids, "label": np.where(label, "yes", "no")})


def _dense_chunks(rows: int) -> Iterator[pd.DataFrame]:
    size = min(rows, _CHUNK_ROWS)
    return (dense(size, seed) for seed in range(rows // size))


def spikes(seed: int = 0, bags: int = 100, size: int = 500) -> pd.DataFrame:
    """Five normal columns. A positive bag has one row whose x1 lies beyond all the others'."""
    values = np.random.default_rng([seed, 3]).standard_normal((bags * size, 5)).round(3)
    values[:: 2 * size, 0] = 6 + np.abs(values[:: 2 * size, 0])
    frame = pd.DataFrame(values, columns=[f"x{number}" for number in range(1, 6)])
    return _labelled(frame, frame["x1"] > 6, size)


def two_tests(seed: int = 0, bags: int = 1500) -> pd.DataFrame:
    """A bag of about ten is positive if some row has a > 1.2 AND b < 0, but every tenth label is flipped."""
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(random.normal(size=(10 * bags, 4)).round(3), columns=[*"abcd"])
    rows["bag"] = np.sort(random.integers(0, bags, len(rows)))
    fires = rows.eval("a > 1.2 and b < 0").groupby(rows["bag"]).transform("any")
    return rows.assign(label=fires ^ (rows["bag"] % 10 == 0))


def one_large_bag(seed: int = 0, rows: int = 50_000) -> pd.DataFrame:
    """200 bags of `dense`, and a positive one of so many rows."""
    return pd.concat([dense(4000, seed), dense(rows, seed + 1).assign(bag=-1, label=1)])


def _labelled(frame: pd.DataFrame, fires: Any, bag_size: int, first_bag: int = 0) -> pd.DataFrame:
    bag = first_bag + np.arange(len(frame)) // bag_size
    label = np.repeat(np.asarray(fires).reshape(-1, bag_size).any(axis=1), bag_size).astype(int)
    return pd.concat([pd.DataFrame({"bag": bag}), frame, pd.DataFrame({"label": label})], axis=1)


# Rules about values that no column holds, each with the words that a learnt rule should have.
VALUE_RULES = {
    "DAYS SINCE LAST row (WHERE fuel > 0) > 40": "SINCE LAST",
    "COUNT OF DISTINCT store >= 4": "COUNT OF DISTINCT store",
    "payments / MEAN OF spend > 2": "payments / MEAN OF spend",
    "SOME row HAS spend / items > 25": " / ",
    "SUM OF spend / SUM OF items > 7": " / SUM OF ",
    "YEARS SINCE born > 60": "YEARS SINCE born",
}


def shopping(households: int, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Trips and their households, each judged on two dates. The trips go on past both."""
    random, start = np.random.default_rng(seed), pd.Timestamp("2024-01-01")
    owners = np.repeat(np.arange(households), random.integers(8, 40, households))
    count, stores = len(owners), random.integers(1, 7, households)
    trips = pd.DataFrame(
        {
            "id": owners,
            "time": start + pd.to_timedelta(random.integers(0, 400, count), "D"),
            "store": np.array(list("ABCDEFGH"))[(owners + random.integers(0, stores[owners])) % 8],
            "items": random.integers(1, 12, count),
            "spend": (random.lognormal(3.3, 0.5, households)[owners] * random.lognormal(0, 0.4, count)).round(
                2
            ),
            "fuel": np.where(random.random(count) < 0.4, random.integers(10, 60, count), 0),
            "discount": random.exponential(2, count).round(2),
        }
    )
    people = pd.DataFrame(
        {
            "id": np.arange(households),
            "born": start - pd.to_timedelta(random.integers(7000, 32_000, households), "D"),
            "payments": random.lognormal(4, 0.6, households).round(2),
            "visits": random.poisson(3, households),
        }
    )
    return trips, pd.concat([people.assign(as_of=pd.Timestamp(day)) for day in ("2024-09-01", "2024-12-01")])


def clinic(patients: int, seed: int) -> tuple[dict[str, pd.DataFrame], dict[str, Any], pd.DataFrame]:
    """A database of four tables of rows, one of them long; its schema; and a case for each patient."""
    random, start = np.random.default_rng(seed), pd.Timestamp("2024-01-01")

    def rows(each: int, **columns: Any) -> pd.DataFrame:
        choices = {"patient": patients, "time": start + pd.to_timedelta(range(24 * 60), "h"), **columns}
        return pd.DataFrame({name: random.choice(among, each * patients) for name, among in choices.items()})

    tables = {
        "labs": rows(7, test=["urea", "iron", "salt"], value=20),
        "doses": rows(6, drug=["a", "b", "c", "d"], amount=50),
        "vitals": rows(4, pulse=range(50, 110)),
        "visits": rows(3, ward=["east", "west"], hours=30),
    }
    schema = {
        "links": ["cases.id -> patients.id", *(f"{name}.patient -> patients.id" for name in tables)],
        "times": dict.fromkeys(tables, "time"),
    }
    people = pd.DataFrame({"id": range(patients), "age": random.integers(20, 90, patients)})
    return tables | {"patients": people}, schema, people[["id"]].assign(as_of=start + pd.Timedelta(days=50))
