import numpy as np
import pytest
from sklearn.metrics import mean_absolute_error, r2_score

from g3p.evaluation.cross_validation import Folds
from g3p.metrics.counts import Counts
from g3p.models.card_model import Card, NumericCard, NumericCardModel, ScorecardModel, Training
from g3p.models.front import pick
from g3p.models.model import Candidate, RuleModel
from g3p.models.storage import load_model, save_model
from g3p.records import replace
from g3p.report.page import page_html
from g3p.report.results import Results
from g3p.rules.parsing import parse_rule
from g3p.tasks.binary import Binary
from g3p.tasks.numeric import Numeric
from tests.cases import cases
from tests.models import cards
from tests.models.cards import BAGS, CLASSES, COST, ILL, LABELS

TASK = Binary(CLASSES)
HALVES = [np.arange(100), np.arange(100, 200)]  # each is tested on, after training on the other
LINES = cards.lines_of({"dose >= 6": 3, "age > 55 AND dose > 1": 2, "dose >= 3 AND dose < 9": 1})


def folds_of(fit, y, task=TASK):
    return Folds([fit(half) for half in HALVES[::-1]], [task.labelled(BAGS[h], y[h]) for h in HALVES])


def search(bags, texts):
    rules = map(parse_rule, texts)
    front = tuple(Candidate(rule, Counts.of(rule.condition.holds(BAGS[bags]), ILL[bags])) for rule in rules)
    return RuleModel(classes=CLASSES, rule=front[0].rule, front=front)


def card(bags):
    front = [Card.of(LINES[:count], -2.5, 1, Training(BAGS[bags], ILL[bags])) for count in (1, 2, 3)]
    return ScorecardModel.of(CLASSES, front, 1, weighted=False)


def numeric_card(bags):
    lines = [replace(each, points=(0.0, each.points[1] / 2)) for each in LINES]
    return NumericCardModel.of(
        [NumericCard.of(lines[:n], 0.1, Training(BAGS[bags], COST[bags])) for n in (1, 2)], 1
    )


def counts_of(text):
    return Counts.of(parse_rule(text).condition.holds(BAGS), ILL)


def test_the_time_column_recurs_where_a_rule_reads_it_without_naming_it():
    bags, rule = cases(), parse_rule("DAYS SINCE LAST row > 2 AND age > 30")
    model = RuleModel(classes=CLASSES, rule=rule, schema=bags.columns)
    test = TASK.labelled(bags, np.resize(CLASSES, len(bags)))
    assert Folds([model] * 2, [test] * 2).assess(model)[0].origin.held_out.columns == {"age": 2, "time": 2}


def test_a_rule_stands_for_each_folds_nearest_that_is_no_longer():
    folds = folds_of(
        lambda bags: search(bags, ["age > 70", "dose > 7", "dose > 4 AND age > 0", "dose > 3"]), LABELS
    )
    model, _ = folds.assess(search(slice(None), ["dose > 8", "dose > 4", "dose > 4 AND age > 1"]))
    own, short, long = (each.held_out for each in model.front)
    assert own == model.origin.held_out and own.counts == counts_of("age > 70") and own.columns == {"dose": 0}
    assert short.counts == counts_of("dose > 3") and short.columns == {"dose": 2}
    assert long.counts == counts_of("dose > 4")
    assert pick(model, 1).origin.held_out == short


def test_a_constraint_is_met_anew_in_each_fold_as_well_as_it_can_be():
    folds = folds_of(lambda bags: search(bags, ["dose > 8", "dose > 6"]), LABELS)
    model, _ = folds.assess(search(slice(None), ["dose > 8", "dose >= 0"]), {"min_sensitivity": 1})
    assert model.origin.held_out == model.front[1].held_out
    assert model.origin.held_out.counts == counts_of("dose > 6")


def test_a_card_stands_for_each_folds_longest_that_fits_and_survives_saving(tmp_path):
    model, _ = (folds := folds_of(card, LABELS)).assess(cards.scorecard())
    whole = card(slice(None)).front  # of 1, 2 and 3 variables, where the model's have 1, 3 and its chosen 4
    for entry, index in zip(model.front, (0, 2, 1), strict=True):
        said = [fold.at(index).decide(BAGS[half]) for fold, half in zip(folds.models, HALVES, strict=True)]
        assert entry.held_out.counts == Counts.of(np.concatenate(said), ILL)
    assert model.front[0].held_out.auc == pytest.approx(whole[0].auc)
    save_model(model, tmp_path)
    assert load_model(tmp_path) == model


def test_a_moved_cut_off_stands_for_each_folds_nearest():
    folds = folds_of(card, LABELS)
    model = pick(folds.assess(cards.scorecard())[0], min_sensitivity=0.97)
    wanted, said = np.array([model.training.sensitivity, model.training.specificity]), []
    for fold, half in zip(folds.models, HALVES, strict=True):
        gaps = {
            each.total: np.hypot(*wanted - (each.counts.sensitivity, each.counts.specificity))
            for each in fold.candidate.cutoffs
        }
        said += list(fold.totals(BAGS[half]) >= min(gaps, key=gaps.get))
    assert model.origin.held_out.counts == Counts.of(np.array(said), ILL) != model.candidate.held_out.counts


def test_a_numeric_card_gets_errors_an_interval_and_a_page():
    model, tally = folds_of(numeric_card, COST, Numeric()).assess(cards.numeric_card())
    estimate, predicted = model.origin.held_out, numeric_card(slice(None)).predict(BAGS)
    assert estimate.r2 == pytest.approx(r2_score(COST, predicted)) and estimate.better_than_guessing
    assert estimate.mae == pytest.approx(mean_absolute_error(COST, predicted))
    assert model.interval == pytest.approx(np.sort(COST - predicted)[[9, -10]])
    assert pick(model, max_size=1).interval == model.front[0].held_out.interval != model.interval
    page = page_html(Results(model, Numeric().labelled(BAGS, COST), held_out=tally))
    assert all(
        words in page for words in ("Predicted against actual, held-out", "What length buys", "90% interval")
    )
