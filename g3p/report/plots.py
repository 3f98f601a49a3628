"""The figures of a front of rules or cards, and of how well a model predicts."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from g3p.data.bags import Label
from g3p.errors import DataError, ModelError
from g3p.metrics.histograms import Ranking
from g3p.metrics.tallies import COVERAGE
from g3p.models.card_model import NumericCardModel
from g3p.models.model import Model, RuleModel
from g3p.models.wording import NAMES, percent
from g3p.report.figures import BLUE, GREY, INK, LITERAL, ORANGE, PALE, YELLOW, Axes, canvas, clipped, legend
from g3p.report.results import Front, columns_shown, front_of, labelled, member_of, model_of

_LINES: dict[str, dict[str, Any]] = {
    "test": {"color": BLUE, "marker": "s", "ls": "--", "zorder": 4},
    "held-out": {"color": ORANGE, "marker": "D", "zorder": 3},
    "training": {"color": INK, "marker": "o", "ls": ":"},
}
_RATES = ("specificity", "sensitivity")
_LABEL_GAP = 0.04  # between numbered rules, as a share of an axis
_LEGEND_ROOM = 25  # points of each axis, left free so that the legend hides no held-out figure
_MOST_COLUMNS, _MOST_NUMBERED_CLASSES = 10, 12
_FENCE = 3  # times the span of the middle nine tenths; a label farther out is drawn at the edge


def plot_front(model: Any, *, label: Label | None = None, ax: Axes | None = None) -> Axes:
    """The Pareto front on the training cases, over a sample of the rules that it dominates.

    A marker's area gives the rule's size, and its number is the rule's index. A ring marks the chosen rule,
    and a diamond what the same choice scored on held-out cases, with its 95% intervals.
    """
    searched, ax = _searched(model, label), canvas(ax, "Specificity (%)", "Sensitivity (%)")
    front, sizes = searched.front_metrics, np.array([each.size for each in searched.front])
    points = _rates(front["training"])
    x, y = points[: len(sizes)].T
    areas, lowest = 8 + 48 * sizes / max(sizes.max(), 4), points[: len(sizes)].min()
    ax.scatter(x, y, areas, BLUE, ec="white", lw=0.4, zorder=3, label="the front, in training")
    ax.step(x, y, where="post", color=BLUE, lw=0.9)
    if "held-out" in front and searched.chosen is not None:
        held_out = front["held-out"][searched.chosen]
        x, y = centre = _rates([held_out]).T
        xerr, yerr = abs(100 * np.array([held_out.intervals[name] for name in _RATES]) - centre)[:, :, None]
        ax.errorbar(x, y, yerr, xerr, "D", color=ORANGE, ms=5, lw=1.1, zorder=5, label="chosen, held out")
        lowest = min(lowest, centre.min() - _LEGEND_ROOM)
    cloud = np.unique((100 * np.reshape(searched.cloud, (-1, 2))).round(), axis=0)
    ax.plot(cloud[:, 1], cloud[:, 0], ".", color=PALE, ms=3.5, mew=0, zorder=1)
    return _finish_front(ax, searched, points, lowest)


def plot_front_on_test(
    model: Any, X: Any, y: Any, *, label: Label | None = None, ax: Axes | None = None
) -> Axes:
    """Each rule of the front on the training cases, joined to the same rule on the cases given."""
    searched = _searched(model, label)
    test = labelled(model, X, y, columns_shown(searched))
    return draw_front_on_test(searched, front_of(searched, test), ax)


def draw_front_on_test(model: RuleModel, front: Front, ax: Axes | None) -> Axes:
    ax = canvas(ax, "Specificity (%)", "Sensitivity (%)")
    before, after = both = np.array([_rates(front[x][: len(model.front)]) for x in ("training", "test")])
    ax.scatter(after[:, 0], after[:, 1], 22, BLUE, marker="s", lw=0, zorder=3, label="test")
    ax.plot(both[:, :, 0], both[:, :, 1], color=PALE, lw=0.7)
    ax.plot(*before.T, "o", mfc="white", mec=GREY, ms=4.5, label="training")
    return _finish_front(ax, model, _rates(front["test"]), np.nanmin(both))


def plot_size(
    model: Any, X: Any = None, y: Any = None, *, label: Label | None = None, ax: Axes | None = None
) -> Axes:
    """A rule's balanced accuracy, or a card's AUC or error, by size: in training, held out and on X."""
    if not (member := member_of(model, label)).candidates:
        raise ModelError("This figure needs a front, which only a fitted rule or scorecard keeps.")
    test = None if X is None else labelled(model, X, y, columns_shown(member))
    return draw_size(member, front_of(member, test), ax)


def draw_size(member: Model, front: Front, ax: Axes | None) -> Axes:
    name = "balanced_accuracy" if isinstance(member, RuleModel) else "auc" if member.classes else "mae"
    ax = canvas(ax, "Size (comparisons)", NAMES[name][0])
    sizes = np.array([each.size for each in member.candidates])
    best = member.best_by_size if isinstance(member, RuleModel) else list(range(len(sizes)))
    if len(best) > 2 and not sizes[best[0]]:  # the empty card would flatten the lines
        best = best[1:]
    values = {kind: np.array([each.figures[name] for each in found]) for kind, found in front.items()}
    for kind in front:
        ax.plot(sizes[best], values[kind][best], **_LINES[kind], ms=3.5, lw=1.1, label=kind)
    if "held-out" in front:
        low, high = np.array([front["held-out"][index].intervals[name] for index in best]).T
        ax.fill_between(sizes[best], low, high, color=ORANGE, alpha=0.13, lw=1, label="held-out 95% interval")
    _ring(ax, member, np.column_stack([sizes, values["training"]]))
    ax.locator_params("x", integer=True, min_n_ticks=1)
    return legend(ax, "best")


def plot_hypervolume(model: Any, *, label: Label | None = None, ax: Axes | None = None) -> Axes:
    """The area under the training front after each generation."""
    ax = canvas(ax, "Generation", "Hypervolume of the training front")
    ax.plot(_searched(model, label).hypervolume, color=BLUE, marker="o", ms=4, markevery=slice(-1, None))
    ax.locator_params("x", integer=True, min_n_ticks=1)
    return ax


def plot_columns(model: Any, *, label: Label | None = None, ax: Axes | None = None) -> Axes:
    """The columns that most rules use: of a front, a scorecard, or the summaries of boosted concepts."""
    member = member_of(model, label)
    front = [each.rule for each in member.front] if isinstance(member, RuleModel) else []
    rules = front or member.rules
    uses = dict(Counter(name for rule in rules for name in rule.columns).most_common(_MOST_COLUMNS))
    among = f"{len(rules)} on the front" if front else len(rules)
    ax = canvas(ax, f"Rules that use the column, of {among}", height=0.7 + 0.29 * len(uses))
    ax.barh(range(len(uses)), list(uses.values()), height=0.6, color=BLUE)
    ax.set_yticks(range(len(uses)), [clipped(name, 24) for name in uses], **LITERAL)
    ax.invert_yaxis()
    ax.locator_params("x", integer=True)
    return ax


def plot_confusion(model: Any, X: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """The confusion matrix on the cases given; without cases, that of the model's held-out estimate."""
    fitted = _classifier(model)
    found: Any = fitted.origin.held_out if X is None else labelled(model, X, y).tally(fitted)
    if found is None:
        raise ModelError("The model holds no held-out estimate, so this figure needs cases and labels.")
    ax, cells = canvas(ax, "Predicted class", "Actual class"), np.array(found.metrics.confusion.cells)
    shares = cells / np.maximum(cells.sum(axis=1, keepdims=True), 1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1.1, aspect="auto")
    for (row, column), share in np.ndenumerate(shares) if len(cells) <= _MOST_NUMBERED_CLASSES else ():
        text = f"{cells[row, column]:,}" + (f"\n{percent(share)}" if len(cells) <= 3 else "")
        ax.text(column, row, text, ha="center", va="center", c="white" if share > 0.6 else INK, **LITERAL)
    names = [clipped(label, 14) for label in fitted.classes]
    ax.set_xticks(range(len(names)), names, rotation=90 if len(names) > 3 else 0, **LITERAL)
    ax.set_yticks(range(len(names)), names, **LITERAL)
    return ax


