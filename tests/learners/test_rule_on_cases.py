import numpy as np
import pytest

import g3p
from g3p.rules.editing import alternatives, without_part
from reports import planted
from tests.cases import cases
from tests.generated import quick


def read(tables):
    rows, table = tables
    return g3p.read(rows, bag="id", bag_table=table, time="time")


def labelled(text, seed=0):
    bags = cases(seed, ids=200)
    return bags, g3p.parse_rule(text).condition.holds(bags).astype(int)


@pytest.mark.parametrize("grammar", ["rich", "alert"])
@pytest.mark.parametrize(
    ("make", "options", "word"),
    [
        (planted.order, {}, "FOLLOWED"),
        (planted.order, {"timed": True}, "WITHIN"),
        (planted.bursts, {}, "WITHIN"),
    ],
)
def test_order_and_bursts_are_found_where_both_classes_have_the_same_events(grammar, make, options, word):
    model = quick(grammar, generations=10).fit(*read(make(200, **options)))
    assert word in str(model.rule_)
    assert model.score(*read(make(500, 1, **options))) >= 0.98


@pytest.mark.parametrize(
    "text",
    [
        "age > 50 AND (AT MOST 1 row IN THE LAST 7 DAYS)",
        "SUM OF spend (WHERE level = WARN) > 80",
        "LAST OF spend > 60",
        'SOME row IN THE LAST 3 DAYS HAS message CONTAINS "redundant"',
    ],
)
def test_rich_recovers_each_form(text):
    model = quick("rich", population=500, generations=40).fit(*labelled(text))
    assert model.score(*labelled(text, 1)) > 0.97


@pytest.mark.parametrize(
    "text",
    [
        "age > 60 AND (AT MOST 2 rows IN THE LAST 9 DAYS)",
        "age > 61",
        "DAYS SINCE LAST row (WHERE spend > 33.3) >= 2.5",
        "age / MEAN OF spend < 1.25",
        "SUM OF spend (IN THE LAST 9 DAYS, WHERE spend > 33.3) <= 50",
        'SOME row HAS message CONTAINS "k fu" FOLLOWED WITHIN 50 HOURS BY level = ERROR',
        "AT LEAST 2 rows WITHIN 31 HOURS HAVE level = WARN",
    ],
)
def test_a_seed_of_each_form_is_kept_as_written(text):
    model = quick("rich", population=2, generations=1, seed_rules=[text]).fit(*labelled(text))
    assert str(model.rule_) == f"IF {text} THEN 1 ELSE 0"


def test_the_papers_grammar_tests_own_columns_plainly_and_says_what_it_leaves_unused(caplog):
    with caplog.at_level("INFO", "g3p"):
        model = quick().fit(*labelled("plan = gold AND (SOME row HAS level = WARN)"))
        quick("rich", generations=0).fit(*labelled("age > 50"))
    assert "plan" in model.rule_.condition.operands[0].columns
    assert not model.rule_.condition.operands[0].aggregated
    (notice,) = [message for message in caplog.messages if "unused" in message]
    assert "mi leaves the time in 'time' and the text in 'message' unused. --grammar rich" in notice


def caught_alone(condition, bags):
    rests = (without_part(condition, path) for path in alternatives(condition))
    return tuple(int((condition.holds(bags) & ~rest.holds(bags)).sum()) for rest in rests)


def test_each_alternative_has_the_bags_that_it_alone_catches():
    bags = cases()
    kept = quick("rich").fit(bags, np.arange(len(bags)) % 2).model_.candidates
    assert any(each.alone for each in kept)
    assert [each.alone for each in kept] == [caught_alone(each.rule.condition, bags) for each in kept]


@pytest.mark.parametrize(
    ("seed", "truth"),
    [
        ("{warned} OR {erred}", "{warned} OR ({erred} AND (SOME row HAS level = INFO))"),
        ("{erred}", "{erred} AND {warned}"),
        ("{erred}", "{erred} OR {warned}"),
    ],
)
def test_a_pruned_search_adds_the_clause_that_evolution_missed(seed, truth, monkeypatch):
    monkeypatch.setattr("g3p.learners.restarts.starting_rules", lambda _: [])
    clauses = {"warned": '(SOME row HAS message CONTAINS "full")', "erred": "(SOME row HAS level = ERROR)"}
    data = labelled(truth.format(**clauses))
    idle = {"population": 2, "generations": 0, "seed_rules": [seed.format(**clauses)]}
    assert quick("rich", **idle).fit(*data).score(*data) == 1
    assert quick("rich", **idle, prune=False).fit(*data).score(*data) < 1
    assert quick("rich", **idle, max_size=seed.count("{")).fit(*data).rule_.size <= seed.count("{")
