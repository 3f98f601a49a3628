"""A small database with every kind of link, and a plain reading of it, one case at a time."""

from functools import cache

import numpy as np
import pandas as pd

from g3p.data.database.schema import CASES, Plan
from g3p.data.reading import read

SCHEMA = {
    "links": [
        "cases.customer -> customers.id",
        "customers.referrer_id -> customers.id",
        "customers.country+town -> towns.country+name",
        "orders.customer_id -> customers.id",
        "orders.coupon_id -> coupons.id",
        "items.order_id -> orders.id",
        "items.product_id -> products.id",
        "returns.order_id -> orders.id",
        "cases.product_id -> products.id",
        "weather.country+town -> towns.country+name",
        "messages.sender_id -> customers.id",
        "messages.receiver_id -> customers.id",
        "profiles.customer_id -> customers.id",
    ],
    "times": dict.fromkeys(["customers", "orders", "coupons", "returns", "weather", "messages"], "day"),
}


def shop(seed=0, size=12):
    """Times are unrelated, so a row is often earlier than its parent. Each row's `value` is its own."""
    random = np.random.default_rng(seed)

    def table(count, dated=True, **keys):
        columns = {name: random.integers(0, among, count) for name, among in keys.items()}
        times = {"day": random.integers(0, 20, count)} if dated else {}
        return pd.DataFrame({"id": np.arange(count), **columns, **times, "value": random.random(count)})

    tables = {
        "customers": table(size, referrer_id=size + 2, country=2, town=3),
        "towns": table(4, False).assign(country=[0, 0, 1, 1], name=[0, 1, 0, 1]),
        "orders": table(4 * size, customer_id=size + 1, coupon_id=6),
        "coupons": table(5),
        "items": table(8 * size, False, order_id=4 * size, product_id=5),
        "products": table(5, False),
        "returns": table(2 * size, order_id=4 * size),
        "weather": table(30, country=2, town=2),
        "messages": table(3 * size, sender_id=size, receiver_id=size),
        "profiles": table(size - 2, False).assign(customer_id=random.permutation(size)[2:]),
    }
    tables["orders"].loc[::5, "coupon_id"] = np.nan
    cases = table(3 * size, False, customer=size + 1, product_id=5, as_of=24).drop(columns="value")
    return tables, cases.assign(label=np.arange(len(cases)) % 2)


def read_shop(source, cases, **keywords):
    return read(source, **{"schema": SCHEMA, "bag_table": cases, **keywords})[0]


def held(bags):
    """All that each case holds: its features, and each table's rows in order."""
    found = [{} for _ in range(len(bags))]
    for column in bags.columns:
        rows, own = bags.on(column.table if column.scope == "row" else None), column.scope == "bag"
        values = (bags.feature if own else bags.values)(column.name).tolist()
        names = None if column.categories is None else [*column.categories, None]
        values = [names[each] if names else None if each != each else each for each in values]
        for place, case in enumerate(found):
            case[column.name] = [values[place]] if own else values[rows.starts[place] : rows.stops[place]]
    return found


def plainly(records, case, plan: Plan):
    """The `value` columns that a case should hold, by following each join row by row."""

    def joined(join, parent):
        return [
            row
            for row in (records[join.table] if parent else [])
            if all(row[own] == parent[other] for own, other in zip(join.keys, join.parent_keys, strict=True))
            and (not join.time or row[join.time] < case["as_of"])
        ]

    @cache
    def reached(name):
        """Each row, with its time."""
        if name == CASES:
            return [(case, -1)]
        join, found = plan.by_name[name], []
        for parent, time in reached(join.parent):
            rows = joined(join, parent)
            if not join.many:
                found.append((rows[0] if rows else None, time))
                continue
            for row in rows:
                dating = [joined(each, row) for each in plan.joins if each.dates and each.parent == name]
                if all(dating):
                    found.append((row, max([time, row.get("day", -1), *(each[0]["day"] for each in dating)])))
        return sorted(found, key=lambda pair: (pair[1], pair[0]["id"])) if join.many else found

    return {f"{name}.value": [row and row["value"] for row, _ in reached(name)] for name in plan.by_name}
