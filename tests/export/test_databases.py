"""Rules over a database: found from raw tables, and exported with the joins that `predict` makes."""

import re
import warnings
from random import Random

import numpy as np
import pandas as pd
import pytest

import g3p
from g3p.errors import G3PError, RuleError
from g3p.export.formats import export
from g3p.rules.binding import bind_rule
from g3p.rules.values import tables_in
from g3p.search.variation import Grower
from tests.export.engines import plain_rows, python_module, telling_card
from tests.generated import space_of

SCHEMA = {
    "links": [
        "cases.id -> user.id",
        "user.country+town -> towns.country+code",
        "weather.country+town -> towns.country+code",
        "order.user -> user.id",
        "order.product -> product.id",
        "refunds.order_id -> order.id",
        "labs.user -> user.id",
        "cards.user -> user.id",
        "marks.user -> user.id",
        "marks.exam -> exams.id",
    ],
    "times": {
        "user": "joined",
        "order": "at",
        "refunds": "at",
        "product": "listed",
        "weather": "at",
        "labs": "at",
        "exams": "day",
    },
    "types": {"labs.value": "mixed"},
}


def shop(users=40):
    """Keys may be missing or match nothing, and a row may be dated before or after the one above it."""
    random = np.random.default_rng(0)

    def table(count, **columns):
        return pd.DataFrame(
            {
                name: make(count) if callable(make) else random.choice(make, count)
                for name, make in columns.items()
            }
        )

    def times(count, days=60):
        found = pd.Series(
            pd.Timestamp("2024-01-01") + pd.to_timedelta(12 * random.integers(0, 2 * days, count), "h")
        )
        return found.where(random.random(count) > 0.02)

    ids, amounts, place = (
        np.arange(users + 2),
        [*range(1, 50), np.nan],
        {"country": ["de", "fr"], "town": [1, 2, 3]},
    )
    tables = {
        "user": table(users, id=np.arange, joined=lambda count: times(count, 35), age=amounts, **place),
        "towns": pd.DataFrame({"country": ["de", "fr"] * 2, "code": [1, 1, 2, 2], "size": [5.0, 9, 2, 7]}),
        "weather": table(90, at=times, wind=amounts, **place),
        "order": table(8 * users, id=np.arange, user=ids, product=np.arange(13), at=times, price=amounts),
        "product": table(
            12, id=np.arange, listed=lambda count: times(count, 35), kind=["FUEL", "FOOD", "TOYS"]
        ),
        "refunds": table(4 * users, order_id=np.arange(8 * users), at=times, amount=amounts),
        "labs": table(
            9 * users, user=ids, at=times, test=["urea", "iron", "salt"], value=[*map(str, range(20)), "high"]
        ),
        "cards": table(2 * users, user=ids, limit=amounts),
    }
    # Refunds and exams are dated by day, and marks only by their exams.
    tables["refunds"]["at"] = tables["refunds"]["at"].dt.floor("D")
    tables["exams"] = table(30, id=np.arange, day=lambda count: times(count).dt.floor("D"), weight=amounts)
    tables["marks"] = table(5 * users, user=ids, exam=np.arange(30), mark=amounts)
    as_of = pd.Timestamp("2024-01-31") + pd.to_timedelta(6 * random.integers(0, 120, 2 * users + 2), "h")
    cases = pd.DataFrame(
        {"id": [*ids[:-2], *ids], "as_of": as_of, "price": random.choice(amounts, len(as_of))}
    )
    return tables, cases


def read(tables, cases, **options):
    with warnings.catch_warnings(action="ignore"):
        return g3p.read(tables, schema=SCHEMA, bag_table=cases, **{"label": "none"} | options)


def bound(text, bags):
    return bind_rule(g3p.parse_rule(text), bags.columns).condition


TYPED = [
    "SOME order HAS product.kind = FUEL AND price / cases.price > 1",
    "COUNT OF refunds (IN THE LAST 9 DAYS) > 0",
    "DAYS SINCE LAST refunds - DAYS SINCE LAST order > 1",
    "towns.size / MEAN OF wind (IN THE LAST 9 DAYS) > 0.25",
    'MAX OF labs.value (WHERE test = urea) > 12 OR (SOME labs HAS value.text = "high")',
    "EVERY cards HAS limit > 9",
    "LAST OF refunds.amount > 25",
    "DAYS SINCE user.joined > 25",
    "SOME order HAS product.listed IS MISSING",
    "user.age IS MISSING",
    "DAYS SINCE LAST marks > 4 OR MEAN OF exams.weight (IN THE LAST 9 DAYS) > 25",
]


