"""A property: on untidy data, a run with --memory prints what one without it does, messages and all."""

import json
import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import g3p
from g3p.cli.main import main
from g3p.large import passes

ROLES = ("--bag", "id", "--time", "time", "--as-of", "as_of")
RULE = "SOME row HAS x > 5 OR SOME row HAS kind = rare OR SOME row HAS HOUR OF time = 23"


def tidy(random):
    days = pd.Timestamp("2024-03-01") + pd.to_timedelta(random.integers(0, 12, 300), "D")
    rows = pd.DataFrame({"id": random.integers(0, 50, 300).astype(str), "time": days.strftime("%Y-%m-%d")})
    rows["x"] = random.integers(0, 7, 300).astype(str)
    rows["kind"] = random.choice(["red", "green"], 300)
    rows["icd"] = random.choice(["250.1", "250.25", "401.9"], 300)
    cases = pd.DataFrame({"id": np.arange(48).astype(str), "as_of": "2024-03-10 06:00:00"})
    return rows, cases.assign(label=random.choice(["left", "stayed"], 48))


# Each changes a row or a few, which only some parts will hold.
def month_first(rows, cases, at):
    rows["time"] = pd.to_datetime(rows["time"]).dt.strftime("%m/%d/%Y")
    rows.loc[at, "time"] = "02/13/2024"


def a_time_of_day(rows, cases, at):
    rows["time"] += " 00:00:00"
    rows.loc[at, "time"] = "2024-03-02 23:30:00"


def a_zone(rows, cases, at):
    rows["time"] += " 08:30:00"
    rows.loc[at, "time"] = "2024-03-02 23:30:00+09:00"


def rows_with_no_time(rows, cases, at):
    rows.loc[[at, at + 40, at + 80], "time"] = ""


def a_decimal_comma(rows, cases, at):
    rows["x"], rows["icd"] = rows["x"] + ",125", "A" + rows["icd"]
    rows.loc[at, "x"] = "6,5"


def a_code(rows, cases, at):
    rows.loc[at, "icd"] = "008.45"


def drift(rows, cases, at):
    rows.loc[at, "x"], rows.loc[at : at + 60, "kind"] = "-999", "blue"


def a_rare_category(rows, cases, at):
    rows.loc[at, "kind"] = "rare"


def ids_spelt_otherwise(rows, cases, at):
    rows.loc[rows["id"] == cases["id"][at % 48], "id"] = f"C{at % 48}"


def few_cases(rows, cases, at):
    cases.loc[:2, "label"] = ["left", "stayed", "stayed"]
    cases.loc[3:, "id"] = None


def a_case_with_no_label(rows, cases, at):
    cases.loc[at % 48, "label"] = ""


def digits_that_others_lack(rows, cases, at):
    cases["as_of"], cases["note"] = "2024-03-10 00:00:00", "3"
    cases.loc[at % 48, ["as_of", "note"]] = "2024-03-10 00:00:00.5", "2.5"


def a_stale_feed(rows, cases, at):
    cases["as_of"] = "2024-09-01 06:00:00"


TIMES = [month_first, a_time_of_day, a_zone]
OTHERS = [rows_with_no_time, a_decimal_comma, a_code, drift, a_rare_category, ids_spelt_otherwise]
OTHERS += [few_cases, a_case_with_no_label, a_stale_feed, digits_that_others_lack]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    rows, cases = tidy(np.random.default_rng(0))
    bags, _ = g3p.read(rows, bag_table=cases, bag="id", time="time", as_of="as_of")
    rule = "SOME row HAS x > 5 AND kind = red"
    y = np.where(g3p.parse_rule(rule).condition.holds(bags), "left", "stayed")
    fitted = g3p.RuleClassifier("rich", seed_rules=[rule], population=20, generations=1, random_state=0)
    fitted.fit(bags, y).save(path := tmp_path_factory.mktemp("model") / "model.json")
    assert {"x", "kind"} <= set(fitted.model_.columns)
    return path


