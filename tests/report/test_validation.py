"""The figures that a validator reads, against plain computations."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import ks_2samp
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score

import g3p
from g3p.metrics.bootstrap import Outcomes, intervals
from g3p.metrics.histograms import FEWEST_IN_BAND, Ranking
from g3p.metrics.tallies import HeldOut
from g3p.models.card_parser import parse_card
from g3p.models.storage import save_model
from g3p.records import replace
from g3p.report import validation
from g3p.report.peers import peers_of
from g3p.report.results import results_on
from g3p.report.tables import cutoff_table, gains_table, headline
from tests.cli.runs import invoke
from tests.models import cards

RNG = np.random.default_rng(0)
CHANCES = expit(RNG.integers(-20, 4, 2000) / 4)
ACTUAL = RNG.random(2000) < CHANCES**1.3
CARD = parse_card(
    "Scorecard for yes, against no\n"
    "1 BY x\n 0 up to 0.5, or missing\n +2 over 0.5\nLog-odds: -3 + 1 × total\n"
    'Data: {"tabular": true, "columns": ["x", "z", {"name": "site", "levels": [], "kind": "level"}]}'
)


def table(seed, count=600, shift=0.0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"x": rng.random(count) + shift, "z": rng.random(count), "site": rng.choice([*"ab"], count)}
    )
    return frame, np.where(rng.random(count) < 0.3 * (frame.x > 0.5) * (frame.z > 0.3) + 0.02, "yes", "no")


def test_the_metrics_of_a_ranking():
    found, auc = Ranking.by(CHANCES, ACTUAL).figures, roc_auc_score(ACTUAL, CHANCES)
    slope = LogisticRegression(C=1e9, tol=1e-9).fit(logit(CHANCES)[:, None], ACTUAL).coef_.item()
    edge = np.sort(CHANCES)[-200]
    above, tied = edge < CHANCES, edge == CHANCES
    top = (ACTUAL[above].sum() + ACTUAL[tied].mean() * (200 - above.sum())) / ACTUAL.sum()
    ks, brier = ks_2samp(CHANCES[ACTUAL], CHANCES[~ACTUAL]).statistic, brier_score_loss(ACTUAL, CHANCES)
    expected = {"auc": auc, "gini": 2 * auc - 1, "ks": ks, "top": top, "brier": brier, "slope": slope}
    assert found == pytest.approx(expected, rel=1e-4)
    assert np.isnan(Ranking.by(np.array([0.2, 0.8]), np.array([False, True])).figures["slope"])


@pytest.mark.parametrize("seed", range(20))
def test_no_band_has_few_cases_and_none_is_lost(seed):
    rng = np.random.default_rng(seed)
    scores = rng.geometric(rng.uniform(0.05, 0.8), rng.integers(FEWEST_IN_BAND, 900)).clip(max=99) / 100
    _, _, cases = Ranking.by(scores, rng.random(len(scores)) < 0.3).calibration()
    assert cases.sum() == len(scores) and cases.min() >= FEWEST_IN_BAND


@pytest.mark.parametrize(("classes", "name"), [(2, "auc"), (2, "precision"), (0, "mae")])
def test_repeating_each_entity_does_not_narrow_an_interval(classes, name):
    def width(copies, ids):
        predicted = (CHANCES > 0.3) * 1 if classes else CHANCES
        columns = (np.repeat(each[:400], copies) for each in (ACTUAL * 1, predicted, CHANCES, np.ones(400)))
        return np.ptp(intervals(Outcomes(*columns, ids), classes, probabilities=bool(classes))[name])

    once = width(1, np.arange(400))
    assert width(9, np.repeat(np.arange(400), 9)) == pytest.approx(once)
    assert width(9, np.arange(3600)) == pytest.approx(once / 3, rel=0.3)


def test_the_headline_and_the_gains_agree_with_the_cases():
    X, y = table(1)
    results, high = results_on(CARD, (X, y), None), (X.x > 0.5).to_numpy()
    held = np.mean(high[y == "yes"]) * 0.1 / high.mean()
    assert headline(results) == f"Of the 600 test rows, the top 10% holds {held:.0%} of those that are yes."
    first, _ = gains_table(results.scored["test"]).rows
    lift = np.mean(y[high] == "yes") / np.mean(y == "yes")
    assert (first[1], first[4]) == (str(high.sum()), f"{lift:.2f}")


def test_the_cut_off_in_use_has_the_figures_of_the_estimate():
    card = cards.scorecard()
    other = HeldOut(5, 0.5, 0.5, ((5, 5), (5, 5)))
    cutoffs = tuple(replace(each, held_out=each.counts) for each in card.candidate.cutoffs)
    card = card.with_candidates(tuple(replace(each, cutoffs=cutoffs) for each in card.candidates))
    found = cutoff_table(replace(card, origin=replace(card.origin, held_out=other)))
    assert found.rows[found.marked][2:] == ("50.0%",) * 4


def test_a_shift_is_measured_with_or_without_labels():
    (X, y), (new, _) = table(1), table(2, shift=0.3)
    before, after = (np.bincount(each.x > 0.5) / 600 for each in (X, new))
    expected = f"{(after - before) @ np.log(after / before):.3f}"
    shifts, _ = validation.stability_tables(results_on(CARD, (X, y), (new, None)))
    assert shifts.rows == [("The score", expected, "large"), ("x", expected, "large")]


def test_a_card_measures_drift_against_the_counts_that_it_keeps():
    older = cards.FRAME.assign(age=cards.FRAME.age + 25)
    kept, given = (
        validation.stability_tables(results_on(cards.scorecard(), *pairs))[0].rows
        for pairs in ([(older, None), None], [(cards.FRAME, cards.LABELS), (older, None)])
    )
    assert kept == given and [row[0] for row in kept[1:] if row[2] == "large"] == ["age > 60"]


def test_results_by_period_and_column_and_the_overlap():
    X, y = table(1)
    frame = X.assign(
        id=np.arange(600) % 200, as_of=np.repeat(["2026-01-01", "2026-02-01", "2026-03-01"], 200), y=y
    )
    rows = pd.DataFrame({"id": range(200), "time": "2025-01-01", "spend": 1})
    train, test = (
        g3p.read(rows, bag="id", time="time", as_of="as_of", bag_table=each, label="y")
        for each in (frame[:250], frame[200:])
    )
    results = results_on(replace(CARD, schema=()), train, test, by="site")
    periods, sites = validation.group_tables(results)
    assert [row[:2] for row in periods.rows] == [("2026-02-01", "200"), ("2026-03-01", "200")]
    rates = (frame[200:].y == "yes").groupby(frame.site).mean()
    assert [(row[0], row[2]) for row in sites.rows] == [(site, f"{rate:.1%}") for site, rate in rates.items()]
    note = validation.data_table(results).note
    assert "400 of the 400 test cases have an id" in note and "50 have the same as-of" in note


def test_a_value_that_is_missing_for_just_one_class_is_suspected():
    X, y = table(1)
    assert validation.leaks(results_on(CARD, (X, y), None)) == []
    X["z"] = X.z.mask((y == "yes") | (X.z < 0.05))
    (said,) = validation.leaks(results_on(CARD, (X, y), None))
    assert said.startswith("Whether z is missing nearly decides the label")
    (said,) = validation.leaks(results_on(CARD, (X.assign(x=y == "yes", z=1).astype({"x": float}), y), None))
    assert said.startswith("x nearly decides")


def test_the_peers_learn_only_from_the_training_cases():
    results = results_on(CARD, table(1, 1500), table(2))
    peers = peers_of("rich", [(results.training, test := results.test)])
    single, boosted = (roc_auc_score(test.actual, each) for each in (peers.single, peers.boosted))
    assert peers.variable == "x" and 0.65 < single < boosted
    relabelled = test.task.labelled(test.bags, np.resize(["yes", "no"], 600))
    assert (peers_of("rich", [(results.training, relabelled)]).boosted == peers.boosted).all()


def test_the_command_breaks_results_down_by_a_column_that_the_model_never_saw(tmp_path):
    save_model(cards.scorecard(), tmp_path)
    cards.FRAME.assign(ward=np.arange(200) % 2, label=cards.LABELS)[:150].to_csv(
        data := tmp_path / "d.csv", index=False
    )
    invoke("report", tmp_path, data, "--by", "ward", "--by", "age", "--out", tmp_path)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "by ward" in page and page.partition("by age")[2].partition("</table>")[0].count("<tr") == 6
    assert "wart" in invoke("report", tmp_path, data, "--by", "wart", "--out", tmp_path, status=1).stderr
