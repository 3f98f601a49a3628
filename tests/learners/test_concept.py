import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

import dd
import g3p
from dd.algorithms import sample_shares
from dd.settings import SETTINGS
from g3p.data.reading import as_bags
from g3p.learners.concepts import ConceptPool
from g3p.learners.estimators import concept_learner
from g3p.learners.problem import Problem
from g3p.metrics.counts import Counts
from g3p.models.model import RuleModel
from g3p.models.storage import load_model
from g3p.rules.predicates import Compare, Near, NumericTerm
from g3p.rules.values import Field
from tests.cases import cases
from tests.dd import plain
from tests.dd.test_histories import prefixes


def molecules(seed=0, n_bags=120):
    """A bag is active if it has a nitrogen of mass near 800. The rows of a bag are scattered."""
    random = np.random.default_rng(seed)
    bag = np.tile(np.arange(n_bags), 4)
    frame = pd.DataFrame(
        {
            "bag": [f"m{number}" for number in bag],
            "noise": np.where(random.random(len(bag)) < 0.1, np.nan, random.normal(size=len(bag))),
            "mass": random.uniform(0, 1000, len(bag)),
            "element": random.choice(["c", "h", "n", "o"], len(bag)),
            "constant": 1.5,
            "label": np.where(bag % 2, "active", "inert"),
        }
    )
    frame.loc[(frame.element == "n") & (frame.mass > 600), "mass"] -= 600
    witnesses = np.flatnonzero(bag[:n_bags] % 2)
    frame.loc[witnesses, "element"] = "n"
    frame.loc[witnesses, "mass"] = random.normal(800, 20, len(witnesses))
    frame.loc[frame.index[-10:], "element"] = None
    return frame


def problem_of(bags, target, weights=None):
    return Problem(bags, np.asarray(target, dtype=bool), weights, (0, 1), 0, lambda done, planned: None)


def two_clusters(seed=0):
    """Half the positive bags have a row near (8, 2), and half one near (2, 8)."""
    bags, y = plain.planted(seed, 120)
    for place, rows in enumerate(bags):
        rows[np.hypot(rows[:, 0] - 2, rows[:, 1] - 8) < 2.5, 1] -= 4.5
        if place % 4 == 1:
            rows[-1, :2] = rows[-1, 1::-1]
    return as_bags(bags), y


def test_the_summary_names_the_planted_terms_in_round_numbers():
    frame = molecules()
    bags, y = g3p.read(frame)
    model = g3p.ConceptClassifier().fit(bags, y)
    element, mass = model.rule_.condition.leaves()
    assert element == Compare(Field("element"), "=", "n")
    assert (mass.value.name, mass.low % 1, mass.high % 1) == ("mass", 0, 0)
    assert (mass.low + mass.high) / 2 == pytest.approx(800, abs=50)
    assert (model.rule_.then, model.rule_.otherwise) == ("active", "inert")
    assert g3p.parse_rule(str(model.rule_)) == model.rule_
    assert model.score(*g3p.read(molecules(1))) > 0.95

    (concept,) = model.model_.concepts
    centres = {axis.column: getattr(axis, "centre", None) for axis in concept.axes}
    assert frame.loc[concept.row, ["bag", "mass"]].tolist() == [concept.bag, centres["mass"]]
    assert "constant" not in model.model_.columns


@pytest.mark.parametrize(
    "estimator",
    [dd.QuickDD(), dd.PWDD(), dd.MaxDD(2), dd.EMDD(), dd.BoostedDD(12), dd.BoostedDD(4, one_sided=False)],
    ids=repr,
)
def test_the_model_is_exactly_the_estimators_and_survives_saving(estimator, tmp_path):
    bags, y = g3p.read(molecules())
    new, _ = g3p.read(molecules(1).replace({"element": {"o": "unseen"}}))
    model = g3p.ConceptClassifier(estimator, random_state=0).fit(bags, y)
    assert not hasattr(estimator, "classes_")
    assert model.predict_proba(new) == pytest.approx(estimator.fit(bags, y).predict_proba(new), abs=1e-12)
    model.save(tmp_path / "model.json")
    assert load_model(tmp_path).concepts == pickle.loads(pickle.dumps(model)).model_.concepts


