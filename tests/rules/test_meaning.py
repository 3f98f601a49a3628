"""What rules say of cases, against a twin that goes through one case and one row at a time."""

import statistics
import tracemalloc

import numpy as np
import pytest

import g3p.data.bags
from g3p.arrays import offsets_of
from g3p.data.bags import Bags, Histories, Store, one_table
from g3p.data.columns import ROWS, Clock, Column
from g3p.errors import DataError, RuleError
from g3p.records import decode, encode, replace
from g3p.rules.binding import bind_rule
from g3p.rules.conditions import Quantified, Rule, explicit, features_of
from g3p.rules.functions import AGGREGATORS, FUNCTIONS
from g3p.rules.parsing import parse_rule
from g3p.rules.printing import rule_lines, value_text
from g3p.rules.values import Aggregate, Call
from tests.cases import START, STEP, cases, until
from tests.rules import twin
from tests.rules.awkward import Awkward
from tests.rules.dated import DatedRules, by_hand, conditions_and_cases, with_dates
from tests.rules.twin import plain, twins


def in_unit(bags, unit):
    """With a unit declared for their plain time."""
    columns = [
        replace(each, clock=replace(each.clock, unit=unit)) if each.kind == "time" else each
        for each in bags.columns
    ]
    return Bags(replace(bags._store, columns=tuple(columns)))


def crowded(seed):
    """Many cases for each of a few long histories, at as-ofs from before the first row to after the last."""
    bags, rng = with_dates(cases(seed, 3, as_of=False, most_rows=150)), np.random.default_rng(seed)
    parents, as_of = rng.integers(0, 3, 20), (START + STEP * rng.integers(-5, 110, 20)) * 1_000_000
    sizes = [(bags[[parent]].times < end).sum() for parent, end in zip(parents, as_of, strict=True)]
    tables = {ROWS: Histories(bags._store.tables[ROWS].starts[parents], np.array(sizes), shared=True)}
    features = {name: bags.feature(name)[parents] for name in features_of(bags.columns)}
    values = {**bags._store.values, **features}
    return Bags(replace(bags._store, values=values, tables=tables, ids=parents, as_of=as_of))


VARIETIES = {
    "dates": lambda: with_dates(cases(0, 10)),
    "dates with no as-of": lambda: with_dates(cases(1, 16, as_of=False)),
    "plain time": lambda: with_dates(cases(2, 10, dated=False)),
    "plain time with no as-of": lambda: cases(3, 16, dated=False, as_of=False),
    "time in cycles": lambda: in_unit(cases(4, 10, dated=False), "cycles"),
    "time in hours": lambda: in_unit(cases(5, 10, dated=False), "hours"),
    "a fold": lambda: with_dates(cases(6, 15))[np.random.default_rng(0).integers(0, 30, 25)][::-1],
    "a fold with no as-of": lambda: cases(7, 30, as_of=False)[::2],
    "long shared histories": lambda: crowded(8),
    "each case as its rows arrived": lambda: with_dates(cases(9, 4, as_of=False)).prefixes(),
}


def results(value, bags):
    return [plain(value.result(bags.column), each) for each in value.evaluate(bags).tolist()]


def agreed(condition, bags, copies):
    """The condition's truth for each case, on which the twin must agree."""
    expected = [each.holds(explicit(condition, features_of(bags.columns))) for each in copies]
    assert condition.holds(bags).tolist() == expected, str(Rule(condition))
    return expected


def test_every_record_has_a_twin():
    assert (twin.FUNCTIONS.keys(), twin.AGGREGATES.keys()) == (FUNCTIONS.keys(), AGGREGATORS.keys())


def test_the_random_rules_use_every_record():
    conditions, _ = next(conditions_and_cases(200))
    used = {
        node.function
        for each in conditions
        for node in each.descendants()
        if isinstance(node, Call | Aggregate)
    }
    assert used == {*FUNCTIONS, *AGGREGATORS}


@pytest.mark.parametrize("variety", VARIETIES)
def test_values_agree_with_the_twin(variety):
    bags, varied = VARIETIES[variety](), 0
    rules, copies = DatedRules(variety, bags=bags), twins(bags)
    for value in [rules.value("any", "case") for _ in range(50)]:
        expected = [each.value(value) for each in copies]
        # A result that is half way between two of 13 digits may be rounded either way.
        close = [pytest.approx(each, rel=1e-11) if isinstance(each, float) else each for each in expected]
        assert results(value, bags) == close, value_text(value)
        varied += len(set(expected)) > 2
    assert varied > 20


