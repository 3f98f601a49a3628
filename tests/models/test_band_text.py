"""Bands as a person types and edits them."""

import pandas as pd
import pytest

import g3p
from g3p.errors import RuleError
from g3p.export.formats import export
from g3p.models.card_parser import parse_card

TEXT = """Scorecard for cost
BY dose
   0 up to 2
  +1 over 2 to 5, or missing
  +4 over 5
  -8 -9
BY arm
  +10 a, or "b, c"
    0 any other, or missing
Base value: 100
Range: 0 to 112
"""
CASES = pd.DataFrame({"dose": [2, 2.5, 5, 6, None, -9, 6], "arm": ["d", "a", "b, c", None, "d", "d", "a"]})


@pytest.mark.parametrize("again", [False, True])
def test_each_case_earns_the_points_of_its_band(tmp_path, again):
    (tmp_path / "card.txt").write_text(export(parse_card(TEXT)) if again else TEXT, "utf-8")
    assert g3p.load(tmp_path / "card.txt").predict(CASES).tolist() == [100, 111, 111, 104, 101, 92, 112]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("over 2 to 5", "over 3 to 5", "cover every number once"),
        ("over 2 to 5", "over 1 to 5", "cover every number once"),
        ("  +4 over 5\n", "", "cover every number once"),
        ("-8 -9", "-8 missing", "Exactly one band must say"),
        ("0 any other", "0 a", "one for 'any other'"),
        ("BY dose\n", "", "Line 2: Cannot read"),
    ],
)
def test_bands_that_leave_a_gap_or_overlap_are_refused(old, new, message):
    with pytest.raises(RuleError, match=message):
        parse_card(TEXT.replace(old, new, 1))


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("MEAN OF x", "no rows"),
        ("DAYS SINCE LAST row", "no rows"),
        ("SHARE OF rows (WHERE x > 0)", "no rows"),
        ("SUM OF x", "no rows"),
        ("SUM OF x (WHERE x > 0)", "missing"),  # it is 0 on no rows
        ("STD OF x", "missing"),
        ("x", "missing"),
    ],
)
def test_a_band_says_no_rows_only_where_that_is_when_the_value_is_missing(value, words):
    card = parse_card(f"Scorecard for y\nBY {value}\n0 up to 5\n+1 over 5\n+2 missing\nBase value: 0")
    assert card.variables[0].band_texts()[-1] == words
