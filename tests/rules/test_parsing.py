import random
import re
from typing import get_args

import numpy as np
import pytest

from g3p.errors import RuleError
from g3p.rules.conditions import And, Leaf, Or, Quantified, Rule
from g3p.rules.parsing import MAX_CHARACTERS, keywords, parse_rule, read_rule
from g3p.rules.predicates import Between, Compare, Contains, In, IsMissing, Near, NumericTerm
from g3p.rules.values import MAX_NESTING, Aggregate, Call, Constant, Field
from tests.cases import cases
from tests.rules.awkward import LABELS, LEVELS, Awkward, nested
from tests.rules.dated import SETTINGS, DatedRules, with_dates


def test_the_tree_of_a_rule():
    rule = parse_rule("IF SOME row HAS f36 <= -94 AND (f163 > 150 OR f9 > 12.5) THEN musk ELSE non-musk")
    either = Or((Compare(Field("f163"), ">", 150), Compare(Field("f9"), ">", 12.5)))
    assert rule == Rule(
        Quantified("some", And((Compare(Field("f36"), "<=", -94), either))), "musk", "non-musk"
    )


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
        ("mean x > 1 or max(x)/min(x) > 50%", "IF MEAN OF x > 1 OR MAX OF x / MIN OF x > 0.5"),
        ("a×(b−c)÷2 > 1 and (a*b)+c < 1", "IF a * (b - c) / 2 > 1 AND a * b + c < 1"),
        ("count of distinct store > 1", "IF COUNT OF DISTINCT store > 1"),
        ("share of rows (where a > 1) > .07", "IF SHARE OF rows (WHERE a > 1) > 7%"),
        ("007 > 1 and mean of 1.50 > 1 and 2 * x > 1", 'IF "007" > 1 AND MEAN OF "1.50" > 1 AND 2 * x > 1'),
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
    "text",
    [
        "COUNT OF trips (IN THE LAST 90 DAYS) <= 2",
        "MAX OF bilirubin > 3",
        "MIN OF balance < 0",
        "DAYS SINCE LAST row (WHERE fuel > 0) > 30",
        "DAYS SINCE FIRST row > 30",
        "YEARS SINCE born > 30",
        "COUNT OF DISTINCT store >= 3",
        "SHARE OF trips (WHERE coupon > 0) > 25%",
        "MEAN OF position (IN THE LAST 10 ROWS) <= 5",
        "SOME row HAS spend / items > 20",
        "payments / MEAN OF trans.balance > 0.3",
        "SUM OF hits / SUM OF at_bats > 0.3",
        "SOME purchases HAS product.department = FUEL",
        "SOME row HAS HOUR OF time >= 22",
        "STD OF x > 1 AND FIRST OF status = open AND MEAN DAYS BETWEEN rows < 7",
        "TIME SINCE LAST row > 3 AND CYCLES SINCE FIRST row > 3 AND (SOME row IN THE LAST 1 CYCLE)",
        "a - (b - c) > 1 AND a - b - c > 1 AND ABS OF (a - b) / -2 > 1",
    ],
)
def test_values_print_as_they_were_typed(text):
    assert str(parse_rule(text)) == f"IF {text}"


def test_arithmetic_binds_as_usual():
    quotient = Call("divide", (Aggregate("sum", Field("b")), Constant(2)))
    expected = Call("subtract", (Call("subtract", (Field("a"), quotient)), Field("c")))
    assert parse_rule("a - SUM OF b / 2 - c > 1").condition.value == expected


@pytest.mark.parametrize("setting", SETTINGS[::2])
def test_random_values_parse_back(setting):
    rules = DatedRules(0, bags=with_dates(cases(ids=5, **setting)))
    for grain in ["row", "feature", "case", "case"] * 40:
        rule = Rule(IsMissing(rules.value("any", grain, depth=4)))
        assert parse_rule(str(rule)) == rule


