from functools import partial
from random import Random

import numpy as np
import pandas as pd
import pytest

import g3p
from g3p.records import replace
from g3p.rules.editing import with_part
from g3p.rules.printing import condition_text
from g3p.rules.values import Aggregate, Field
from g3p.search.index import HOLE, Hole
from g3p.search.local_search import LocalSearch, luck
from g3p.search.scoring import Programs
from g3p.search.selection import cases_gained
from g3p.search.variation import Grower
from tests.cases import cases
from tests.generated import mixed_bags, planted, space_of, table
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
    space = space_of(grammar, bags, target=y == 1)
    space.accuracy = lambda rule: np.mean(rule.holds(bags) == y)
    return space


def simplify(space, conditions):
    return [LocalSearch(space).simplified(each, partial(cases_gained, space, np.inf)) for each in conditions]


def refine(space, rule, price=np.inf, slack=0):
    """By default no rate may fall."""
    return LocalSearch(space).tuned(rule, partial(cases_gained, space, price), slack)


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
    space = planted_space("a > 0.8", "mi")
    assert simplify(space, [condition(f"SOME row HAS {padded}")]) == [condition("SOME row HAS a > 0.8")]


def test_trading_a_rate_frees_thresholds_that_hem_each_other_in():
    space = planted_space("a > 0.8 AND b <= 0.3", "mi", sizes=[20] * 5000)
    accuracies = []
    for price in (np.inf, luck(32)):
        rule = condition("SOME row HAS a > 0.85 AND b <= 0.4")
        for _ in range(3):
            rule = refine(space, rule, price)
        accuracies.append(space.accuracy(rule))
    assert accuracies[0] < 0.95 < 0.999 < accuracies[1]


def test_an_idle_end_of_a_range_goes():
    space = planted_space("a <= 0.2", "rich")
    assert simplify(space, [condition("SOME row HAS a BETWEEN -1 AND 0.2")]) == [
        condition("SOME row HAS a <= 0.2")
    ]


def test_a_ratio_that_only_asks_for_a_sign_goes():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(4000, 2)), columns=["a", "b"])
    rows["bag"] = np.arange(4000) // 4
    bags, y = g3p.read(rows.assign(label=rows.eval("a > 1 and b > 0").groupby(rows.bag).transform("any")))
    (simplest,) = simplify(space_of("rich", bags, target=y), [condition("SOME row HAS a > 1 AND a / b > 0")])
    assert simplest == condition("SOME row HAS a > 1 AND b > 0")


