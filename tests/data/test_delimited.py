import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import pytest

from g3p.data.formats import delimited
from g3p.data.formats.source import Source, unpacked
from g3p.data.options import Options
from g3p.data.reading import read
from g3p.errors import DataError
from tests.data.tables import CLEAN, CLEAN_CONTENT, awkward_frame, content

LINES = CLEAN.splitlines(keepends=True)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
LONG = "bag,x,label\n" + "a,1,yes\nb,2,no\nb,1,no\n" * 400  # more rows than the layout is judged by


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return buffer.getvalue()


SAVINGS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "grouped thousands": GERMAN.replace("1200", "1.200").replace("15300", "15.300"),
    "quoted thousands": CLEAN.replace("1200.25", '"1,200.25"').replace("15300.5", '"15,300.5"'),
    "currency": CLEAN.replace("1200.25", "$1200.25").replace("980", "$980"),
    "true minus": CLEAN.replace("-", "−"),
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Doses, as of March\n\n" + CLEAN,
    "padded titles": "Doses,,,,\nYear,2024,,,\n,,,,\n" + CLEAN,
    "excel hint": "sep=;\n" + GERMAN,
    "comment header": "# " + CLEAN,
    "blank rows": "".join([*LINES[:2], "\n", ",,,,\n", "  \n", *LINES[2:], ",,,,\n\n"]),
    "spaces": CLEAN.replace(",", " , "),
    "all quoted": "".join('"' + line.rstrip().replace(",", '","') + '"\n' for line in LINES),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "spacer column": "".join("," + line for line in LINES),
    "header case": CLEAN.replace("bag", "BAG").replace("label", "Label"),
    "label case": CLEAN.replace("CO,no", "CO,NO"),
    "question mark": CLEAN.replace("7,,", "7,?,"),
    "NA": CLEAN.replace("7,,", "7,NA,"),
    "scattered": "".join(LINES[place] for place in (0, 1, 3, 5, 2, 4)),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(GERMAN.encode()),
    "zip": zipped(data=CLEAN),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_table_reads_the_same_however_it_was_saved(saved, saving):
    assert content(*read(saved(SAVINGS[saving]))) == CLEAN_CONTENT


@pytest.mark.parametrize("stream", [io.StringIO(CLEAN), io.BytesIO(gzip.compress(CLEAN.encode()))])
def test_open_files_are_read(stream):
    assert content(*read(stream)) == CLEAN_CONTENT


def test_scattered_rows_remember_their_place(saved):
    assert read(saved(SAVINGS["scattered"]))[0].source_rows.tolist() == [0, 3, 1, 4, 2]


@pytest.mark.parametrize(
    ("encoding", "word", "line"),
    [
        ("cp1252", "£½", 21202),
        ("cp1250", "Łódź", 21202),
        ("cp932", "東京都", 21202),
        ("utf-16", "é", 1),
        ("utf-16-be", "z", 1),
    ],
)
def test_text_that_is_not_utf8_needs_its_encoding(saved, encoding, word, line):
    path = saved((LONG + "a,1,yes\n" * 20_000 + f"{word},1,no\n").encode(encoding))
    with pytest.raises(DataError, match=f"line {line} is not utf-8 text.*--encoding cp1252.*cp1250.*utf-16"):
        read(path)
    assert read(path, encoding=encoding)[0].ids[-1] == word


def test_the_encoding_is_also_that_of_the_bag_table(saved):
    rows, cases = saved("id,x\nŁódź,1\n".encode("cp1250")), saved("id,y\nŁódź,a\n".encode("cp1250"), "c.csv")
    assert read(rows, bag_table=cases, encoding="cp1250")[0].sizes.tolist() == [1]


def test_a_header_may_begin_like_a_picture(saved):
    assert read(saved("BMI,label\n21.5,sí\n30.5,no\n"))[1].tolist() == ["sí", "no"]