@pytest.mark.parametrize("variety", VARIETIES)
def test_conditions_agree_with_the_twin(variety):
    bags = VARIETIES[variety]()
    rules, copies = DatedRules(variety, bags=bags), twins(bags)
    assert sum(len(set(agreed(rules.condition(), bags, copies))) > 1 for _ in range(50)) > 25


def test_awkward_numbers_and_names_agree_with_the_twin():
    for seed in range(60):
        awkward = Awkward(seed, tabular=seed % 5 == 0)
        agreed(awkward.rule().condition, bags := awkward.bags(10), twins(bags))


def test_batches_of_cases_give_what_all_give_at_once(monkeypatch):
    bags = crowded(0)
    rules = DatedRules(0, bags=bags)
    expected = {each: each.holds(bags).tolist() for each in [rules.condition() for _ in range(30)]}
    monkeypatch.setattr(g3p.data.bags, "BATCH_ROWS", 200)
    assert len(list(bags.batches())) > 2
    assert {each: each.holds(bags).tolist() for each in expected} == expected


@pytest.mark.parametrize("as_of", [True, False])
def test_no_cases_and_no_rows(as_of):
    bags = with_dates(cases(0, 30, as_of=as_of))
    rules, empty = DatedRules(0, bags=bags), bags[bags.sizes == 0]
    assert len(empty)
    for condition in [rules.condition() for _ in range(50)]:
        assert condition.holds(bags[:0]).shape == (0,)
        agreed(condition, empty, twins(empty))


@pytest.fixture(scope="module")
def two_tables():
    """Cases with `trips`, which have the usual columns, and with `calls`, which have a length."""
    trips, rng = with_dates(cases(0, 10))._store, np.random.default_rng(0)
    times = np.sort(START + STEP * rng.integers(0, 100, (3, 20))) * 1_000_000
    keys = rng.integers(0, 3, len(trips.ids))
    calls = Histories(20 * keys, (times[keys] < trips.as_of[:, None]).sum(axis=1), shared=True)
    columns = [Column("called", kind="time", table="calls"), Column("length", table="calls")]
    columns += [replace(each, table="trips") if each.scope == "row" else each for each in trips.columns]
    values = {**trips.values, "called": times.ravel(), "length": rng.integers(0, 9, 60).astype(float)}
    tables = {"calls": calls, "trips": trips.tables[ROWS]}
    return Bags(replace(trips, columns=tuple(columns), values=values, tables=tables))


@pytest.mark.parametrize(
    "text",
    [
        "COUNT OF trips (IN THE LAST 9 DAYS) > 1",
        "COUNT OF calls (IN THE LAST 9 DAYS) > 6",
        "DAYS SINCE LAST trips - DAYS SINCE LAST calls > 1",
        "SUM OF spend / MEAN OF length > 30",
        "COUNT OF rows (WHERE spend - age > 0) > 1",
        "SHARE OF calls (IN THE LAST 4 ROWS, WHERE age / length < 10) > 25%",
        "(SOME row HAS length > 7 FOLLOWED WITHIN 2 DAYS BY length < 4) AND (NO trips IN THE LAST 2 DAYS)",
        "AT LEAST 2 trips WITHIN 1 DAY",
        "spend > 80",
    ],
)
def test_two_tables(two_tables, text):
    condition = bind_rule(parse_rule(text), two_tables.columns).condition
    assert len(set(agreed(condition, two_tables, twins(two_tables)))) == 2
    agreed(condition, fold := two_tables[::-2].on("trips"), twins(fold))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("COUNT OF trps > 1", "Did you mean 'trips'"),
        ("COUNT OF rows > 1", "Name one of the tables in place of rows: calls, trips"),
        ("SOME calls HAS spend > 1", "'spend' is not in the table 'calls'"),
        ("MEAN OF spend (WHERE length > 1) > 1", "'length' is not in the table 'trips'"),
        ("spend > 1 AND length > 1", "'length' is not in the table 'trips'"),
    ],
)
def test_a_rule_that_mixes_up_two_tables(two_tables, text, message):
    with pytest.raises(RuleError, match=message):
        bind_rule(parse_rule(text), two_tables.columns)