def plot_roc(model: Any, X: Any, y: Any, *, label: Label | None = None, ax: Axes | None = None) -> Axes:
    """The ROC curve of a scorecard or a concept model on the cases given, with the area under it."""
    return draw_roc({"": _ranking(model, X, y, label)}, ax)


def draw_roc(rankings: Mapping[str, Ranking], ax: Axes | None) -> Axes:
    ax = canvas(ax, "False positive rate (%)", "Sensitivity (%)")
    ax.axline((0, 0), slope=1, color=PALE, lw=0.8)
    for kind, ranking in rankings.items():
        if not ranking.has_both_classes:
            raise DataError("A ROC curve needs cases of both classes.")
        name = f"{kind}, AUC {ranking.auc:.3f}".removeprefix(", ")
        ax.plot(*100 * ranking.roc, **_LINES[kind or "test"], ms=0, label=name)
    return legend(ax, "lower right")


def plot_calibration(
    model: Any, X: Any, y: Any, *, label: Label | None = None, ax: Axes | None = None
) -> Axes:
    """The share of positive cases against the probability that the model gave them."""
    return draw_calibration({"": _ranking(model, X, y, label)}, ax)


def draw_calibration(rankings: Mapping[str, Ranking], ax: Axes | None) -> Axes:
    ax = canvas(ax, "Predicted probability (%)", "Found positive (%)")
    for kind, ranking in rankings.items():
        predicted, found, _ = ranking.calibration()
        ax.plot(100 * predicted, 100 * found, lw=1, ms=4.5, **_LINES[kind or "test"], label=kind)
    top = max(ax.dataLim.max)
    ax.plot([0, top], [0, top], color=PALE, lw=0.8, label="exact")
    return legend(ax, "upper left")


