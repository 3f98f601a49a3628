import random
from typing import get_args

import numpy as np
import pytest
from g3p.rules.row_tests import OneOf

from g3p.errors import RuleError
from g3p.evaluation.comparison import Comparison
from g3p.rules import row_tests
from g3p.rules.conditions import And, Near, NumericTerm, Or, Quantified, Rule
from g3p.rules.parsing import MAX_CHARACTERS, parse_rule, read_rule
from g3p.rules.values import MAX_NESTING
from tests.rules.awkward import LABELS, LEVELS, Awkward, nested


def test_the_tree_of_a_rule():
    rule = parse_rule("IF SOME row HAS f36 <= -94 AND (f163 > 150 OR f9 > 12.5) THEN musk ELSE non-musk")
    either = Or((Comparison("f163", ">", 150), Comparison("f9", ">", 12.5)))
    assert rule == Rule(Quantified("some", And((Comparison("f36", "<=", -94), either))), "musk", "non-musk")


@pytest.mark.parametrize(
    "text",
    [
        "IF AT LEAST 36 rows HAVE bondtype = 7 OR charge1 > 0.1 THEN 1 ELSE 0",
        "IF SOME row IS NEAR (f36 = -120 ± 14, element = n (else +0.8)) THEN musk ELSE non-musk",
        "IF (EVERY row HAS x BETWEEN 1 AND 2.5) AND (NO row HAS c IN {a, 007}) AND COUNT OF rows >= 3",
        "IF (AT LEAST 12.5% OF rows HAVE x IS MISSING) OR (MEAN OF x > 0.00001 AND SUM OF y < 1e+30)",
        "IF age > 60 AND (AT MOST 2 rows IN THE LAST 30 DAYS)",
        "IF SUM OF spend (IN THE LAST 90 DAYS, WHERE fuel > 0) <= 50 OR LAST OF bilirubin > 2.1",
        "IF CHANGE OF sensor11 (IN THE LAST 20) > 0.35 AND LAST OF level != WARN",
        "IF SOME row HAS level = WARN FOLLOWED WITHIN 5 MINUTES BY (level = ERROR OR x > 1)",
        "IF AT LEAST 5 rows WITHIN 1 HOUR IN THE LAST 2 WEEKS HAVE status = denied",
        'IF SOME row HAS message CONTAINS "redundant"',
        "IF AT LEAST 1 row HAS x = 7.0 THEN yes ELSE no",
        'IF "2nd dose" != "and" THEN "1" ELSE False',
    ],
)
def test_text_prints_as_it_was_typed(text):
    assert str(parse_rule(text)) == text


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        ("some ROW has x<=-1 then a", "IF SOME row HAS x <= -1 THEN a"),
        ("a>1 or b>2 and c>3", "IF a > 1 OR (b > 2 AND c > 3)"),
        ("((a>1 AND (b>2)) AND c>3)", "IF a > 1 AND b > 2 AND c > 3"),
        (
            "SOME row HAS a>1 OR b>1 AND NO row HAS c>1",
            "IF (SOME row HAS a > 1 OR b > 1) AND (NO row HAS c > 1)",
        ),
        (
            "x ≤ −1 AND y ≥ +.5 AND c ≠ 'a b' AND d == “e” AND f <> g",
            'IF x <= -1 AND y >= 0.5 AND c != "a b" AND d = e AND f != g',
        ),
        ("NEAR (x = 1 +- 2, y = 3+/-4, c = a)", "IF NEAR (x = 1 ± 2, y = 3 ± 4, c = a (else +2))"),
        ("mean(x) > 1 and count rows < 4", "IF MEAN OF x > 1 AND COUNT OF rows < 4"),
        ("last(x) (where a>1, in last 1 days) > 1", "IF LAST OF x (IN THE LAST 1 DAY, WHERE a > 1) > 1"),
        ("no rows and age > 1 or some row has a > 1", "IF ((NO row) AND age > 1) OR (SOME row HAS a > 1)"),
        ("count > 1 and mean < 2 and order = 2nd", 'IF "count" > 1 AND "mean" < 2 AND order = "2nd"'),
        ("\ufeff# why\r\nIF x > 1  # because\r\n\tTHEN 007", 'IF x > 1 THEN "007"'),
    ],
)
def test_other_spellings(typed, printed):
    assert str(parse_rule(typed)) == printed


@pytest.mark.parametrize(
    "word",
    ["last", "change", "most", "the", "where", "within", "followed", "by", "days", "contains", "CHANGE"],
)
def test_a_name_need_not_be_quoted_for_being_a_word_of_time_or_text(word):
    texts = [
        "{0} > 1 AND {0} = {0} OR {0} IN {{{0}}} OR {0} IS MISSING THEN {0} ELSE {0}",
        "SOME row HAS {0} BETWEEN 1 AND 2 AND NEAR ({0} = 1 ± 2, {0} = {0})",
        "MEAN {0} > 1 AND SUM OF {0} > 1 AND MEAN({0}) > 1",
        "LAST OF {0} (WHERE {0} > 1) = {0} AND SOME row HAS {0} = {0} FOLLOWED BY {0} CONTAINS {0}",
    ]
    for text in texts:
        assert parse_rule(text.format(word)) == parse_rule(text.format(f'"{word}"'))


def test_random_rules_parse_back():
    for seed in range(200):
        awkward = Awkward(seed, tabular=seed % 3 == 0)
        rule = awkward.rule(awkward.random.choice(LABELS))
        parsed = parse_rule(str(rule))
        assert parsed == rule
        assert type(parsed.then) is type(rule.then)


