"""Which figures a model gets, with their titles and captions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, assert_never

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from g3p.data.table import counted
from g3p.metrics.tallies import ClassTally, NumberTally
from g3p.models.card_model import NumericCardModel, ScorecardModel
from g3p.models.concept_model import ConceptModel
from g3p.models.model import Member, Model, RuleModel, members_of
from g3p.models.wording import Table, unit
from g3p.records import replace
from g3p.report import front_plots, score_plots
from g3p.report.number_plots import draw_predictions
from g3p.report.results import Evidence
from g3p.report.size_plots import draw_size
from g3p.report.spread_plots import draw_spreads, spreads_height
from g3p.report.spreads import Sample, Spread, leaf_spread, placed_leaves, term_spread
from g3p.report.style import LITERAL, SIZE, clipped
from g3p.report.subject import weightiest
from g3p.report.tables import cutoff_table, front_table
from g3p.rules.conditions import Near

_MOST_STRIPS = 120  # of thresholds, on one page
_MOST_TERMS = 48
_STRIPS_PER_FIGURE = 4
_PLOT_MARGINS = (0.62, 0.48, 0.1, 0.08)  # inches: left, bottom, right, top
_BARE_MARGINS = (0.05, 0.02, 0.05, 0.02)
_LEVELS_OFF = "Where the line levels off, more comparisons buy little."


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


def front_figure(evidence: Evidence) -> Figure:
    """The Pareto front of rules or the sizes of cards; with more than two classes, a grid of each class's."""

    def draw(member: Model, ax: Axes) -> Axes:
        return (
            front_plots.plot_front(member, ax=ax)
            if isinstance(member, RuleModel)
            else draw_size(evidence, member, ax)
        )

    members = members_of(evidence.model)
    if len(members) == 1:
        return Panel("", "", "", partial(draw, members[0])).figure()
    across = int(np.ceil(np.sqrt(len(members))))
    down = -(-len(members) // across)
    width, height = SIZE[0] * across, (SIZE[1] + 0.4) * down
    figure = Figure(figsize=(width, height))
    figure.subplots_adjust(0.65 / width, 0.5 / height, 1 - 0.1 / width, 1 - 0.35 / height, 0.18, 0.28)
    for place, member in enumerate(members, 1):
        ax = draw(member, figure.add_subplot(down, across, place))
        ax.set_title(f"{clipped(member.classes[1], 30)} against the rest", **LITERAL)
    return figure


def performance_panels(evidence: Evidence) -> list[Panel]:
    """The answers against the truth, on the two fairest sets of bags."""
    model, units = evidence.model, f"{unit(evidence.model)}s"
    if isinstance(model, NumericCardModel):
        caption = "Each dot is a case. The nearer to the line, the better."
        return [
            Panel(f"predictions-{kind}", f"Predicted against actual, {kind} {units}", caption, draw)
            for kind, tally in list(evidence.tallies.items())[:2]
            if isinstance(tally, NumberTally)
            for draw in [partial(draw_predictions, tally, model.interval)]
        ]
    shape: tuple[Any, Any] = (2.5, (0.5, 0.45, 0.1, 0.05)) if len(model.classes) == 2 else (4.2, None)
    return [
        Panel(
            f"confusion-{each.kind}",
            f"Confusion matrix, {each.kind} {units}",
            "The shade is the share of the actual class.",
            partial(score_plots.draw_confusion, each.confusion, model.classes),
            *shape,
        )
        for each in evidence.results[:2]
        if each.confusion
    ]


def groups(evidence: Evidence, member: Member | NumericCardModel) -> list[Group]:
    """All that there is to draw of one class's model, or of the only one."""
    match member:
        case RuleModel():
            leading = _search_groups(evidence, member) if member.front else []
        case ScorecardModel():
            cutoffs = cutoff_table(member) if member.candidate and member is evidence.model else None
            leading = [
                *_size_groups(evidence, member),
                replace(_scores_group(evidence, member), table=cutoffs),
            ]
        case NumericCardModel():
            leading = [*_size_groups(evidence, member), Group("The columns", _listed_columns(member))]
        case ConceptModel():
            leading = [_scores_group(evidence, member, _rounds(member))]
        case _:
            assert_never(member)
    return [group for group in leading + _spread_groups(evidence, member) if group.panels]


def _search_groups(evidence: Evidence, member: RuleModel) -> list[Group]:
    """The front with its table, and then how the search came to it."""
    caption = "No rule tried beats these on both training rates. A number is an index in the table."
    panels = [Panel("pareto", "The Pareto front", caption, partial(_on, front_plots.plot_front, member))]
    if evidence.test:
        caption = "A line joins each rule's two results. A long line is a rule that did not carry over."
        draw = partial(front_plots.draw_front_on_test, evidence, member)
        panels.append(Panel("front-on-test", "Training against test", caption, draw))
    panels.append(Panel("size", "Accuracy against size", _LEVELS_OFF, partial(draw_size, evidence, member)))
    if member.hypervolume:
        caption = "The area under the front, from 0 to 1. If it is still rising, more generations may help."
        progress = partial(_on, front_plots.plot_hypervolume, member)
        panels.append(Panel("hypervolume", "Progress of the search", caption, progress))
    caption = "The rules of one front share ancestors, so trust a column more if the folds find it too."
    panels.append(_columns_panel(member, caption))
    links = {index: str(each.rule) for index, each in enumerate(member.candidates)}
    return [
        Group("The trade-off", panels[:2], links=links, table=front_table(evidence, member)),
        Group("The search", panels[2:], links=links),
    ]


def _size_groups(evidence: Evidence, member: Model) -> list[Group]:
    if not member.candidates:
        return []
    draw = partial(draw_size, evidence, member)
    panels = [Panel("size", f"{'Accuracy' if member.classes else 'Error'} against size", _LEVELS_OFF, draw)]
    if member.classes:
        caption = "How well the total ranks the cases, whatever the cut-off."
        panels.append(Panel("auc-by-size", "AUC against size", caption, partial(draw, figure="auc")))
    links = {index: counted(each.size, "comparison") for index, each in enumerate(member.candidates)}
    return [Group("Shorter and longer cards", panels, links=links, table=front_table(evidence, member))]


def _scores_group(evidence: Evidence, member: Model, more: Sequence[Panel] = ()) -> Group:
    panels, place, note = [], evidence.model.classes.index(member.classes[1]), ""
    mixed = {
        kind: each.rankings[place]
        for kind, each in evidence.tallies.items()
        if isinstance(each, ClassTally) and each.rankings and each.rankings[place].has_both_classes
    }
    if mixed:
        if list(mixed) == ["training"]:
            note = "These curves are from the training data, and flatter the model. --test gives fair ones."
        caption = "Every cutoff of the probability. An area (AUC) of 0.5 is chance, and 1 is perfect."
        panels.append(Panel("roc", "ROC curve", caption, partial(score_plots.draw_roc, mixed)))
        caption = "On the diagonal, a probability means what it says. A larger marker holds more cases."
        panels.append(
            Panel("calibration", "Calibration", caption, partial(score_plots.draw_calibration, mixed))
        )
    return Group("Scores", [*panels, *more, *_listed_columns(member)], note)


def _rounds(member: ConceptModel) -> list[Panel]:
    draw = partial(_on, score_plots.plot_rounds, member)
    panel = Panel("rounds", "Accuracy by boosting round", "Round 0 knows only the classes' shares.", draw)
    return [panel] if member.boosting and member.boosting.accuracy else []


def _listed_columns(member: Model) -> list[Panel]:
    caption = "How many of the listed rules test each column."
    return [_columns_panel(member, caption)] if len(member.rules) > 1 and member.columns else []


def _spread_groups(evidence: Evidence, member: Model) -> list[Group]:
    """The thresholds, then the terms of the concepts; of the rules that count most, if there are too many."""
    if not evidence.scored:
        return []
    scored = evidence.scored[0]
    sample, rules = Sample.of(scored.data, member), member.rules
    whole = len(sample.bags) == len(scored.data.bags)
    source = f"the {scored.name}" if whole else f"{len(sample.bags):,} of the {scored.name}"
    share = len(members_of(evidence.model))
    tests = [
        (place, leaf, clause)
        for place in weightiest(member)
        for leaf, clause in placed_leaves(rules[place].condition)
    ]
    shown = [
        leaf_spread(leaf, clause, sample, f"{place + 1}. " if len(rules) > 1 else "")
        for place, leaf, clause in sorted(tests[: _MOST_STRIPS // share], key=lambda test: test[0])
    ]
    sides = "the two classes" if member.classes else "the high and the low labels"
    note = f"Each comparison on its own, over {sides} of {source}. Outliers are gathered at the ends."
    if len(shown) < len(tests):
        note += f" Shown: {len(shown)} of {len(tests)}. g3p.report.plot_thresholds draws any rule."
    groups = [Group("Where the thresholds fall", _strip_panels("thresholds", shown, sample), note)]
    for number, (title, near) in enumerate(_detailed(member, _MOST_TERMS // share), 1):
        terms = [term_spread(term, sample) for term in near.terms]
        note = f"Each term, strongest first, over {source}. Outside any one tolerance a row cannot be near."
        groups.append(Group(title, _strip_panels(f"concept-{number}", terms, sample), note))
    return groups


def _detailed(member: Model, budget: int) -> Iterator[tuple[str, Near]]:
    """The weightiest concepts, until their terms have used up the budget."""
    rules = member.rules
    nears = (
        (i, leaf)
        for i in weightiest(member)
        for leaf in rules[i].condition.leaves()
        if isinstance(leaf, Near)
    )
    for place, near in islice(nears, 3):
        if budget > 0:
            numbered = "Concept" if isinstance(member, ConceptModel) else "The concept in rule"
            which = "The concept" if len(rules) == 1 else f"{numbered} {place + 1}"
            yield f"{which} against the spread of the data", near
        budget -= len(near.terms)


def _strip_panels(name: str, spreads: Sequence[Spread], sample: Sample) -> list[Panel]:
    """Short figures, which flow into columns on a wide screen."""
    each = min(_STRIPS_PER_FIGURE, max(1, -(-len(spreads) // 2)))
    parts = [spreads[start : start + each] for start in range(0, len(spreads), each)]
    return [
        Panel(
            f"{name}-{number}",
            "",
            "",
            partial(draw_spreads, part, sample.sides),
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
