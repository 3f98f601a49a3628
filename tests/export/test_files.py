"""From files as users save them. Python reads them as they are, and SQL the tables that `convert` writes."""

import csv
import json
import warnings
from pathlib import Path

import pandas as pd
import pytest

from g3p.errors import G3PWarning
from g3p.export.formats import export
from g3p.models.storage import load_model
from tests.cli.runs import invoke
from tests.export.engines import assert_same_table, python_module, rule_on

STORED = Path(__file__).parents[1] / "stored"
CATEGORIES = {"nominal": ["x"]}
# A rule, the values that meet it and those that do not, and the options for reading them.
JOBS = {
    "yes and no": ("x = yes", ["yes"], ["no", ""], {}),
    "t and f": ("x != t", ["f"], ["t"], {}),
    "TRUE and FALSE": ("x != FALSE", ["TRUE"], ["FALSE", ""], {}),
    "a flag": ("x > 0", ["1"], ["0", ""], {}),
    "commas": ("x > 1.5", ["2,41", "10,5", "1,875"], ["1,44", "-2,7", "1,125"], {"delimiter": ";"}),
    "grouped digits": ("x > 1000", ["1,234.5", "12,000", "1 500"], ["980", "0.5", "-1,300.25"], {}),
    "money": ("x > 10", ["$12", "$1,200.50"], ["$3", "($40)", "-$20", "N/A"], {}),
    "per cent": ("x > 50", ["97%", "50.5 %"], ["9%", "−80%"], {}),
    "padded numbers": ("x > 5", [" 7", "8\t", "\xa09"], ["1 ", " NA", "?"], {}),
    "padded categories": ("x = red", ["red\t", "red\xa0", " red", "red\n"], ["blue", "green "], {}),
    "numerals": ("x IN {2.5, 10}", ["2.5", "10"], ["1", "0.25", ""], CATEGORIES),
    "zeros": ("x IN {2.50, 3.00}", ["2.50", "3.00"], ["1.00", "0.25"], CATEGORIES),
    "codes": ("x = 007", ["007"], ["012", "100"], {}),
    "a missing code": ("x < 1", ["-5", "0"], ["5", "-9999", "-9999.0"], {"missing": ["-9999"]}),
    "numbers among words": ("x > 9", ["10", "11.5"], [*map(str, range(10)), "low", "high", "trace"], {}),
    "words among numbers": ("x.text = low", ["low"], [*map(str, range(12)), "high", "trace"], {}),
    "infinity as missing": ("x > 2", ["5", "6"], ["1", "inf"], {"missing": ["inf"]}),
}
INTERPRETED = {"commas", "grouped digits", "money", "per cent"}


def two_classes(path, ill, well, delimiter=",", header=("x", "label")):
    rows = [*([value, 1] for value in ill), *([value, 0] for value in well)] * 12
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([header, *rows])
    return path, [label for _, label in rows]


def trained(path, text, **options):
    return rule_on(text, path, bag="none", label="label", **options)[0]


def records_of(path, delimiter=","):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def converted(model, folder, rows, *options):
    """The typed tables that `convert` writes for a model."""
    (folder / "model.json").write_text(export(model, "json"), "utf-8")
    paths = [folder / "rows.parquet", *[folder / "cases.parquet"] * ("--bag-table" in options)]
    outputs = [argument for path in paths[1:] for argument in ("--bag-table-output", path)]
    invoke("convert", rows, paths[0], "--like", folder, *options, *outputs)
    return list(map(pd.read_parquet, paths))


@pytest.fixture(scope="module", params=JOBS)
def job(request, tmp_path_factory):
    text, ill, well, options = JOBS[request.param]
    folder, delimiter = tmp_path_factory.mktemp("job"), options.get("delimiter", ",")
    path, labels = two_classes(folder / "train.csv", ill, well, delimiter)
    model = trained(path, text, **options)
    return request.param, model, records_of(path, delimiter), converted(model, folder, path), labels


def test_sql_agrees_on_the_converted_file_and_says_when_that_is_needed(job, duckdb):
    name, model, _, tables, labels = job
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert duckdb.predict(model, *tables) == labels
    notices = [str(each.message) for each in caught if each.category is G3PWarning]
    assert ["'x'" in each and "g3p convert" in each for each in notices] == [True] * (name in INTERPRETED)


def test_python_agrees_on_the_training_file(job):
    _, model, records, _, labels = job
    assert list(map(python_module(model)["predict"], records)) == labels


def test_day_first_dates_and_ids_of_two_types(engine, tmp_path):
    (tmp_path / "rows.csv").write_text("id,time,x\n7,13/01/2024,1\n7.0,02/03/2024,9\n8,03/02/2024,9\n")
    (tmp_path / "cases.csv").write_text("id,as_of\n7,15/02/2024\n8,15/02/2024\n")
    options = {"bag_table": tmp_path / "cases.csv", "time": "time", "as_of": "as_of"}
    model, predicted = rule_on("SOME row HAS x > 5", tmp_path / "rows.csv", **options)
    tables = converted(model, tmp_path, tmp_path / "rows.csv", "--bag-table", tmp_path / "cases.csv")
    with pytest.warns(G3PWarning, match="interpret the values in 'time'"):
        assert engine.predict(model, *tables) == predicted == [0, 1]
        assert "`g3p" in export(model, "sql").partition("WITH")[0]


