"""The grammar's words for time, text and a bag's own columns."""

import re
from random import Random

import numpy as np
import pandas as pd
import pytest
from g3p.rules.row_tests import OneOf

import g3p
from g3p.errors import GrammarError
from g3p.evaluation.comparison import Comparison
from g3p.grammar.subjects import Subject, Summariser
from g3p.grammar.vocabulary import vocabulary
from g3p.learners.sampling import sample_rules
from g3p.rules.printing import condition_text
from g3p.rules.windows import Span
from g3p.search.growth import Grower
from tests.cases import cases
from tests.generated import grammar_of, space_of, table

N, SPAN = r"-?[\d.e-]+", r"\d+ (HOUR|DAY)S?"


def samples(space, count=60):
    return [tree.condition() for tree in Grower(space.language, Random(0), 15, 8).ramped_half_and_half(count)]


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ('"OWN" NUMERIC ">" NUMBER "AND" "AT MOST" "2" "ROWS"', rf"age > {N} AND \(AT MOST 2 rows\)"),
        ('"NO" "ROWS" "IN THE LAST" "30 days"', "NO row IN THE LAST 30 DAYS"),
        ('"EVERY" "IN THE LAST" SPAN NUMERIC ">" "1"', rf"EVERY row IN THE LAST {SPAN} HAS (spend|age) > 1"),
        (
            '"AT LEAST" "3" "WITHIN" SPAN "level" "=" "WARN"',
            f"AT LEAST 3 rows WITHIN {SPAN} HAVE level = WARN",
        ),
        ('"COUNT" "WHERE" NOMINAL "=" LEVEL ">" NUMBER', rf"COUNT OF rows \(WHERE \w+ = \w+\) > {N}"),
        (
            '"SUM" "spend" "IN THE LAST" SPAN "WHERE" "spend" ">" "5" "AND" "level" "=" LEVEL "<=" NUMBER',
            rf"SUM OF spend \(IN THE LAST {SPAN}, WHERE spend > 5 AND level = \w+\) <= {N}",
        ),
        ('"LAST" "level" "!=" LEVEL', r"LAST OF level != \w+"),
        ('"CHANGE" "spend" ["IN THE LAST" SPAN] ">" "0"', rf"CHANGE OF spend( \(IN THE LAST {SPAN}\))? > 0"),
        ('TEXT "CONTAINS" WORD', r'SOME row HAS message CONTAINS "[a-z ]+"'),
        (
            '"SOME" TEXT "CONTAINS" "k" "FOLLOWED WITHIN" "1 DAY" "BY" "spend" ">" "1" '
            '"FOLLOWED BY" "level" "=" "WARN"',
            'SOME row HAS message CONTAINS "k" FOLLOWED WITHIN 1 DAY BY spend > 1 FOLLOWED BY level = WARN',
        ),
    ],
)
def test_a_grammar_can_name_each_form(words, text):
    space = space_of(f"start: {words}", cases())
    for each in samples(space, 20):
        assert re.fullmatch(text, condition_text(each))
        assert space.deriver.derive(each).condition() == each
    assert len(sample_rules(grammar_of(f"start: {words}"), None, 2, 0)) == 2


@pytest.mark.parametrize("name", ["LAST", "OWN", "ROWS", "WITHIN", "WHERE", "CONTAINS", "CHANGE"])
def test_a_column_may_be_called_by_a_keyword(name):
    bags, _ = g3p.read(pd.DataFrame({"bag": [1, 1, 2, 2], name: [1, 2, 3, 4.5], "label": [0, 0, 1, 1]}))
    (found,) = samples(space_of(f'start: "AT LEAST" "2" "{name}" ">" "1" "AND" "{name}" "<" "4"', bags), 1)
    assert (found.columns, found.size) == ((name,), 2)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ('"OWN" "spend" ">" NUMBER', "'spend' is a column of the rows"),
        ('"NO" "ROWS" "IN THE LAST" "30"', "needs a unit"),
        ('"message" "=" LEVEL', "'message' is text"),
        ('"time" ">" NUMBER', "'time' is the time"),
    ],
)
def test_a_form_that_cannot_fit_says_why(words, cause):
    with pytest.raises(GrammarError, match=cause):
        space_of(f"start: {words}", cases())


