"""The time and memory that reading a database takes: beside building features by hand, and as it grows."""

import logging
import resource
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from g3p import parse_rule, read
from g3p.rules.binding import bind_rule
from reports.harness import MAXRSS_BYTES, Study, in_new_process

PUBLIC = ("berka", "f1", "stack", "flights", "oulad", "eicu")
CUSTOMERS = 10_000
# Each size's customers, orders for each customer, and cases for each customer.
SIZES = {
    "base": (CUSTOMERS, 10, 1),
    "rows × 10": (CUSTOMERS, 100, 1),
    "cases × 10": (CUSTOMERS, 10, 10),
    "customers × 10": (10 * CUSTOMERS, 10, 1),
}
NAMES = (*PUBLIC, "growth", "planted")
PLANTED = {
    "across two tables": "COUNT OF orders >= 5 AND (SOME calls HAS minutes > 45)",
    "through a lookup": "customers.age < 50 AND towns.size > 400",
    "below a table": "SOME items HAS quantity >= 8 AND products.kind = fuel",
}
NOISE = 0.03
SCHEMA = """links = [
    "cases.id -> customers.id",
    "customers.town_id -> towns.id",
    "weather.town_id -> towns.id",
    "orders.customer_id -> customers.id",
    "calls.customer_id -> customers.id",
    "items.order_id -> orders.id",
    "items.product_id -> products.id",
]
times = { orders = "time", calls = "time", weather = "time" }
"""


def make_shop(folder: Path, customers: int, orders: int, cases: int) -> int:
    """Write a database whose labels are random, and return the number of its rows."""
    random, count = np.random.default_rng(0), customers * orders

    def table(rows: int, *, dated: bool = False, **among: int) -> pd.DataFrame:
        columns = {name: random.integers(0, top, rows) for name, top in among.items()}
        if dated:
            columns["time"] = np.datetime64("2023-01-01") + random.integers(0, 365 * 86400, rows).astype(
                "m8[s]"
            )
        return pd.DataFrame({"id": np.arange(rows), **columns})

    tables = {
        "customers": table(customers, town_id=50, age=80),
        "towns": table(50, size=1000),
        "weather": table(count // 2, dated=True, town_id=50, wind=100),
        "orders": table(count, dated=True, customer_id=customers, price=200),
        "calls": table(count // 2, dated=True, customer_id=customers, minutes=60),
        "items": table(3 * count, order_id=count, product_id=500, quantity=10),
        "products": table(500).assign(kind=np.where(np.arange(500) < 100, "fuel", "food")),
    }
    listed = table(customers * cases, dated=True).rename(columns={"time": "as_of"})
    listed["id"] %= customers
    listed["label"] = random.integers(0, 2, len(listed))
    for name, frame in (tables | {"train": listed}).items():
        frame.to_parquet(folder / f"{name}.parquet", index=False)
    (folder / "schema.toml").write_text(SCHEMA)
    return sum(map(len, tables.values()))


def by_g3p(folder: Path) -> Callable[[], object]:
    def work() -> object:
        files = [path for name in ("train.csv", "test.csv") if (path := folder / name).exists()]
        cases = pd.concat(map(pd.read_csv, files)) if files else "train"
        return read(folder, schema="schema.toml", bag_table=cases, as_of="as_of")

    return work


def by_hand(folder: Path) -> Callable[[], object]:
    from reports.baselines import relational

    relational.extremes(np.zeros(1), *np.zeros((2, 1), np.int64))  # compiling is not counted
    return lambda: relational.features(relational.Database(folder))


def measure(prepare: Callable[[Path], Callable[[], object]], folder: Path) -> tuple[float, float]:
    """Seconds of CPU, and the process's peak memory in GB."""
    warnings.simplefilter("ignore")
    logging.disable()
    work, began = prepare(folder), time.process_time()
    work()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * MAXRSS_BYTES
    return time.process_time() - began, peak / 1e9


def medians(prepare: Callable[[Path], Callable[[], object]], folder: Path, repeats: int) -> list[float]:
    return np.median([in_new_process(measure, prepare, folder) for _ in range(repeats)], axis=0).tolist()


def grown(size: tuple[int, int, int], repeats: int) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        return [in_new_process(make_shop, Path(folder), *size), *medians(by_g3p, Path(folder), repeats)]


def recovered(text: str) -> list[str]:
    """The rule that a search finds where `text` made the labels, and how often the two agree on new cases."""
    from g3p import RuleClassifier  # here, since its libraries would count as the memory of reading

    with tempfile.TemporaryDirectory() as folder:
        make_shop(Path(folder), 3000, 10, 1)
        bags, _ = read(folder, schema="schema.toml", bag_table="train")
    truth = bind_rule(parse_rule(text), bags.columns).condition.holds(bags)
    y = (truth ^ (np.random.default_rng(1).random(len(bags)) < NOISE)).astype(int)
    model = RuleClassifier(grammar="rich", positive=1, random_state=0).fit(bags[:2000], y[:2000])
    return [
        f"`{text}`",
        f"`{model.rule_}`",
        f"{np.mean(model.predict(bags[2000:]) == truth[2000:]):.1%}",
    ]


def run(study: Study) -> None:
    repeats = study.repeats or 3
    for name in (name for name in study.chosen if name in PUBLIC):
        theirs, ours = (
            study.saved(name, each.__name__, partial(medians, each, study.data / "databases" / name, repeats))
            for each in (by_hand, by_g3p)
        )
        figures = theirs[0], ours[0], ours[0] / theirs[0], theirs[1], ours[1]
        study.fill("Six public databases", name, [f"{each:.2f}" for each in figures])
    if "growth" in study.chosen:
        found = {
            name: study.saved("growth", name, partial(grown, size, repeats)) for name, size in SIZES.items()
        }
        for name, (rows, seconds, memory) in found.items():
            ratios = seconds / found["base"][1], memory / found["base"][2]
            counts = f"{rows:,}", f"{SIZES[name][0] * SIZES[name][2]:,}"
            study.fill(
                "Growth",
                name,
                [*counts, f"{seconds:.2f}", f"{memory:.2f}", *(f"{each:.1f}" for each in ratios)],
            )
    for name, text in PLANTED.items() if "planted" in study.chosen else ():
        study.fill("Planted rules", name, study.saved("planted", name, partial(recovered, text)))
