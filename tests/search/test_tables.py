"""Rules and the search over several tables."""

import logging
from random import Random

import numpy as np
import pytest

import g3p
from g3p.errors import RuleError
from g3p.rules.binding import bind_rule
from g3p.rules.printing import condition_text, rule_lines
from g3p.rules.values import Aggregate, tables_in
from g3p.search import instructions, scoring
from g3p.search.local_search import LocalSearch
from g3p.search.scoring import Programs
from g3p.search.starts import starting_rules
from g3p.search.variation import Grower
from tests.cases import database
from tests.generated import space_of

BAGS = database()


def bound(text):
    return bind_rule(g3p.parse_rule(text), BAGS.columns).condition


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        ("SOME trips HAS spend > 5 AND level = WARN", None),
        ("SOME cards HAS plan = gold AND cases.plan = basic", None),
        ("COUNT OF sky.weather (IN THE LAST 3 DAYS, WHERE wind > 9) > 2", None),
        ("age / MEAN OF trips.spend > 0.3", None),
        ("SOME trip HAS spend / age > 2", "SOME trips HAS spend / cases.age > 2"),
        ("SOME trips HAS trips.spend > 2", "SOME trips HAS spend > 2"),
        ("SOME row HAS wind > 2", "SOME sky.weather HAS wind > 2"),
        ("NO weather HAS wind > 2", "NO sky.weather HAS wind > 2"),
        ("DAYS SINCE LAST trip > 14", "DAYS SINCE LAST trips > 14"),
        ("MAX OF wind > 3", "MAX OF sky.weather.wind > 3"),
        ("SUM OF trips.spend (WHERE spend > 9) > 3", "SUM OF trips.spend (WHERE trips.spend > 9) > 3"),
    ],
)
def test_a_name_may_be_cut_short_while_it_is_unique(typed, printed):
    assert condition_text(bound(typed)) == (printed or typed)
    assert bound(printed or typed) == bound(typed)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("MAX OF spend > 1", "could be any of trips.spend, cards.spend"),
        ("MAX OF cards.spend (WHERE plan = gold) > 1", "feature of the case. Did you mean 'cards.plan'"),
        ("SOME cards IN THE LAST 3 DAYS", "'cards' has no time"),
        ("DAYS SINCE LAST cards > 1", "'cards' has no time"),
        ("SOME trips HAS wind > 1", "not in the table 'trips'"),
        ("SOME trips HAS spnd > 1", r"Did you mean 'trips.spend'.*\n  SOME trips HAS spnd > 1\n {17}\^"),
        ("MEAN OF trips.shop > 1", "holds categories"),
    ],
)
def test_a_name_that_is_wrong_or_unclear(text, message):
    with pytest.raises(RuleError, match=message):
        bound(text)


@pytest.mark.parametrize("grammar", ["mi", "rich"])
def test_the_kernel_equals_plain_evaluation_and_text_parses_back(grammar, monkeypatch):
    monkeypatch.setattr(instructions, "BLOCK_BITS", 70)
    monkeypatch.setattr(scoring, "_VERDICTS_AT_ONCE", 5000)
    bags = BAGS[::-1][3:]
    space = space_of(grammar, bags)
    trees = Grower(space.language, Random(0), 12, 8).ramped_half_and_half(200)
    trees += starting_rules(space)
    conditions = [tree.condition() for tree in trees]
    fired = np.array([each.holds(bags) for each in conditions])
    assert {table for each in conditions for table in tables_in(each, bags)} == set(bags.tables)
    assert np.array_equal(space.scorer.verdicts(Programs.of_trees(trees)), fired)
    assert [each.tp + each.fp for each in space.scorer.counts(conditions)] == fired.sum(axis=1).tolist()
    for condition in conditions:
        assert space.language.derive(condition).condition().holds(bags).sum() == condition.holds(bags).sum()
        assert bound("\n".join(rule_lines(g3p.Rule(condition)))) == condition
        nodes = [node for node in condition.descendants() if hasattr(node, "value")]
        on_shop = [node for node in nodes if getattr(node.value, "name", "") == "trips.shop"]
        assert all(isinstance(node, Aggregate) and node.function == "distinct" for node in on_shop)


def test_thresholds_are_tuned_in_whichever_table_they_stand():
    planted = bound("(SOME cards HAS spend > 4) AND (SOME trips HAS spend > 80)")
    space = space_of("rich", BAGS, target=planted.holds(BAGS))
    rough = bound("(SOME cards HAS spend > 2) AND (SOME trips HAS spend > 60)")
    tuned = LocalSearch(space).tuned(
        rough, lambda programs: space.scorer.accuracy(space.scorer.points(programs))
    )
    assert np.array_equal(tuned.holds(BAGS), planted.holds(BAGS))


@pytest.mark.parametrize(("asked", "taken"), [(None, "trips"), ("cards", "cards")])
def test_concepts_take_one_table_and_say_which(asked, taken, caplog):
    y = bound("SOME cards HAS spend > 6").holds(BAGS)
    with caplog.at_level(logging.INFO):
        learner = g3p.ConceptClassifier(table=asked, random_state=0).fit(BAGS, y)
    assert caplog.text.count(f"take one table, which is '{taken}'") == 1
    assert learner.rule_.condition.table == taken
    assert (learner.score(BAGS, y) > 0.9) == (taken == "cards")
    assert all(not rows or rows.startswith(taken) for rows in learner.explain(BAGS)["rows"])