def test_counts_and_agreement_are_those_of_the_printed_rule():
    bags, y = plain.muddled(n_bags=80)
    model = g3p.ConceptClassifier(max_terms=1).fit(bags, y)
    fires = g3p.parse_rule(str(model.rule_)).condition.holds(as_bags(bags))
    (concept,) = model.model_.concepts
    assert model.rule_.size == 1
    assert concept.counts == Counts.of(fires, y == 1)
    assert concept.agreement == np.mean(fires == model.predict(bags)) < 1


def test_the_strongest_term_comes_first():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(-1, 1, (600, 3)), columns=["weak", "noise", "strong"])
    inside = (table.weak / 0.9) ** 2 + (table.strong / 0.3) ** 2 < 1
    rule = g3p.ConceptClassifier().fit(table, inside).rule_
    assert isinstance(rule.condition, Near)  # a plain table needs no quantifier
    assert rule.columns == ("strong", "weak")
    assert np.mean(rule.condition.holds(as_bags(table)) == inside) > 0.9


def test_as_rule_makes_the_summary_the_model():
    bags, y = g3p.read(molecules())
    short = g3p.ConceptClassifier(as_rule=True).fit(bags, y)
    assert isinstance(short.model_, RuleModel)
    assert short.rule_ == g3p.ConceptClassifier().fit(bags, y).rule_
    assert not hasattr(short, "predict_proba")
    assert cross_val_score(short, bags, y, cv=3).mean() > 0.9


@pytest.mark.filterwarnings("ignore:Column .assay. alone")
def test_a_term_that_is_mostly_missing_does_not_silence_the_rule():
    frame = molecules()
    witness = (frame.element == "n") & (frame.mass > 600)
    frame["assay"] = np.where(witness, np.where(frame.index % 8 == 1, 5.0, np.nan), frame.index % 2 * 10.0)
    bags, y = g3p.read(frame)
    assert g3p.ConceptClassifier(as_rule=True).fit(bags, y).score(bags, y) > 0.9


def test_repeats_are_merged_for_reading():
    bags, y = plain.planted()
    model = g3p.ConceptClassifier(dd.BoostedDD(30, 0.1)).fit(bags, y)
    merged = model.model_.merged()
    weights = [concept.weight for concept in merged]
    assert len(model.rules_) == len(set(model.rules_)) == len(merged) < len(model.model_.concepts) == 30
    assert weights == sorted(weights, reverse=True)
    summaries = [concept.summary for concept in model.model_.concepts]
    assert weights == pytest.approx([0.1 * summaries.count(concept.summary) for concept in merged])
    assert all(concept.summary.then == concept.positive for concept in merged)
    assert np.mean([concept.agreement for concept in merged]) > 0.9


def test_a_column_of_50000_levels_is_one_term():
    random = np.random.default_rng(0)
    codes = random.integers(0, 50_000, 400)
    codes[::4] = 777
    table = pd.DataFrame({"part": pd.Categorical.from_codes(codes, [f"p{n}" for n in range(50_000)])})
    rule = g3p.ConceptClassifier().fit(table.assign(x=random.random(400)), codes == 777).rule_
    assert rule.condition == Compare(Field("part"), "=", "p777")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("unit", "offset"), [(1e-200, 0), (1e200, 0), (1e-3, 1.7e9)])
def test_any_units_give_the_same_rule(unit, offset):
    bags, y = plain.planted()
    bags = [rows * unit + offset for rows in bags]
    model = g3p.ConceptClassifier(as_rule=True).fit(bags, y)
    assert sorted(model.rule_.columns) == ["x1", "x2"]
    assert model.score(bags, y) == 1


def test_more_classes_get_a_rule_each():
    bags, y = two_clusters()
    labels = np.where(np.arange(len(y)) % 4 == 1, 2, y)
    model = g3p.ConceptClassifier().fit(bags, labels)
    assert [rule.then for rule in model.rules_] == [0, 1, 2]
    assert not hasattr(model, "rule_")


def test_progress_ends_boosting_with_a_usable_model():
    bags, y = plain.muddled()
    model = g3p.ConceptClassifier(dd.BoostedDD()).fit(bags, y, progress=lambda done, planned: done == 3)
    assert len(model.model_.concepts) == 3
    assert model.model_.origin.interrupted


def test_constant_data_is_refused_and_has_an_empty_pool():
    bags, y = as_bags(np.ones((6, 2))), np.arange(6) % 2
    with pytest.raises(g3p.DataError, match="Every column is constant"):
        g3p.ConceptClassifier().fit(bags, y)
    pool = ConceptPool(problem_of(bags, y))
    assert pool.best([16]) == pool.finder.local(count=3) == []