def test_random_rules_on_the_second_of_two_tables(two_tables):
    alone = with_dates(cases(0, 10))
    rules = DatedRules(0, bags=alone)
    for clause in [each() for each in [rules.quantified, rules.aggregate] * 25]:
        named = replace(clause, table="trips")
        if isinstance(clause, Quantified):
            assert named.holds(two_tables).tolist() == clause.holds(alone).tolist()
        else:
            assert results(named, two_tables) == results(clause, alone)


def test_a_table_with_no_time_does_not_hide_the_time_of_another(two_tables):
    columns = tuple(each for each in two_tables.columns if each.name != "called")
    timeless = Bags(replace(two_tables._store, columns=columns))
    for value in map(value_of, ["DAYS SINCE LAST trips", "YEARS SINCE joined"]):
        assert results(value, timeless) == results(value, two_tables)


def value_of(text):
    return parse_rule(f"{text} IS MISSING").condition.value


def with_another_future(bags, case, rng):
    """The same cases, with rows deleted, changed and moved, and dates changed, from one case's as-of on."""
    store, as_of = bags._store, bags.as_of[case]
    starts = np.unique(store.tables[ROWS].starts)
    owners = np.searchsorted(starts, np.arange(len(store.values["time"])), "right")
    future = store.values["time"] >= as_of
    values = {name: column.copy() for name, column in store.values.items()}
    for column in (each for each in bags.columns if each.scope == "row" and each.kind != "time"):
        values[column.name][future] = rng.choice(values[column.name], future.sum())
    values["spend"][future] *= rng.choice([1, -1e12])
    values["time"][future] = as_of + (values["time"][future] - as_of) // 2
    for name in ("due", "joined"):
        unknown = ~(values[name] < as_of)
        values[name][unknown] = rng.choice([np.nan, as_of, as_of + 1e12], unknown.sum())
    kept = ~future | (rng.random(len(future)) < 0.7)
    values |= {each.name: values[each.name][kept] for each in bags.columns if each.scope == "row"}
    owners, times = owners[kept], values["time"]
    keys = np.searchsorted(starts, store.tables[ROWS].starts, "right")
    sizes = ((owners == keys[:, None]) & (times < bags.as_of[:, None])).sum(axis=1)
    tables = {ROWS: Histories(np.searchsorted(owners, keys), sizes, shared=True)}
    return Bags(replace(store, values=values, tables=tables))


@pytest.mark.parametrize("seed", range(3))
def test_nothing_from_the_as_of_onwards_affects_a_case(seed):
    bags, rng = crowded(seed), np.random.default_rng(seed)
    rules, later_cases_changed = DatedRules(seed, bags=bags), 0
    futures = {case: with_another_future(bags, case, rng) for case in np.argsort(bags.as_of)[[3, 8, 13]]}
    for _ in range(30):
        condition, value = rules.condition(), rules.value("any", "case")
        for outcome in (condition.holds, value.evaluate):
            before = outcome(bags)
            for case, other in futures.items():
                after, unaffected = outcome(other), bags.as_of <= bags.as_of[case]
                np.testing.assert_allclose(after[unaffected], before[unaffected], rtol=1e-12)
                later_cases_changed += not np.array_equal(after, before, equal_nan=True)
    assert later_cases_changed > 60


def test_nothing_is_made_for_each_pair_of_case_and_row():
    """There are 1,500 million pairs."""
    rng, count, length = np.random.default_rng(0), 150_000, 20_000
    columns = (Column("time", kind="time"), Column("x"), Column("age", scope="bag"))
    sizes, hour = rng.integers(0, length, count), 3_600_000_000
    values = {"time": np.tile(np.arange(length) * hour, 5), "x": rng.integers(0, 999, 5 * length) / 4}
    tables = {ROWS: Histories(length * rng.integers(0, 5, count), sizes, shared=True)}
    bags = Bags(
        Store(columns, values | {"age": rng.random(count)}, tables, np.arange(count), as_of=sizes * hour)
    )
    texts = [
        f"{each.words.format(unit='DAYS')} {'rows' if each.takes in ('rows', 'times') else 'x'}"
        " (IN THE LAST 300 DAYS, WHERE x / 2 > 3) IS MISSING"
        for each in AGGREGATORS.values()
    ]
    texts += [
        "DAYS SINCE LAST row (WHERE HOUR OF time > 22) / age > 1",
        "AT LEAST 3 rows WITHIN 1 DAY IN THE LAST 900 ROWS HAVE x > 200 FOLLOWED BY x < 1",
    ]
    conditions = [parse_rule(text).condition for text in texts]
    tracemalloc.start()
    try:
        outcomes = [condition.holds(bags).mean() for condition in conditions]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 0 < outcomes[-1] < 1
    assert peak < 400 * count