@pytest.mark.parametrize(
    ("text", "x", "times", "untyped"),
    [
        ("SOME row HAS x > 5", ["1.200,5", "1.200"], ["2024-01-13", "2024-02-03"], "x"),
        ("SOME row", ["1", "2"], ["13/01/2024", "03/04/2024"], "time"),
    ],
)
def test_a_table_that_is_still_text_stops_the_query(engine, text, x, times, untyped):
    raw = pd.DataFrame({"id": [1, 2], "time": times, "as_of": times[::-1], "x": x})
    model, _ = rule_on(text, raw, time="time", as_of="as_of")
    typed = raw.assign(time=pd.Timestamp("2024-01-01"), as_of=pd.Timestamp("2024-02-01"), x=9.0)
    with pytest.warns(G3PWarning, match="g3p convert"):
        assert engine.predict(model, typed) == [1, 1]
        with pytest.raises(Exception, match=r"COALESCE|must be|more than 1 row"):
            engine.predict(
                model,
                typed.assign(**{name: raw[name] for name in {"time": ["time", "as_of"], "x": "x"}[untyped]}),
            )


@pytest.mark.parametrize(
    "parts",
    [
        {"Date": ["15/03/2024", "15/03/2024"], "Time": ["05.00.00", "07.00.00"]},
        {"year": 2024, "month": 3, "day": 15, "hour": [5.0, 7.0]},
    ],
)
def test_python_makes_one_time_from_several_columns(parts):
    rows = pd.DataFrame({"id": [1, 2], **parts, "x": [1.0, 2.0]})
    cases = pd.DataFrame({"id": [1, 2], "as_of": "2024-03-15 06:00"})
    model, predicted = rule_on("SOME row", rows, bag_table=cases, time=",".join(parts), as_of="as_of")
    tables = (each.to_dict("records") for each in (rows, cases))
    assert python_module(model)["predict_all"](*tables) == predicted == [1, 0]


def test_python_takes_padded_names_and_a_byte_order_mark(tmp_path):
    path, labels = two_classes(tmp_path / "padded.csv", [" 5"], [" 1"], header=("\ufeffdose ", " label"))
    assert list(map(python_module(trained(path, "dose > 2"))["predict"], records_of(path))) == labels


@pytest.mark.parametrize(
    ("text", "ill", "well", "new"),
    [
        ("x = True", ["True"], ["False"], ["TRUE", "0"]),
        ("x = True", ["True"], ["False"], [True, False]),
        ("x = North", ["North"], ["South"], ["NORTH", "south"]),
        ("x > 2", ["2,5"], ["1,5"], [2.875, 1.125]),
        ("x > 30", ["1,200.5"], ["3.5", "0.25"], ["1.200,5", "3,5"]),
        ("x > 30", ["40"], ["20"], [pd.Timedelta(minutes=1), float("nan")]),
    ],
)
def test_python_reads_new_data_that_is_spelt_another_way(tmp_path, text, ill, well, new):
    predict = python_module(trained(two_classes(tmp_path / "train.csv", ill, well)[0], text))["predict"]
    assert [predict({"x": value}) for value in new] == [1, 0]


def test_python_refuses_what_it_cannot_read(tmp_path):
    predict = python_module(trained(two_classes(tmp_path / "train.csv", ["1"], ["5"])[0], "x < 2"))["predict"]
    with pytest.raises(ValueError, match="'<5' is not a number"):
        predict({"x": "<5"})
    with pytest.raises(KeyError):
        predict({"y": 1})


RECORDS = {
    f"{folder}/{name}": record
    for folder in ("models_v1", "models_v2")
    for name, record in json.loads((STORED / folder / "index.json").read_text("utf-8")).items()
}


@pytest.fixture(scope="module", params=RECORDS)
def stored(request, tmp_path_factory):
    record, model = RECORDS[request.param], load_model(STORED / request.param)
    data = [STORED / "data" / each if each.endswith(".csv") else each for each in record["data"]]
    expected = pd.read_csv(STORED / record["predictions"], dtype={"bag": str})
    as_of = data[data.index("--as-of") + 1] if "--as-of" in data else None
    return model, converted(model, tmp_path_factory.mktemp("stored"), *data), as_of, expected


@pytest.mark.filterwarnings("ignore::g3p.G3PWarning")
def test_the_query_of_a_stored_model_predicts_as_its_release_did(stored, duckdb):
    model, tables, as_of, expected = stored
    found = duckdb.score(model, *tables, as_of=as_of, scores=True)
    found, expected = (each.astype({"bag": str}) for each in (found, expected))
    keys = ["bag", *["as_of"] * ("as_of" in found)]
    found, expected = (each.sort_values(keys).assign(bag=range(len(each))) for each in (found, expected))
    assert_same_table(duckdb, found, expected)


def test_a_name_that_both_tables_have_is_read_from_each(engine):
    rows, cases = (
        pd.DataFrame({"id": [1, 2, 3], "x": [9, 9, 1]}),
        pd.DataFrame({"id": [1, 2, 3], "x": [1, 9, 1]}),
    )
    model, predicted = rule_on("x < 5 AND (SOME row HAS rows.x > 5)", rows, bag_table=cases)
    assert predicted == engine.predict(model, rows, cases) == [1, 0, 0]
    assert python_module(model)["predict_all"](rows.to_dict("records"), cases.to_dict("records")) == predicted