def test_a_term_that_decides_no_row_is_dropped():
    random = np.random.default_rng(0)
    table = pd.DataFrame({name: random.choice(["y", "n"], 600) for name in ("main", "minor")})
    chance = np.where(table.main == "y", np.where(table.minor == "y", 0.99, 0.75), 0.02)
    assert g3p.ConceptClassifier().fit(table, random.random(600) < chance).rule_.columns == ("main",)


def test_a_wrong_estimator_is_refused():
    with pytest.raises(g3p.G3PError, match="one of dd's"):
        g3p.ConceptClassifier(dd.QuickDD).fit(*plain.planted())
    with pytest.raises(g3p.G3PError, match="not to its estimator"):
        g3p.ConceptClassifier(dd.QuickDD(positive=0)).fit(*plain.planted())


def test_options_become_an_estimator():
    assert repr(concept_learner(method="emdd", scaling="only", initial_scale="2").estimator) == repr(
        dd.EMDD("only", initial_scale=2.0)
    )
    assert repr(concept_learner(rounds=7, shrinkage=1.0).estimator) == repr(dd.BoostedDD(7, 1.0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "quikdd"}, "Did you mean 'quickdd'"),
        ({"scaling": "last"}, "scaling must be one of"),
        ({"method": "maxdd", "scaling": "once"}, "takes no scaling"),
        ({"method": "emdd", "rounds": 5}, "Boosting uses QuickDD"),
        ({"shrinkage": 0.5}, "give the number of rounds"),
        ({"rounds": 5, "as_rule": True}, "no single rule"),
        ({"initial_scale": "big"}, "a number or auto"),
        ({"initial_scale": "-1"}, "initial_scale must be"),
        ({"max_terms": 0}, "max_terms"),
    ],
)
def test_options_that_make_no_sense_are_refused_before_any_fit(options, message):
    with pytest.raises(g3p.G3PError, match=message):
        concept_learner(**options)


def found(pool, method, *weights, **options):
    """What the pool's finder gives for one class, as NEAR conditions."""
    return pool.nears(getattr(pool.finder, method)(*weights, **options))


def centres(near):
    by_column = {term.column: term.centre for term in near.terms if isinstance(term, NumericTerm)}
    return [by_column.get("x1"), by_column.get("x2")]


@pytest.mark.parametrize("max_rows", [SETTINGS.sample_rows, 160])
def test_the_pool_finds_both_clusters_also_in_a_sample(max_rows, monkeypatch):
    plain.with_budgets(monkeypatch, sample_rows=max_rows, min_sample_bags=1)
    bags, y = two_clusters()
    pool = found(ConceptPool(problem_of(bags, y)), "local", count=5, lengths=[2])
    assert len(set(pool)) == len(pool) <= 5
    assert all(len(near.terms) <= 2 for near in pool)
    for centre in ([8, 2], [2, 8]):
        assert any(centres(near) == pytest.approx(centre, abs=1) for near in pool)


def test_the_pool_serves_the_negative_class_alike():
    bags, y = two_clusters()
    flipped, pool = ConceptPool(problem_of(bags, 1 - y)), ConceptPool(problem_of(bags, y))
    assert found(flipped, "local", count=3, positive=False) == found(pool, "local", count=3)
    assert found(flipped, "best", positive=False) == pool.best([16])


def test_the_best_concept_comes_once_for_each_length_that_changes_it():
    bags, y = plain.planted()
    nears = ConceptPool(problem_of(as_bags(bags), y)).best(lengths=[1, 8, 16])
    assert [len(near.terms) for near in nears] == [1, 2]


def test_a_reused_pool_follows_the_weights_and_forgets_earlier_calls():
    bags, y = two_clusters()
    pool = ConceptPool(problem_of(bags, y))
    for ignored, centre in ((1, [8, 2]), (3, [2, 8])):
        weights = 1e-3 * (np.arange(len(y)) % 4 != ignored)
        (near,) = found(pool, "local", weights, count=1)
        assert centres(near) == pytest.approx(centre, abs=1)
        assert centres(ConceptPool(problem_of(bags, y, weights + 1e-9)).best([16])[0]) == pytest.approx(
            centre, abs=1
        )
        assert found(ConceptPool(problem_of(bags, y)), "local", weights, count=1) == [near]
    assert pool.finder.local(1.0 - y, count=2) == pool.finder.best(1.0 - y) == []


