import logging

import numpy as np
import pandas as pd
import pytest

from g3p.data.reading import read
from g3p.errors import DataError, G3PWarning
from tests.data.tables import excluded

pytestmark = pytest.mark.filterwarnings("error::g3p.errors.G3PWarning")

RANDOM = np.random.default_rng(0)
BAG = np.repeat(np.arange(30), 4)
LABEL = RANDOM.integers(0, 2, 30)[BAG]
PLAIN = pd.DataFrame({"x": RANDOM.normal(size=120), "label": LABEL})
BAGGED = PLAIN.assign(bag=BAG)
DAYS = pd.Timestamp("2024-01-05") + pd.to_timedelta(np.arange(120) % 7, "D")


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("conformer", [f"c{row % 118}" for row in range(120)], "an identifier"),
        ("sample_id", np.arange(120), "an identifier"),
        ("Unnamed: 0", np.arange(120), "an identifier"),
        ("smiles", [f"C{bag}" for bag in BAG], "an identifier of the bags"),
        ("hour", DAYS.strftime("%d:30:00"), "times of day"),
    ],
)
def test_identifiers_and_durations_are_set_aside_with_a_notice(caplog, name, cells, reason):
    caplog.set_level(logging.INFO, "g3p")
    data = BAGGED.assign(**{name: cells})
    bags, _ = read(data)
    assert (bags.shape, list(excluded(bags))) == ((30, 1), [name])
    assert f"Excluded {name!r} as {reason}" in caplog.text


def test_levels_that_repeat_are_no_identifier():
    random = np.random.default_rng(1)
    data = pd.DataFrame({"word": random.integers(0, 5000, 8000), "label": random.integers(0, 2, 8000)})
    bags, _ = read(data.assign(word="w" + data["word"].astype(str)))
    assert len(bags.column("word").categories) == data["word"].nunique()


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize(
    ("name", "cells"), [("molecule_id", BAG), ("machine", BAG), ("machine", [f"M-{bag}" for bag in BAG])]
)
def test_an_unnoticed_bag_column_stops_the_reading(name, cells, shuffled):
    data = PLAIN.assign(**{name: cells})
    data = data.sample(frac=1, random_state=0) if shuffled else data
    with pytest.raises(DataError, match=f"--bag {name} .*--bag none"):
        read(data)
    assert len(read(data, bag=name)[0]) == 30
    assert len(read(data, bag="none", ignore=name)[0]) == 120


def test_rows_whose_numeric_id_is_na_are_not_one_bag():
    with pytest.raises(DataError, match="row 2: the bag id in 'bag' is missing"):
        read(BAGGED.assign(bag=["7", "NA"] * 60))


def test_a_site_whose_labels_vary_is_no_bag():
    assert read(PLAIN.assign(site_id=np.arange(120) % 10))[0].shape == (120, 2)


@pytest.mark.parametrize(
    "cells",
    [
        LABEL * 10 + RANDOM.integers(0, 10, 120),
        np.where(LABEL, "treated", "sent home"),
        np.where(LABEL, RANDOM.normal(size=120), np.nan),
    ],
)
@pytest.mark.parametrize("data", [BAGGED, PLAIN.assign(x=0.5)])
def test_a_column_that_gives_away_the_label_draws_a_warning(data, cells):
    with pytest.warns(G3PWarning, match="'after' alone gives away the label"):
        read(data.assign(after=cells).sample(frac=1, random_state=0))


def test_one_telling_row_in_each_positive_bag_is_a_finding_not_a_leak():
    assert read(BAGGED.assign(peak=LABEL * (np.arange(120) % 4 == 0)))[0].shape == (30, 2)


def test_a_group_column_gives_one_value_per_bag():
    bags, _ = read(BAGGED.assign(site=BAG // 10, hour=np.arange(120) % 4), ignore="site,hour")
    assert bags[[0, 29]].per_bag("Site").tolist() == bags[[0, 29]].per_bag("4").tolist() == [0, 2]
    assert bags.per_bag("bag").tolist() == list(range(30))
    with pytest.raises(DataError, match="bag '0' has several values"):
        bags.per_bag("hour")
