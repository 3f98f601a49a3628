"""ARFF, KEEL and C4.5."""

import gzip
import re

import pandas as pd
import pytest

from g3p.data.reading import read
from g3p.errors import DataError
from tests.data.tables import AWKWARD, awkward_frame, content, excluded

RELATIONAL = r"""% A comment
@RELATION trains
@attribute train {007, 7}
@attribute bag relational
  @attribute 'top speed' numeric
  @attribute roof {flat, "it's, 50%"}
@end bag
@attribute class {0,1}
@data
007,"1.5,flat\n?,\"it's, 50%\",",1,{2.5} % another
7,'{0 3}\n{1 \'it\\\'s, 50%\'}',0
"""
FLAT = """@relation r
@attribute x integer [1, 10]
@attribute code {1, 2, '?'}
@attribute note string
@attribute day date "yyyy-MM-dd"
@attribute outcome {bad, good}
@data
1, 2, 'a b', 2024-01-05, good
? '?' größe ? bad
{0 3, 4 good}, {4}
"""
KEEL = """@relation k
@attribute Id {a, b, absent}
@attribute Kind {0, 1}
@attribute X real[0.0,9.0]
@inputs Id, X real
@outputs Kind
@data
a, 1, 0.5
a, 1, <null>
b, 0, 2.0
"""
NAMES = """| A comment
good, bad.
size: continuous.
town: New York, St\\. Ives,
  a\\,b.
serial: ignore.
"""


def test_relational_arff_keeps_quotes_gaps_and_weights(saved):
    bags, y = read(saved(RELATIONAL, "r.arff"))
    assert content(bags, y) == {
        "ids": ["007", "7"],
        "sizes": [2, 2],
        "y": [1, 0],
        "top speed": [1.5, None, 3, 0],
        "roof": ["flat", "it's, 50%"] * 2,
    }
    assert bags.weights.tolist() == [2.5, 1]


def test_flat_arff_is_a_plain_table_of_declared_types(saved):
    bags, y = read(saved(gzip.compress(FLAT.encode("cp1252")), "misnamed.csv"), encoding="cp1252")
    found = content(bags, y)
    assert str(found.pop("day")[0].date()) == "2024-01-05"
    assert found == {
        "ids": [1, 2, 3],
        "sizes": [1, 1, 1],
        "y": ["good", "bad", "good"],
        "x": [1, None, 3],
        "code": ["2", "?", "1"],
        "note": ["a b", "größe", None],
    }
    assert (bags.tabular, bags.weights.tolist()) == (True, [1, 1, 4])


def test_keel_names_its_label(saved):
    expected = {"ids": ["a", "b"], "sizes": [2, 1], "y": [1, 0], "X": [0.5, None, 2]}
    assert content(*read(saved(KEEL, "k.dat"), bag="id")) == expected


def test_c45_takes_its_columns_from_the_names_file(saved):
    saved(NAMES, "t.names")
    bags, y = read(saved("1.5,New York,s1,good.\n?, St\\. Ives,s2,bad\n2,a\\,b,s3,bad. | why\n", "t.data"))
    assert bags.to_frame()["town"].tolist() == ["New York", "St. Ives", "a,b"]
    assert (y.tolist(), list(excluded(bags))) == (["good", "bad", "bad"], ["serial"])