def test_a_sample_keeps_a_rare_class_whole_and_each_classs_total_weight():
    target = np.arange(100_000) < 500
    shares = sample_shares(np.full(len(target), 10), target, np.random.RandomState(0))
    assert (shares[target] == 1).all()
    assert np.count_nonzero(shares[~target]) == SETTINGS.sample_rows // 10
    assert shares[~target].sum() == pytest.approx(99_500)


@pytest.mark.parametrize(("usual", "left_out"), [(20, [0]), (30_000, [])])
def test_a_sample_leaves_out_a_huge_bag_only_among_small_ones(usual, left_out):
    sizes, target = np.array([50_000, *[usual] * 59]), np.arange(60) < 30
    shares = sample_shares(sizes, target, np.random.RandomState(0))
    assert np.flatnonzero(shares == 0).tolist() == left_out
    assert shares[target].sum() == pytest.approx(30)


def gold_and_lavish(seed):
    bags = cases(seed, ids=150, most_rows=5)
    lavish = bags.reduce(np.logical_or, np.abs(bags.values("spend") - 80) < 15, empty=False)
    return bags, lavish & (bags.feature("plan") == 1)


@pytest.mark.parametrize(
    "estimator", [dd.QuickDD(initial_scale="auto"), dd.EMDD(), dd.BoostedDD(8)], ids=repr
)
def test_cases_give_a_concept_of_their_numbers_and_levels_and_say_what_is_left_out(estimator, caplog):
    (bags, y), (new, new_y) = gold_and_lavish(0), gold_and_lavish(1)
    with caplog.at_level("INFO"):
        model = g3p.ConceptClassifier(estimator, random_state=0).fit(bags, y)
    assert {"spend", "plan"} <= set(model.model_.columns) <= {"spend", "level", "age", "plan"}
    assert caplog.text.count("leave out 'time', 'message'") == 1
    assert "cases that have rows" in caplog.text
    assert model.score(new, new_y) > 0.85
    assert model.predict_proba(new) == pytest.approx(estimator.fit(bags, y).predict_proba(new), abs=1e-12)
    empty = new[new.sizes == 0]
    assert set(model.predict(empty)) == set(estimator.predict(empty)) == {False}
    concept = model.model_.concepts[0]
    bags = bags.unshared()
    owners = bags.ids[bags.owners[bags.source_rows == concept.row]]
    assert isinstance(estimator, dd.EMDD) or concept.bag in map(str, owners)  # EM-DD leaves the rows


def test_the_pool_takes_cases_even_where_a_class_or_every_bag_is_empty(caplog):
    bags, y = gold_and_lavish(0)
    with caplog.at_level("INFO"):
        assert {"spend", "plan"} <= set(ConceptPool(problem_of(bags, y)).best([16])[0].columns)
    assert "leave out 'time', 'message'" in caplog.text
    assert ConceptPool(problem_of(bags, bags.sizes == 0)).finder.local(count=1) == []
    empty = bags[bags.sizes == 0]
    assert ConceptPool(problem_of(empty, np.arange(len(empty)) % 2)).best([16]) == []
    with pytest.raises(g3p.DataError, match="needs rows of two classes"):
        g3p.ConceptClassifier().fit(bags, bags.sizes == 0)


@pytest.mark.parametrize("estimator", [dd.QuickDD(), dd.BoostedDD(3)], ids=repr)
def test_cases_may_share_a_history_and_differ_in_their_features(estimator):
    bags, y = prefixes(80, 6, 8)
    y = y & (bags.feature("age") > 0.4)
    assert bags.varies_within_history("age")
    shared, apart = (
        g3p.ConceptClassifier(estimator, random_state=0).fit(each, y) for each in (bags, bags.unshared())
    )
    assert "age" in shared.model_.columns
    assert shared.model_.concepts == apart.model_.concepts
    assert np.array_equal(shared.predict_proba(bags), shared.predict_proba(bags.unshared()))
    assert shared.explain(bags).equals(shared.explain(bags.unshared()))
    assert shared.predict_rows(bags).equals(shared.predict_rows(bags.unshared()))
    assert g3p.score(shared, bags, y).to_dict() == g3p.score(shared, bags.unshared(), y).to_dict()
