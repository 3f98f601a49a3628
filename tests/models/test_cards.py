"""Fronts of cards, their cut-offs and the totals that can occur."""

import numpy as np
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from g3p.errors import RuleError
from g3p.learners.fitting import schema_of
from g3p.metrics.counts import Counts
from g3p.metrics.tallies import HeldOut
from g3p.models.card_text import possible_totals, totals_table
from g3p.models.description import describe
from g3p.models.front import front_columns, front_table, pick, pick_by_text, pick_nearest
from g3p.models.model import OneVsRestModel
from g3p.models.storage import load_model, save_model
from g3p.records import replace
from tests.cases import cases as dated_cases
from tests.models.cards import BAGS, ILL, card_of, scorecard
from tests.rules.awkward import cases
from tests.rules.dated import with_dates

MODEL = scorecard()


def test_a_cards_figures_are_those_of_its_predictions():
    for index, card in enumerate(MODEL.front):
        model = pick(MODEL, index)
        assert card.counts == model.training == Counts.of(model.predict(BAGS) == "ill", ILL)
        assert card.auc == pytest.approx(roc_auc_score(ILL, model.totals(BAGS)))
        assert card.log_loss == pytest.approx(log_loss(ILL, model.probability(BAGS)))
        for cutoff in card.cutoffs:
            assert cutoff.counts == Counts.of(model.totals(BAGS) >= cutoff.total, ILL)


def test_class_weights_cancel_in_the_counts_and_bag_weights_do_not():
    assert scorecard(np.where(ILL, 7 / 3, 0.1)).front[-1].cutoffs == MODEL.front[-1].cutoffs
    weights = np.random.default_rng(0).exponential(size=len(ILL)) ** 3
    picked = pick(scorecard(weights), min_sensitivity=0.9)
    found = Counts.of(picked.predict(BAGS) == "ill", ILL, weights)
    assert picked.training.sensitivity == pytest.approx(found.sensitivity)
    assert found.sensitivity >= 0.9


@pytest.mark.parametrize(("text", "size"), [("0", 1), ("size<=1", 1), ("size<=4", 3), ("size<=99", 5)])
def test_picking_by_size(text, size):
    assert pick_by_text(MODEL, text).size == size


@pytest.mark.parametrize("floor", [0.5, 0.8, 0.95, 1])
def test_a_floor_moves_the_cutoff_no_further_than_it_must(floor):
    picked = pick(MODEL, min_sensitivity=floor)
    totals = MODEL.totals(BAGS)
    assert picked.steps == MODEL.steps
    assert np.mean(picked.predict(BAGS)[ILL] == "ill") >= floor > np.mean(totals[ILL] > picked.cutoff)
    assert pick(picked, MODEL.chosen) == MODEL
    sparing = pick_by_text(MODEL, "size<=3,specificity>=0.8")
    assert (sparing.size, np.mean(sparing.predict(BAGS)[~ILL] == "well") >= 0.8) == (3, True)


def test_a_picked_card_carries_its_own_estimate(tmp_path):
    counts = Counts(9, 6, 4, 1)
    model = MODEL.with_candidates(
        tuple(
            replace(
                card,
                held_out=HeldOut(5, 0.5, 0.5, ((5, 5), (5, 5)), auc=card.size / 10, log_loss=0.6),
                cutoffs=tuple(replace(each, held_out=counts) for each in card.cutoffs),
            )
            for card in MODEL.front
        )
    )
    assert pick(model, max_size=1).origin.held_out.auc == 0.1
    moved = pick(model, max_size=3, min_sensitivity=1)
    assert (moved.origin.held_out.auc, moved.origin.held_out.counts) == (
        0.3,
        counts,
    )
    save_model(moved, tmp_path)
    assert load_model(tmp_path) == moved
    table = front_table(moved)
    assert table["held_out_auc"].tolist() == [0.1, 0.3, 0.5]
    assert table["chosen"].tolist() == [False, True, False]
    assert table.columns.get_loc("held_out_sensitivity") == table.columns.get_loc("chosen") + 1
    assert "held_out_auc" not in front_table(MODEL)
    assert np.isnan(front_columns(MODEL)["held_out_specificity"].astype(float)).all()


def test_needs_that_no_card_meets():
    with pytest.raises(RuleError, match="The shortest has 1 variable"):
        pick(MODEL, max_size=0)
    with pytest.raises(RuleError, match="The nearest is cut-off"):
        pick(MODEL, min_sensitivity=1, min_specificity=1)
    with pytest.raises(RuleError, match="cards 0 to 2"):
        pick(MODEL, 3)
    assert pick_nearest(MODEL, {"max_size": 0}).size == 1


def test_with_many_classes_the_size_is_for_each():
    model = OneVsRestModel(classes=("a", "b", "c"), members=(MODEL,) * 3)
    assert pick(model, max_size=3).size == 9
    assert "max_size applies to each" in describe(model).sentences[0]
    with pytest.raises(RuleError, match="no cut-off"):
        pick(model, min_sensitivity=0.9)


def test_no_total_that_occurs_is_left_out():
    for model, bags in cases("scorecard", 40):
        assert set(model.totals(bags).tolist()) <= set(possible_totals(model))


def test_many_totals_go_in_bands_that_respect_the_cutoff():
    model = replace(card_of({f"x{n} > 0": 2**n for n in range(7)}, -5, 0.08), moved_cutoff=40)
    rows = totals_table(model).rows
    ends = [[int(end) for end in totals.split(" to ")] for totals, _ in rows]
    assert len(rows) <= 15
    assert [total for band in ends for total in range(band[0], band[-1] + 1)] == list(range(128))
    assert 40 in [band[0] for band in ends]
    assert rows[0] == ("0 to 5", "0.007 to 0.010")


@pytest.mark.parametrize("lines", [{}, {"x > 1": 1}])
def test_a_card_with_one_answer_says_so(lines):
    said = " ".join(describe(card_of(lines, 1.099, 1e-6)).sentences)
    assert "This model predicts ill for every case." in said
    assert "or more" not in said


def test_a_schema_describes_every_column_that_a_value_reads():
    bags = with_dates(dated_cases())
    card = card_of({"age / MEAN OF spend (WHERE level = INFO) > 1": 1, "YEARS SINCE joined > 1": 1})
    assert card.columns == ("age", "spend", "level", "joined")
    schema = schema_of(card, bags)
    assert {each.name for each in schema if each.profile} == set(card.columns)
    assert [each.kind for each in schema] == [each.kind for each in bags.columns]