def test_options_override_what_is_detected(saved):
    path = saved("a b c\nимя x y\nкот 1,500 да\nпёс 2,250 нет\n".encode("cp1251"))
    bags, y = read(path, encoding="cp1251", delimiter="space", decimal=",", header=2, bag="имя")
    assert content(bags, y) == {"ids": ["кот", "пёс"], "sizes": [1, 1], "y": ["да", "нет"], "x": [1.5, 2.25]}


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("1.5,2,a\n2.5,3,b\n", ["x1", "x2"], 2),
        (",2,a\n2.5,3,b\n1,3,a\n", ["x1", "x2"], 3),
        ("A title\n1.5,2,a\n2.5,3,b\n", ["x1", "x2"], 2),
        ("1,2,target\n3,4,decoy\n5,6,target\n", ["x1", "x2"], 3),
        ("u,v,kind\n1,2,target\n3,4,decoy\n", ["u", "v"], 2),
        ("red,big,y\nred,small,n\nblue,big,y\n", ["x1", "x2"], 3),
        ("colour,size,sold\nred,big,y\nred,small,n\n", ["colour", "size"], 2),
        ("400,402,kind\n" + "1.5,2.5,a\n1.1,2.2,b\n" * 4, ["400", "402"], 8),
        ("1,5;2,5;1\n2,5;3,5;0\n", ["x1", "x2"], 2),
        ("a|b,1,y\nc|d,2,n\n", ["x1", "x2"], 2),
        ("0,1,2\n1.5,2,1\n2.5,3,0\n", ["0", "1"], 2),
    ],
)
def test_the_header_is_told_from_a_row(saved, text, names, rows):
    bags, _ = read(saved(text))
    assert ([column.name for column in bags.columns], bags.n_rows) == (names, rows)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n ,\n", "is empty"),
        (LINES[0], "no rows"),
        ("x,x,label\n1,2,a\n", "line 1: duplicate column name 'x', in columns 1 and 2"),
        (CLEAN + "8,1,2\n", "line 7 has 3 fields, but the table has 5"),
        (CLEAN.replace("2.75", "2,75"), "line 5 has 6 fields"),
        (LONG + "c,1,no,7\n", "line 1202 has 4 fields"),
        (LONG + "c,1\n" + "c,1,no,7\n", "line 1202 has 2 fields"),
        ("label,x,y\n" + "a,1,2\nb,2,3\n" * 600 + '"a,b",1\n', "line 1202 has 2 fields"),
        (CLEAN + '8,1,2,NA,"n', "line 7: a quote opens and never closes"),
        (CLEAN + "8,1,2,NA,ye", "line 7 .*truncated"),
        (gzip.compress(CLEAN.encode())[:-20], "truncated"),
        (zipped(one=CLEAN, two=CLEAN), "holds 2 files"),
        ("Title\n\n" + CLEAN.replace("2.75", "high"), r"line 7 \(row 4\): column 'dose' holds 'high'"),
        (LONG + "c,TRUE,no\n", r"line 1202 \(row 1201\): column 'x' holds 'TRUE'"),
        (CLEAN.replace("2.75", "-inf"), "line 5 .*'dose' holds an infinity"),
        (LONG + "c,1e999,no\n", "line 1202 .*infinity"),
        (CLEAN.replace("Mü 3", ""), "line 6 .*bag id in 'bag' is missing"),
        ("x\tlabel\n1,500\ta\n2,250\tb\n", "'1,500', which is ambiguous.*--decimal"),
        ("x;label\n1.500;a\n250;b\n", "'1.500', which is ambiguous.*--decimal"),
        (GERMAN.replace("2,75", "2.75"), "line 5 .*the decimal mark is ','"),
        ("x,label\n5%,a\n0.07,b\n", "line 3 .*another unit"),
        ("a,1,oops,y\na,1,2,y\nb,1,3,n\n", "line 1 is ambiguous.*--header 1 or --header none"),
        ("x y label\n1 2 a\n3 4 b\n", "--delimiter"),
        (bytes(range(256)), "line 1 is not utf-8 text"),
        ('[{"x": 1, "label": 2}, 3]', "not a JSON record"),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "bytes",
)
def test_a_fault_gets_one_clear_message(saved, text, message):
    with pytest.raises(DataError, match=message):
        read(saved(text))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "lable"}, "no column 'lable' for --label. Did you mean 'label'"),
        ({"nominal": "dose,contry"}, "Did you mean 'country'"),
        ({"bag": 9}, "from 1 to 5"),
        ({"label": "bag"}, "only be one of"),
        ({"encoding": "ascii"}, "line 3 is not ascii"),
        ({"encoding": "klingon"}, "--encoding"),
        ({"header": 40}, "nothing on line 40"),
        ({"delimiter": "::"}, "one character"),
        ({"positive": "yse"}, "not among the labels"),
    ],
)
def test_a_wrong_option_is_named(saved, options, message):
    with pytest.raises(DataError, match=message):
        read(saved(CLEAN), **options)


