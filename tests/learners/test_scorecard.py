import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

import g3p
from g3p.cards.pool import Pool
from g3p.data.reading import as_bags
from g3p.models.card_parser import parse_value
from g3p.rules.conditions import Or
from g3p.rules.predicates import Near
from g3p.settings import CardSettings
from reports.planted import DENSE_COLUMNS, dense, two_tests
from tests.generated import mixed_bags, planted

SIGNS = {"SOME row HAS a > 0.85": 3, "NO row HAS colour = red": -2.5, "MEAN OF b > 0.5": -2}


def holds(text, bags):
    return g3p.parse_rule(str(text)).condition.holds(bags)


def additive(seed):
    """Bags, labels drawn from three rules' log-odds, and each bag's true probability."""
    bags = mixed_bags(seed, np.random.default_rng(seed).integers(2, 9, 1500))
    chance = expit(sum(weight * holds(text, bags) for text, weight in SIGNS.items()))
    return bags, (np.random.default_rng(seed + 1).random(len(bags)) < chance).astype(int), chance


def patients(seed=0, count=500):
    """The risk rises with visits, and is highest at a middling dose."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"visits": random.integers(0, 6, count), "dose": random.random(count).round(3)})
    table["height"] = random.normal(170, 10, count).round(1)
    log_odds = 2 * (table.visits >= 3) + 2.5 * table.dose.between(0.3, 0.7) - 2
    return table, (random.random(count) < expit(log_odds)).astype(int)


def fitted(*data, **settings):
    return g3p.ScorecardClassifier(random_state=0, **settings).fit(*data)


@pytest.fixture(scope="module")
def card():
    return fitted(*additive(0)[:2], max_size=12)


def test_the_prediction_follows_from_the_printed_points(card):
    bags = additive(2)[0]
    totals = sum(points * holds(rule, bags) for rule, points in zip(card.rules_, card.points_, strict=True))
    assert all(isinstance(points, int) and 0 < abs(points) <= 10 for points in card.points_)
    assert np.array_equal(card.predict(bags), totals >= card.model_.cutoff)
    assert np.array_equal(card.predict_proba(bags)[:, 1], card.model_.probability_at(totals))


def test_a_card_takes_no_more_than_the_data_supports(card):
    assert len(card.model_.variables) == 3
    assert card.model_.size <= 5
    assert [rule.then for rule in card.rules_] == [int(points > 0) for points in card.points_]


def test_its_probabilities_are_near_the_true_ones(card):
    bags, _, chance = additive(2)
    assert np.abs(card.predict_proba(bags)[:, 1] - chance).mean() < 0.05


def test_one_fit_gives_a_card_for_each_number_of_variables(card):
    assert card.front_["size"].max() <= 12
    assert [len(card.pick(max_variables=count).model_.variables) for count in (1, 2, 3)] == [1, 2, 3]
    assert 1 <= card.pick(max_size=2).model_.size <= 2


def test_no_line_is_a_tangle_or_rests_on_a_handful(card):
    for variable in {variable for each in card.model_.candidates for variable in each.variables}:
        assert not any(isinstance(node, Or) for node in variable.subject.descendants())
        assert min(variable.cases) >= 10


def test_points_move_as_each_variables_own_rates_do(card):
    for variable in {variable for each in card.model_.candidates for variable in each.variables}:
        assert (np.diff(variable.points) * np.diff(variable.rates) > 0).all()


def test_clean_data_gets_a_card_of_one_rule():
    data = planted("SOME row HAS a > 0.7 AND b <= 0.35", sizes=[5] * 400)
    model = fitted(*data)
    assert (len(model.rules_), model.score(*data)) == (1, 1)


def test_three_tests_of_one_row_are_found_among_fifty_columns():
    data = g3p.read(dense(12_000))
    model = fitted(*data, max_size=4)
    assert (set(model.model_.columns), model.model_.size, model.score(*data)) == (DENSE_COLUMNS, 3, 1)


def test_two_tests_of_one_row_are_not_taken_for_a_filtered_mean():
    models = [fitted(*g3p.read(two_tests(seed))).model_ for seed in range(3)]
    assert [(set(each.columns), each.size) for each in models] == [({"a", "b"}, 2)] * 3


def test_noise_gets_a_card_with_no_lines():
    table, labels = patients()
    assert fitted(table, np.random.default_rng(0).permutation(labels)).rules_ == []


def test_concepts_join_in_only_on_bags_and_where_the_grammar_allows():
    near = "NEAR (a = 0.5 ± 0.2, b = 0.5 ± 0.2)"
    bags, rows = planted(f"SOME row IS {near}", sizes=[5] * 200), planted(near, sizes=[1] * 200)
    for data, grammar, expected in ((bags, "rich", True), (bags, "mi", False), (rows, "rich", False)):
        data = data if data is bags else (data[0].to_frame(), data[1])
        rules = fitted(*data, grammar=grammar, max_size=4).rules_
        assert any(isinstance(leaf, Near) for rule in rules for leaf in rule.condition.leaves()) == expected


def test_edges_are_round_and_bands_turn_where_the_data_does():
    found = {each.name: each for each in fitted(*patients()).model_.variables}
    assert (found["visits"].edges, found["dose"].edges) == ((2,), (0.3, 0.7))
    assert np.sign(np.diff(found["dose"].points)).tolist() == [1, -1]


def test_a_kept_value_is_cut_by_the_data_or_at_the_edges_given():
    model = fitted(*patients(), keep="visits", edges={"height": [160, 180]}, only_keep=True)
    edges = {each.name: each.edges for each in model.model_.variables}
    assert (len(edges), 2 in edges["visits"], edges["height"]) == (2, True, (160, 180))


@pytest.mark.parametrize(("code", "declared"), [(-9, None), (99999999, None), (7, {"visits": [7]})])
def test_a_special_value_has_a_band_and_lies_in_no_range(code, declared):
    table, labels = patients(count=1000)
    unknown = np.arange(1000) % 5 == 0
    table.loc[unknown, "visits"], labels[unknown] = code, 0
    bands = fitted(table, labels, max_variables=2, special=declared).bands_.query("variable == 'visits'")
    assert bands.cases.tolist()[-1] == 200
    assert (bands.band.iloc[-1], bands.points.argmin()) == (str(code), 2)


def test_a_sum_in_a_window_that_is_mostly_full_is_still_a_count():
    random = np.random.default_rng(0)
    ages = random.integers(1, 300, 300)
    rows = pd.DataFrame({"id": np.repeat(range(300), ages), "time": np.concatenate([range(n) for n in ages])})
    rows["reading"] = random.normal(50, 1, len(rows))
    cases = pd.DataFrame({"id": range(300), "as_of": ages, "label": ages > 60})
    bags, _ = g3p.read(rows, bag="id", bag_table=cases, time="time", as_of="as_of")
    pool = Pool(bags, lambda name: (), {}, CardSettings())
    total, mean, count = (
        parse_value(f"{x} (IN THE LAST 100)") for x in ("SUM OF reading", "MEAN OF reading", "COUNT OF rows")
    )
    assert (pool.mimics(total, count), pool.mimics(mean, count)) == (True, False)


def test_a_calendar_and_a_sum_that_counts_are_passed_over():
    random = np.random.default_rng(0)
    cases = pd.DataFrame({"id": range(800), "year": random.integers(2010, 2020, 800)})
    cases["as_of"], counts = pd.to_datetime(cases.year.astype(str)), random.poisson(4, 800) + 1
    rows = cases.loc[cases.index.repeat(counts), ["id"]].assign(reading=random.normal(500, 1, counts.sum()))
    rows["time"] = cases.as_of[rows.id].to_numpy() - pd.Timedelta(days=1)
    cases["label"] = random.random(800) < expit(2 * (counts > 5) + 0.15 * (cases.year - 2018))
    model = fitted(*g3p.read(rows, bag="id", bag_table=cases, time="time", as_of="as_of"), grammar="rich")
    assert [each.name.split(" (")[0] for each in model.model_.variables] == ["COUNT OF rows"]


@pytest.mark.parametrize(("option", "sign"), [("increasing", 1), ("decreasing", -1)])
def test_a_monotone_column_never_turns_back(option, sign):
    table, labels = patients()
    model = fitted(table, labels, max_size=8, **{option: ["dose"]})
    for index in model.front_.index:
        chances = [model.pick(index).predict_proba(table.assign(dose=dose))[:, 1] for dose in np.r_[0:1:8j]]
        assert (sign * np.diff(chances, axis=0) >= 0).all()
    assert any("dose" in rule.columns for rule in model.rules_)


def test_a_kept_line_is_on_every_card_as_written():
    kept = g3p.parse_rule("height > 171.25").condition
    model = fitted(*patients(), keep="height > 171.25", max_size=4)
    assert all(kept in [each.subject for each in card.variables] for card in model.model_.candidates)
    assert len(model.rules_) >= 3


def test_a_refit_has_just_the_kept_lines_with_points_in_proportion():
    bags, labels, _ = additive(0)
    model = fitted(bags, labels, keep=list(SIGNS), only_keep=True)
    assert [rule.condition for rule in model.rules_] == [g3p.parse_rule(text).condition for text in SIGNS]
    assert model.model_.slope * np.array(model.points_) == pytest.approx(list(SIGNS.values()), abs=0.45)


def test_max_rules_counts_every_cut():
    table, labels = patients()
    model = fitted(table.mask(np.random.default_rng(0).random(table.shape) < 0.1), labels, max_rules=2)
    assert model.front_["n_rules"].max() == 2


def test_max_rules_alone_leaves_the_size_free():
    model = fitted(*planted("SOME row HAS a > 0.7 AND b <= 0.35", noise=0.1), max_rules=1)
    assert model.front_["n_rules"].max() == 1
    assert model.model_.size > 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_size": 0}, "max_size must be"),
        ({"keep": ["dose > 0.5 AND visits > 1"], "max_size": 1}, "2 comparisons, but max_size is 1"),
        ({"keep": ["dose > 0.5", "visits > 1"], "max_rules": 1}, "2 kept variables, but max_rules is 1"),
        ({"edges": {"dose": ["low"]}}, "must be finite numbers"),
        ({"special": {"does": [-9]}}, "Did you mean 'dose'"),
        ({"keep": "does > 0.5"}, "Did you mean 'dose'"),
        ({"keep": "dose BETWEEN 0.1 AND 0.2", "increasing": "dose"}, "No points can make"),
    ],
)
def test_what_cannot_be_met_is_refused(settings, message):
    with pytest.raises(g3p.G3PError, match=message):
        fitted(*patients(count=40), **settings)


@pytest.mark.parametrize("after", [1, 2])
def test_a_fit_that_is_stopped_keeps_a_card(after):
    model = g3p.ScorecardClassifier(random_state=0).fit(*patients(), progress=lambda done, _: done >= after)
    assert model.model_.origin.interrupted
    assert 1 <= model.model_.size <= 4


@pytest.mark.parametrize(("ceiling", "plain"), [(1, True), (0.98, True), (0.5, False)])
def test_a_test_in_a_window_must_say_more_than_that_there_are_rows(ceiling, plain):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"id": random.integers(0, 400, 2000), "time": random.integers(0, 100, 2000)})
    rows["spend"] = random.random(2000).round(3)
    held = np.isin(range(400), rows.query(f"time >= 90 and spend <= {ceiling}").id)
    table = pd.DataFrame({"id": range(400), "as_of": 100, "label": held ^ (random.random(400) < 0.2)})
    (line,) = fitted(
        *g3p.read(rows, bag="id", bag_table=table, time="time", as_of="as_of"), max_size=1
    ).rules_
    assert "IN THE LAST 10" in str(line) or "SINCE LAST" in str(line)
    assert ("spend" not in line.columns) == plain


@pytest.mark.parametrize("weighted", [False, True])
def test_a_score_has_the_cards_auc_and_log_loss(card, weighted):
    bags, y, _ = additive(1)
    weights = np.random.default_rng(0).random(len(y)) if weighted else None
    found, chances = g3p.score(card, bags, y, sample_weight=weights), card.predict_proba(bags)[:, 1]
    expected = [metric(y, chances, sample_weight=weights) for metric in (roc_auc_score, log_loss)]
    assert [found.to_dict()["auc"], found.to_dict()["log_loss"]] == pytest.approx(expected)
    assert f"AUC {expected[0]:.3f}" in str(found)
    assert g3p.score(card, bags[y == 0], y[y == 0]).auc is None


def test_a_set_of_many_categories_is_one_rule():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"id": np.repeat(range(1500), 4), "code": random.integers(0, 60, 6000)})
    held = rows.code.isin([3, 17, 41]).groupby(rows.id).transform("max")
    rows = rows.assign(code="c" + rows.code.astype(str), label=held ^ (random.random(1500) < 0.05)[rows.id])
    (rule,) = fitted(*g3p.read(rows, bag="id")).rules_
    assert "SOME row HAS code IN {c17, c3, c41}" in str(rule)


def test_a_column_that_matters_only_by_being_missing_says_so():
    table, _ = patients(count=1000)
    random = np.random.default_rng(1)
    table["plan"] = pd.Series(random.choice(list("abcde"), 1000)).mask(absent := random.random(1000) < 0.4)
    model = fitted(table, (random.random(1000) < np.where(absent, 0.7, 0.2)).astype(int))
    assert [each.name for each in model.model_.variables] == ["plan IS MISSING"]


def test_an_interaction_is_found_once_its_columns_have_said_all_that_they_can_alone():
    table = pd.DataFrame(np.random.default_rng(0).choice(list("abc"), (1500, 8)), columns=list("pqrstuvw"))
    labels = ((table[["p", "q", "r"]] == "a").all(axis=1) | (table[["s", "t", "u"]] == "b").all(axis=1)) * 1
    assert fitted(table, labels).score(table, labels) == 1


def test_many_copies_of_the_best_column_do_not_hide_the_second():
    random = np.random.default_rng(0)
    first, second = random.normal(size=(2, 1000))
    table = (
        pd.DataFrame(first[:, None] + random.normal(0, 0.7, (1000, 200)))
        .add_prefix("copy")
        .assign(second=second)
    )
    labels = (random.random(1000) < expit(3 * (first > 0) + 2 * (second > 0) - 2.5)).astype(int)
    assert "second" in fitted(table, labels, max_variables=2, grammar="mi").model_.columns


def test_no_variable_mostly_takes_back_the_points_of_another():
    random = np.random.default_rng(0)
    day = random.random(4000) < 0.5
    table = pd.DataFrame({"day": day, "night": day == (random.random(4000) < 0.1)}).astype(int)
    table["age"] = random.integers(20, 80, 4000)
    y = random.random(4000) < expit(2 * table.day + 2 * table.night + table.age / 20 - 4.5)
    longest = fitted(table, y).pick(max_size=32).model_
    earned = [each.earned(as_bags(table)) for each in longest.variables]
    assert np.corrcoef(earned).min() > -0.6


def test_a_share_that_is_cut_only_at_zero_is_said_as_a_rule(tmp_path):
    (grammar := tmp_path / "shares.lark").write_text('start: "SHARE" "WHERE" NOMINAL "=" LEVEL ">" NUMBER')
    bags = mixed_bags(0, np.random.default_rng(0).integers(2, 5, 600))
    card = fitted(bags, y := holds("SOME row HAS colour = red", bags), grammar=grammar)
    assert [each.name for each in card.model_.variables] == ["SOME row HAS colour = red"]
    assert np.array_equal(card.predict(bags), y)
