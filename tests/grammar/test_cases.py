"""The grammar's words for time, text and features, and its values."""

import re
from random import Random

import numpy as np
import pandas as pd
import pytest

import g3p
from g3p.errors import GrammarError
from g3p.learners.samples import sample_rules
from g3p.rules.functions import AGGREGATORS, FUNCTIONS
from g3p.rules.predicates import Compare, In
from g3p.rules.printing import condition_text
from g3p.rules.values import Aggregate, Call, Field
from g3p.rules.windows import Span
from g3p.search.variation import Grower
from tests.cases import cases, until
from tests.generated import grammar_of, space_of, table

WORDS = 'start: TEXT "CONTAINS" WORD'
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
        (
            '"MAX OF" NUMERIC "(" "IN THE LAST" SPAN ")" ">" NUMBER',
            rf"MAX OF spend \(IN THE LAST {SPAN}\) > {N}",
        ),
        ('"SOME row HAS" "spend" "*" "2" ">" NUMBER', rf"SOME row HAS spend \* 2 > {N}"),
        (
            '"TIME SINCE" "LAST ROW" "WHERE" "spend" ">" "0" ">" NUMBER',
            rf"DAYS SINCE LAST row \(WHERE spend > 0\) > {N}",
        ),
        ('"HOURS SINCE FIRST row" ">" NUMBER', f"HOURS SINCE FIRST row > {N}"),
        ('"COUNT OF DISTINCT" NOMINAL ">=" NUMBER', r"COUNT OF DISTINCT level >= \d"),
        ('"SHARE" "WHERE" NOMINAL "=" LEVEL ">" "25" "%"', r"SHARE OF rows \(WHERE level = \w+\) > 25%"),
        (
            '"MEAN" "spend" "IN THE LAST" NUMBER "ROWS" "<=" NUMBER',
            rf"MEAN OF spend \(IN THE LAST \d ROWS\) <= {N}",
        ),
        ('"NO" "IN THE LAST" "3" "ROWS" "spend" ">" "1"', "NO row IN THE LAST 3 ROWS HAS spend > 1"),
        ('NUMERIC "/" "MEAN" "spend" ">" NUMBER', f"age / MEAN OF spend > {N}"),
        (
            '"SUM" "spend" "/" "COUNT" "BETWEEN" NUMBER "AND" NUMBER',
            f"SUM OF spend / COUNT OF rows BETWEEN {N} AND {N}",
        ),
        ('"MEAN" "(" "spend" "+" "1" ")" "IS MISSING"', r"MEAN OF \(spend \+ 1\) IS MISSING"),
        ('"FIRST" NOMINAL "IN" LEVELS', r"FIRST OF level IN \{\w+, \w+\}"),
        ('"HOUR OF" DATE ">=" NUMBER', r"SOME row HAS HOUR OF time >= \d+"),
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
        assert space.language.derive(each).condition() == each
    assert len(sample_rules(grammar_of(f"start: {words}"), None, 2, 0)) == 2


def words_of(record):
    said = record.words.format(unit="TIME")
    if record in AGGREGATORS.values():
        words = f'"{said}" ' + ('"ROWS"' if record.takes in ("rows", "times") else '"spend"')
        return f'"TIME SINCE" {words}' if record.gives == "date" else words
    arguments = ['"LAST ROW"' if wanted == "date" else '"MEAN" "spend"' for wanted in record.takes]
    return f'{arguments[0]} "{said}" "age"' if arguments[1:] else f'"{said}" {arguments[0]}'


@pytest.mark.parametrize(
    "record", [*FUNCTIONS.values(), *AGGREGATORS.values()], ids=[*FUNCTIONS, *AGGREGATORS]
)
def test_a_grammar_can_name_every_record_and_the_kernel_runs_it(record):
    space = space_of(f'start: {words_of(record)} ">" NUMBER', bags := cases())
    found = samples(space, 5)
    assert all(
        record in [each.record for each in rule.descendants() if isinstance(each, Call | Aggregate)]
        for rule in found
    )
    assert np.array_equal(
        space.scorer.verdicts(space.scorer.compile(found)), [each.holds(bags) for each in found]
    )