def assert_agreement(engine, model, bags, tables, cases, column="total"):
    for name, frame in {**tables, "cases": cases}.items():
        engine.load(name, frame)
    with warnings.catch_warnings(action="ignore"):
        found = engine.score(model, scores=True)
    expected = pd.DataFrame({"bag": bags.ids, **model.answers(bags)})
    if not engine.keeps_order:
        found, expected = (each.sort_values(["bag", column]) for each in (found, expected))
    assert found[column].astype(float).tolist() == pytest.approx(expected[column].tolist(), abs=1e-9, rel=0)
    module, rows = python_module(model), {name: plain_rows(frame) for name, frame in tables.items()}
    assert module["predict_all"](rows, plain_rows(cases)) == model.predict(bags).tolist()
    database = module["Database"](rows)
    probabilities = [module["probability"](database, case) for case in plain_rows(cases)]
    assert probabilities == pytest.approx(model.probabilities(bags)[:, 1].tolist(), rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("as_of", ["as_of", "none"])
def test_the_exports_agree_with_predict(engine, as_of):
    tables, cases = shop()
    cases = cases if as_of != "none" else cases.drop(columns="as_of")
    bags, _ = read(tables, cases, as_of=as_of)
    typed = [bound(text, bags) for text in TYPED]
    assert as_of == "none" or all(0 < each.holds(bags).mean() < 1 for each in typed)
    trees = Grower(space_of("rich", bags).language, Random(0), 12, 2).ramped_half_and_half(14)
    for conditions in (typed, [tree.condition() for tree in trees]):
        assert_agreement(engine, telling_card(conditions, bags), bags, tables, cases)


def test_the_exports_agree_where_windows_leave_out_most_rows(duckdb):
    tables, cases = shop()
    bags, _ = read(tables, cases)
    texts = [
        "MEAN OF weather.wind (IN THE LAST 3 ROWS) > 25",
        "COUNT OF weather (IN THE LAST 4 DAYS) > 0",
        "SOME order IN THE LAST 9 DAYS HAS price > 20 FOLLOWED BY price < 20",
        "SOME refunds IN THE LAST 9 DAYS",
    ]
    conditions = [bound(text, bags) for text in texts]
    assert all(0 < each.holds(bags).mean() < 1 for each in conditions)
    assert_agreement(duckdb, telling_card(conditions, bags), bags, tables, cases)


def test_python_reads_only_the_rows_that_its_cases_have():
    tables, cases = shop()
    bags, _ = read(tables, cases)
    model = telling_card([bound("COUNT OF labs > 4", bags)], bags)
    rows = {name: plain_rows(frame) for name, frame in tables.items()}
    rows["labs"].append({"user": 999, "at": "no date"})
    assert python_module(model)["predict_all"](rows, plain_rows(cases)) == model.predict(bags).tolist()


def test_a_table_may_be_called_rows():
    tables = {
        "rows": pd.DataFrame({"id": [1, 1, 2], "x": [1.0, 5.0, 2.0]}),
        "ids": pd.DataFrame({"id": [1, 2]}),
    }
    schema = {"links": ["cases.id -> ids.id", "rows.id -> ids.id"]}
    bags, _ = g3p.read(tables, schema=schema, bag_table=tables["ids"], label="none")
    assert re.search(r'JOIN "?rows', export(telling_card([bound("MAX OF rows.x > 3", bags)], bags), "sql"))


@pytest.mark.parametrize("estimator", ["one", "boosted"])
def test_concepts_are_exported_with_their_table(duckdb, estimator):
    import dd

    tables, cases = shop()
    bags, _ = read(tables, cases)
    estimator = dd.BoostedDD(3, one_sided=False) if estimator == "boosted" else None
    learner = g3p.ConceptClassifier(estimator, table="order", random_state=0)
    model = learner.fit(bags, bound("SOME order HAS price > 44", bags).holds(bags)).model_
    assert_agreement(duckdb, model, bags, tables, cases, "probability")


def test_the_query_joins_only_what_it_needs_with_the_as_of_at_every_step():
    bags, _ = read(*shop())
    model = telling_card([bound("COUNT OF refunds > 0", bags)], bags)
    assert re.findall(r"(?:LEFT )?JOIN .*", export(model, "sql")) == [
        'LEFT JOIN "user" ON "user".id = c.id AND "user".joined < c.as_of',
        'JOIN "order" ON "order"."user" = c.user_id AND "order"."at" < CAST(c.as_of AS DATE)',
        'JOIN refunds ON refunds.order_id = "order".id AND refunds."at" < CAST(c.as_of AS DATE)',
        "LEFT JOIN refunds_aggregates USING (case_number)",
    ]
    with pytest.raises(G3PError, match="keep the schema's names"):
        export(model, "sql", table="data")


@pytest.mark.parametrize(
    "planted",
    [
        "MEAN OF marks.mark > 25 AND MAX OF labs.value (WHERE test = urea) > 9",
        "(SOME order HAS product.kind = FUEL AND price > 30) AND user.age > 15",
        "SOME refunds HAS amount > 30",
    ],
    ids=["across two tables", "through lookups", "in a table below a table"],
)
def test_a_planted_rule_is_found_from_raw_files(planted, tmp_path):
    tables, cases = shop(300)
    for name, frame in tables.items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    unlabelled, _ = read(tmp_path, cases)
    rule = bound(planted, unlabelled)
    bags, y = read(tmp_path, cases.assign(label=rule.holds(unlabelled)), label="label")
    training = bags.ids < 220
    learner = g3p.RuleClassifier("rich", population=300, generations=20, random_state=0)
    learner.fit(bags[training], y[training])
    assert learner.score(bags[~training], y[~training]) > 0.97 > 0.9 > max(y.mean(), 1 - y.mean())
    assert set(tables_in(learner.rule_.condition, bags)) == set(tables_in(rule, bags))


def test_identifiers_are_counted_but_never_compared():
    tables, cases = shop()
    tables["order"]["basket_id"] = np.random.default_rng(0).integers(0, 3, 320) + 3 * tables["order"]["user"]
    bags, _ = read(tables, cases)
    keys = {each.name for each in bags.columns if each.identifier}
    trees = Grower(space_of("rich", bags).language, Random(0), 12, 2).ramped_half_and_half(1000)
    nodes = [node for tree in trees for node in tree.condition().descendants()]
    users = [node for node in nodes if any(getattr(each, "name", "") in keys for each in node.children)]
    assert {getattr(node, "function", None) for node in users} == {"distinct"}
    for text in ("SOME order HAS product > 5", "MAX OF order.basket_id > 5"):
        with pytest.raises(RuleError, match="holds categories"):
            bound(text, bags)
