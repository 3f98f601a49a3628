"""Tables that would be misread in silence."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest

from g3p.data.reading import read
from g3p.errors import DataError

RANDOM = np.random.default_rng(0)
BAGS = pd.DataFrame(
    {
        "active": np.repeat([1, 0, 0, 1] * 5, 3),
        "mol": np.repeat(np.arange(20), 3),
        "x": RANDOM.random(60),
        "last": RANDOM.integers(0, 2, 60),
    }
)


@pytest.mark.parametrize(
    ("frame", "header", "cure"),
    [
        (BAGS, False, "--label x1 --bag x2"),
        (BAGS, True, "--label active --bag mol"),
        (BAGS.drop(columns="last"), False, "--label x1 --bag x2"),
        (BAGS[["mol", "active", "x", "last"]], False, "--label x2 --bag x1"),
        (BAGS[["active", "last", "x"]], False, "could be 'x1'"),
    ],
)
def test_a_likelier_label_at_the_front_stops_the_guess(saved, frame, header, cure):
    path = saved(frame.to_csv(index=False, header=header))
    with pytest.raises(DataError, match=cure):
        read(path)
    assert len(read(path, label=len(frame.columns), bag="none")[0]) == 60


@pytest.mark.parametrize(
    ("names", "rival"),
    [
        (["churned", "age", "plan"], "churned"),
        (["age", "smoker", "relapse"], "smoker"),
        (["plan", "age", "sex"], "plan"),
        (["smoker", "age", "churned"], None),
        (["sex", "age", "relapse"], None),
    ],
)
def test_where_two_columns_could_be_the_label_it_is_asked_for(names, rival):
    values = dict.fromkeys(["churned", "smoker", "relapse"], ("yes", "no")) | {"age": range(20, 80)}
    random, values = np.random.default_rng(0), values | {"plan": list("ab"), "sex": list("mf")}
    frame = pd.DataFrame({name: random.choice(values[name], 30) for name in names})
    with pytest.raises(DataError, match=f"could be '{rival}'.*--label") if rival else nullcontext():
        assert read(frame)[0].reading["label"] == names[-1]


def test_the_label_of_an_arff_file_is_its_last_attribute(saved):
    header = "@relation r\n@attribute sex {m,f}\n@attribute num {a,b}\n@data\n"
    assert read(saved(header + "m,a\nf,a\nm,b\nf,b\n" * 3, "d.arff"))[0].reading["label"] == "num"


@pytest.mark.parametrize("unit", [" kg", "kg", " mg/dL", "°C", " µm2"])
def test_numbers_with_a_unit_in_every_cell_are_numbers(unit):
    masses = (90 * BAGS["x"]).round(1)
    bags, _ = read(BAGS.assign(mass=[f"{x}{unit}" for x in masses]), label="last", bag="none")
    assert bags.values("mass").tolist() == masses.tolist()


@pytest.mark.filterwarnings("error")
def test_ordinals_have_no_unit():
    frame = pd.DataFrame({"deck": ["1st", "2nd", "3rd", "4th"] * 3, "label": [0, 1, 1] * 4})
    assert read(frame)[0].column("deck").kind == "level"
