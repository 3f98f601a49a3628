import io
import sys
from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn import metrics

import g3p.report as report
from g3p.errors import DataError, G3PError, ModelError
from g3p.metrics.counts import Counts
from g3p.records import replace
from tests.models import cards
from tests.report.examples import AWKWARD, Example

EXAMPLE, OTHER = Example(), Example(seed=1)
PLOTS = {  # the kind of model that each draws, and whether it needs data
    "plot_front": ("rule", False),
    "plot_front_on_test": ("rule", True),
    "plot_size": ("rule", True),
    "plot_hypervolume": ("rule", False),
    "plot_columns": ("scorecard", False),
    "plot_thresholds": ("scorecard", True),
    "plot_concept": ("concept", True),
    "plot_rounds": ("boosted", False),
    "plot_confusion": ("rule", True),
    "plot_roc": ("boosted", True),
    "plot_calibration": ("scorecard", True),
}


def rule_markers(ax):
    return ax.collections[0]


def legend_texts(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_every_public_plot_is_tested():
    assert {*PLOTS, "plot_predictions", "save_figure"} == set(report.__all__)


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("name", PLOTS)
def test_a_plot_draws_an_estimator_with_awkward_names_on_the_axes_given(name):
    example, (kind, needs_data) = Example(AWKWARD), PLOTS[name]
    estimator = SimpleNamespace(model_=getattr(example, kind)())
    ax = Figure().add_subplot()
    settings = matplotlib.rcParams.copy()
    assert getattr(report, name)(estimator, *[example.bags, example.y] * needs_data, ax=ax) is ax
    assert ax.has_data()
    ax.figure.savefig(io.BytesIO(), format="svg")  # `$x^$` would fail here as mathtext
    assert dict.__eq__(matplotlib.rcParams, settings)


def test_a_new_figure_is_unknown_to_pyplot():
    assert report.plot_front(EXAMPLE.rule()).figure.canvas.manager is None
    assert "matplotlib.pyplot" not in sys.modules or not sys.modules["matplotlib.pyplot"].get_fignums()


def test_the_front_shows_each_rules_rates_and_size_and_rings_the_chosen_one():
    model = EXAMPLE.rule()
    model = replace(model, front=(*model.front[:4], *model.shorter), shorter=())
    ax = report.plot_front(model)
    expected = [(100 * each.counts.specificity, 100 * each.counts.sensitivity) for each in model.front]
    np.testing.assert_allclose(rule_markers(ax).get_offsets(), expected)
    areas = rule_markers(ax).get_sizes()
    assert areas[4] < areas[0] == areas[3]
    np.testing.assert_allclose(ax.lines[-1].get_xydata(), [expected[3]])
    assert legend_texts(ax) == ["the front, in training", "chosen, size 2"]


def test_the_front_on_test_data_is_counted_on_that_data():
    model = EXAMPLE.rule()
    counts = [Counts.of(each.rule.condition.holds(OTHER.bags), OTHER.target) for each in model.front]
    ax = report.plot_front_on_test(model, OTHER.bags, OTHER.y)
    expected = [(100 * each.specificity, 100 * each.sensitivity) for each in counts]
    np.testing.assert_allclose(rule_markers(ax).get_offsets(), expected)


def test_the_size_line_joins_the_best_rule_of_each_size():
    model = EXAMPLE.rule()
    best = max(each.counts.balanced_accuracy for each in model.front)
    expected = [(1, model.shorter[0].counts.balanced_accuracy), (2, best)]
    np.testing.assert_allclose(report.plot_size(model).lines[0].get_xydata(), expected)


def test_columns_are_counted_once_per_rule():
    ax = report.plot_columns(EXAMPLE.scorecard())
    bars = {
        text.get_text(): bar.get_width() for text, bar in zip(ax.get_yticklabels(), ax.patches, strict=True)
    }
    assert bars == {"heat": 4, "load": 3, "shift": 3}


def test_the_confusion_matrix_has_actual_classes_down_and_predicted_across():
    model = EXAMPLE.rule()
    expected = metrics.confusion_matrix(OTHER.y, model.predict(OTHER.bags), labels=model.classes)
    for ax, counts in [
        (report.plot_confusion(model, OTHER.bags, OTHER.y), expected.ravel().tolist()),
        (report.plot_confusion(model), [32, 8, 12, 28]),
    ]:
        assert [int(text.get_text().split()[0]) for text in ax.texts] == counts
        assert [text.get_position() for text in ax.texts[:2]] == [(0, 0), (1, 0)]


def test_the_roc_curve_gives_its_area():
    probability = EXAMPLE.scorecard().probability(OTHER.bags)
    area = metrics.roc_auc_score(OTHER.target, probability)
    assert legend_texts(report.plot_roc(EXAMPLE.scorecard(), OTHER.bags, OTHER.y)) == [f"AUC {area:.3f}"]


def test_one_of_many_classes_is_drawn_by_its_label():
    model, y = EXAMPLE.three_classes("scorecard")
    area = metrics.roc_auc_score(y == "unsure", model.probabilities(EXAMPLE.bags)[:, 2])
    assert legend_texts(report.plot_roc(model, EXAMPLE.bags, y, label="unsure")) == [f"AUC {area:.3f}"]
    with pytest.raises(ModelError, match="label= one of ok, fail, unsure"):
        report.plot_columns(model)


@pytest.mark.parametrize(
    ("draw", "error", "message"),
    [
        (lambda: report.plot_front(object()), ModelError, "fitted g3p estimator"),
        (lambda: report.plot_front(EXAMPLE.concept()), ModelError, "only a fitted RuleClassifier"),
        (lambda: report.plot_front(replace(EXAMPLE.rule(), front=())), ModelError, "needs a front"),
        (lambda: report.plot_front(EXAMPLE.rule(), label="ok"), ModelError, "positive class is 'fail'"),
        (lambda: report.plot_rounds(EXAMPLE.concept()), ModelError, "needs boosted"),
        (lambda: report.plot_roc(EXAMPLE.rule(), OTHER.bags, OTHER.y), ModelError, "yes or no"),
        (lambda: report.plot_concept(EXAMPLE.rule(), OTHER.bags, OTHER.y), ModelError, "no NEAR"),
        (
            lambda: report.plot_thresholds(EXAMPLE.rule(), OTHER.bags, OTHER.y, rule=1),
            ModelError,
            "no rule 1",
        ),
        (lambda: report.plot_roc(EXAMPLE.concept(), OTHER.bags, ["ok"] * 80), DataError, "both classes"),
        (lambda: report.plot_confusion(EXAMPLE.rule(), OTHER.bags, ["ok"]), DataError, "each of the 80"),
        (lambda: report.plot_confusion(EXAMPLE.rule(), OTHER.bags, ["fial"] * 80), DataError, "mean 'fail'"),
    ],
)
def test_a_figure_that_cannot_be_drawn_says_why(draw, error, message):
    with pytest.raises(error, match=message):
        draw()


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("PDF", b"%PDF")])
def test_figures_are_saved_in_the_format_of_their_name_and_alike_each_time(tmp_path, suffix, start):
    paths = [tmp_path / f"{name}.{suffix}" for name in "ab"]
    for path in paths:
        report.save_figure(report.plot_hypervolume(EXAMPLE.rule()).figure, path)
    assert paths[0].read_bytes().startswith(start)
    assert paths[0].read_bytes() == paths[1].read_bytes()


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(G3PError, match=r"\.png, \.svg or \.pdf"):
        report.save_figure(Figure(), tmp_path / "front.doc")


def test_predictions_are_drawn_against_the_truth_and_a_wild_label_does_not_set_the_scale():
    model, cost = cards.numeric_card(), np.append(cards.COST[:-1], 1e6)
    ax = report.plot_predictions(model, cards.BAGS, cost)
    expected = zip(cost[:-1].round(6), model.predict(cards.BAGS), strict=False)
    assert sorted(map(tuple, ax.collections[0].get_offsets().round(6).tolist())) == sorted(expected)
    assert ax.get_xlim()[1] < 20 and "far off the scale" in legend_texts(ax)
    with pytest.raises(ModelError, match="predicts a number"):
        report.plot_roc(model, cards.BAGS, cost)
