"""Rules and concepts take no code such as -999 for a quantity."""

import numpy as np
import pandas as pd
import pytest

import g3p
from g3p.metrics.counts import Counts
from tests.generated import quick

pytestmark = pytest.mark.filterwarnings("ignore:Column 'dose' alone")


def coded(bag_size=1):
    """A fifth of the doses are unknown. A case is positive if its known doses are low."""
    random, bag = np.random.default_rng(0), np.arange(300 * bag_size) // bag_size
    dose = pd.Series(random.integers(0, 100, len(bag))).mask(random.random(len(bag)) < 0.2)
    frame = pd.DataFrame({"bag": bag, "dose": dose.fillna(-999), "age": random.integers(20, 80, len(bag))})
    return frame.assign(label=(dose.groupby(bag).transform("mean") <= 40) * 1)


@pytest.mark.parametrize(
    ("grammar", "bag_size", "text"),
    [("mi", 1, "dose <= 40 AND dose != -999"), ("rich", 5, "MEAN OF dose (WHERE dose != -999")],
)
def test_a_rule_says_that_it_leaves_the_code_out(grammar, bag_size, text):
    bags, y = g3p.read(coded(bag_size))
    model = quick(grammar, max_size=2).fit(bags, y)
    assert text in str(model.rule_) and model.score(bags, y) == 1
    for each in model.model_.candidates:
        assert Counts.of(each.rule.condition.holds(bags), y == 1) == each.counts and each.rule.size <= 2


def test_a_rule_tells_one_code_from_another():
    dose = np.resize([-9, -8, -7, *range(0, 50, 3)], 200)
    bags, y = g3p.read(pd.DataFrame({"dose": dose, "label": (dose == -8) * 1}))
    assert str(quick().fit(bags, y).rule_).startswith("IF dose = -8")


def test_an_empty_list_turns_recognition_off():
    assert "-999" not in str(quick(special=[]).fit(*g3p.read(coded())).rule_)


def test_a_concept_takes_the_code_for_missing():
    frame = coded()
    (bags, y), (blank, _) = g3p.read(frame), g3p.read(frame.replace(-999, np.nan))
    model, plain = (g3p.ConceptClassifier(random_state=0).fit(each, y) for each in (bags, blank))
    np.testing.assert_allclose(model.predict_proba(bags), plain.predict_proba(blank))
    assert np.array_equal(model.rule_.condition.holds(bags), plain.rule_.condition.holds(blank))
