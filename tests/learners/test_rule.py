import random
import weakref
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score

import g3p
from g3p.learners import restarts
from g3p.learners import rule as rule_learner
from g3p.metrics.counts import Counts
from tests.generated import mixed_bags, noisy, planted, quick, table


def point(candidate):
    return np.array([candidate.counts.tp, candidate.counts.tn, -candidate.rule.size])


def test_a_planted_rule_is_recovered():
    text = "SOME row HAS a > 0.7 AND b <= 0.35 AND colour != red"
    model = quick(population=400, generations=30).fit(*planted(text, sizes=[5] * 600))
    assert sorted(model.rule_.columns) == ["a", "b", "colour"]
    assert model.rule_.size == 3
    assert model.score(*planted(text, seed=5, sizes=[5] * 600)) > 0.98


def test_a_single_row_in_a_thousand_is_found():
    random = np.random.default_rng(0)
    bags, y = list(random.normal(size=(60, 1000, 5))), np.arange(60) % 2
    for bag in bags[1::2]:
        bag[random.integers(1000), 3] = random.uniform(5, 6)
    model = quick().fit(bags[:40], y[:40])
    assert (model.rule_.columns, model.rule_.size, model.score(bags[40:], y[40:])) == (("x4",), 1, 1)


@pytest.mark.parametrize(
    "text",
    [
        "AT LEAST 3 rows HAVE a > 0.5",
        "(NO row HAS n IS MISSING) AND COUNT OF rows > 3",
        "EVERY row HAS b <= 0.8",
    ],
)
def test_the_rich_grammar_recovers_what_only_it_can_say(text):
    model = quick("rich", population=500, generations=25).fit(*planted(text, sizes=[2, 3, 4, 5, 6, 7] * 50))
    assert model.score(*planted(text, seed=7, sizes=[2, 3, 4, 5, 6, 7] * 50)) > 0.97


@pytest.mark.parametrize("grammar", ["mi", "rich"])
def test_tiny_clean_data_yields_its_exact_rule(grammar):
    bags, y = table(x=[0, 0, 1, 1, 0, 1], z=[0, 1, 0, 1, 0, 1], label=[0, 0, 0, 1, 0, 1])
    rule = quick(grammar).fit(bags, y).rule_
    assert set(rule.condition.leaves()) == set(g3p.parse_rule("x > 0 AND z > 0").condition.leaves())


@pytest.mark.parametrize("grammar", ["mi", "rich"])
def test_kept_rules_have_their_true_counts_and_none_is_dominated(grammar):
    bags, y = noisy()
    model = quick(grammar).fit(bags, y).model_
    for candidate in model.candidates:
        assert Counts.of(candidate.rule.condition.holds(bags), y == 1) == candidate.counts
        assert sum((point(other) >= point(candidate)).all() for other in model.candidates) == 1
    steps = np.diff([point(candidate)[:2] for candidate in model.front], axis=0)
    assert (steps * [1, -1] > 0).all()
    assert min(candidate.rule.size for candidate in model.candidates) == 1


def test_with_even_classes_the_most_accurate_rule_is_chosen_unless_pruning():
    data, saved = planted("SOME row HAS a > 0.6 AND b <= 0.4", noise=0.25), 0
    for seed in range(4):
        settings = {"population": 300, "generations": 20, "class_weight": "balanced", "random_state": seed}
        plain, pruned = (quick(prune=prune, **settings).fit(*data) for prune in (False, True))
        best = (plain.front_.sensitivity + plain.front_.specificity).max() / 2
        assert plain.model_.training.balanced_accuracy == pytest.approx(best)
        saved += plain.rule_.size - pruned.rule_.size
    assert saved > 0


def test_one_seed_gives_one_result_and_leaves_the_callers_state_alone():
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    first, again, other, _ = (quick(random_state=seed).fit(*noisy()).front_ for seed in (1, 1, 2, None))
    assert first.equals(again)
    assert not first.equals(other)
    assert before == (random.getstate(), np.random.get_state()[1].tolist())  # noqa: NPY002


