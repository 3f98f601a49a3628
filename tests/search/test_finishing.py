from random import Random

import numpy as np
import pandas as pd
import pytest

import g3p
from g3p.grammar.loading import load_grammar
from g3p.grammar.subjects import Subject, subject_of
from g3p.grammar.thresholds import inclusively, round_thresholds
from g3p.rules.editing import leaf_paths, part_at, with_leaf
from g3p.rules.printing import condition_text
from g3p.search.growth import Grower
from g3p.search.placing import place_thresholds
from g3p.search.refinement import refine
from g3p.search.simplification import simplify
from g3p.search.space import Space
from tests.cases import cases
from tests.generated import grammar_of, mixed_bags, planted, space_of, table
from tests.search.test_kernel import ANY_OPERATOR

SPACES = pytest.mark.parametrize(
    ("grammar", "bags"),
    [("rich", mixed_bags(3)), (ANY_OPERATOR, mixed_bags(3)), ("rich", cases(3))],
    ids=["rich", "any operator", "cases"],
)


def condition(text):
    return g3p.parse_rule(text).condition


def random_conditions(space):
    return [tree.condition() for tree in Grower(space.language, Random(1), 12, 6).ramped_half_and_half(80)]


def planted_space(text, grammar, **shape):
    bags, y = planted(text, **shape)
    space = Space(grammar, bags, y == 1)
    space.bags = bags
    return space


@pytest.mark.parametrize(
    "padded",
    [
        "a > 0.8 AND a > 0.5",
        "a > 0.8 OR a > 0.9",
        "a > 0.8 OR (b > 0.5 AND b <= 0.2)",
        "a > 0.8 AND (b > 0.5 OR b <= 0.7)",
    ],
)
def test_redundant_and_contradictory_comparisons_go(padded):
    space = planted_space("a > 0.8", load_grammar("mi"))
    assert simplify(space, [condition(f"SOME row HAS {padded}")]) == [condition("SOME row HAS a > 0.8")]


def test_greedy_refining_frees_thresholds_that_hem_each_other_in():
    space = planted_space("a > 0.8 AND b <= 0.3", load_grammar("mi"), sizes=[20] * 5000)
    accuracies = []
    for greedy in (False, True):
        rule = condition("SOME row HAS a > 0.85 AND b <= 0.4")
        for _ in range(3):
            rule = refine(space, rule, (), greedy=greedy)
        accuracies.append(np.mean(rule.holds(space.bags) == space.target))
    assert accuracies[0] < 0.95 < 0.999 < accuracies[1]


def test_an_idle_end_of_a_range_goes():
    space = planted_space("a <= 0.2", load_grammar("rich"))
    assert simplify(space, [condition("SOME row HAS a BETWEEN -1 AND 0.2")]) == [
        condition("SOME row HAS a <= 0.2")
    ]


def test_simplifying_never_leaves_the_grammar():
    space = planted_space("a > 0.8", grammar_of('start: "SOME" "b" ">" "-1" ("AND" NUMERIC ">" NUMBER)+'))
    (simplest,) = simplify(space, [condition("SOME row HAS b > -1 AND a > 0.1 AND a > 0.8")])
    assert condition_text(simplest) == "SOME row HAS b > -1 AND a > 0.8"


@SPACES
def test_neither_simplifying_nor_refining_lowers_a_rate(grammar, bags):
    space = space_of(grammar, bags)
    conditions = random_conditions(space)
    before = space.scorer.points_of(conditions)
    for changed in (
        simplify(space, conditions),
        [refine(space, each, space.language.fixed) for each in conditions],
    ):
        after = space.scorer.points_of(changed)
        assert (after >= before).all()
        assert (after > before).any(axis=1).sum() > 10
        assert all(map(space.deriver.derive, changed))


@pytest.mark.parametrize(
    "shape",
    [
        "SOME row HAS a > {} AND b <= 0.5",
        "NO row HAS a >= {}",
        "AT LEAST 2 rows HAVE a < {}",
        "MEAN OF a > {}",
        "EVERY row HAS a BETWEEN 0.05 AND {}",
    ],
)
@pytest.mark.parametrize("start", [0.5, 0.8])
def test_refining_finds_a_threshold_between_the_cuts(shape, start):
    space = planted_space(shape.format(0.6543), load_grammar("mi"), sizes=[4] * 2000)
    refined = refine(space, refine(space, condition(shape.format(start)), ()), ())
    assert np.array_equal(refined.holds(space.bags), space.target)


@SPACES
def test_rounding_splits_the_training_values_the_same_way(grammar, bags):
    space = space_of(grammar, bags)
    conditions = random_conditions(space)
    for raw, rounded in zip(
        conditions, round_thresholds(space.values, conditions, space.language.fixed), strict=True
    ):
        for old, new in zip(raw.leaves(), rounded.leaves(), strict=True):
            truth = type(old).holds if old.speaks_of_bags else type(old).matches
            assert np.array_equal(truth(old, bags), truth(new, bags))
            assert len(repr(getattr(new, "value", ""))) < 12