def test_a_brief_simplifying_tries_few_cuts_of_a_ratios_operands():
    rows = pd.DataFrame(np.random.default_rng(0).integers(1, 10, (4000, 2)), columns=["a", "b"])
    bags, _ = g3p.read(rows.assign(bag=rows.index // 2, b=rows.b / 1000 + 1), label="none")
    y = (rows.a > 7).groupby(rows.index // 2).any().to_numpy()
    space, ratio = space_of("rich", bags, target=y), condition("SOME row HAS a / b > 7.5")
    simplified = partial(LocalSearch(space).simplified, ratio, partial(cases_gained, space, np.inf))
    assert (simplified(), simplified(brief=True)) == (condition("SOME row HAS a > 7"), ratio)


def test_simplifying_never_leaves_the_grammar():
    space = planted_space("a > 0.8", ('start: "SOME" "b" ">" "-1" ("AND" NUMERIC ">" NUMBER)+'))
    (simplest,) = simplify(space, [condition("SOME row HAS b > -1 AND a > 0.1 AND a > 0.8")])
    assert condition_text(simplest) == "SOME row HAS b > -1 AND a > 0.8"


@SPACES
def test_neither_simplifying_nor_refining_lowers_a_rate(grammar, bags):
    space = space_of(grammar, bags)
    conditions = random_conditions(space)
    before = space.scorer.points_of(conditions)
    for changed in (
        simplify(space, conditions),
        [refine(space, each) for each in conditions],
    ):
        after = space.scorer.points_of(changed)
        assert (after[:, :3] >= before[:, :3]).all()
        assert (after > before).any(axis=1).sum() > 10
        assert all(map(space.language.derive, changed))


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
    space = planted_space(shape.format(0.6543), "mi", sizes=[4] * 2000)
    refined = refine(space, condition(shape.format(start)))
    assert space.accuracy(refined) == 1


@SPACES
def test_thresholds_are_short_when_they_are_made(grammar, bags):
    leaves = [leaf for each in random_conditions(space_of(grammar, bags)) for leaf in each.leaves()]
    assert max(len(repr(getattr(leaf, field))) for leaf in leaves for field in leaf.thresholds) < 12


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
    cuts = space.candidates.cuts(Field("x"))
    assert cuts.at_most == [float(printed)] and low < cuts.below[0] <= high


@SPACES
def test_thresholds_on_trial_equal_plain_evaluation(grammar, bags):
    space = space_of(grammar, bags)
    for whole in random_conditions(space)[:40]:
        for path, leaf, in_table in LocalSearch(space)._parts(whole):
            for field in leaf.thresholds:
                thresholds = np.linspace(*space.candidates.cuts(leaf.value).extent, 5).tolist()
                frame = space.index.codes(with_part(whole, path, Hole()))
                programs = [
                    frame.replace(HOLE, x) for x in space.index.trials(leaf, in_table, field, thresholds)
                ]
                moved = [with_part(whole, path, replace(leaf, **{field: each})) for each in thresholds]
                assert np.array_equal(
                    space.scorer.verdicts(Programs.of(programs)),
                    [each.holds(bags) for each in moved],
                )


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
def test_tuning_gives_the_roundest_numbers_that_gain_nearly_the_most(truth, start, slack, placed):
    space = planted_space(truth, "rich", sizes=[4] * 3000)
    found = refine(space, condition(start), 0, slack)
    assert condition_text(found) == (placed or truth)


@pytest.mark.parametrize(("gained", "moves"), [(2, False), (20, True)])
def test_a_rate_is_traded_for_accuracy_only_on_evidence(gained, moves):
    label = [1] * 30 + [0] + [1] * gained + [0] * 30
    bags, y = table(x=np.arange(len(label)), label=label)
    refined = refine(space_of("mi", bags, target=y == 1), condition("x <= 29.5"), luck(32))
    assert refined.holds(bags).sum() == (31 + gained if moves else 30)


@pytest.mark.parametrize(
    ("padded", "plain"),
    [
        ("SOME row IN THE LAST 90 DAYS HAS spend > 90", "SOME row HAS spend > 90"),
        ("AT LEAST 5% OF rows HAVE spend > 90", "SOME row HAS spend > 90"),
        ("SOME row HAS level IN {WARN, ERROR}", "SOME row HAS level = WARN"),
        ("SOME row HAS spend > 0 FOLLOWED WITHIN 5 DAYS BY level = WARN", "SOME row HAS level = WARN"),
        ("SUM OF spend (WHERE spend > 10) > 200", "SUM OF spend > 200"),
        ("SOME row IN THE LAST 3 DAYS HAS HOUR OF time <= 30", "SOME row IN THE LAST 3 DAYS"),
        ("EVERY row IN THE LAST 3 DAYS HAS spend > 200", "NO row IN THE LAST 3 DAYS"),
        ("AT LEAST 4 rows HAVE HOUR OF time <= 30", "COUNT OF rows > 3"),
        ("age > 50 AND age > 20 AND COUNT OF rows > 3", "age > 50 AND COUNT OF rows > 3"),
    ],
)
def test_details_that_do_no_good_go(padded, plain):
    space = space_of("rich", cases(), target=condition(plain).holds(cases()))
    assert simplify(space, [condition(padded)]) == [condition(plain)]


def test_no_threshold_parts_sums_that_differ_only_by_rounding():
    rows = {"bag": [1, 1, 2, 3, 4], "x": [0.1, 0.2, 0.3, 0.1, 0.5], "label": [1, 1, 0, 0, 1]}
    bags, y = g3p.read(pd.DataFrame(rows), bag="bag")
    assert space_of("rich", bags, target=y == 1).candidates.cuts(Aggregate("sum", Field("x"))).at_most == [
        0.2,
        0.4,
    ]


@pytest.mark.parametrize(
    ("truth", "start"),
    [
        ("(SOME row HAS a > 0.9) AND COUNT OF rows > 4", "SOME row HAS a > 0.9"),
        ("SOME row HAS a > 0.7 AND colour = red", "SOME row HAS a > 0.7"),
        ("(SOME row HAS a > 0.95) OR (EVERY row HAS colour = red)", "SOME row HAS a > 0.95"),
    ],
)
def test_the_one_part_that_a_rule_lacks_is_added_and_no_other(truth, start):
    space = planted_space(truth, "rich", sizes=np.arange(1500) % 8 + 1)
    search, merit = LocalSearch(space), partial(cases_gained, space, 0)
    found = search.tuned(search.extended(condition(start), merit), merit)
    assert (space.accuracy(found), found.size, search.extended(found, merit)) == (1, 2, None)


@pytest.mark.parametrize(
    ("text", "paid"), [("SOME row HAS colour IN {red, green, blue}", 3), ("SUM OF a / SUM OF b > 1", 2)]
)
def test_the_search_pays_for_each_category_and_operand(text, paid):
    programs = space_of("rich").scorer.compile([condition(text)])
    assert (programs.sizes.tolist(), programs.complexities.tolist()) == ([1], [paid])