@pytest.mark.parametrize("offset", [0, 1e9])
def test_a_deviation_loses_nothing_to_values_outside_its_window(offset):
    values = np.array([1e12, offset + 1, offset + 2, offset + 4, offset + 4, offset + 4])
    bags = Bags(Store((Column("x"),), {"x": values}, one_table(offsets_of([6])), np.arange(1))).prefixes()
    expected = [statistics.stdev([1, 2, 4]), statistics.stdev([2, 4, 4]), 0]
    assert results(value_of("STD OF x (IN THE LAST 3 ROWS)"), bags)[3:] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("MIN OF x + MAX OF x", [6, None]),
        ("FIRST OF x - 2 * LAST OF x", [-3, None]),
        ("SUM OF x / COUNT OF rows", [2, None]),
        ("age / COUNT OF rows", [17.5, None]),
        ("SUM OF (x / (x - 1))", [3.25, None]),
        ("ABS OF CHANGE OF x (IN THE LAST 2 ROWS)", [3, None]),
        ("COUNT OF DISTINCT (x * 0)", [1, 0]),
        ("SHARE OF rows (WHERE x > 1)", [0.5, None]),
        ("SHARE OF rows (IN THE LAST 4, WHERE x > 1)", [None, None]),
        ("SUM OF x (IN THE LAST 2 ROWS, WHERE x < 2)", [0, 0]),
        ("STD OF x (WHERE x < 3)", [0.7071067811865, None]),
        ("STD OF x (WHERE x < 2)", [None, None]),
        ("TIME SINCE FIRST row", [14, None]),
        ("TIME SINCE LAST row (WHERE x > 4)", [10, None]),
        ("MEAN TIME BETWEEN rows", [3, None]),
        ("MAX OF (x * 0.1 + 0.2)", [0.7, None]),
    ],
)
def test_values_by_hand(text, expected):
    assert results(value_of(text), by_hand(15)) == expected


def test_the_parts_of_a_date_and_the_time_since_it():
    dates = np.array(["1969-12-31T23:30", "2024-02-29T00:00", "2024-03-01T12:00", "NaT"], "M8[us]")
    ticks, as_of = np.where(np.isnat(dates), np.nan, dates.astype(float)), np.full(4, dates[2].astype(int))
    columns = (Column("t", kind="time", clock=Clock()), Column("born", kind="date", scope="bag"))
    values = {"t": np.zeros(0, np.int64), "born": ticks}
    bags = Bags(Store(columns, values, one_table(np.zeros(5, np.int64)), np.arange(4), as_of=as_of))
    found = [results(value_of(f"{words} born"), bags) for words in ("HOUR OF", "WEEKDAY OF", "MONTH OF")]
    assert found == [[23, 0, None, None], [3, 4, None, None], [12, 2, None, None]]
    assert results(value_of("DAYS SINCE born"), bags)[1:] == [1.5, None, None]


@pytest.mark.filterwarnings("ignore:No row has 'odd'")
def test_text_and_stored_forms_read_back_and_fit():
    for conditions, bags in conditions_and_cases(40):
        for rule in map(Rule, conditions):
            assert parse_rule(str(rule)) == parse_rule("\n".join(rule_lines(rule, 20))) == rule
            assert decode(encode(rule), Rule) == bind_rule(rule, bags.columns) == rule


