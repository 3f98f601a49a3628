import logging

import numpy as np
import pandas as pd
import pytest

from g3p import DataError, G3PWarning, RuleClassifier, ScorecardClassifier, load
from g3p.data.database.schema import Plan
from g3p.data.reading import Options, Training, read, read_like
from g3p.models.predictions import predict_rows
from g3p.records import replace
from g3p.rules.binding import bind_rule
from g3p.rules.parsing import parse_rule
from tests.database.shop import SCHEMA, held, plainly, read_shop, shop
from tests.export.engines import rule_on

SMALL = {"links": [SCHEMA["links"][place] for place in (0, 3, 7)], "times": {"orders": "day"}}
SMALL["trust"] = ["returns.day"]

pytestmark = pytest.mark.filterwarnings("ignore::g3p.G3PWarning")


@pytest.mark.parametrize("seed", range(2))
def test_each_case_holds_what_following_its_keys_gives(seed):
    tables, cases = shop(seed)
    bags = read_shop(tables, cases)
    plan = Plan.of(bags.reading)
    records = {name: table.to_dict("records") for name, table in tables.items()}
    for case, found in zip(cases.to_dict("records"), held(bags), strict=True):
        expected = plainly(records, case, plan)
        assert {name: found[name] for name in expected} == expected


@pytest.mark.parametrize("seed", range(3))
def test_no_row_from_the_as_of_onwards_affects_a_case(seed):
    tables, cases = shop(seed)
    bags, random, now = read_shop(tables, cases), np.random.default_rng(seed), 6 + 3 * seed
    changed = dict(tables)
    for name in SCHEMA["times"]:
        table = tables[name].copy()
        late = table.day >= now
        for column in table.columns.drop("id"):
            table.loc[late, column] = random.permutation(table.loc[late, column])
        table.loc[late, "value"] += 1
        changed[name] = table[~late | (random.random(len(table)) < 0.5)]
    training = Training.of(bags, cases.label.to_numpy())
    other, _ = read_like(training, changed, Options(bag_table=cases), (), False)
    same = np.array([before == after for before, after in zip(held(bags), held(other), strict=True)])
    assert same[cases.as_of <= now].all() and not same[cases.as_of > now].all()


def test_paths_are_named_by_their_tables_or_by_the_keys_that_tell_them_apart():
    bags = read_shop(*shop())
    names = {column.name for column in bags.columns}
    assert {"orders", "returns", "towns.weather", "messages_by_sender", "messages_by_receiver"} <= set(
        bags.tables
    )
    assert {"towns.value", "referrer.value", "profiles.value", "orders.coupons.value"} <= names
    assert bags.column("profiles.value").scope == "bag"


def test_undated_rows_take_the_time_of_the_row_that_they_belong_to():
    tables, cases = shop()
    bags = read_shop(tables, cases, schema=SCHEMA | {"depth": 2}).on("items")
    dated = tables["items"].merge(tables["orders"], left_on="order_id", right_on="id")
    assert bags.sizes.tolist() == [
        ((dated.product_id == case.product_id) & (dated.day < case.as_of)).sum()
        for case in cases.itertuples()
    ]
    assert bags.time.name == "items.orders_time"


@pytest.mark.parametrize("name", ["orders", "profiles"])
@pytest.mark.parametrize("kind", ["date", "number"])
def test_a_case_s_own_rows_with_later_times_need_a_time_or_trust(name, kind):
    tables, cases = shop()
    times = (lambda days: pd.to_datetime(days, unit="D")) if kind == "date" else lambda days: days
    tables[name]["day"], cases["as_of"] = times(tables[name].id), times(4)
    schema = {"links": [SCHEMA["links"][0], f"{name}.customer_id -> customers.id"]}
    with pytest.raises(DataError, match=f"no time for {name}, .* its 'day' .* after the as-of"):
        read_shop(tables, cases, schema=schema)
    assert read_shop(tables, cases, schema=schema, trust=f"{name}.day").column(f"{name}.day").kind == kind