def test_a_missing_file_gets_a_suggestion(saved):
    with pytest.raises(DataError, match=r"Did you mean 'data\.csv'"):
        read(saved(CLEAN).with_name("dta.csv"))


@pytest.mark.parametrize("end", ["\n", ",\n"], ids=["tidy", "uneven"])
def test_a_row_of_blank_cells_is_a_row_where_there_is_no_id_or_label_to_lack(saved, end):
    bags, _ = read(saved("x,y\n,\n1.5,2\n?,?\n\n,\n3,4" + end), label="none")
    np.testing.assert_array_equal(bags.values("x"), [np.nan, 1.5, np.nan, np.nan, 3])


def test_lines_are_counted_past_blank_rows(saved):
    with pytest.raises(DataError, match=r"line 5 \(row 2\): the bag id"):
        read(saved("bag,x,label\n,,\na,1.5,y\n,,\n,2.5,n\n"))


@pytest.fixture
def tiny_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 500)
    monkeypatch.setattr(delimited, "LARGE_BLOCK", 1000)


@pytest.mark.parametrize("seed", range(6))
def test_random_tables_read_back_exactly(tmp_path, tiny_blocks, seed):
    frame, path = awkward_frame(seed), tmp_path / "data.csv"
    delimiter, decimal = [(",", "."), (";", ","), ("\t", ","), (",", ",")][seed % 4]
    quoting = csv.QUOTE_ALL if seed % 3 else csv.QUOTE_MINIMAL
    encoding = "utf-16" if seed % 5 else "utf-8"
    frame.to_csv(path, index=False, sep=delimiter, decimal=decimal, quoting=quoting, encoding=encoding)
    assert content(*read(path, encoding=encoding)) == content(*read(frame))


def test_later_blocks_may_differ_from_the_first_rows(saved, tiny_blocks):
    bags, _ = read(saved(LONG + "007,NA,no\n" * 1000 + "\n" * 9000 + "7,0.5,no\n"))
    assert bags.ids.tolist() == ["a", "b", "007", "7"]
    np.testing.assert_array_equal(bags.values("x")[[0, -2, -1]], [1, np.nan, 0.5])


@pytest.mark.parametrize("code", ["007", "00", "008.45", "12345678901234567"])
@pytest.mark.parametrize("first", ["1", "1.50"])
def test_the_whole_column_decides_its_type(saved, first, code):
    bags, _ = read(saved(LONG.replace("1", first) + f"c,{code},no\n"))
    assert bags.column("x").categories == tuple(sorted([code, first, "2"]))


def test_measurements_may_be_padded_with_zeros(saved):
    assert read(saved("x,label\n008.45,a\n250.10,b\n"))[0].values("x").tolist() == [8.45, 250.1]