def test_a_condition_on_prefixes_says_what_it_said_as_each_row_arrived():
    changed = 0
    for conditions, bags in conditions_and_cases(15):
        bags = bags.unshared()
        stages = [until(bags, bags.sizes.clip(max=size)) for size in range(1, bags.sizes.max() + 1)]
        if bags.as_of is not None:  # a date is unknown until it has passed, as of the newest row
            stages = [until(each, each.sizes, each.ends - 1) for each in stages]
        places, prefixes = np.arange(bags.n_rows) - bags.starts[bags.owners], bags.prefixes()
        for condition in conditions:
            held = np.array([condition.holds(stage) for stage in stages])
            assert condition.holds(prefixes).tolist() == held[places, bags.owners].tolist(), condition
            changed += (held[0] != held[-1]).any()
    assert changed > 25


@pytest.mark.parametrize(
    ("text", "size", "expected"),
    [
        ("age > 60", 1, (1, 1)),
        ("age > 60 OR x > 9", 2, (1, 1)),
        ("age > 60 AND x > 4", 2, (1, 0)),
        ("SOME row HAS age > 60", 1, (1, 0)),
        ("age > 60 AND AT MOST 2 rows IN THE LAST 10", 2, (0, 1)),
        ("AT MOST 1 row IN THE LAST 9.5", 1, (1, 1)),
        ("SOME row", 1, (1, 0)),
        ("EVERY row IN THE LAST 5 HAS x = 2.0", 1, (1, 1)),
        ("AT LEAST 25% OF rows HAVE x > 4", 1, (1, 0)),
        ("COUNT OF rows (WHERE x > 1 OR x IS MISSING) < 3", 3, (0, 1)),
        ("SUM OF x <= 8", 1, (1, 0)),
        ("SUM OF x (IN THE LAST 10, WHERE x > 2) <= 5", 2, (1, 1)),
        ("MEAN OF x (IN THE LAST 10) <= 3.5", 1, (1, 0)),
        ("LAST OF x (WHERE x > 2) = 5.0", 2, (1, 0)),
        ("CHANGE OF x (IN THE LAST 10) <= -3", 1, (1, 0)),
        ("SOME row HAS x IS MISSING FOLLOWED WITHIN 0.1 BY x > 4", 2, (1, 0)),
        ("SOME row HAS x > 4 FOLLOWED BY x IS MISSING", 2, (0, 0)),
        ("NO row HAS x > 4 FOLLOWED BY x > 4", 2, (1, 1)),
        ("x < 2 FOLLOWED BY x > 4 FOLLOWED WITHIN 5 BY x < 3", 3, (1, 0)),
        ("AT LEAST 3 rows WITHIN 4", 1, (1, 0)),
        ("AT LEAST 2 rows WITHIN 3.9 HAVE x > 0", 1, (0, 0)),
    ],
)
def test_by_hand(text, size, expected):
    rule = bind_rule(parse_rule(text), by_hand(15).columns)
    assert (rule.size, tuple(rule.condition.holds(by_hand(15)))) == (size, expected)


def test_without_an_as_of_a_window_reaches_back_from_the_last_row():
    counts = [results(value_of(f"COUNT OF rows (IN THE LAST {length})"), by_hand(None)) for length in (4, 5)]
    assert counts == [[1, 0], [3, 0]]
    assert results(value_of("TIME SINCE FIRST row"), by_hand(None)) == [9, None]


@pytest.mark.parametrize(
    "text", ["NO row IN THE LAST 3", "TIME SINCE LAST row > 3", "MEAN TIME BETWEEN rows > 3"]
)
def test_a_rule_about_time_needs_a_time(text):
    timeless = Bags(Store((), {}, one_table(offsets_of([1])), np.arange(1)))
    with pytest.raises(DataError, match="--time"):
        parse_rule(text).condition.holds(timeless)
    assert parse_rule(text).condition.needs_time
    assert not parse_rule("NO row IN THE LAST 3 ROWS").condition.needs_time


@pytest.mark.parametrize(
    ("text", "expected"),
    [("disk", [0, 1]), ("K F", [0]), ("e 7", [0]), ("e 8", []), ("é", [2]), ("É", [3]), ("k", [0, 1])],
)
def test_contains_ignores_the_case_of_a_to_z_alone(text, expected):
    column = Column("m", ("Disk full on node 7", "DISKS", "Café", "CAFÉ \u212a"), "text")
    bags = Bags(Store((column,), {"m": np.array([0, 1, 2, 3, -1])}, one_table(np.arange(6)), np.arange(5)))
    assert np.flatnonzero(parse_rule(f'm CONTAINS "{text}"').condition.holds(bags)).tolist() == expected