@pytest.mark.parametrize("origin", [0, 1_700_000_000, pd.Timestamp("2024-01-01")])
@pytest.mark.parametrize("name", ["orders", "returns", "weather"])
def test_a_time_that_the_schema_forgets_stops_the_run(name, origin):
    tables, cases = shop()
    unit = pd.Timedelta(days=1) if isinstance(origin, pd.Timestamp) else 1
    tables |= {each: tables[each].assign(day=origin + tables[each].day * unit) for each in SCHEMA["times"]}
    schema = SCHEMA | {"times": {each: "day" for each in SCHEMA["times"] if each != name}}
    with pytest.raises(DataError, match=f"no time for {name}, .*--trust {name}.day"):
        read_shop(tables, cases.assign(as_of=origin + cases.as_of * unit), schema=schema)


@pytest.mark.parametrize("origin", [0, pd.Timestamp("2024-01-01")])
def test_an_undated_schedule_serves_only_the_dated_rows_that_refer_to_it(origin, caplog):
    tables, cases = shop()
    unit = pd.Timedelta(days=1) if origin else 1
    tables |= {each: tables[each].assign(day=origin + tables[each].day * unit) for each in SCHEMA["times"]}
    tables["customers"] = tables["customers"].drop(columns="day")
    tables["messages"]["weather_id"] = tables["messages"].id % 30
    links = [SCHEMA["links"][place] for place in (0, 2, 9, 10)] + ["messages.weather_id -> weather.id"]
    cases, schema = (
        cases.assign(as_of=origin + cases.as_of * unit),
        {"links": links, "times": {"messages": "day"}},
    )
    with caplog.at_level(logging.INFO):
        bags = read_shop(tables, cases, schema=schema)
    assert "Left out 'towns.weather'" in caplog.text and "--trust weather.day" in caplog.text
    assert bags.tables == ("messages",) and bags.column("messages.weather.value").table == "messages"
    assert "towns.weather" not in Plan.of(bags.reading).by_name
    assert "towns.weather" in read_shop(tables, cases, schema=schema, trust="weather.day").tables


def test_a_forgotten_time_stops_the_run_whatever_refers_to_its_table_and_however_full_it_is():
    tables, cases = shop()
    tables["weather"]["day"] = tables["weather"].day.mask(tables["weather"].id % 3 == 0)
    tables["alerts"] = pd.DataFrame({"weather_id": range(30), "level": 1})
    links = [SCHEMA["links"][place] for place in (0, 2, 9)] + ["alerts.weather_id -> weather.id"]
    with pytest.raises(DataError, match="no time for weather"):
        read_shop(tables, cases, schema={"links": links})


def test_new_cases_whose_keys_match_nothing_are_an_error():
    tables, cases = shop(size=30)
    schema = {"links": [SCHEMA["links"][0], SCHEMA["links"][3]], "times": {"orders": "day"}}
    training = Training.of(read_shop(tables, cases, schema=schema), None)
    strangers = cases.assign(customer=cases.customer + 1000)
    with pytest.raises(DataError, match=r"matches 0 of 90 rows.*--trust cases.customer"):
        read_like(training, tables, Options(bag_table=strangers), (), False)
    assert not read_like(training, tables, Options(bag_table=strangers, trust="customer"), (), False)[
        0
    ].n_rows
    with pytest.warns(G3PWarning, match="matches 0 of 3 rows"):
        read_like(training, tables, Options(bag_table=strangers[:3]), (), False)


def test_rows_are_predicted_in_the_one_table_that_a_model_looks_at():
    tables, cases = shop()
    bags = read_shop(tables, cases, schema=SMALL)
    model, _ = rule_on("SOME returns HAS value > 0.5", tables, bag=None, schema=SMALL, bag_table=cases)
    marked = predict_rows(model, bags)
    assert len(marked) == bags.on("returns").sizes.sum() > 0
    assert marked["prediction"].tolist() == (tables["returns"].value[marked["row"] - 1] > 0.5).tolist()
    both = replace(model, rule=bind_rule(parse_rule("SOME orders AND SOME returns"), bags.columns))
    with pytest.raises(DataError, match="looks at 'orders', 'returns'"):
        predict_rows(both, bags)


def test_a_shared_history_is_stored_once():
    tables, cases = shop()
    weather = read_shop(tables, pd.concat([cases] * 20)).on("towns.weather")
    assert weather.n_rows <= len(tables["weather"]) < weather.sizes.sum()