@pytest.mark.parametrize("before", [0, 1200])
def test_a_value_may_be_very_long(saved, before):
    note = "many, many words\n" * 9000 + "end"
    bags, _ = read(saved("note,label\n" + "short,a\n" * before + f'"{note}",b\nshort,a\n'), text="note")
    assert bags.column("note").categories == (note, "short")
    with pytest.raises(csv.Error, match="field limit"):  # the caller's own limit stands
        next(csv.reader([f'"{note}"']))


def test_columns_may_be_aligned_with_spaces(saved):
    bags, y = read(saved('  x   name  label\n1.5  "a  b"  y\n 20       c  n\n'), delimiter="space")
    assert (bags.values("x").tolist(), bags.column("name").categories, y.tolist()) == (
        [1.5, 20],
        ("a  b", "c"),
        ["y", "n"],
    )


@pytest.mark.parametrize(
    ("row", "bag", "x"),
    [
        ('"c\nd",2.5,no', "c\nd", 2.5),
        ('"c\r\nd",2.5,no', "c\nd", 2.5),
        ('c, 2.5, "no"', "c", 2.5),
        ('c,"1,200.5",no', "c", 1200.5),
        ("c,2.5,no,", "c", 2.5),
        ('5" pipe,2.5,no', '5" pipe', 2.5),
        ("  \n,,\nc,2.5,no", "c", 2.5),
    ],
)
def test_an_untidy_row_may_come_late(saved, tiny_blocks, row, bag, x):
    bags, y = read(saved(LONG.replace("1", "1.5") + f"{row}\n" * 100))
    assert (bags.ids[-1], bags.sizes[-1], bags.values("x")[-1], y[-1]) == (bag, 100, x, "no")


@pytest.mark.parametrize("before", range(0, 40, 13))
@pytest.mark.parametrize("after", [0, 5, 200])
def test_a_quote_left_open_never_swallows_rows(saved, tiny_blocks, before, after):
    with pytest.raises(DataError, match=f"line {1202 + before}: a quote opens"):
        read(saved(LONG + "a,1,yes\n" * before + 'a,1,"yes\n' + "a,1,yes\n" * after))


@pytest.mark.parametrize("delimiter", ",| ")
def test_pieces_of_any_size_hold_the_records_of_a_plain_parser(saved, delimiter):
    random, letters = np.random.default_rng(0), [*'aé0"" \n', delimiter]

    def value():
        text = "".join(random.choice(letters, random.integers(0, 6)))
        quoted = " " * (random.random() < 0.1) + '"x' + text.replace('"', '""') + '"'
        return random.choice(["plain", '5"pipe', quoted])

    for _ in range(20):
        body = "\n".join(delimiter.join([value(), value()]) for _ in range(12))
        wanted = list(csv.reader(io.StringIO(body), delimiter=delimiter, skipinitialspace=True))
        path = saved(f"a{delimiter}b\n{body}")
        file = delimited.DelimitedFile(Source("t", path), Options(delimiter=delimiter, header=1))
        pieces = file.table.pieces(int(random.integers(1, 60)))
        found = [list(row.values()) for piece in pieces for row in piece.to_pylist()]
        assert [[a.strip(), b.strip()] for a, b, _ in found] == [[*map(str.strip, row)] for row in wanted]
        heights = [1 + "".join(row).count("\n") for row in wanted]
        assert [line for *_, line in found] == np.cumsum([2, *heights[:-1]]).tolist()


@pytest.mark.parametrize("text", [CLEAN, GERMAN, "Title\n" + CLEAN.replace("\n", ",\r\n")])
def test_tidy_rows_are_not_taken_apart_one_by_one(saved, monkeypatch, text):
    with unpacked(saved(text)) as source:
        file = delimited.DelimitedFile(source, Options())
        monkeypatch.delattr(delimited, "_records")
        assert content(*read(file.table)) == CLEAN_CONTENT
