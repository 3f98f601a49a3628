import pytest
from g3p.rules.row_tests import OneOf

from g3p.data.columns import Column
from g3p.errors import G3PWarning, RuleError
from g3p.evaluation.comparison import Comparison
from g3p.rules.binding import bind_rule
from g3p.rules.conditions import Or
from g3p.rules.parsing import parse_rule
from tests.rules.awkward import Awkward

COLUMNS = [Column("charge"), Column("bond", ("7", "007", "1.50", "2.0", "2.5", "2.50", "aromatic"))]


def bound(text):
    return bind_rule(parse_rule(text), COLUMNS).condition


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("bond = 7", Comparison("bond", "=", "7")),
        ("bond != 007", Comparison("bond", "!=", "007")),
        ("bond = 1.5", Comparison("bond", "=", "1.50")),
        ("bond = 2", Comparison("bond", "=", "2.0")),
        ('bond = "2.50"', Comparison("bond", "=", "2.50")),
        ("bond IN {7, 1.50}", OneOf("bond", ("7", "1.50"))),
        ("charge = 7", Comparison("charge", "=", 7.0)),
        ("charge IN {1, 2.5}", Or((Comparison("charge", "=", 1.0), Comparison("charge", "=", 2.5)))),
    ],
)
def test_the_column_decides_between_level_and_number(text, expected):
    assert bound(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("chrage > 1", "Did you mean 'charge'"),
        ("MEAN OF Charge > 1", "Did you mean 'charge'"),
        ("COUNT > 3", "COUNT OF rows"),
        ("bond > 1", "holds levels"),
        ("NEAR (bond = 1 ± 1)", "holds levels"),
        ("charge = high", "not a number"),
        ("charge = nan", "not a number"),
        ("NEAR (charge = 1)", "give its term a width"),
        ("bond = 2.5", "Put one in quotes"),
    ],
)
def test_a_rule_that_does_not_fit(text, message):
    with pytest.raises(RuleError, match=message):
        bound(text)


def test_the_caret_finds_the_column():
    with pytest.raises(RuleError) as caught:
        bound("charge > 1 AND (char > 2 OR bond = 7)")
    assert str(caught.value).splitlines()[1:] == ["  charge > 1 AND (char > 2 OR bond = 7)", " " * 18 + "^"]


def test_an_unknown_level_draws_a_warning():
    with pytest.warns(G3PWarning, match="Did you mean 'aromatic'"):
        assert bound("bond = aromatc") == Comparison("bond", "=", "aromatc")


def test_a_rule_that_fits_is_unchanged():
    for seed in range(50):
        awkward = Awkward(seed)
        rule = awkward.rule()
        assert bind_rule(rule, awkward.bags(1).columns) == rule
