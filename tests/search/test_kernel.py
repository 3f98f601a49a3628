from random import Random

import numpy as np
import pytest

import g3p
from g3p.grammar.relevance import separation
from g3p.metrics.counts import Counts
from g3p.rules.binding import bind_rule
from g3p.rules.conditions import explicit
from g3p.search import index, instructions, scoring
from g3p.search.scoring import Programs
from g3p.search.starts import starting_rules
from g3p.search.variation import Grower
from tests.cases import cases
from tests.generated import mixed_bags, space_of
from tests.rules.dated import SETTINGS, DatedRules

SHAPES = {
    "small bags": {},
    "bags across words": {"sizes": [63, 64, 65, 1, 127, 128, 129, 62, 300, 2] * 3},
    "plain table": {"sizes": [1] * 200, "tabular": True},
}
ANY_OPERATOR = """
start: clause | clause "AND" start "OR" clause
clause: ("SOME" | "NO" | "EVERY" | "AT LEAST" "33.3" "%") rows | "MEAN" NUMERIC order NUMBER
rows: test | rows "AND" rows | test "OR" test "OR" rows
test: NUMERIC order NUMBER | "n" ("=" | "!=" | "<" | ">=") "3"
order: "<" | ">=" | "<=" | ">"
"""


def random_trees(space, count=150):
    return Grower(space.language, Random(0), 12, 100).ramped_half_and_half(count)


def is_indexed(space, condition):
    """The search has no condition of both a row and its case, where cases share rows."""
    on_rows = (
        x for x in condition.leaves() if not x.aggregated and not x.only_reads(space.candidates.features)
    )
    return not any(map(space.candidates.differs_by_case, on_rows))


@pytest.fixture(autouse=True)
def many_blocks(monkeypatch):
    monkeypatch.setattr(instructions, "BLOCK_BITS", 150)
    monkeypatch.setattr(scoring, "_VERDICTS_AT_ONCE", 5000)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("grammar", ["mi", "rich", ANY_OPERATOR], ids=["mi", "rich", "any operator"])
def test_the_kernel_equals_plain_evaluation(grammar, shape):
    bags = mixed_bags(1, **SHAPES[shape])[::-1][3:]  # a view, as a fold is
    weights = np.random.default_rng(0).random(len(bags)) + 0.1
    space = space_of(grammar, bags, weights)
    trees, target = random_trees(space), np.arange(len(bags)) % 2 == 0
    conditions = [tree.condition() for tree in trees]
    fired = np.array([condition.holds(bags) for condition in conditions])
    assert 0.1 < fired.mean() < 0.9
    assert space.scorer.counts(conditions) == [Counts.of(each, target) for each in fired]
    programs = Programs.of_trees(trees)
    assert np.array_equal(space.scorer.verdicts(programs), fired)
    rates = [
        np.average(fired[:, side] == side[side & target].any(), 1, weights[side])
        for side in (target, ~target)
    ]
    np.testing.assert_allclose(space.scorer.points(programs)[:, :2].T, rates, atol=1e-12)
    assert programs.heights.tolist() == [tree.height for tree in trees]
    assert programs.sizes.tolist() == [each.size for each in conditions]


@pytest.mark.parametrize("setting", [*SETTINGS, {"ids": 12, "most_rows": 200}], ids=str)
def test_the_kernel_equals_plain_evaluation_on_cases(setting):
    bags = cases(2, **setting)[::-1][3:]
    space = space_of("rich", bags, constraints={"spend": "up"})
    typed = DatedRules(0, setting.get("dated", True))
    trees = random_trees(space) + starting_rules(space)
    conditions = [typed.joined(typed.statement, 2) for _ in range(300)]
    conditions += [typed.joined(typed.test, 2) for _ in range(40)]
    conditions = [explicit(each, space.candidates.features) for each in conditions if is_indexed(space, each)]
    grown = [tree.condition() for tree in trees]
    for programs, rules in (
        (space.scorer.compile(conditions), conditions),
        (Programs.of_trees(trees), grown),
    ):
        fired = np.array([each.holds(bags) for each in rules])
        assert 0.1 < fired.mean() < 0.9
        assert np.array_equal(space.scorer.verdicts(programs), fired)
        assert programs.sizes.tolist() == [each.size for each in rules]
        assert programs.opposes.tolist() == [each.direction("spend") in ("down", "mixed") for each in rules]


@pytest.mark.parametrize("grammar", ["mi", "dnf"])
def test_features_within_row_conditions_differ_between_cases_that_share_rows(grammar):
    bags = cases(4, ids=25, most_rows=90)
    space = space_of(grammar, bags)
    trees = random_trees(space)
    assert bags.varies_within_history("age") and sum("age" in tree.condition().columns for tree in trees) > 30
    assert np.array_equal(
        space.scorer.verdicts(Programs.of_trees(trees)), [tree.condition().holds(bags) for tree in trees]
    )


def test_printed_rules_parse_back_to_the_same_counts():
    space = space_of("rich")
    conditions = [tree.condition() for tree in random_trees(space)]
    reparsed = [
        bind_rule(g3p.parse_rule(str(g3p.Rule(each))), mixed_bags(0).columns).condition for each in conditions
    ]
    assert space.scorer.counts(reparsed) == space.scorer.counts(conditions)


def test_the_kernel_finds_the_same_directions_as_the_nodes():
    trees = random_trees(space_of("rich", constraints={"a": "up", "n": "down"}), 400)
    trends = [(tree.condition().direction("a"), tree.condition().direction("n")) for tree in trees]
    programs = Programs.of_trees(trees)
    assert programs.agrees.tolist() == [a in ("up", "mixed") or n in ("down", "mixed") for a, n in trends]
    assert programs.opposes.tolist() == [a in ("down", "mixed") or n in ("up", "mixed") for a, n in trends]


def test_digests_are_equal_only_for_twins():
    trees = random_trees(space_of("mi"), 2000)
    digests, codes = Programs.of_trees(trees).digests.tolist(), [tree.codes for tree in trees]
    assert len(set(zip(digests, codes, strict=True))) == len(set(digests)) == len(set(codes)) < len(trees)


def test_threads_change_no_sum(monkeypatch):
    monkeypatch.setattr(scoring, "_WORDS_WORTH_A_THREAD", 0)
    spaces = [space_of("rich", weights=np.linspace(0.1, 2, 120), threads=threads) for threads in (1, 3)]
    one, three = (space.scorer.points(Programs.of_trees(random_trees(space))) for space in spaces)
    assert np.array_equal(one, three)


def test_separation_equals_its_plain_twin():
    bags = mixed_bags(2)
    highs = np.array([frame["n"].max() for frame in bags])
    target = np.arange(len(bags)) % 3 == 0
    gap = np.nanmean(highs[target]) - np.nanmean(highs[~target])
    variance = (np.nanvar(highs[target]) + np.nanvar(highs[~target])) / 2 + gap**2 / 4
    assert separation(highs, target) == pytest.approx(abs(gap) / variance**0.5)


def test_the_index_keeps_to_its_budget_and_says_so(monkeypatch, caplog):
    monkeypatch.setattr(index, "INDEX_BYTES", 8000)
    monkeypatch.setattr(instructions, "BLOCK_BITS", 2**15)
    with caplog.at_level("INFO", "g3p"):
        space = space_of("mi")
    random_trees(space, 500)
    assert "cuts per column instead of 48" in caplog.text
    assert 4000 < space.index.cases.bits.table[instructions.RESERVED :].nbytes < 8000 * 1.2
