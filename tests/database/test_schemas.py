import json
import tomllib

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from g3p import DataError, make_cases
from g3p.cli.main import main
from g3p.data.database.draft import draft_schema
from g3p.data.reading import Options, Training, read, read_like
from tests.data.tables import excluded

LINKS = ["cases.id -> stays.stay_id", "labs.stay_id -> stays.stay_id", "stays.ward_id -> wards.ward_id"]
SCHEMA = {"links": LINKS, "times": {"labs": "time"}}


def hospital():
    place = np.arange(400)
    return {
        "cases": pd.DataFrame({"id": place[:40], "as_of": 300, "label": place[:40] % 3 == 0}),
        "stays": pd.DataFrame(
            {
                "stay_id": place[:50],
                "ward_id": place[:50] % 10,
                "age": place[:50] % 7 - 1,
                "ref": [f"r{n}" for n in range(50)],
            }
        ),
        "wards": pd.DataFrame({"ward_id": place[:10], "title": list("abcdefghij")}),
        "labs": pd.DataFrame(
            {
                "lab_id": place,
                "stay_id": place % 50,
                "time": place,
                "nurse_id": place % 37,
                "KindId": place % 3,
                "result": [["high", "low", "none seen"][n % 3] if n % 4 == 0 else str(n / 4) for n in place],
            }
        ),
    }


def test_identifiers_are_never_numbers():
    bags, _ = read(hospital(), schema=SCHEMA)
    found = {column.name: (column.kind, column.identifier) for column in bags.columns}
    assert found["labs.nurse_id"] == ("level", True)
    assert found["labs.KindId"] == found["stays.ward_id"] == found["wards.title"] == ("level", False)
    assert not {"labs.lab_id", "labs.stay_id", "stays.ref"} & found.keys()
    assert excluded(bags[[3]])["labs.lab_id"] == list(range(3, 300, 50))


def test_a_word_that_only_ends_like_an_id_is_none():
    tables = hospital()
    tables["stays"] = tables["stays"].assign(stay_paid=np.arange(50) * 10, stayrefid=np.arange(50))
    names = [column.name for column in read(tables, schema=SCHEMA)[0].of_kind("number")]
    assert "stays.stay_paid" in names and "stays.stayrefid" not in names


def test_a_key_that_has_lost_digits_is_an_error():
    tables = hospital()
    tables["labs"]["stay_id"] = 2.0**60
    with pytest.raises(DataError, match="has lost its last digits"):
        read(tables, schema=SCHEMA)


def test_numbers_and_words_in_one_column_are_both_kept():
    bags, y = read(hospital(), schema=SCHEMA)
    again, _ = read_like(Training.of(bags, y), hospital(), Options(), (), False)
    for rows in (bags[2], again[2]):
        assert rows["labs.result"][:3].fillna(-1).tolist() == [0.5, -1, 25.5]
        assert rows["labs.result.text"][1] == "low"


def test_the_words_of_other_rows_show_that_a_lone_word_is_no_error():
    tables = hospital()
    tables["labs"].loc[tables["labs"].result.isin(["low", "none seen"]), "time"] = 999
    assert read(tables, schema=SCHEMA)[0].column("labs.result").mixed
    tables["labs"] = tables["labs"].query("time < 999")
    with pytest.raises(DataError, match="holds 'high', which is not a number"):
        read(tables, schema=SCHEMA)


def test_a_schema_declares_types_missing_and_special_values_and_the_unit_of_time(tmp_path):
    (tmp_path / "s.toml").write_text(
        f"""links = {LINKS}
        time_unit = "minutes"
        ignore = ["wards", "labs.result"]
        times.labs = "time"
        types = {{ labs.nurse_id = "category", labs.KindId = "number" }}
        missing."stays.age" = [-1]
        special.stays.age = [5]"""
    )
    bags, _ = read(hospital(), schema=tmp_path / "s.toml")
    assert [column.name for column in bags.columns] == [
        "labs.time",
        "labs.nurse_id",
        "labs.KindId",
        "stays.ward_id",
        "stays.age",
    ]
    assert not bags.column("labs.nurse_id").identifier and bags.column("labs.KindId").kind == "number"
    assert np.isnan(bags.feature("stays.age")[0]) and bags.column("stays.age").special == (5,)
    assert bags.time.clock.unit == "minutes"