def test_a_names_file_of_prose_leaves_a_table_without_a_header(saved):
    saved("1. Title: Iris Plants\n2. Sources:\n   (a) Creator: R.A. Fisher\n", "iris.names")
    bags, y = read(saved("5.1,3.5,setosa\n7.0,3.2,versicolor\n", "iris.data"))
    assert (bags.shape, y.tolist()) == ((2, 2), ["setosa", "versicolor"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RELATIONAL[:-12], "line 11: .*truncated"),
        (RELATIONAL[:100], "line 5"),
        (RELATIONAL.partition("@data")[0], "before @data"),
        (RELATIONAL.partition('007,"')[0], "no rows"),
        (RELATIONAL.replace("1.5,flat", "1.5,flta"), "line 10: .*'flta'.*Did you mean 'flat'"),
        (RELATIONAL.replace("1.5", "fast"), "line 10: column 'top speed' holds 'fast'"),
        (RELATIONAL.replace("1.5", "Infinity"), "line 10 .*infinity"),
        (RELATIONAL.replace("\n7,", "\n007,"), "line 11: bag '007' is there twice"),
        (RELATIONAL.partition("\n7,")[0] + "\n7,'',0", "line 11: bag '7' is empty"),
        (RELATIONAL.replace("{2.5}", "{-1}"), "line 10 .*weight of zero or more"),
        (FLAT.replace("4 good", "5 good"), "line 10: there is no attribute 5"),
        (FLAT.replace(", good\n", "\n"), "line 8: the row has 4 values, but 5"),
        (FLAT.replace("note", "x"), "duplicate column name 'x'"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_fault_is_reported_with_its_line(saved, text, message):
    with pytest.raises(DataError, match=message):
        read(saved(text, "bad.arff"))


def rows_of(frame, spell):
    return [["?" if pd.isna(cell) else spell(cell) for cell in row] for row in frame.to_numpy().tolist()]


def declared_kinds(frame, spell):
    return {
        name: None if cells.dtype == float else ", ".join(map(spell, cells.dropna().unique()))
        for name, cells in frame.items()
    }


@pytest.mark.parametrize("seed", range(10))
def test_random_sparse_arff_reads_back(saved, seed):
    def spell(cell):
        return (
            '"' + re.sub(r'["\\]', r"\\\g<0>", cell).replace("\n", "\\n") + '"'
            if type(cell) is str
            else repr(cell)
        )

    frame = awkward_frame(seed)
    kinds = declared_kinds(frame, spell)
    lines = [f"@attribute {spell(name)} {f'{{{kind}}}' if kind else 'real'}" for name, kind in kinds.items()]
    pairs = [
        [f"{at} {cell}" for at, cell in enumerate(row) if cell != "0.0"] for row in rows_of(frame, spell)
    ]
    text = "\n".join(["@relation r", *lines, "@data", *("{" + ", ".join(row) + "}" for row in pairs)])
    assert content(*read(saved(text + "\n", "s.arff"))) == content(*read(frame))


@pytest.mark.parametrize("seed", range(10))
def test_random_c45_reads_back(saved, seed):
    def spell(cell):
        return re.sub(r"[,:.|\\]", r"\\\g<0>", cell) if type(cell) is str else repr(cell)

    frame = awkward_frame(seed, [word for word in AWKWARD if "\n" not in word])
    *kinds, (_, classes) = declared_kinds(frame, spell).items()
    saved(
        f"{classes}.\n" + "".join(f"{spell(name)}: {kind or 'continuous'}.\n" for name, kind in kinds),
        "r.names",
    )
    text = "".join(",".join(row) + ".\n" for row in rows_of(frame, spell))
    assert content(*read(saved(text, "r.data"))) == content(*read(frame))


@pytest.mark.parametrize(
    ("pattern", "cell", "shown"),
    [
        ("yyyyMMdd", "20200102", "2020-01-02"),
        ("'dd/MM/yy hh:mm a'", "'01/02/20 01:30 PM'", "2020-02-01 13:30:00"),
        ("\"d MMM yyyy 'at' HH:mm:ss.SSSZ\"", "'1 Feb 2020 at 10:00:00.250+0100'", "2020-02-01 09:00:00.25"),
        ("", "2020-01-02T10:30:00", "2020-01-02 10:30:00"),
        ("'HH:mm'", "01:00", "3600"),
    ],
)
def test_declared_dates_are_dates(saved, pattern, cell, shown):
    text = f"@relation r\n@attribute d date {pattern}\n@attribute x real\n@attribute c {{n,y}}\n@data\n"
    path = saved(text + f"{cell},1,n\n{cell},2,y\n")
    assert [each.name for each in read(path)[0].of_kind("date")] == ["d"] * ("-" in shown)
    assert read(path, nominal="d")[0].column("d").categories == (cell.strip("'"),)
    bags, _ = read(path, time="d")
    assert bags.time.clock.shown(bags.times[0]).startswith(shown)


def test_a_date_that_belies_its_format_is_reported(saved):
    with pytest.raises(DataError, match=r"'day' does not fit its date format"):
        read(saved(FLAT.replace("2024-01-05", "5.1.2024")))


@pytest.mark.parametrize(("label", "aside"), [(None, ["secret", "c2"]), ("c2", ["secret", "c1"])])
def test_keel_learns_from_its_inputs_alone(saved, label, aside):
    declared = "".join(f"@attribute {name} real\n" for name in ("x", "secret", "c1", "c2"))
    path = saved(f"@relation r\n{declared}@inputs x\n@outputs c1, c2\n@data\n1,5,0,1\n2,6,1,0\n")
    assert list(excluded(read(path, label=label)[0])) == aside


MULTILABEL = RELATIONAL.partition("@attribute class")[0] + (
    "@attribute cat {0,1}\n@attribute dog {0,1}\n@data\n007,'1,flat',0,0\n7,'2,flat',0,1\n"
)


@pytest.mark.parametrize(("label", "other"), [(None, "cat"), ("cat", "dog")])
def test_a_second_label_is_not_learnt_from_unless_it_is_trusted(saved, label, other):
    assert other not in read(saved(MULTILABEL), label=label)[0].to_frame()
    assert other in read(saved(MULTILABEL), label=label, trust=other)[0].to_frame()


def test_a_relational_row_may_be_sparse(saved):
    header = RELATIONAL.partition('007,"')[0]
    sparse = read(saved(header + '{1 "1,flat\\n2,flat",2 1},{3}\n{0 7,1 "3,flat"}\n'))
    assert content(*sparse) == content(*read(saved(header + '007,"1,flat\\n2,flat",1\n7,"3,flat",0\n')))
    assert sparse[0].weights.tolist() == [3, 1]


@pytest.mark.parametrize("row", ["1 a,n", "1,a n", "1\ta , n", "1 'a',n", "1, 'a'\t'n',"])
def test_commas_and_spaces_both_separate_values(saved, row):
    header = "@relation r\n@attribute x real\n@attribute k {a,b}\n@attribute c {n,y}\n@data\n2,b,y\n"
    assert content(*read(saved(header + row))) == content(*read(saved(header + "1,a,n")))