def test_ratios_are_proposed_lazily():
    columns = {f"x{number}": np.random.default_rng(number).random(60) for number in range(40)}
    bags, _ = g3p.read(pd.DataFrame(columns | {"bag": np.arange(60) // 2, "label": np.arange(60) // 2 % 2}))
    space = space_of('start: "SUM" NUMERIC "/" "SUM" NUMERIC ">" NUMBER', bags)
    sampler, rng = space.language.makers[0].sampler, Random(0)
    drawn = {sampler.draw(rng) for _ in range(2000)}
    assert len({each.value for each in drawn}) <= space.settings.values
    assert len({name for each in drawn for name in sampler.nudge(each, rng).columns}) == 40


@pytest.mark.parametrize(
    "name", ["MAX", "TIME", "LAST", "OWN", "ROWS", "WITHIN", "WHERE", "CONTAINS", "CHANGE"]
)
def test_a_column_may_be_called_by_a_keyword(name):
    bags, _ = g3p.read(pd.DataFrame({"bag": [1, 1, 2, 2], name: [1, 2, 3, 4.5], "label": [0, 0, 1, 1]}))
    (found,) = samples(space_of(f'start: "AT LEAST" "2" "{name}" ">" "1" "AND" "{name}" "<" "4"', bags), 1)
    assert (found.columns, found.size) == ((name,), 2)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ('"OWN" "spend" ">" NUMBER', "'spend' is a column of the rows"),
        ('"NO" "ROWS" "IN THE LAST" "30"', "needs a unit"),
        ('"message" ">" NUMBER', "'message' is a text column"),
        ('"SOME" "spend" "/" "age" ">" NUMBER', "several cases share each row"),
        ('"FORTNIGHTS SINCE LAST ROW" ">" NUMBER', "not FORTNIGHTS"),
        ('"time" ">" NUMBER', "'time' is a time column"),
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


def test_rich_tests_features_plainly_and_what_it_grows_is_sound():
    space = space_of("rich", cases())
    for each in samples(space, 300):
        assert space.language.derive(each).condition() == each
        assert not any(node.fault() for node in each.walk())
        assert not any(isinstance(node, Aggregate) and "age" in node.columns for node in each.descendants())
        assert not any("age" in node.columns for node in each.walk() if hasattr(node, "kind"))


def test_an_alert_stays_true_as_its_bag_grows():
    bags = cases(as_of=False)
    stages = [until(bags, np.minimum(bags.sizes, size)) for size in range(0, 13, 3)]
    for each in samples(space_of("alert", bags), 100):
        assert (np.diff([each.holds(stage).astype(int) for stage in stages], axis=0) >= 0).all()


def test_lengths_are_round_and_suit_the_data():
    dated, plain = (space_of("mi", cases(dated=dated)).candidates for dated in (True, False))
    assert dated.spans("window", "rows") == [
        Span(12, "hours"),
        *(Span(n, "days") for n in (1, 3, 7, 14)),
    ]
    assert [span.length for span in plain.spans("within", "rows")][:7] == [1, 2, 3, 4, 5, 7, 10]


@pytest.mark.parametrize("function", ["mean", "sum", "last", "distinct"])
@pytest.mark.parametrize(
    "where", [None, Compare(Field("level"), "=", "WARN"), Compare(Call("hour", (Field("time"),)), ">", 6)]
)
@pytest.mark.parametrize("window", [None, Span(3, "days")])
def test_aggregates_that_share_their_work_equal_the_plain_ones(function, where, window):
    bags, value = cases()[::-1], Aggregate(function, Field("spend"), where, window)
    np.testing.assert_array_equal(space_of("mi", bags).candidates.evaluate(value), value.evaluate(bags))


def test_a_learnt_set_holds_at_most_four_categories():
    bags, _ = table(code=list("abcdefghij") * 6, label=[0, 1] * 30)
    sets = samples(space_of('start: NOMINAL "IN" LEVELS', bags), 200)
    assert {len(each.categories) for each in sets if isinstance(each, In)} == {2, 3, 4}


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
    words = space_of(WORDS, logs(messages, target)).candidates.words("message")
    assert {word for word, score in words.items() if score > 1} == {"disk not", "status 200"}
    assert not any(re.search(r"abcd|req|took \d|^\d", word) for word in words)


def test_words_come_from_the_training_rows_alone():
    bags = logs(["secret leak", "more secret"] * 10 + ["alpha one", "beta two"] * 10, np.arange(20) % 2)
    assert set(space_of(WORDS, bags[10:]).candidates.words("message")) == {"alpha", "beta"}


def test_a_date_in_rows_that_cases_share_is_passed_over():
    days = pd.to_datetime("2024-01-01") + pd.to_timedelta(np.arange(40), "D")
    rows = pd.DataFrame({"id": np.arange(40) % 4, "time": days, "due": days[::-1], "x": np.arange(40) % 7})
    asked = pd.DataFrame({"id": [0, 1, 2, 3] * 2, "as_of": days[[20, 39]].repeat(4), "label": [0, 1] * 4})
    bags, _ = g3p.read(rows, bag="id", bag_table=asked, time="time", as_of="as_of")
    assert bags.shared and space_of("rich", bags).candidates.n_conditions == 12
    with pytest.raises(GrammarError, match="several cases share each row"):
        space_of('start: "SOME" "WEEKDAY OF" "due" ">" NUMBER', bags)


def test_a_fold_takes_its_aggregates_from_an_open_search_of_all_the_cases(monkeypatch):
    bags = cases()
    fold, whole = bags[np.arange(len(bags))[::-2]], space_of("rich", bags).candidates
    values = [Aggregate(name, Field("spend"), window=Span(7, "days")) for name in ("sum", "max", "last")]
    expected = [(whole.evaluate(each), each.evaluate(fold))[1] for each in values]
    shared, unrelated = (space_of(WORDS, each).candidates for each in (fold, cases()[::2]))
    monkeypatch.setattr(Aggregate, "reduce", None)
    np.testing.assert_array_equal(list(map(shared.evaluate, values)), expected)
    with pytest.raises(TypeError):
        unrelated.evaluate(values[0])
