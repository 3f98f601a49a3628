import logging

import numpy as np
import pandas as pd
import pytest

from g3p.data.meaning import parse_number
from g3p.data.reading import read
from g3p.errors import DataError


def column(cells, **options):
    """What becomes of a column of text."""
    bags, _ = read(pd.DataFrame({"x": cells, "other": 0.5}), label="none", **options)
    return [None if pd.isna(cell) else cell for cell in bags.to_frame()["x"]]


@pytest.mark.parametrize(
    ("cell", "mark", "number"),
    [
        ("-1.5E-3", ".", -0.0015),
        (",5", ",", 0.5),
        ("1.234.567,5", ",", 1234567.5),
        ("1\u202f234,5", ",", 1234.5),
        ("1'234.5", ".", 1234.5),
        ("12,34,567", ".", 1234567),
        ("($1,200.50)", ".", -1200.5),
        ("6.52-", ".", -6.52),
        ("12,5 %", ",", 12.5),
        *((cell, ".", None) for cell in ("1,5", "0,125", "1_0", "0x1F", "2-", "1.2.3", "5mg", "e5", "²")),
    ],
)
def test_numbers_as_people_write_them(cell, mark, number):
    assert parse_number(cell, mark) == number


def test_gaps_depend_on_the_type():
    assert column(["1", "NA", "?", "", "n/a", "2"]) == [1, None, None, None, None, 2]
    assert column(["US", "NA", "?", "", "None", "US"]) == ["US", "NA", None, None, "None", "US"]


def test_the_user_can_name_more_gaps():
    assert column([1, -999.0, np.inf], missing=["-999", "inf"]) == [1, None, None]
    assert column(["1", "2", "refused"], missing="refused") == [1, 2, None]


def test_codes_stay_text_with_a_notice(caplog):
    caplog.set_level(logging.INFO, "g3p")
    assert column(["007", "7", "007"]) == ["007", "7", "007"]
    assert "'x' is categorical" in caplog.text
    assert column(["007", "7", "007"], numeric="x") == [7, 7, 7]


def test_a_common_word_among_few_numbers_is_a_level():
    assert column(["2", "4", "more"] * 4)[:3] == ["2", "4", "more"]


@pytest.mark.parametrize("words", [1, 8, 40])
def test_words_among_many_numbers_are_an_error(words):
    cells = [str(number / 4) for number in range(20)] + ["<LOD"] * words
    with pytest.raises(DataError, match=r"row 21: column 'x' holds '<LOD'"):
        column(cells)
    assert column(cells, nominal="x") == cells


def test_numbers_named_nominal_are_spelt_as_in_a_file():
    assert column([7.0, np.nan, 1.5], nominal=[1]) == ["7", None, "1.5"]


def test_both_unicode_forms_of_a_letter_are_one_level():
    assert column(["caf\u00e9", "cafe\u0301"]) == ["caf\u00e9"] * 2


@pytest.mark.parametrize("missing", ["-7,-8, -9", "x=-7,-8,-9", ["-7", "-8,-9"]])
def test_missing_values_may_be_listed(missing):
    assert column([-7, -8, -9, 7], missing=missing) == [None, None, None, 7]


def test_a_comma_in_a_missing_value_may_be_a_decimal_mark_or_part_of_a_phrase():
    assert column(["-9,5", "5", "-9"], missing="-9,5", decimal=",") == [None, 5, -9]
    assert column(["late, yet", "late", "a", "b"], missing=["late, yet", "a,b"]) == [None, "late", None, None]


def test_readings_and_words_in_one_column_are_both_read_but_codes_are_not_readings():
    bags, _ = read(pd.DataFrame({"x": [*map(str, range(11)), "low", "high", "trace"]}), label="none")
    assert np.array_equal(bags.values("x"), [*range(11), *[np.nan] * 3], equal_nan=True)
    assert bags.to_frame()["x.text"].tolist()[-4:] == ["10", "low", "high", "trace"]
    with pytest.raises(DataError, match="holds 'V27', which is not a number"):
        column([*map(str, range(11)), "V27", "V45", "E849"])
