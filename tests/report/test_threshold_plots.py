import numpy as np
import pytest

from g3p.data.bags import Bags, Store, one_table
from g3p.data.columns import Column
from g3p.report import threshold_plots
from g3p.report.results import labelled
from g3p.report.threshold_plots import Sample, threshold_strips
from g3p.rules.conditions import Quantified
from g3p.rules.parsing import parse_rule
from g3p.rules.predicates import Between, Compare, In, IsMissing, Near, NumericTerm
from g3p.rules.values import Aggregate, Field
from tests.cases import cases
from tests.report.examples import Example
from tests.rules.dated import conditions_and_cases

EXAMPLE = Example(n_bags=200)
SAMPLE = Sample(EXAMPLE.bags, EXAMPLE.target)
ON_A_VALUE = float(np.sort(EXAMPLE.bags.values("heat"))[500])
TESTS = [
    *(Compare(Field("heat"), sign, ON_A_VALUE) for sign in ("<", "<=", ">", ">=", "=")),
    Compare(Field("heat"), ">", 1000.0),
    Near((NumericTerm("heat", 60, 10),)),
    In(Field("shift"), ("night",)),
    IsMissing(Field("load")),
]


def passing(strip):
    """The share of each class that the figure shows as passing."""
    (low, high), edges = strip.inside, strip.edges
    return strip.shares[:, (edges[:-1] >= low) & (edges[1:] <= high)].sum(axis=1)


def first_strip(condition, sample=SAMPLE, clause=None):
    return next(threshold_strips(condition, sample, clause))


def by_class(mask, target):
    return [mask[~target].mean(), mask[target].mean()]


@pytest.mark.parametrize("kind", ["some", "every"])
@pytest.mark.parametrize("test", TESTS)
def test_the_share_drawn_as_passing_is_the_share_of_bags_that_pass(test, kind):
    expected = by_class(Quantified(kind, test).holds(EXAMPLE.bags), EXAMPLE.target)
    np.testing.assert_allclose(passing(first_strip(Quantified(kind, test))), expected)


@pytest.mark.parametrize(
    "test", [*TESTS, Between(Field("heat"), 50.0, ON_A_VALUE), Between(Field("heat"), *[ON_A_VALUE] * 2)]
)
def test_where_rows_are_counted_the_share_is_of_rows(test):
    expected = by_class(test.matches(EXAMPLE.bags), EXAMPLE.target[EXAMPLE.bags.owners])
    np.testing.assert_allclose(passing(first_strip(test, clause=Quantified("count", test, 2))), expected)


@pytest.mark.parametrize(
    "test",
    [
        Compare(Aggregate("count"), "<=", 3.0),
        Quantified("count", TESTS[1], 2),
        Quantified("percent", TESTS[1], 50),
    ],
)
def test_aggregates_and_counts_of_rows_are_drawn_over_bags(test):
    expected = by_class(test.holds(EXAMPLE.bags), EXAMPLE.target)
    np.testing.assert_allclose(passing(first_strip(test)), expected)


def test_each_leaf_knows_its_quantifier():
    found = [x for rule in EXAMPLE.scorecard().rules[:3] for x in threshold_strips(rule.condition, SAMPLE)]
    assert [each.measure for each in found] == [*["each case's highest"] * 3, "cases", "rows", "rows"]
    assert found[2].title == "EVERY row: heat <= 60"