def test_copies_for_late_lookups_are_limited(monkeypatch):
    monkeypatch.setattr("g3p.data.database.cases.ALWAYS_COPIED", 0)
    monkeypatch.setattr("g3p.data.database.cases.MAX_COPIES", 1)
    with pytest.raises(DataError, match="each case would need a copy"):
        read_shop(*shop())


@pytest.mark.parametrize("depth", [1, 2, 4])
def test_a_self_link_ends_at_the_depth(depth):
    tables, cases = shop()
    schema = {"links": SCHEMA["links"][:2], "depth": depth, "trust": ["customers.day"]}
    plan = Plan.of(read(tables, schema=schema, bag_table=cases)[0].reading)
    assert max(len(plan.path(name)) for name in plan.by_name if plan.grain(name) == "cases") == depth


def test_a_table_that_no_path_reaches_is_named(caplog):
    with caplog.at_level(logging.INFO):
        read_shop(*shop(), schema=SCHEMA | {"depth": 2})
    assert "within a depth of 2, leads to 'returns', 'weather'" in caplog.text


def test_a_table_that_holds_the_cases_is_not_also_a_way_to_their_labels():
    tables, _ = shop()
    tables["orders"]["label"] = tables["orders"].id % 2
    schema = {"links": SCHEMA["links"][3:8], "times": {"orders": "day", "returns": "day"}}
    bags, y = read(tables, schema=schema, bag_table="orders")
    assert y.tolist() == tables["orders"].label.tolist()
    assert not [column for column in bags.columns if "label" in column.name]
    assert (bags.time.decoded(bags.as_of) == tables["orders"].day).all()
    assert bags.on("items").sizes.sum() == len(tables["items"])


def test_without_a_bag_table_each_entity_is_a_case_with_its_whole_history():
    tables, _ = shop()
    schema = {"links": [SCHEMA["links"][0], SCHEMA["links"][3]], "times": {"orders": "day"}}
    bags, y = read(tables, schema=schema, label="none")
    assert y is None and bags.reading["bag"] == "customer"
    assert bags.sizes.tolist() == [(tables["orders"].customer_id == int(id)).sum() for id in bags.ids]
    with pytest.raises(DataError, match="Name it with --bag-table"):
        read(tables, schema=schema)


def test_a_saved_model_reads_the_database_again(tmp_path):
    tables, cases = shop(size=40)
    schema = {"links": [SCHEMA["links"][0], *SCHEMA["links"][3:5]], "times": {"orders": "day"}}
    bags = read_shop(tables, cases, schema=schema)
    y = bags.reduce(np.maximum, bags.values("orders.value"), empty=0) // 0.7
    y = y.astype(int)
    fitted = RuleClassifier(population=30, generations=3, random_state=0).fit(bags, y)
    fitted.save(tmp_path / "model.json")
    model, today = load(tmp_path / "model.json"), cases.drop(columns="label")[::-3]
    assert (model.predict(read(tables, bag_table=today, like=model)[0]) == fitted.predict(bags)[::-3]).all()
    with pytest.raises(DataError, match="trained with an as-of"):
        read(tables, bag_table=today.drop(columns="as_of"), like=model)
    with pytest.raises(DataError, match="'orders' lacks the column 'value', which the model needs"):
        read(tables | {"orders": tables["orders"].drop(columns="value")}, bag_table=today, like=model)
    with pytest.raises(DataError, match="has no table 'orders'"):
        read({name: tables[name] for name in ("customers", "coupons")}, bag_table=today, like=model)


def test_a_model_may_read_a_text_that_is_looked_up(tmp_path):
    tables, cases = shop(size=60)
    notes = [f"{'paid late' if n % 3 else 'paid early'} on the call about order {n}" for n in range(60)]
    tables["customers"] = tables["customers"].assign(note=notes, day=0)
    bags, kept = read_shop(tables, cases), 'customers.note CONTAINS "late"'
    y = (cases.customer % 3 > 0).to_numpy(int)
    ScorecardClassifier(keep=kept, only_keep=True).fit(bags, y).save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    assert model.score(read(tables, bag_table=cases, like=model)[0], y) > 0.9