@pytest.mark.parametrize("grammar", ["mi", "rich"])
def test_bags_outside_the_training_set_have_no_influence(grammar):
    def fitted(order):
        frame = (
            mixed_bags(0, [3] * 80)
            .to_frame()
            .assign(bag=np.repeat(range(80), 3), label=np.repeat([0, 1] * 40, 3))
        )
        frame["colour"] = frame["colour"].astype(object)
        stranger = pd.DataFrame({"a": 99.0, "b": -5.0, "n": 2.5, "colour": order, "bag": -1, "label": 1})
        bags, y = g3p.read(pd.concat([stranger, frame]))
        return quick(grammar).fit(bags[1:], y[1:]).front_

    assert fitted(["grey", "amber", "red"]).equals(fitted(["green"]))


def test_it_works_in_scikit_learns_model_selection():
    bags, y = planted("SOME row HAS a > 0.8")
    assert cross_val_score(quick(), bags, y, cv=3).min() > 0.9
    search = GridSearchCV(quick(), {"max_size": [1, 3]}, cv=2).fit(bags, y)
    assert search.best_estimator_.rule_.columns == ("a",)


@pytest.mark.parametrize("rate", ["sensitivity", "specificity"])
def test_a_floor_holds_of_the_whole_front(rate):
    assert quick(**{f"min_{rate}": 0.95}).fit(*noisy()).front_[rate].min() >= 0.95


def test_floors_that_nothing_meets_draw_a_warning():
    with pytest.warns(g3p.G3PWarning, match="No rule that was found reaches the minimum"):
        quick(min_sensitivity=1, min_specificity=1, max_size=2).fit(*noisy())


def test_class_weights_move_the_choice():
    bags, y = noisy()
    shy, eager = (quick(class_weight={1: weight}).fit(bags, y).predict(bags).mean() for weight in (0.1, 10))
    assert shy + 0.2 < eager


def test_bag_weights_decide_between_two_explanations():
    bags = mixed_bags(0, [1] * 200, tabular=True)
    first = np.arange(200) < 100
    y = np.where(first, bags.values("a"), bags.values("b")) > 0.5
    for heavy, column in ((first, "a"), (~first, "b")):
        assert quick(max_size=1).fit(bags, y, np.where(heavy, 20, 1)).rule_.columns == (column,)


@pytest.mark.parametrize("grammar", ["mi", "rich"])
def test_every_kept_rule_is_monotone_where_asked(grammar):
    data = planted("SOME row HAS a BETWEEN 0.7 AND 0.9 AND b <= 0.5", sizes=[3] * 400)
    free, bound = (
        [each.rule.condition for each in quick(grammar, **asked).fit(*data).model_.candidates]
        for asked in ({}, {"increasing": ["a"], "decreasing": ["b"]})
    )
    assert "mixed" in {each.direction("a") for each in free}
    assert {each.direction("a") for each in bound} == {"up", "none"}
    assert {each.direction("b") for each in bound} == {"down", "none"}


def test_trends_need_two_classes():
    with pytest.raises(g3p.G3PError, match="need two classes"):
        quick(increasing=["a"]).fit(mixed_bags(0), np.arange(120) % 3)


def test_a_search_stops_when_stalled_late_or_told_to():
    data = planted("SOME row HAS a > 0.8")
    assert len(quick().fit(*data).model_.hypervolume) == 16
    assert len(quick(generations=500, patience=3).fit(*data).model_.hypervolume) < 30
    assert len(quick(time_budget=0).fit(*data).model_.hypervolume) == 1
    told = quick().fit(*data, progress=lambda done, planned: done == 4).model_
    assert (len(told.hypervolume), told.origin.interrupted) == (5, True)