def plot_rounds(model: Any, *, label: Label | None = None, ax: Axes | None = None) -> Axes:
    """The training accuracy of boosted concepts after each round; round 0 is the prior alone."""
    boosted = member_of(model, label)
    if getattr(boosted, "boosting", None) is None:
        raise ModelError("This figure needs boosted concepts.")
    ax, accuracy = canvas(ax, "Boosting round", "Accuracy (%)"), 100 * np.array(boosted.boosting.accuracy)
    ax.plot(accuracy, **_LINES["training"], ms=3, label="training")
    if estimate := boosted.origin.held_out:
        ax.plot(len(accuracy) - 1, 100 * estimate.accuracy, "s", color=ORANGE, label="held out, at the end")
    ax.locator_params("x", integer=True, min_n_ticks=1)
    return legend(ax, "lower right")


def plot_predictions(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """The predicted number against the actual one, on the cases given, with the model's interval."""
    if not isinstance(card := model_of(model), NumericCardModel):
        raise ModelError("This figure needs a card for a numeric label.")
    return draw_predictions(labelled(card, X, y).tally(card), card.interval, ax)


def draw_predictions(tally: Any, interval: tuple[float, float] | None, ax: Axes | None) -> Axes:
    ax, (_, actual, predicted) = canvas(ax, "Actual", "Predicted"), tally.examples.T
    low, high = np.quantile([*actual, *predicted], [0.05, 0.95], method="nearest")
    placed = actual.clip(low - _FENCE * (high - low), high + _FENCE * (high - low)) if high > low else actual
    ends, far = np.array([min(*placed, *predicted), max(*placed, *predicted)]), placed != actual
    name = f"{len(actual):,} of {tally.cases:,} cases" if len(actual) < tally.cases else "cases"
    ax.scatter(placed[~far], predicted[~far], s=11, color=BLUE, alpha=0.45, lw=0, zorder=3, label=name)
    if far.any():
        ax.scatter(placed[far], predicted[far], marker="x", color=BLUE, label="far off the scale")
    ax.plot(ends, ends, color=GREY, lw=0.8, label="exact")
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_xlim())
    if interval:
        left, right = ends + np.reshape(interval, (2, 1))
        ax.fill_betweenx(ends, left, right, color=YELLOW, alpha=0.3, lw=0, label=f"{COVERAGE:.0%} interval")
    return legend(ax, "upper left")


def _searched(model: Any, label: Label | None) -> RuleModel:
    if not isinstance(member := member_of(model, label), RuleModel) or not member.front:
        raise ModelError("This figure needs a front of rules, which only a fitted RuleClassifier keeps.")
    return member


def _rates(results: Any) -> Any:
    return 100 * np.array([[each.figures[name] for name in _RATES] for each in results])


def _ring(ax: Axes, model: Model, points: Any) -> None:
    """Ring the chosen one among the candidates' points."""
    if (index := model.chosen) is not None:
        name = f"chosen, size {model.size}"
        ax.plot(*points[index], "o", ms=12, mfc="none", mec=ORANGE, mew=1.8, zorder=4, label=name)


def _finish_front(ax: Axes, model: RuleModel, points: Any, lowest: float) -> Axes:
    """Set equal axes up to 100, and number as many points as have room, the chosen rule's first."""
    low, chosen = int(np.clip(lowest // 20 * 20, 0, 40)), model.chosen
    span, ticks = 100 - low, range(low, 101, 10 if low else 20)
    limits = low - 0.03 * span, 100 + 0.07 * span
    ax.set(xlim=limits, ylim=limits, xticks=ticks, yticks=ticks)
    _ring(ax, model, points)
    numbered: list[Any] = []
    for index in sorted(range(len(model.front)), key=lambda index: index != chosen):
        gaps = [np.hypot(*(points[index] - other)) for other in numbered]
        if np.isfinite(points[index]).all() and min(gaps, default=span) > _LABEL_GAP * span:
            numbered.append(points[index])
            x, y = points[index] + span * (0.025 if index == chosen else 0.012)
            ax.text(x, y, str(index), size=7, color=ORANGE if index == chosen else GREY)
    return legend(ax, "lower left")


def _classifier(model: Any) -> Any:
    if not model_of(model).classes:
        raise ModelError("This figure needs classes, and the model predicts a number.")
    return model_of(model)


def _ranking(model: Any, X: Any, y: Any, label: Label | None) -> Ranking:
    """By the whole model's probability of the class to draw."""
    fitted, member = _classifier(model), member_of(model, label)
    tally: Any = labelled(model, X, y).tally(fitted)
    if not tally.rankings:
        raise ModelError("This figure needs probabilities, and a rule only says yes or no.")
    return tally.rankings[fitted.classes.index(member.classes[1])]
