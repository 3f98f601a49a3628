import pytest

from g3p.errors import RuleError
from g3p.metrics.counts import Counts
from g3p.metrics.tallies import HeldOut
from g3p.models.base import Origin
from g3p.models.front import front_table, pick, pick_by_text
from g3p.models.model import Candidate, OneVsRestModel, RuleModel
from g3p.rules.parsing import parse_rule
from tests.rules.awkward import Awkward


def candidate(size, tp, tn):
    return Candidate(parse_rule(" AND ".join([f"x > {tp}"] * size)), Counts(tp, 100 - tn, tn, 100 - tp))


KEPT = [
    candidate(2, 40, 100),
    candidate(5, 85, 90),
    candidate(4, 95, 70),
    candidate(3, 100, 30),
    candidate(1, 80, 70),
]
ORIGIN = Origin(held_out=HeldOut(5, 0.8, 0.8, ((80, 20), (20, 80))))
MODEL = RuleModel(
    classes=(0, 1), rule=KEPT[1].rule, front=tuple(KEPT[:4]), shorter=tuple(KEPT[4:]), origin=ORIGIN
)


@pytest.mark.parametrize(
    ("text", "index"),
    [
        ("0", 0),
        ("4", 4),
        ("sensitivity>=0.95", 2),
        ("Sensitivity >= 95%", 2),
        ("specificity>=0.7", 2),
        ("precision>=1", 0),
        ("size<=3", 4),
        ("sensitivity>=0.9,size<=3", 3),
        ("sensitivity>=.5 and specificity>=.5", 1),
    ],
)
def test_picking(text, index):
    assert pick_by_text(MODEL, text).rule == KEPT[index].rule


def test_the_held_out_estimate_stays_with_its_rule():
    assert pick(MODEL, 1).origin.held_out == ORIGIN.held_out
    picked = pick(MODEL, min_sensitivity=0.95)
    assert picked.origin.held_out is None
    assert picked.candidates == MODEL.candidates


def test_an_unmet_need_shows_the_nearest_rule():
    with pytest.raises(
        RuleError, match=r"nearest is rule 1, with sensitivity 0\.85, specificity 0\.9"
    ) as caught:
        pick(MODEL, min_sensitivity=0.9, min_specificity=0.9)
    assert str(KEPT[1].rule) in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("5", "rules 0 to 4"),
        ("-1", "rules 0 to 4"),
        ("sensitivty>=0.9", "Did you mean 'sensitivity'"),
        ("sensitivity>=95", "from 0 to 1"),
        ("size>=3", "takes <="),
        ("size<=0", "nearest is rule 4"),
        ("best", "Give an index"),
    ],
)
def test_bad_picks(text, message):
    with pytest.raises(RuleError, match=message):
        pick_by_text(MODEL, text)


def test_bad_calls():
    with pytest.raises(RuleError, match="either"):
        pick(MODEL, 1, max_size=3)
    with pytest.raises(RuleError, match="Did you mean 'min_sensitivity'"):
        pick(MODEL, sensitivity=0.9)
    with pytest.raises(RuleError, match="no front"):
        pick(Awkward(0).model("scorecard"), 0)


def test_a_need_applies_to_every_class():
    model = OneVsRestModel(classes=("a", "b", "c"), members=(MODEL,) * 3, default="a", origin=ORIGIN)
    picked = pick(model, max_size=1)
    assert (picked.size, picked.origin.held_out) == (3, None)
    assert front_table(model)["class"].tolist() == [*"aaaabbbbcccc"]
    with pytest.raises(RuleError, match="not by an index"):
        pick(model, 0)


def test_the_front_table_always_shows_the_chosen_rule():
    table = front_table(MODEL)
    assert table.index.tolist() == [0, 1, 2, 3]
    assert table.loc[1].tolist() == [str(KEPT[1].rule), 5, 0.85, 0.9, 0.875, 85, 10, 90, 15, True]
    assert front_table(pick(MODEL, 4))["chosen"].to_dict() == {
        0: False,
        1: False,
        2: False,
        3: False,
        4: True,
    }
    assert len(front_table(MODEL, shorter=True)) == 5