def test_what_speaks_of_time_drops_out_without_one():
    assert not any(
        re.search("LAST|CHANGE|FOLLOWED|WITHIN", str(g3p.Rule(each)))
        for each in samples(space_of("rich"), 300)
    )
    with pytest.raises(GrammarError, match="no time column"):
        space_of('start: "LAST" NUMERIC ">" NUMBER')


def test_rich_tests_own_columns_plainly_and_what_it_grows_is_sound():
    space = space_of("rich", cases())
    for each in samples(space, 300):
        assert space.deriver.derive(each).condition() == each
        assert not any(node.fault() for node in each.walk())
        assert not any(
            node.speaks_of_bags and not node.parts and "age" in node.columns for node in each.walk()
        )
        assert not any("age" in node.columns for node in each.walk() if hasattr(node, "kind"))


def test_an_alert_stays_true_as_its_bag_grows():
    bags = cases(as_of=False)
    stages = [bags.until(np.minimum(bags.sizes, size)) for size in range(0, 13, 3)]
    for each in samples(space_of("alert", bags), 100):
        assert (np.diff([each.holds(stage).astype(int) for stage in stages], axis=0) >= 0).all()


def test_lengths_are_round_and_suit_the_data():
    dated, plain = (space_of("mi", cases(dated=dated)).values for dated in (True, False))
    assert dated.spans("window") == [
        Span(12, "hours"),
        *(Span(n, "days") for n in (1, 3, 7, 14)),
    ]
    assert [span.length for span in plain.spans("within")][:7] == [1, 2, 3, 4, 5, 7, 10]


@pytest.mark.parametrize("statistic", ["mean", "sum", "last", "change"])
@pytest.mark.parametrize("where", [None, Comparison("level", "=", "WARN")])
@pytest.mark.parametrize("window", [None, Span(3, "days")])
def test_quick_summaries_equal_the_plain_ones(statistic, where, window):
    bags, subject = cases()[::-1], Subject("spend", statistic, where, window)
    np.testing.assert_array_equal(Summariser(bags).measure(subject), subject.compared(">", 0).measure(bags))


def test_a_learnt_set_holds_at_most_four_levels():
    bags, _ = table(code=list("abcdefghij") * 6, label=[0, 1] * 30)
    sets = samples(space_of('start: NOMINAL "IN" LEVELS', bags), 200)
    assert {len(each.categories) for each in sets if isinstance(each, OneOf)} == {2, 3, 4}


def logs(messages, label):
    rows = {"bag": np.arange(len(messages)) // 2, "message": messages, "label": np.repeat(label, 2)}
    return g3p.read(pd.DataFrame(rows), bag="bag", text=["message"])[0]


def test_words_are_those_that_a_person_would_pick():
    random, messages = np.random.default_rng(0), []
    for bag in range(200):
        ids = f"req-{random.integers(2**32):x}-abcd-7 from 10.0.{bag}.1 took {random.integers(9999)} ms"
        said = ["Disk not full", "disk full, not idle"][bag % 2]
        messages += [f"{said} {ids}", f"Replied with status {[200, 503][bag % 2]}"]
    target = np.arange(200) % 2 == 0
    words = vocabulary(logs(messages, target), "message", target)
    assert {word for word, score in words.items() if score > 1} == {"disk not", "status 200"}
    assert not any(re.search(r"abcd|req|took \d|^\d", word) for word in words)


def test_words_come_from_the_training_rows_alone():
    bags = logs(["secret leak", "more secret"] * 10 + ["alpha one", "beta two"] * 10, np.arange(20) % 2)
    assert set(vocabulary(bags[10:], "message", np.arange(10) % 2 == 0)) == {"alpha", "beta"}