def printed(*arguments):
    with warnings.catch_warnings(action="always", category=g3p.G3PWarning):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    said = [line for line in result.stderr.splitlines() if "━" not in line]
    return result.exit_code, json.loads(result.stdout) if result.stdout[:1] == "{" else result.stdout, said


@pytest.mark.parametrize("seed", range(len(OTHERS)), ids=[each.__name__ for each in OTHERS])
def test_parts_give_the_results_and_messages_of_the_whole(
    seed, model, tmp_path, in_this_process, monkeypatch
):
    monkeypatch.setattr(passes, "SMALLEST_SAMPLE", 4000)
    monkeypatch.setattr("g3p.large.budget._PARTS_IN_MEMORY", 5)
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(seed)
    rows, cases = tidy(random)
    early = np.flatnonzero((rows["time"] < "2024-03-09") & (rows["id"].astype(int) < 48))
    for change in TIMES[seed % len(TIMES)], OTHERS[seed]:
        change(rows, cases, int(random.choice(early[early < 200])))
    rows.to_csv("rows.csv", index=False)
    cases.dropna().to_csv("cases.csv", index=False)
    rows.merge(cases).to_csv("both.csv", index=False)
    apart = "rows.csv", "--bag-table", "cases.csv"
    commands = [("predict", model, *apart), ("explain", model, "both.csv"), ("score", model, *apart)]
    commands += [("score", RULE, *apart), ("inspect", "--json", *apart)]
    commands += [("explain", model, *apart)]
    for command in commands[seed % 3], commands[3 + seed % 2 if seed < len(OTHERS) - 1 else 5]:
        arguments = *command, *ROLES
        for of_parts, of_whole in zip(
            printed(*arguments, "--memory", "10kB"), printed(*arguments), strict=True
        ):
            assert of_parts == of_whole, command


def test_a_worker_in_another_folder_reads_the_same_files(model, tmp_path, in_this_process, monkeypatch):
    for table, name in zip(tidy(np.random.default_rng(0)), ["rows.csv", "cases.csv"], strict=True):
        table.to_csv(tmp_path / name, index=False)
    monkeypatch.chdir(tmp_path)
    in_this_process.folder = model.parent
    arguments = "predict", model, "rows.csv", "--bag-table", "cases.csv"
    assert printed(*arguments, "--memory", "10kB")[:2] == (0, printed(*arguments)[1])


@pytest.mark.parametrize("fault", [{"x": "high"}, {"time": "soon"}])
def test_an_error_names_the_same_line(fault, model, tmp_path, in_this_process, monkeypatch):
    rows, cases = tidy(np.random.default_rng(0))
    for name, value in ({"id": "3", "time": "2024-03-01"} | fault).items():
        rows.loc[250, name] = value
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.csv").write_text("A title\n\n" + rows.to_csv(index=False).replace("red", '"red\n"', 2))
    cases.to_csv("cases.csv", index=False)
    arguments = "predict", model, "rows.csv", "--bag-table", "cases.csv"
    status, _, said = printed(*arguments, "--memory", "10kB")
    assert (status, said[-1]) == (1, printed(*arguments)[2][-1])
    assert "rows.csv, line 256 (row 251)" in said[-1]


@pytest.mark.parametrize(("end", "status"), [("stay", 1), ("stay\n", 0), ("stayed", 0)])
@pytest.mark.parametrize("source", ["cases.csv", "folder"])
def test_a_truncated_last_label_is_refused_alike(end, status, source, tmp_path, in_this_process, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "bag,x,label\n" + "".join(f"{n},{n % 7},{'stayed' if n % 3 else 'left'}\n" for n in range(900))
    (tmp_path / "folder").mkdir()
    for file in ("cases.csv", "folder/part.csv"):
        (tmp_path / file).write_text(f"{text}900,1,{end}")
    quick = ("--population", 10, "--generations", 1, "--cv", 0)
    for command, memory in product([("inspect",), ("evolve", *quick)], [(), ("--memory", "20kB")]):
        code, _, said = printed(command[0], source, *command[1:], *memory)
        assert (code, "line 902" in "".join(said)) == (status, bool(status))