def test_the_random_rules_have_every_kind_of_test():
    assert {type(Awkward(seed).test()) for seed in range(99)} == set(get_args(row_tests.Test))


def test_any_text_serves_as_a_name_a_level_and_a_label():
    rng = random.Random(0)
    alphabet = "aZ09_-+.eE \"'\\#\n\x00\x7f\x85\xa0²٣ſKİı\u2028\u202e\U000e0001−“"
    drawn = ["".join(rng.choices(alphabet, k=rng.randint(1, 3))) for _ in range(500)]
    for text in ["", "True", "ıf", "İN", "ıs", "iſ", "elſe", *LEVELS, *drawn]:
        condition = Or((Comparison(text, "!=", text), OneOf(text, (text,)), Near((NumericTerm(text, 0, 1),))))
        rule = Rule(Quantified("some", condition), text, text)
        assert parse_rule(str(rule)) == rule
        assert str(rule).isprintable()


def test_any_float_parses_back():
    numbers = np.random.default_rng(0).integers(0, 2**64, 200, dtype=np.uint64).view(float)
    for number in [*numbers[np.isfinite(numbers)], 5e-324, 1e-5, 1e15, 1e16, 1e22]:
        rule = Rule(And((Comparison("x", "<=", number), Comparison("x", "=", number))))
        assert parse_rule(str(rule)) == rule


@pytest.mark.parametrize(
    ("marked", "message"),
    [
        ("^SOEM row HAS a > 1", "Did you mean 'SOME'"),
        ("^ANY row HAS a > 1", "Did you mean 'SOME'"),
        ("SOME row ^HSA a > 1", "Did you mean 'HAS'"),
        ("a > 1 ^ADN b < 2", "Did you mean 'AND'"),
        ("a > 1 ^&& b < 2", "Did you mean 'AND'"),
        ("a > 1 ^orange < 2", "Unexpected 'orange'"),
        ("a =^> 1", "Did you mean '>='"),
        ("a > 1^,5", "decimal point"),
        ("a > ^b", "expected a number"),
        ("a > ^1e999", "too large"),
        ("(a > 1^", "ends too soon"),
        ("^", "expected a condition"),
        ("first ^dose > 1", "double quotes"),
        ('a = ^"b', "never closed"),
        ('a = "C:^\\d"', "backslash"),
        ("a BETWEEN ^2 AND 1", "lower number first"),
        ("NEAR (a = 1 ± ^0)", "above zero"),
        ("NEAR (a = ^b ± 1)", "Expected a number"),
        ("^AT LEAST 2.5 rows HAVE a > 1", "whole number"),
        ("^AT LEAST 101% OF rows HAVE a > 1", "up to 100"),
        ("^SOME row HAS (NO row HAS a > 1)", "another statement"),
        ("^AT MOST 1.5 rows", "whole number"),
        ("^EVERY row IN THE LAST 3", "need a test"),
        ("^SOME row WITHIN 3 HAS a > 1", "number of rows"),
        ("NO row IN THE LAST ^0 DAYS", "above zero"),
        ("NO row IN THE LAST 3 ^MONTHS", "give the DAYS"),
        ("^EVERY row HAS a > 1 FOLLOWED BY b > 1", "nothing follows"),
        ("^SOME row HAS c > 1 AND (a > 1 FOLLOWED BY b > 1)", "straight after"),
        ("^SOME row HAS a > 1 FOLLOWED BY SOME row HAS b > 1", "tests of one row"),
        ("^SUM OF x (WHERE NO row HAS a > 1) > 1", "tests of one row"),
    ],
)
def test_a_typo_gets_a_caret(marked, message):
    with pytest.raises(RuleError, match=message) as caught:
        parse_rule(marked.replace("^", ""))
    *_, line, caret = str(caught.value).split("\n")
    assert line == "  " + marked.replace("^", "")
    assert caret.index("^") - 2 == marked.index("^")


def test_damaged_text_raises_only_rule_errors():
    rng, refused = random.Random(0), 0
    for seed in range(150):
        text = str(Awkward(seed).rule(("a", "b")))
        start = rng.randrange(len(text))
        try:
            parse_rule(
                text[:start]
                + rng.choice(["", "(", ")", '"', " AND ", "-"])
                + text[start + rng.randint(0, 9) :]
            )
        except RuleError:
            refused += 1
    assert refused > 75


def test_nesting_has_a_limit():
    deepest = parse_rule(nested(MAX_NESTING))
    assert parse_rule(str(deepest)) == deepest
    for text in [nested(MAX_NESTING + 1), nested(5000), "(" * 100_000]:
        with pytest.raises(RuleError, match="nested more than 64"):
            parse_rule(text)


def test_length_has_a_limit_but_long_chains_are_flat():
    assert parse_rule(" OR ".join(["x > 1"] * 1500)).size == 1500
    with pytest.raises(RuleError, match="longer than"):
        parse_rule("x" * (MAX_CHARACTERS + 1))


def test_a_rule_in_a_file(tmp_path):
    file = tmp_path / "rule.txt"
    file.write_text("größe > 1\r\n", encoding="utf-8-sig")
    assert read_rule(file) == Rule(Comparison("größe", ">", 1))
    file.write_text("größe > 1", encoding="cp1252")
    with pytest.raises(RuleError, match="not UTF-8"):
        read_rule(file)
    file.write_text("IF a > 1\nIF b > 1")
    with pytest.raises(RuleError, match="must hold one rule"):
        read_rule(file)
