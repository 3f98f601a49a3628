import numpy as np
import pandas as pd
import pytest

import g3p
from g3p.errors import DataError
from g3p.metrics.tallies import GUESSING_LEVEL
from g3p.models.model import RuleModel
from g3p.tasks import task_of, task_of_labels
from g3p.tasks.binary import Binary
from g3p.tasks.multiclass import Multiclass
from g3p.tasks.numeric import Numeric
from tests.models import cards


@pytest.mark.parametrize(("labels", "kind"), [("aba", Binary), ("abc", Multiclass), ([1.0, 2, 2], Numeric)])
def test_labels_have_their_task(labels, kind):
    assert type(task_of_labels(np.array(list(labels)))) is kind


def test_a_class_is_encoded_however_it_is_spelt():
    assert Binary(("no", "yes")).encode(np.array(["YES", "no", "yes"])).tolist() == [1, 0, 1]
    assert Binary(("<8", ">=8")).encode(np.array([7.5, 8.0])).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("task", "labels", "message"),
    [
        (Binary(("no", "yes")), ["no", "yess"], "Did you mean 'yes'"),
        (Multiclass((1, 2, 3)), [1, None], "position 1 is missing"),
        (Numeric(), ["1.5", "many"], "position 1 is many, not a finite number"),
        (Numeric(), [1.0], "each of the 2 cases, but got 1"),
    ],
)
def test_a_label_that_does_not_belong_is_named(task, labels, message):
    with pytest.raises(DataError, match=message):
        task.labelled(cards.BAGS[:2], labels)


def test_numbers_are_stratified_in_fifths():
    assert Numeric().strata(np.array([9.0, 1, 1, 1, 5, 7, 3, 8, 2, 6])).tolist() == [
        4,
        0,
        0,
        1,
        2,
        3,
        2,
        4,
        1,
        3,
    ]


@pytest.mark.parametrize(
    ("model", "y"), [(cards.scorecard(), cards.LABELS), (cards.numeric_card(), cards.COST)]
)
def test_a_tally_has_the_training_metrics_that_the_model_stores(model, y):
    stored = model.training.metrics.figures
    found = task_of(model).labelled(cards.BAGS, y).tally(model).metrics.figures
    assert {name: found[name] for name in stored} == pytest.approx(stored)


def test_the_cases_of_one_id_are_no_further_evidence_against_guessing():
    def p_value(copies, ids):
        x, y = (np.repeat(each, copies * np.array([6, 4, 6, 4])) for each in ([1, 1, 0, 0], [1, 0, 0, 1]))
        table = pd.DataFrame(
            {"id": np.arange(len(y)) * ids // len(y), "x": x, "label": y, "at": range(1, len(y) + 1)}
        )
        rows = pd.DataFrame({"id": range(ids), "time": 0})
        bags, y = g3p.read(rows, bag="id", bag_table=table, time="time", as_of="at")
        model = RuleModel(classes=(0, 1), rule=g3p.parse_rule("x > 0.5"))
        return task_of(model).labelled(bags, y).tally(model).estimate(1).p_value

    assert p_value(20, ids=400) < GUESSING_LEVEL < p_value(20, ids=20) == p_value(1, ids=20)


def test_the_numbered_cases_of_a_converted_id_count_as_one_id():
    rows = pd.DataFrame(
        {"bag": [f"{n // 4}#case{n % 4}" for n in range(12)], "x": 1.0, "label": [*"yynn"] * 3}
    )
    bags, y = g3p.read(rows)
    assert len(task_of_labels(y).labelled(bags, y).independent) == 6
