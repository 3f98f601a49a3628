"""Which figures a model gets, with their titles and captions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from g3p.metrics.counts import Confusion
from g3p.models.concept import ConceptModel
from g3p.models.model import Model
from g3p.models.one_vs_rest import OneVsRestModel, members_of
from g3p.models.rule import RuleModel
from g3p.models.wording import Table, unit
from g3p.report import front_plots, score_plots
from g3p.report.scoring import Evidence
from g3p.report.spread_plots import draw_spreads, spreads_height
from g3p.report.spreads import Sample, Spread, drawable, leaf_spread, quantified_leaves, term_spread
from g3p.report.style import LITERAL, SIZE, clipped
from g3p.report.subject import weightiest
from g3p.report.tables import front_table
from g3p.rules.tree import Near, leaves

_MOST_STRIPS = 120  # of thresholds, on one page
_MOST_TERMS = 48
_STRIPS_PER_FIGURE = 4
_PLOT_MARGINS = (0.62, 0.48, 0.1, 0.08)  # inches: left, bottom, right, top
_BARE_MARGINS = (0.05, 0.02, 0.05, 0.02)


@dataclass(frozen=True)
class Panel:
    name: str  # of its file
    title: str
    caption: str
    draw: Callable[[Axes], object]
    height: float = SIZE[1]
    margins: tuple[float, float, float, float] | None = _PLOT_MARGINS  # None: measured, at twice the cost

    def figure(self) -> Figure:
        width = SIZE[0]
        figure = Figure(figsize=(width, self.height), layout=None if self.margins else "constrained")
        if self.margins:
            left, bottom, right, top = np.divide(self.margins, (width, self.height) * 2)
            figure.subplots_adjust(left, bottom, 1 - right, 1 - top)
        self.draw(figure.add_subplot())
        return figure


@dataclass(frozen=True)
class Group:
    """Figures under one heading. `links` gives the rule that each marker of theirs stands for."""

    title: str
    panels: Sequence[Panel]
    note: str = ""
    links: Mapping[int, str] = field(default_factory=dict)
    table: Table | None = None


def pareto_figure(model: Model) -> Figure:
    """The front, or a grid of each class's."""
    if not isinstance(model, OneVsRestModel):
        return Panel("pareto", "", "", partial(_on, front_plots.plot_front, model)).figure()
    across = int(np.ceil(np.sqrt(len(model.classes))))
    down = -(-len(model.classes) // across)
    width, height = SIZE[0] * across, (SIZE[1] + 0.4) * down
    figure = Figure(figsize=(width, height))
    figure.subplots_adjust(0.65 / width, 0.5 / height, 1 - 0.1 / width, 1 - 0.35 / height, 0.18, 0.28)
    for place, label in enumerate(model.classes, 1):
        ax = front_plots.plot_front(model, label=label, ax=figure.add_subplot(down, across, place))
        ax.set_title(f"{clipped(label, 30)} against the rest", **LITERAL)
    return figure


def confusion_panels(evidence: Evidence) -> list[Panel]:
    model, estimate = evidence.model, evidence.model.origin.held_out
    cases = [(each.kind, each.name, each.confusion) for each in evidence.scored]
    if estimate:
        cases.insert(
            bool(evidence.test), ("held-out", f"held-out {unit(model)}s", Confusion(estimate.confusion))
        )
    two = len(model.classes) == 2
    return [
        Panel(
            f"confusion-{key}",
            f"Confusion matrix, {name}",
            "The shade is the share of the actual class.",
            partial(score_plots.draw_confusion, confusion, model.classes),
            2.5 if two else 4.2,
            (0.5, 0.45, 0.1, 0.05) if two else None,
        )
        for key, name, confusion in cases[:2]
    ]


def groups(evidence: Evidence, member: Model) -> list[Group]:
    """All that there is to draw of one two-class model."""
    if isinstance(member, RuleModel):
        leading = _search_groups(evidence, member) if member.front else []
    else:
        leading = [_scores_group(evidence, member)]
    return [group for group in leading + _spread_groups(evidence, member) if group.panels]


def _search_groups(evidence: Evidence, member: RuleModel) -> list[Group]:
    """The front with its table, and then how the search came to it."""
    tested = evidence.tested(member)
    caption = (
        "No rule tried beats these on both rates. A number is an index in the table; a point links to it."
    )
    panels = [Panel("pareto", "The Pareto front", caption, partial(_on, front_plots.plot_front, member))]
    if tested:
        caption = "A line joins each rule's two results. A long line is a rule that did not carry over."
        draw = partial(front_plots.draw_front_on_test, member, tested)
        panels.append(Panel("front-on-test", "Training against test", caption, draw))
    caption = "Where the line levels off, more comparisons buy little."
    panels.append(
        Panel("size", "Accuracy against size", caption, partial(front_plots.draw_size, member, tested))
    )
    if member.hypervolume:
        caption = "The area under the front, from 0 to 1. If it is still rising, more generations may help."
        progress = partial(_on, front_plots.plot_hypervolume, member)
        panels.append(Panel("hypervolume", "Progress of the search", caption, progress))
    caption = "The rules of one front share ancestors, so trust a column more if other seeds find it too."
    panels.append(_columns_panel(member, caption))
    links = {index: str(each.rule) for index, each in enumerate(member.candidates)}
    return [
        Group("The trade-off", panels[:2], links=links, table=front_table(member, tested)),
        Group("The search", panels[2:], links=links),
    ]


def _scores_group(evidence: Evidence, member: Model) -> Group:
    panels = []
    place, note = evidence.model.classes.index(member.classes[1]), ""
    if mixed := [each for each in evidence.forecasts if 0 < np.mean(each.actual == place) < 1]:
        if mixed[0].kind == "training":
            note = "These curves are from the training data, and flatter the model. --test gives fair ones."
        roc = "Every cutoff of the probability. An area (AUC) of 0.5 is chance, and 1 is perfect."
        calibration = "On the diagonal, a probability means what it says. A larger marker holds more cases."
        panels += [
            Panel("roc", "ROC curve", roc, partial(score_plots.draw_roc, mixed, place)),
            Panel(
                "calibration", "Calibration", calibration, partial(score_plots.draw_calibration, mixed, place)
            ),
        ]
    if isinstance(member, ConceptModel) and member.boosting and member.boosting.accuracy:
        caption = "Round 0 knows only the classes' shares."
        panels.append(
            Panel(
                "rounds", "Accuracy by boosting round", caption, partial(_on, score_plots.plot_rounds, member)
            )
        )
    if len(member.rules) > 1:
        panels.append(_columns_panel(member, "How many of the listed rules test each column."))
    return Group("Scores", panels, note)


def _spread_groups(evidence: Evidence, member: Model) -> list[Group]:
    """The thresholds, then the terms of the concepts; of the rules that count most, if there are too many."""
    if not evidence.scored:
        return []
    scored = evidence.scored[0]
    data = drawable(scored.data)
    sample, rules = Sample(data.bags, data.target(member)), member.rules
    source = f"the {scored.name}" if data is scored.data else f"{len(data.bags):,} of the {scored.name}"
    share = len(members_of(evidence.model))
    tests = [
        (place, leaf, kind)
        for place in weightiest(member)
        for leaf, kind in quantified_leaves(rules[place].condition)
    ]
    shown = [
        leaf_spread(leaf, kind, sample, f"{place + 1}. " if len(rules) > 1 else "")
        for place, leaf, kind in sorted(tests[: _MOST_STRIPS // share], key=lambda test: test[0])
    ]
    note = f"Each comparison on its own, over the two classes of {source}. Outliers are gathered at the ends."
    if len(shown) < len(tests):
        note += f" Shown: {len(shown)} of {len(tests)}. g3p.report.plot_thresholds draws any rule."
    groups = [Group("Where the thresholds fall", _strip_panels("thresholds", shown, member), note)]
    for number, (title, near) in enumerate(_detailed(member, _MOST_TERMS // share), 1):
        terms = [term_spread(term, sample) for term in near.terms]
        note = f"Each term, strongest first, over {source}. Outside any one tolerance a row cannot be near."
        groups.append(Group(title, _strip_panels(f"concept-{number}", terms, member), note))
    return groups


def _detailed(member: Model, budget: int) -> Iterator[tuple[str, Near]]:
    """The weightiest concepts, until their terms have used up the budget."""
    rules = member.rules
    nears = (
        (i, leaf) for i in weightiest(member) for leaf in leaves(rules[i].condition) if isinstance(leaf, Near)
    )
    for place, near in islice(nears, 3):
        if budget > 0:
            numbered = "Concept" if isinstance(member, ConceptModel) else "The concept in rule"
            which = "The concept" if len(rules) == 1 else f"{numbered} {place + 1}"
            yield f"{which} against the spread of the data", near
        budget -= len(near.terms)


def _strip_panels(name: str, spreads: Sequence[Spread], member: Model) -> list[Panel]:
    """Short figures, which flow into columns on a wide screen."""
    each = min(_STRIPS_PER_FIGURE, max(1, -(-len(spreads) // 2)))
    parts = [spreads[start : start + each] for start in range(0, len(spreads), each)]
    return [
        Panel(
            f"{name}-{number}",
            "",
            "",
            partial(draw_spreads, part, member.classes),
            spreads_height(len(part)),
            _BARE_MARGINS,
        )
        for number, part in enumerate(parts, 1)
    ]


def _columns_panel(member: Model, caption: str) -> Panel:
    draw = partial(_on, front_plots.plot_columns, member)
    height = front_plots.columns_height(member)
    return Panel("columns", "Columns relied on", caption, draw, height, (0.15, *_PLOT_MARGINS[1:]))


def _on(plot: Callable[..., Axes], member: Model, ax: Axes) -> None:
    plot(member, ax=ax)
