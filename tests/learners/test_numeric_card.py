import numpy as np
import pandas as pd
import pytest

import g3p
from tests.generated import mixed_bags

AMOUNTS = {"SOME row HAS a > 0.8": 30, "SOME row HAS colour = red": -20}


def costs(seed, count=600):
    bags = mixed_bags(seed, np.random.default_rng(seed).integers(2, 7, count))
    true = 100 + sum(each * g3p.parse_rule(text).condition.holds(bags) for text, each in AMOUNTS.items())
    return bags, true + np.random.default_rng(seed).normal(0, 5, count), true


def fitted(*data, max_size=4, **settings):
    return g3p.ScorecardRegressor(max_size=max_size, random_state=0, **settings).fit(*data)


def error(model, scale=1):
    bags, _, true = costs(1)
    return np.abs(model.predict(bags) / scale - true).mean()


def test_the_printed_card_is_the_model(tmp_path):
    bags, labels, _ = costs(0)
    model = fitted(bags, labels)
    assert all(amount == round(amount) for amount in [model.base_, *model.points_])
    assert (len(model.rules_), error(model) < 1) == (2, True)
    lines = zip(model.rules_, model.points_, strict=True)
    by_hand = model.base_ + sum(
        g3p.parse_rule(str(rule)).condition.holds(bags) * each for rule, each in lines
    )
    assert np.array_equal(model.predict(bags), by_hand)
    model.save(tmp_path / "model.json")
    assert isinstance(loaded := g3p.load(tmp_path / "model.json"), g3p.ScorecardRegressor)
    assert np.array_equal(loaded.predict(bags), by_hand)
    assert model.pick(max_size=1).score(bags, labels) < model.score(bags, labels)


@pytest.mark.parametrize("count", [60, 600])
def test_one_wild_label_does_not_wreck_it(count):
    bags, labels, _ = costs(0, count)
    clean = error(fitted(bags, labels))
    labels[7] = 1e9
    assert error(fitted(bags, labels)) < clean + 3


@pytest.mark.parametrize("scale", [1e-9, 1e30])
def test_the_unit_does_not_matter(scale):
    bags, labels, _ = costs(0)
    assert error(fitted(bags, labels * scale), scale) < 1


def test_weights_say_which_bags_count():
    bags, labels, _ = costs(0)
    misleading = np.arange(len(bags)) % 2 == 0
    assert error(fitted(bags, np.where(misleading, 200 - labels, labels), np.where(misleading, 1e-3, 1))) < 2


def test_a_monotone_column_never_turns_back():
    x = np.linspace(0, 1, 200)
    model = fitted(pd.DataFrame({"x": x}), np.sin(2.5 * x), increasing="x")
    steps = np.diff(model.predict(pd.DataFrame({"x": x})))
    assert steps.min() == 0 < steps.max()


def test_a_constant_label_is_the_base_value():
    model = fitted(costs(0, 20)[0], np.full(20, 2.5))
    assert (model.base_, model.rules_) == (2.5, [])


@pytest.mark.parametrize("odd", ["high", np.inf])
def test_a_label_that_is_no_number_is_named(odd):
    with pytest.raises(g3p.DataError, match=f"position 1 is {odd}"):
        fitted(np.zeros((3, 1)), np.array([1.0, odd, 2.0], dtype=object))
