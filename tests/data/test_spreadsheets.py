"""What a workbook shows is what is read."""

import io
import zipfile
from datetime import date, datetime, time

import numpy as np
import openpyxl
import pytest

from g3p import RuleClassifier
from g3p.data.reading import read
from g3p.models.storage import FORMAT
from g3p.records import replace
from tests.data.tables import content, excluded


def workbook(merged=(), formats=None, **sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    for cells in merged:
        sheet.merge_cells(cells)
    for cell, shown in (formats or {}).items():
        sheet[cell].number_format = shown
    book.save(buffer)
    return buffer.getvalue()


def test_a_merged_cell_fills_every_row_but_a_merged_title_stays_one(saved):
    rows = [[None, "Doses"], [None, "bag", "x", "z", "label"], [None, "a", 1, 5, "y"], [None, None, 2, 6]]
    rows += [[], [None, "b", 3, None, "n"]]
    path = saved(workbook(["B1:E1", "B3:B5", "E3:E5", "C4:C5", "C6:D6"], data=rows))
    expected = {"ids": ["a", "b"], "sizes": [3, 1], "y": ["y", "n"], "x": [1, 2, 2, 3], "z": [5, 6, None, 3]}
    assert content(*read(path)) == expected


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("cell", "value"), [(b'"A3"><f>A2*2</f><v>2</v>', 2), (b'"A3" t="str"><f>A2*2</f><v></v>', np.nan)]
)
def test_a_formula_gives_its_saved_value(tmp_path, cell, value):
    book = zipfile.ZipFile(io.BytesIO(workbook(data=[["x", "label"], [1, "a"], [77, "b"]])))
    with zipfile.ZipFile(path := tmp_path / "saved.xlsx", "w") as copy:
        for name in book.namelist():
            copy.writestr(name, book.read(name).replace(b'"A3" t="n"><v>77</v>', cell))
    np.testing.assert_array_equal(read(path)[0].values("x"), [1, value])


@pytest.mark.parametrize("options", [{"label": "bought"}, {"label": "BOUGHT", "ignore": "town"}])
def test_the_sheet_is_the_one_with_the_columns_asked_for(saved, options):
    notes = [["column", "label"], ["age", "years"], ["bought", "took the offer"]]
    path = saved(workbook(notes=notes, data=[["age", "town", "bought"], [20, "a", 0], [21, "b", 1]]))
    assert read(path, **options)[0].values("age").tolist() == [20, 21]


def test_the_choice_of_a_sheet_is_said_only_if_no_option_settles_it(saved, caplog):
    caplog.set_level("INFO", "g3p")
    path = saved(workbook(a=[["age", "sold"], [1, 0], [2, 1]], b=[["age", "bought"], [20, 0], [21, 1]]))
    read(path, label="bought")
    assert "--sheet" not in caplog.text
    read(path)
    assert "Read the sheet 'a', of 'a', 'b'" in caplog.text


def test_a_label_on_a_later_sheet_does_not_draw_the_choice(saved):
    data = [["age", "bought"], [20, 0], [21, 1]]
    assert read(saved(workbook(data=data, notes=[["column", "label"], ["age", "years"]])))[1].tolist() == [
        0,
        1,
    ]


def test_percentages_read_as_they_do_from_csv(saved):
    rows = [["load", "mark", "label"], [0.07, 7, "a"], [0.125, 8, "b"], [1, 9, "b"]]
    book = workbook(formats={"A2": "0%", "A3": "0.0%", "B2": '0"%"', "B3": r"0\%"}, data=rows)
    text = "load,mark,label\n7%,7,a\n12.5%,8,b\n100%,9,b\n"
    assert content(*read(saved(book, "a.xlsx"))) == content(*read(saved(text)))


def test_a_model_of_the_first_release_still_takes_them_as_fractions(saved):
    rows = [["load", "label"], [0.07, "a"], [0.125, "b"]]
    path = saved(workbook(formats={"A2": "0%"}, data=rows), "a.xlsx")
    fitted = RuleClassifier(population=10, generations=1).fit(*read(path))
    reading = FORMAT.read(b'{"format": "g3p-model", "version": 1}')["origin"]["reading"]
    origin = replace(fitted.model_.origin, reading={**fitted.model_.origin.reading, **reading})
    assert read(path, like=fitted)[0].values("load").tolist() == [7, 12.5]
    fitted.model_ = replace(fitted.model_, origin=origin)
    assert read(path, like=fitted)[0].values("load").tolist() == [0.07, 0.125]


def test_one_workbook_holds_the_dated_rows_and_the_bag_table(saved):
    times = [datetime(2024, 1, 2, 10, 30), "2024-01-03", datetime(2024, 2, 1)]
    rows = [["id", "time", "x", "at"], *([1, when, x, time(9, x)] for x, when in enumerate(times))]
    cases = [["id", "label", "cut"], [1, "a", date(2024, 2, 1)], [2, "b", date(2024, 3, 1)]]
    path = saved(workbook(cases=cases, rows=rows))
    bags, y = read(path, bag="id", bag_table=path, time="time", as_of="cut")
    assert list(map(bags.time.clock.shown, bags.times)) == ["2024-01-02 10:30:00", "2024-01-03"]
    assert (bags.sizes.tolist(), y.tolist(), excluded(bags)["at"][1]) == ([2, 0], ["a", "b"], "09:01:00")


def test_a_blank_row_keeps_its_place_in_a_table_without_labels(saved):
    bags, _ = read(saved(workbook(data=[["a", "b"], [1, 1], [], [9, 1]])), label="none")
    np.testing.assert_array_equal(bags.values("a"), [1, np.nan, 9])
