import pandas as pd
import pytest

from g3p.data.reading import read
from g3p.rules.binding import bind_rule
from g3p.rules.editing import denied, plainly, with_part, without_part
from g3p.rules.parsing import parse_rule
from g3p.rules.printing import condition_text, rule_lines
from tests.generated import mixed_bags
from tests.rules.awkward import Awkward

FRAME = pd.DataFrame(
    {
        "bag": [1, 1, 2, 2, 3, 4],
        "x": [0.4, 1.5, 2.5, 7.0, 3.0, 9.0],
        "n": [0, 1, 1, 2, 0, 1],
        "gappy": [1, None, 2, 3, 4, 5],
        "c": list("ababba"),
        "label": [0, 0, 1, 1, 0, 1],
    }
)


@pytest.fixture(scope="module")
def bags():
    return read(FRAME)[0]


def condition(text, bags):
    return bind_rule(parse_rule(text), bags.columns).condition


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("NEAR (x = 2.2 ± 0.9)", "x BETWEEN 1.3 AND 3.1"),
        ("NEAR (c = a (else +1.5), x = 2 ± 1)", "c = a AND x BETWEEN 1 AND 3"),
        ("SOME row HAS x > 1 AND NEAR (n = 1 ± 0.4, c = b)", "SOME row HAS x > 1 AND n = 1.0 AND c = b"),
        ("NEAR (c = a, x = 2 ± 1, n = 1 ± 3)", "c = a AND NEAR (x = 2 ± 1, n = 1 ± 3)"),
        ("n BETWEEN 1 AND 1", "n = 1.0"),
        ("NEAR (c = a (else +0.5), x = 2 ± 1)", None),
        ("NEAR (x = 3 ± 0.5, n = 1 ± 3)", None),
        ("NEAR (x = 0.3 ± 0.1)", None),  # in floats, the value 0.4 is just outside it
    ],
)
def test_a_near_that_is_really_an_and(bags, text, expected):
    assert condition_text(plainly(condition(text, bags), bags)) == (expected or text)


def test_alternatives_are_laid_out_with_their_notes():
    rule = parse_rule("IF SOME row HAS n < 2 AND (x > 8 OR x < 1 OR (c = a AND x > 2)) THEN 1")
    lines = rule_lines(rule, notes=[f"{count} alone" for count in (0, 1, 1)])
    assert lines == [
        "IF SOME row HAS",
        "  n < 2",
        "  AND (x > 8               # 0 alone",
        "    OR x < 1               # 1 alone",
        "    OR (c = a AND x > 2))  # 1 alone",
        "THEN 1",
    ]


def test_any_layout_parses_back():
    for seed in range(60):
        rule = Awkward(seed).rule(("no", "yes"))
        assert parse_rule("\n".join(rule_lines(rule, seed, ["a note"] * (seed % 4)))) == rule


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ("<= 0", "NO row IN THE LAST 3"),
        ("< 1", "NO row IN THE LAST 3"),
        ("> 0", "SOME row IN THE LAST 3"),
        (">= 1", "SOME row IN THE LAST 3"),
        ("<= 1", None),
        (">= 0", None),
    ],
)
def test_a_count_of_none_is_said_with_no(test, expected):
    timed = read(FRAME, bag="bag", time="x", as_of=8)[0]
    counted = condition(text := f"COUNT OF rows (IN THE LAST 3) {test}", timed)
    plain = plainly(counted, timed)
    assert condition_text(plain) == (expected or text)
    assert plain.holds(timed).tolist() == counted.holds(timed).tolist()


def test_a_part_is_found_replaced_and_dropped_by_its_path():
    whole, other = (parse_rule(text).condition for text in ("z > 0 AND SOME row HAS a > 1 OR b > 2", "c > 3"))
    assert condition_text(with_part(whole, (1, 0, 1), other)) == "z > 0 AND (SOME row HAS a > 1 OR c > 3)"
    assert condition_text(without_part(whole, (1, 0, 0))) == "z > 0 AND (SOME row HAS b > 2)"


@pytest.mark.parametrize(
    ("text", "opposite"),
    [
        ("NO row HAS a > 0.9", "SOME row HAS a > 0.9"),
        ("AT MOST 2 rows HAVE a > 0.5", "AT LEAST 3 rows HAVE a > 0.5"),
        ("(NO row HAS a > 0.9) AND (NO row HAS b > 0.9)", "SOME row HAS a > 0.9 OR b > 0.9"),
        ("(SOME row HAS a > 0.5) AND (NO row HAS b > 0.9)", "(NO row HAS a > 0.5) OR (SOME row HAS b > 0.9)"),
    ],
)
def test_a_denied_rule_holds_of_just_the_other_cases(text, opposite):
    bags, condition = mixed_bags(0, range(1, 40)), parse_rule(text).condition
    assert denied(condition) == parse_rule(opposite).condition
    assert (denied(condition).holds(bags) != condition.holds(bags)).all()
    assert denied(parse_rule(f"({text}) AND (EVERY row HAS a > 0)").condition) is None
