import random

import pytest

from g3p.data.columns import Column
from g3p.errors import G3PWarning, RuleError
from g3p.records import replace
from g3p.rules.binding import bind_rule, coded_columns
from g3p.rules.conditions import Or
from g3p.rules.functions import AGGREGATORS, FUNCTIONS
from g3p.rules.parsing import parse_rule
from g3p.rules.predicates import Compare, In
from g3p.rules.values import Aggregate, Field
from tests.cases import cases
from tests.rules.awkward import Awkward
from tests.rules.dated import with_dates

COLUMNS = [Column("charge"), Column("bond", ("7", "007", "1.50", "2.0", "2.5", "2.50", "aromatic"))]


def bound(text):
    return bind_rule(parse_rule(text), COLUMNS).condition


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("bond = 7", Compare(Field("bond"), "=", "7")),
        ("bond != 007", Compare(Field("bond"), "!=", "007")),
        ("bond = 1.5", Compare(Field("bond"), "=", "1.50")),
        ("bond = 2", Compare(Field("bond"), "=", "2.0")),
        ('bond = "2.50"', Compare(Field("bond"), "=", "2.50")),
        ("bond IN {7, 1.50}", In(Field("bond"), ("7", "1.50"))),
        ("LAST OF bond = 2", Compare(Aggregate("last", Field("bond")), "=", "2.0")),
        ("LAST OF charge = 2", Compare(Aggregate("last", Field("charge")), "=", 2.0)),
        ("charge = 7", Compare(Field("charge"), "=", 7.0)),
        ("charge IN {1, 2.5}", Or((Compare(Field("charge"), "=", 1.0), Compare(Field("charge"), "=", 2.5)))),
    ],
)
def test_the_column_decides_between_category_and_number(text, expected):
    assert bound(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("chrage > 1", "Did you mean 'charge'"),
        ("MEAN OF Charge > 1", "Did you mean 'charge'"),
        ("COUNT > 3", "COUNT OF rows"),
        ("bond > 1", "holds categories"),
        ("NEAR (bond = 1 ± 1)", "holds categories"),
        ("charge = high", "not a number"),
        ("charge = nan", "not a number"),
        ("NEAR (charge = 1)", "give its term a width"),
        ("charge-1 > 0", "space on each side of the minus"),
        ("charge/2-1 > 0", "space on each side of the minus"),
        ("charge / bond > 1", "holds categories"),
        ("MAX OF charge = high", "not a number"),
        ("COUNT OF rows CONTAINS a", "takes text"),
        ("SHARE OF rows (WHERE charge > 1) > 25", "as in 25%"),
        ("LAST charge > 1", "LAST OF x"),
        ("COUNT OF trips > 1", "Write row or rows"),
        ("TIME SINCE LAST row > 1", "--time"),
        ("FIRST row IS MISSING", "--time"),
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


def test_an_unknown_category_draws_a_warning():
    with pytest.warns(G3PWarning, match="Did you mean 'aromatic'"):
        assert bound("bond = aromatc") == Compare(Field("bond"), "=", "aromatc")


def test_a_rule_that_fits_is_unchanged():
    for seed in range(50):
        awkward = Awkward(seed)
        rule = awkward.rule()
        assert bind_rule(rule, awkward.bags(1).columns) == rule


@pytest.mark.parametrize(
    ("text", "time", "message"),
    [
        ("SOME row IN THE LAST 30", "dates", "needs a unit"),
        ("TIME SINCE LAST row > 1", "dates", "needs a unit"),
        ("SOME row IN THE LAST 3 MONTHS", "dates", "length of time in DAYS"),
        ("MONTHS SINCE joined > 1", "dates", "not MONTHS. Months differ in length"),
        ("SOME row IN THE LAST 3 DYAS", "dates", "Did you mean 'DAYS'"),
        ("SOME row IN THE LAST 30 DAYS", "", "takes no unit"),
        ("MEAN DAYS BETWEEN rows > 1", "", "takes no unit"),
        ("DAYS SINCE LAST row > 1", "cycles", "counted in CYCLES, not DAYS"),
        ("HOUR OF time > 1", "", "needs dates"),
        ("MONTH OF LAST row > 1", "", "needs dates"),
        ("TIME SINCE joined > 1", "", "since a date"),
        ("time > 3", "", "holds the rows' times"),
        ("MAX OF time > 3", "dates", "holds the rows' times"),
        ("joined > 2020", "dates", "holds dates"),
        ("due - joined > 1", "dates", "holds dates"),
        ("LAST row > 3", "dates", "This is a date"),
        ("LAST row IN {a}", "dates", "This is a date"),
        ("LAST row - FIRST row > 3", "dates", "takes a number"),
        ("DAYS SINCE age > 3", "dates", "holds numbers"),
        ("DAYS SINCE MAX OF spend > 3", "dates", "takes a date"),
        ("CHANGE OF level > 3", "dates", "holds categories"),
        ("(SOME row HAS spend > 1) AND level = WARN", "dates", "Put a quantifier"),
        ("spend / MEAN OF spend > 1", "dates", "Put an aggregate"),
    ],
)
def test_a_rule_that_does_not_fit_the_dates_the_units_or_the_grain(text, time, message):
    first, *others = with_dates(cases(ids=2, dated=time == "dates")).columns
    clock = replace(first.clock, unit="" if time == "dates" else time)
    with pytest.raises(RuleError, match=message):
        bind_rule(parse_rule(text), [replace(first, clock=clock), *others])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a IN {1, 7} AND b = 7 AND c IN {x, 7} AND NEAR (d = 7, e = 7 ± 1)", ["a", "d"]),
        ("COUNT OF rows (WHERE a IN {1, 7}) > 1", ["a"]),
        ("a IN {1, 7} AND a > 3", []),
    ],
)
def test_columns_that_a_rule_shows_to_be_coded(text, expected):
    assert coded_columns(parse_rule(text)) == expected


@pytest.mark.filterwarnings("ignore:No row has")
def test_any_text_is_either_refused_or_can_be_evaluated():
    rng, accepted = random.Random(0), 0
    every = [with_dates(cases(ids=3, dated=dated, as_of=dated)) for dated in (True, False)]
    names = [*(each.name for each in every[0].columns), "rows", "2"]
    words = [each.words for each in (*FUNCTIONS.values(), *AGGREGATORS.values())]

    def value(depth):
        if depth == 0 or rng.random() < 0.3:
            return rng.choice(names)
        word = rng.choice(words).format(unit=rng.choice(["DAYS", "TIME"]))
        return f"({value(depth - 1) if len(word) == 1 else ''} {word} {value(depth - 1)})"

    for bags in every * 300:
        opening = rng.choice(["", "", "SOME row HAS", "age > 1 AND"])
        ending = rng.choice(["> 1", "= 1", "= a", "IS MISSING", "IN {1}", "CONTAINS a"])
        try:
            rule = bind_rule(parse_rule(f"{opening} {value(2)} {ending}"), bags.columns)
        except RuleError:
            continue
        assert len(rule.condition.holds(bags)) == len(bags)
        accepted += 1
    assert accepted > 60