# These have always needed quotes. No other word of the language may come to need them.
RESERVED = re.compile("if|then|else|and|or|some|every|at|least|of|has|have|is|are|near|in|between|missing")
WORDS = [word for word in sorted(map(str.lower, keywords())) if not RESERVED.fullmatch(word)]
WORDS += ["CHANGE", "Max", "of.x", "in.x", "last_x"]


@pytest.mark.parametrize("word", WORDS)
def test_a_name_need_not_be_quoted_for_being_a_word_of_the_language(word):
    texts = [
        "{0} > 1 AND {0} = {0} OR {0} IN {{{0}}} OR {0} IN{{a}} OR {0} IS MISSING THEN {0} ELSE {0}",
        'SOME row HAS {0} BETWEEN 1 AND 2 AND NEAR ({0} = 1 ± 2, {0} = {0}) AND {0} CONTAINS"a"',
        "MEAN {0} > 1 AND SUM OF {0} > 1 AND MEAN({0}) > 1 AND SUM {0} (IN THE LAST 2) > 1",
        "LAST OF {0} (WHERE {0} > 1) = {0} AND SOME row HAS {0} = {0} FOLLOWED BY {0} CONTAINS {0}",
        "MAX OF {0} BETWEEN 1 AND 2 AND COUNT OF DISTINCT {0} / {0} - DAYS SINCE {0} IS MISSING",
        "MEAN OF {0} CONTAINS a AND COUNT OF {0} (WHERE {0} * {0} > 1) > 1 AND DAYS SINCE LAST {0} > 1",
        "DAYS SINCE {0} BETWEEN 1 AND 2 AND MEAN OF {0} (WHERE ({0} > 1)) > 1",
    ]
    for text in texts[: 4 if word == "contains" else None]:  # SINCE contains x could be read in two ways
        assert parse_rule(text.format(word)) == parse_rule(text.format(f'"{word}"'))


def test_the_printer_quotes_any_name_that_would_be_misread():
    names = [*WORDS, *RESERVED.pattern.split("|")]
    for first, second in zip(names, reversed(names), strict=True):
        values = [Call("since", (Field(first),), "days"), Call("add", (Field(first), Field(second)))]
        values += [
            Aggregate("distinct", Field(first)),
            Aggregate("last_time", table=first.replace("row", "r")),
        ]
        for value in values:
            rule = Rule(
                Or((Between(value, 1, 2), Contains(value, second), In(value, (second,)), IsMissing(value)))
            )
            assert parse_rule(str(rule)) == rule


def test_long_sums_have_a_limit_too():
    for text in [" + ".join("x" * 5000), "ABS OF " * 5000 + "x"]:
        with pytest.raises(RuleError, match="nested more than 64"):
            parse_rule(f"{text} > 1")


def test_random_rules_parse_back():
    for seed in range(200):
        awkward = Awkward(seed, tabular=seed % 3 == 0)
        rule = awkward.rule(awkward.random.choice(LABELS))
        parsed = parse_rule(str(rule))
        assert parsed == rule
        assert type(parsed.then) is type(rule.then)


def test_the_random_rules_have_every_kind_of_condition():
    assert {type(Awkward(seed).test()) for seed in range(99)} == set(get_args(Leaf))


def test_any_text_serves_as_a_name_a_category_and_a_label():
    rng = random.Random(0)
    alphabet = "aZ09_-+.eE \"'\\#\n\x00\x7f\x85\xa0²٣ſKİı\u2028\u202e\U000e0001−“"
    drawn = ["".join(rng.choices(alphabet, k=rng.randint(1, 3))) for _ in range(500)]
    for text in ["", "True", "ıf", "İN", "ıs", "iſ", "elſe", *LEVELS, *drawn]:
        condition = Or(
            (Compare(Field(text), "!=", text), In(Field(text), (text,)), Near((NumericTerm(text, 0, 1),)))
        )
        rule = Rule(Quantified("some", condition), text, text)
        assert parse_rule(str(rule)) == rule
        assert str(rule).isprintable()


