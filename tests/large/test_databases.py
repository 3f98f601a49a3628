"""A database that is read part by part gives what it would if it were read whole."""

import json
from contextlib import nullcontext

import numpy as np
import pytest

import g3p
from g3p.data.reading import Options, Training, read_like, understand
from g3p.large.budget import Budget
from g3p.large.parts import partitioned
from tests.cli.runs import invoke
from tests.database.shop import SCHEMA, held, shop

pytestmark = [
    pytest.mark.filterwarnings("ignore::g3p.G3PWarning"),
    pytest.mark.usefixtures("in_this_process"),
]


def saved(folder, tables, cases, links):
    for place, (name, table) in enumerate((tables | {"train": cases}).items()):
        table.to_parquet(folder / f"{name}.parquet") if place % 2 else table.to_csv(
            folder / f"{name}.csv", index=False
        )
    times = [f'times.{name} = "day"' for name in SCHEMA["times"] if f"{name}." in str(links)]
    (folder / "schema.toml").write_text("\n".join([f"links = {links}", *times]))
    return str(folder), "--schema", "schema.toml", "--bag-table", "train"


def test_each_case_holds_in_its_part_what_it_holds_in_the_whole(tmp_path):
    saved(tmp_path, *shop(), SCHEMA["links"])
    options = Options(schema="schema.toml", bag_table="train")
    whole = understand(tmp_path, options)
    training, expected, found = Training.of(whole.bags, whole.y), held(whole.bags), {}
    with partitioned(str(tmp_path), options, Budget(1_500_000), lambda _: nullcontext(lambda *_: None)) as (
        parts,
        _,
    ):
        assert len(parts.all) > 1
        assert understand(*parts.open(parts.all[0])).choices["links"] == whole.choices["links"]
        for part in parts.all:
            source, given = parts.open(part)
            bags, _ = read_like(training, source, given, (), need_labels=True)
            found |= zip(given.bag_table.numbers.tolist(), held(bags), strict=True)
    assert [found[line] for line in range(len(expected))] == expected


def test_the_commands_learn_from_a_sample_and_answer_for_all(tmp_path):
    tables, cases = shop(size=400)
    links = [SCHEMA["links"][place] for place in (0, 3, 7)]
    data = saved(tmp_path, tables, cases, links)
    bags, _ = g3p.read(tmp_path, schema="schema.toml", bag_table="train")
    cases["label"] = g3p.parse_rule("SOME returns HAS value > 0.5").condition.holds(bags).astype(np.int64)
    saved(tmp_path, tables, cases, links)
    tight, run = ("--memory", "300kB"), tmp_path / "_run"
    learnt = invoke("evolve", *data, *tight, "--population", 100, "--generations", 5, "--out", run)
    assert "does not fit in memory" in learnt.stderr and "returns" in (run / "rules.txt").read_text()
    for command in "explain", "score":
        arguments = command, run, data[0], *data[3:]
        assert invoke(*arguments, *tight).stdout == invoke(*arguments).stdout
    assert json.loads(invoke("score", run, data[0], *data[3:], "--json").stdout)["accuracy"] > 0.9