@pytest.mark.parametrize(
    "text",
    [
        "plan = gold",
        "AT MOST 2 rows IN THE LAST 5 DAYS",
        "AT LEAST 2 rows WITHIN 1 DAYS HAVE spend > 10",
        "SUM OF spend (IN THE LAST 9 DAYS, WHERE level = INFO) <= 50",
        "LAST OF level = WARN",
        "DAYS SINCE LAST row (WHERE spend > 50) IS MISSING",
        "COUNT OF DISTINCT level BETWEEN 1 AND 2",
        "COUNT OF rows / (1 + SUM OF spend (IN THE LAST 2 ROWS)) > 0.03",
        "EVERY row IN THE LAST 2 ROWS HAS WEEKDAY OF time != 3",
        'SOME row IN THE LAST 5 DAYS HAS message CONTAINS "login"',
        "EVERY row IN THE LAST 2 DAYS HAS level = INFO",
        "SOME row HAS level = WARN FOLLOWED WITHIN 3 DAYS BY level = ERROR",
    ],
)
def test_on_cases_the_first_strip_shows_the_share_of_cases_that_pass(text):
    bags, condition = cases(), parse_rule(text).condition
    sample = Sample(bags, np.arange(len(bags)) % 3 == 0)
    np.testing.assert_allclose(
        passing(first_strip(condition, sample)), by_class(condition.holds(bags), sample.target)
    )


@pytest.mark.parametrize(
    "values", [[0, 0], [5, 5], [np.nan, np.nan], [np.inf, 1], [-1e300, 1e300], [1e-300, 0]]
)
@pytest.mark.parametrize("limit", [0.0, 5e-324, 5.0])
def test_degenerate_columns_get_a_few_finite_rising_bins(values, limit):
    bags = Bags(Store((Column("x"),), {"x": np.array(values, float)}, one_table(np.arange(3)), np.arange(2)))
    found = first_strip(Compare(Field("x"), ">=", limit), Sample(bags, np.array([False, True])))
    assert np.isfinite(found.edges).all() and (np.diff(found.edges) > 0).all() and len(found.edges) < 50
    assert found.shares.sum() == np.count_nonzero(~np.isnan(values))


def test_a_sample_keeps_to_its_budget_and_keeps_a_rare_class(monkeypatch):
    monkeypatch.setattr(threshold_plots, "_MOST_ROWS", 400)
    example = Example(n_bags=3000)
    y = np.where(np.arange(3000) < 5, "fail", "ok")
    sample = Sample.of(labelled(example.rule(), example.bags, y), example.rule()).unshared
    assert sample.target.sum() == 5
    assert 390 < sample.bags.sizes[~sample.target].sum() <= 400


def test_any_rule_gets_strips_and_those_of_values_show_the_cases_that_pass():
    compared = 0
    for conditions, bags in conditions_and_cases(25):
        sample = Sample(bags, np.arange(len(bags)) % 2 == 0)
        for leaf in (each for condition in conditions for each in condition.walk()):
            strips = list(threshold_strips(leaf, sample)) if leaf.aggregated else []
            if strips and hasattr(leaf, "value") and strips[0].scaled:
                present = ~np.isnan(leaf.value.evaluate(bags))
                if len(set(sample.target[present])) == 2:
                    expected = by_class(leaf.holds(bags)[present], sample.target[present])
                    np.testing.assert_allclose(passing(strips[0]), expected)
                    compared += 1
    assert compared > 20


@pytest.mark.parametrize(
    ("text", "measure"),
    [
        ("DAYS SINCE LAST row / age > 50", "cases"),
        ("SOME row IN THE LAST 3 DAYS HAS spend > 50", "each case's highest, in window, of 40 cases"),
        ("SOME row HAS DAYS SINCE time < 3", "each case's lowest, of 40 cases"),
        ("SOME row HAS spend BETWEEN 1 AND 50", "rows, of 40 cases"),
        ("AT LEAST 3 rows", "cases"),
    ],
)
def test_shared_rows_are_copied_only_for_a_few_cases_and_only_where_they_must_be(monkeypatch, text, measure):
    monkeypatch.setattr(threshold_plots, "_MOST_ROWS", 1)
    bags, unshared, copied = cases(), Bags.unshared, [0]
    monkeypatch.setattr(Bags, "unshared", lambda bags: copied.append(len(bags)) or unshared(bags))
    sample = Sample(bags, np.arange(len(bags)) % 2 == 0)
    assert first_strip(parse_rule(text).condition, sample).measure == measure
    assert max(copied) == 40 * ("40" in measure)