def test_a_seed_rule_is_kept_as_written():
    text = "SOME row HAS a > 0.61234 AND b <= 0.4321 AND colour != red"
    model = quick(population=2, generations=3, seed_rules=[text]).fit(*planted(text))
    assert str(model.rule_) == f"IF {text} THEN 1 ELSE 0"


def test_a_seed_rule_may_use_the_other_inequalities():
    data = planted("n >= 5 AND a < 0.6")
    assert quick(population=2, generations=0, seed_rules="n >= 5 AND a < 0.6").fit(*data).score(*data) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"seed_rules": ["EVERY row HAS a > 1"]}, "not one that the grammar mi can make"),
        ({"seed_rules": ["IF a > 1 THEN 0 ELSE 1"]}, "the positive class is 1"),
        ({"seed_rules": ["a > 1 AND b > 1"], "max_size": 1}, "has size 2, but max_size is 1"),
        (
            {"grammar": "rich", "seed_rules": "AT LEAST 33.33334% OF rows HAVE a > 1"},
            "not one that the grammar",
        ),
        ({"population": 1}, "population must be a whole number from 2"),
        ({"min_sensitivity": 95}, "min_sensitivity must be a number from 0 to 1"),
        ({"max_depth": 1}, "smallest rule has a depth of 2"),
        ({"class_weight": {"yes": 2}}, "class_weight names 'yes'"),
        ({"increasing": ["aa"]}, "increasing names 'aa', which is no column. Did you mean 'a'"),
        ({"decreasing": ["colour"]}, "only a numeric column"),
        ({"increasing": ["a"], "decreasing": "b,a"}, "cannot be both"),
        ({"increasing": ["a"], "seed_rules": "a <= 1"}, "can move against"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(g3p.G3PError, match=message):
        quick(**settings).fit(*noisy())


def test_restarts_merge_their_fronts_alike_at_any_job_count(monkeypatch):
    one, merged, spread = (
        quick(restarts=restarts, n_jobs=jobs).fit(*noisy()).model_
        for restarts, jobs in ((1, 1), (3, 1), (3, 2))
    )
    assert merged.candidates == spread.candidates != one.candidates
    assert merged.hypervolume[-1] >= one.hypervolume[-1]
    # The same again in legs of one generation, without the cost of processes.
    monkeypatch.setattr(restarts, "run_all", lambda run, legs, **_: (x for x in enumerate(map(run, legs))))
    monkeypatch.setattr(restarts, "_LEG_SECONDS", 0)
    monkeypatch.setattr(restarts, "time", SimpleNamespace(monotonic=lambda: 0))
    assert quick(restarts=3, n_jobs=2).fit(*noisy()).model_.candidates == merged.candidates


def test_constraints_that_forbid_every_rule_of_a_grammar_are_named(tmp_path):
    (grammar := tmp_path / "falling.lark").write_text('start: "SOME" "a" "<=" NUMBER')
    with pytest.raises(g3p.G3PError, match=r"no rule .* that keeps to increasing and decreasing"):
        quick(grammar, increasing=["a"], min_sensitivity=0.5, generations=2).fit(*noisy())


def test_a_fit_frees_its_index_without_waiting_for_the_collector(monkeypatch):
    tables, finish = [], rule_learner._model

    def watched(search, space, evolutions):
        tables.append((space, weakref.ref(space.index.cases.bits.table)))
        return finish(search, space, evolutions)

    monkeypatch.setattr(rule_learner, "_model", watched)
    quick(generations=1).fit(*noisy())
    assert [table() for _, table in tables] == [None]


def test_the_penalty_lets_eight_clean_bags_keep_a_rule_of_several_conditions():
    x, z, w = np.indices((2, 2, 2)).reshape(3, -1)
    bags, y = table(x=x, z=z, w=w, label=(x + z + w >= 2).astype(int))
    exact = "(x > 0 AND z > 0) OR (x > 0 AND w > 0) OR (z > 0 AND w > 0)"
    assert quick("dnf", prune=True, seed_rules=exact).fit(bags, y).score(bags, y) == 1