def test_options_name_columns_by_any_ending():
    bags, _ = read(hospital(), schema=SCHEMA, nominal="age", ignore="wards.title", missing={"stays.age": -1})
    assert bags.column("stays.age").categories == tuple("012345")
    assert bags.per_bag("title")[:3].tolist() == list("abc")
    with pytest.raises(DataError, match=r"no column 'stays.agee' for --ignore. Did you mean 'stays.age'"):
        read(hospital(), schema=SCHEMA, ignore="stays.agee")


def test_keys_match_whatever_their_types():
    tables = hospital()
    sizes = read(tables, schema=SCHEMA)[0].sizes
    tables["labs"]["stay_id"] = tables["labs"].stay_id.astype(float).astype(str)
    tables["stays"]["stay_id"] = tables["stays"].stay_id.astype("category")
    assert (read(tables, schema=SCHEMA)[0].sizes == sizes).all() and sizes.all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"links": [*LINKS, "lab.stay_id -> stays.stay_id"]}, "no table 'lab'. Did you mean 'labs'"),
        (
            {"links": [*LINKS[:2], "stays.ward -> wards.ward_id"]},
            "lacks the schema's column 'ward'.* Did you mean 'ward_id'",
        ),
        ({"links": [LINKS[0], "stays.stay_id -> labs.stay_id"]}, "row 51: the key '0' repeats"),
        (
            {"links": [*LINKS[:2], "stays.ref -> wards.title"]},
            "matches 0 of 50 rows. The keys of stays are 'r0'",
        ),
        (
            {"links": [*LINKS[:2], "stays.ref -> wards.ward_id"]},
            "stays.ref -> wards.ward_id spell 10 ids differently, such as 'r0', '0'",
        ),
        ({"links": [*LINKS, "labs.a+b -> stays.a"]}, "as many columns on each side"),
        ({"links": LINKS[1:]}, "No link of the schema starts from the cases"),
        ({"times": {"lab": "time"}}, "names 'lab', which is no table, path or column. Did you mean 'labs'"),
        ({"times": {"labs": "when"}}, "lacks the schema's column 'when'"),
        ({"types": {"labs.nurse": "text"}}, "names 'labs.nurse'"),
        ({"types": {"labs.result": "float"}}, "Invalid enum value 'float'"),
        ({"ignore": ["labs.results"]}, "names 'labs.results', which is no table, path or column"),
        ({"time": {}}, "unknown field `time`. Did you mean 'times'"),
        ({"depth": 0}, ">= 1 .*depth"),
    ],
)
def test_a_wrong_schema_is_a_clear_error(change, message):
    with pytest.raises(DataError, match=message):
        read(hospital(), schema=SCHEMA | change)


def test_a_draft_finds_links_and_times_from_names_and_values():
    tables = hospital()
    tables["wards"]["beds"] = [[1, 2]] * 10
    drafted = tomllib.loads(draft_schema(tables, Options()))
    assert drafted == SCHEMA


def test_a_draft_without_cases_takes_them_for_the_table_that_most_refer_to():
    tables = hospital()
    tables["notes"] = tables["labs"][["stay_id", "time"]]
    del tables["cases"]
    drafted = tomllib.loads(draft_schema(tables, Options()))
    assert drafted["links"][0] == "cases.stay_id -> stays.stay_id"
    assert len(make_cases(tables, schema=drafted, label="SOME labs IN THE NEXT 20", as_of=100)) == 50


def test_a_mistyped_bag_table_is_compared_with_the_tables():
    with pytest.raises(DataError, match=r"no table 'casse'. Did you mean 'cases'"):
        read(hospital(), schema=SCHEMA, bag_table="casse")


def test_inspect_shows_match_rates_and_what_each_table_contributes(tmp_path):
    tables = hospital()
    for name, table in (tables | {"wards": tables["wards"][:8]}).items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    (tmp_path / "schema.toml").write_text(CliRunner().invoke(main, ["schema", str(tmp_path)]).stdout)
    command = ["inspect", str(tmp_path), "--schema", "schema.toml"]
    about = json.loads(CliRunner().invoke(main, [*command, "--json"]).stdout)
    assert {"link": LINKS[2], "rows": 50, "matched": 40} in about["links"]
    labs = next(each for each in about["tables"] if each["name"] == "labs")
    assert [labs[key] for key in ("cases", "rows", "from_as_of")] == [40, 240, 80]
    lines = [" ".join(line.split()) for line in CliRunner().invoke(main, command).stdout.splitlines()]
    assert {f"{LINKS[2]} 50 80%", "labs time 100% 240 6.0 80", "wards none 80% a lookup"} <= set(lines)