def test_any_float_parses_back():
    numbers = np.random.default_rng(0).integers(0, 2**64, 200, dtype=np.uint64).view(float)
    for number in [*numbers[np.isfinite(numbers)], 5e-324, 1e-5, 1e15, 1e16, 1e22]:
        rule = Rule(And((Compare(Field("x"), "<=", number), Compare(Field("x"), "=", number))))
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
        ("next ^dose > 1", "double quotes"),
        ('a = ^"b', "never closed"),
        ('a = "C:^\\d"', "backslash"),
        ("a BETWEEN ^2 AND 1", "lower number first"),
        ("NEAR (a = 1 ± ^0)", "above zero"),
        ("NEAR (a = ^b ± 1)", "Expected a number"),
        ("^AT LEAST 2.5 rows HAVE a > 1", "whole number"),
        ("^AT LEAST 101% OF rows HAVE a > 1", "up to 100"),
        ("^SOME row HAS (NO row HAS a > 1)", "another statement"),
        ("^AT MOST 1.5 rows", "whole number"),
        ("^EVERY row IN THE LAST 3", "need a condition"),
        ("^SOME row WITHIN 3 HAS a > 1", "number of rows"),
        ("NO row IN THE LAST ^0 DAYS", "above zero"),
        ("NO row IN THE LAST ^2.5 ROWS", "whole number"),
        ("^AT LEAST 2 rows WITHIN 3 ROWS", "length of time"),
        ("^MAX OF MEAN OF x > 1", "not another aggregate"),
        ("^SUM OF x (WHERE MAX OF y > 1) > 1", "conditions on one row"),
        ("^COUNT OF (a + b) > 1", "name of a table"),
        ("a / 2 > ^b", "their difference or their ratio"),
        ("^MEDIAN OF a > 1", "no function 'MEDIAN OF'. There are: .*MEAN OF"),
        ("^DAY SINCE a > 1", "no function 'DAY SINCE'. There are: .*DAYS SINCE"),
        ("SUM OF a IN ^THE LAST 3 > 1", "go in parentheses"),
        ("SUM OF a ^WHERE b > 1", "go in parentheses"),
        ("joined > ^2024-01-01", "DAYS SINCE joined"),
        ("a + ^> 1", "expected a value"),
        ("humidity > 80^%", "Only a share or a ratio"),
        ("MEAN OF humidity BETWEEN 1 AND 80^%", "Only a share or a ratio"),
        ("humidity = 80^%", "Only a share or a ratio"),
        ("^EVERY row HAS a > 1 FOLLOWED BY b > 1", "nothing follows"),
        ("^SOME row HAS c > 1 AND (a > 1 FOLLOWED BY b > 1)", "straight after"),
        ("^SOME row HAS a > 1 FOLLOWED BY SOME row HAS b > 1", "conditions on one row"),
        ("^SUM OF x (WHERE NO row HAS a > 1) > 1", "conditions on one row"),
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
    for text in [nested(MAX_NESTING + 1), nested(5000), "(" * 20_000]:
        with pytest.raises(RuleError, match=r"nested more than 64|ends too soon"):
            parse_rule(text)


def test_length_has_a_limit_but_long_chains_are_flat():
    assert parse_rule(" OR ".join(["x > 1"] * 1500)).size == 1500
    with pytest.raises(RuleError, match="longer than"):
        parse_rule("x" * (MAX_CHARACTERS + 1))


def test_a_rule_in_a_file(tmp_path):
    file = tmp_path / "rule.txt"
    file.write_text("größe > 1\r\n", encoding="utf-8-sig")
    assert read_rule(file) == Rule(Compare(Field("größe"), ">", 1))
    file.write_text("größe > 1", encoding="cp1252")
    with pytest.raises(RuleError, match="not UTF-8"):
        read_rule(file)
    file.write_text("IF a > 1\nIF b > 1")
    with pytest.raises(RuleError, match="must hold one rule"):
        read_rule(file)