@pytest.mark.parametrize(
    ("low", "high", "printed"),
    [
        (1.00001, 1.00002, "1.000015"),
        (8.7, 11.9, "10"),
        (-3, 4, "0"),
        (1, 2, "1"),
        (-2, -1, "-2"),
        (12, 31, "20"),
    ],
)
def test_a_threshold_is_a_short_decimal_in_the_gap(low, high, printed):
    space = space_of("mi", table(x=[low, high], label=[0, 1])[0])
    (rounded,) = round_thresholds(space.values, [condition(f"x <= {low}")], ())
    assert condition_text(rounded) == f"x <= {printed}"


@SPACES
def test_turning_points_equal_a_plain_scan_of_every_limit(grammar, bags):
    space = space_of(grammar, bags := bags[:15])
    for whole in random_conditions(space)[:30]:
        for path in leaf_paths(whole):
            leaf = part_at(whole, path)
            for bound in leaf.bounds:
                cells = bound.sign * space.values.cells(subject_of(leaf))
                limits = np.unique([-np.inf, *cells[~np.isnan(cells)]])
                scan = np.array([with_leaf(whole, path, bound.moved(leaf, at)).holds(bags) for at in limits])
                turned = scan != scan[0]
                turning, firing = space.scorer.turning_points(whole, path, bound)
                np.testing.assert_allclose(turning, np.where(turned[-1], limits[turned.argmax(0)], np.nan))
                assert (scan[-1, turned[-1]] == firing).all()


def test_whole_thresholds_can_be_spelt_inclusively():
    respelt = inclusively(space_of("mi").values, condition("n > 1 AND n < 4 AND a > 0.5"), ())
    assert condition_text(respelt) == "n >= 2 AND n <= 3 AND a > 0.5"


@pytest.mark.parametrize(
    ("truth", "start", "slack", "placed"),
    [
        ("SOME row HAS a > 0.812", "SOME row HAS a > 0.3", 0, "SOME row HAS a > 0.812"),
        ("SOME row HAS a > 0.812", "SOME row HAS a > 0.3", 100, "SOME row HAS a > 0.8"),
        ("NO row HAS b <= 0.15", "NO row HAS b <= 0.9", 0, "NO row HAS b <= 0.15"),
        ("EVERY row HAS n >= 2", "EVERY row HAS n >= 0.5", 0, "EVERY row HAS n >= 2"),
        ("EVERY row HAS n >= 2", "EVERY row HAS n > 3.5", 0, "EVERY row HAS n > 1"),
        ("AT LEAST 3 rows HAVE colour != red", "AT LEAST 2 rows HAVE colour != red", 0, None),
    ],
)
def test_placing_gives_the_roundest_numbers_that_gain_nearly_the_most(truth, start, slack, placed):
    space = planted_space(truth, load_grammar("rich"), sizes=[4] * 3000)
    found = place_thresholds(space, condition(start), (), np.where(space.target, 1.0, -1.0), slack)
    assert condition_text(found) == (placed or truth)


@pytest.mark.parametrize(("gained", "moves"), [(2, False), (20, True)])
def test_a_rate_is_traded_for_accuracy_only_on_evidence(gained, moves):
    label = [1] * 30 + [0] + [1] * gained + [0] * 30
    bags, y = table(x=np.arange(len(label)), label=label)
    refined = refine(Space(load_grammar("mi"), bags, y == 1), condition("x <= 29.5"), (), greedy=True)
    assert refined.holds(bags).sum() == (31 + gained if moves else 30)


@pytest.mark.parametrize(
    ("padded", "plain"),
    [
        ("SOME row IN THE LAST 90 DAYS HAS spend > 90", "SOME row HAS spend > 90"),
        ("AT LEAST 5% OF rows HAVE spend > 90", "SOME row HAS spend > 90"),
        ("SOME row HAS level IN {WARN, ERROR}", "SOME row HAS level = WARN"),
        ("SOME row HAS spend > 0 FOLLOWED WITHIN 5 DAYS BY level = WARN", "SOME row HAS level = WARN"),
        ("SUM OF spend (WHERE spend > 10) > 200", "SUM OF spend > 200"),
        ("age > 50 AND age > 20 AND COUNT OF rows > 3", "age > 50 AND COUNT OF rows > 3"),
    ],
)
def test_details_that_do_no_good_go(padded, plain):
    space = Space(load_grammar("rich"), bags := cases(), condition(plain).holds(bags))
    assert simplify(space, [condition(padded)]) == [condition(plain)]


def test_no_threshold_parts_sums_that_differ_only_by_rounding():
    rows = {"bag": [1, 1, 2, 3, 4], "x": [0.1, 0.2, 0.3, 0.1, 0.5], "label": [1, 1, 0, 0, 1]}
    bags, y = g3p.read(pd.DataFrame(rows), bag="bag")
    space = Space(load_grammar("rich"), bags, y == 1)
    assert space.values.cuts(Subject("x", "sum")).distinct == [0.1, 0.1 + 0.2]
    assert round_thresholds(space.values, [condition("SUM OF x > 0.3")], ()) == [condition("SUM OF x > 0.2")]


def test_the_search_pays_for_each_level_of_a_set():
    programs = space_of("rich").scorer.compile([condition("colour IN {red, green, blue}")])
    assert (programs.sizes.tolist(), programs.costs.tolist()) == ([1], [3])
