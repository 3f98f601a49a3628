"""A model as HTML: report.html, with its results, figures and settings, and the view in a notebook."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, assert_never

import jinja2
import numpy as np
from markupsafe import Markup, escape
from matplotlib.figure import Figure

from g3p.data.table import counted
from g3p.files import write_text
from g3p.metrics.estimates import amount
from g3p.metrics.tallies import ClassTally, NumberTally
from g3p.models.card_model import NumericCardModel, ScorecardModel
from g3p.models.concept_model import ConceptModel
from g3p.models.description import describe
from g3p.models.model import Member, Model, OneVsRestModel, RuleModel, members_of
from g3p.models.wording import Table, alone_notes, fraction, percent, unit
from g3p.report.front_plots import (
    columns_height,
    draw_front_on_test,
    draw_size,
    plot_columns,
    plot_front,
    plot_hypervolume,
)
from g3p.report.results import NAMES, Evidence, gather, is_training_data
from g3p.report.score_plots import draw_calibration, draw_confusion, draw_predictions, draw_roc, plot_rounds
from g3p.report.style import LITERAL, POINTS, SIZE, clipped, house_style, inline_svg
from g3p.report.subject import columns_shown, labelled, weightiest
from g3p.report.tables import advice, bands, cutoff_table, front_table, performance_table
from g3p.report.threshold_plots import (
    Sample,
    Spread,
    draw_spreads,
    leaf_spread,
    placed_leaves,
    spreads_height,
    term_spread,
)
from g3p.rules.conditions import Near
from g3p.rules.parsing import keywords
from g3p.rules.printing import rule_lines
from g3p.tasks.lookup import estimate_warning

_MOST_STRIPS = 120  # of thresholds, on one page
_MOST_CONCEPTS, _MOST_TERMS = 3, 48  # that are drawn term by term
_STRIPS_PER_FIGURE = 4
_PLOT_MARGINS = (0.62, 0.48, 0.1, 0.08)  # inches: left, bottom, right, top
_BARE_MARGINS = (0.05, 0.02, 0.05, 0.02)
_LEVELS_OFF = "Where the line levels off, more comparisons add little."
_QUOTED_OR_CAPITALS = re.compile(r'"(?:\\.|[^"\\])*"|#.*|(?<![^\s(])([A-Z]+)(?![^\s,)])')

Keep = Callable[[str, Figure], None]  # is given each figure of the page, with a name that suits a file


@dataclass(frozen=True)
class Panel:
    name: str  # of its file
    title: str
    caption: str
    draw: Callable[..., object]  # is given `ax`
    height: float = SIZE[1]
    margins: tuple[float, float, float, float] | None = _PLOT_MARGINS  # None: measured, at twice the cost

    def figure(self) -> Figure:
        width = SIZE[0]
        figure = Figure(figsize=(width, self.height), layout=None if self.margins else "constrained")
        if self.margins:
            left, bottom, right, top = np.divide(self.margins, (width, self.height) * 2)
            figure.subplots_adjust(left, bottom, 1 - right, 1 - top)
        self.draw(ax=figure.add_subplot())
        return figure


@dataclass(frozen=True)
class Group:
    """Figures under one heading. `links` gives the rule that each marker of theirs stands for."""

    title: str
    panels: Sequence[Panel]
    note: str = ""
    links: Mapping[int, str] = field(default_factory=dict)
    table: Table | None = None


def write_report(
    model: Model, bags: Any, y: Any, path: str | os.PathLike[str], *, test: tuple[Any, Any] | None = None
) -> None:
    """Write the page for labelled cases, and for `test`, a further pair of cases and labels.

    Without `test`, the cases are shown as test data unless they prove to be the model's training data.
    """
    write_text(path, page_html(evidence_from(model, (bags, y), test)))


def evidence_from(model: Model, data: tuple[Any, Any] | None, test: tuple[Any, Any] | None) -> Evidence:
    first, second = (pair and labelled(model, *pair, columns_shown(model)) for pair in (data, test))
    if first and not second and not is_training_data(model, first):
        return gather(model, None, first)
    return gather(model, first, second)


def page_html(evidence: Evidence, facts: Mapping[str, str] | None = None, keep: Keep | None = None) -> str:
    """`facts` are further lines for the record of the run, such as its data file and its command."""
    model, parts = evidence.model, []
    members: Any = model.standing_alone if isinstance(model, OneVsRestModel) else [model]
    for place, member in enumerate(members, 1):
        prefix = "" if member is model else f"class-{place}-"  # of its anchors and the names of its figures
        statement = describe(member, member=member is not model)
        parts.append((prefix, member, statement, _groups(evidence, member)))
    with house_style():
        return _render(
            "page.html",
            evidence,
            parts=parts,
            panels=_performance_panels(evidence),
            svg=partial(_svg, keep),
            record=[*(facts or {}).items(), *_record(model)],
        )


def model_html(model: Model) -> str:
    """An HTML fragment with the model in words and its stored results. Its style stays inside it."""
    front = front_table(Evidence(model), model) if model.candidates else None
    return _render("notebook.html", Evidence(model), front=front)


def front_figure(evidence: Evidence) -> Figure:
    """The Pareto front of rules or the sizes of cards; with more than two classes, a grid of each class's."""
    members = members_of(evidence.model)
    plots = [
        partial(plot_front, each) if isinstance(each, RuleModel) else partial(draw_size, evidence, each)
        for each in members
    ]
    if len(members) == 1:
        return Panel("", "", "", plots[0]).figure()
    across = int(np.ceil(np.sqrt(len(members))))
    down = -(-len(members) // across)
    width, height = SIZE[0] * across, (SIZE[1] + 0.4) * down
    figure = Figure(figsize=(width, height))
    figure.subplots_adjust(0.65 / width, 0.5 / height, 1 - 0.1 / width, 1 - 0.35 / height, 0.18, 0.28)
    for place, (member, plot) in enumerate(zip(members, plots, strict=True), 1):
        ax = plot(ax=figure.add_subplot(down, across, place))
        ax.set_title(f"{clipped(member.classes[1], 30)} against the rest", **LITERAL)
    return figure


def keyword_runs(text: str) -> list[tuple[str, bool]]:
    """Rule text cut into pieces, each with whether it is a keyword."""
    runs, start = [], 0
    for found in _QUOTED_OR_CAPITALS.finditer(text):
        if found[1] in keywords():
            runs += [(text[start : found.start()], False), (found[1], True)]
            start = found.end()
    return [*runs, (text[start:], False)]


def _render(template: str, evidence: Evidence, **values: Any) -> str:
    model = evidence.model
    values |= {"statement": describe(model), "performance": performance_table(evidence), "unit": unit(model)}
    return _templates().get_template(template).render(values, model=model, evidence=evidence)


@cache
def _templates() -> jinja2.Environment:
    """They escape every value that they are given."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("g3p.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = keyword_runs, rule_lines, percent, amount, fraction
    environment.filters |= {each.__name__: each for each in filters}
    environment.globals |= {each.__name__: each for each in (advice, alone_notes, estimate_warning, bands)}
    environment.globals["names"] = NAMES
    return environment


def _svg(keep: Keep | None, panel: Panel, prefix: str, rules: Mapping[int, str]) -> Markup:
    """The figure, in which each rule's marker shows its text when pointed at and leads to its table row."""
    figure, name = panel.figure(), prefix + panel.name
    if keep:
        keep(name, figure)
    for markers in figure.axes[0].collections:
        if markers.get_label() == POINTS:
            markers.set_urls([f"#{prefix}rule-{index}" for index in rules])

    def with_title(link: re.Match[str]) -> str:
        return f"{link[0]}<title>{link[1]}: {escape(rules[int(link[1])])}</title>"

    return Markup(re.sub(r'<a href="#[\w-]*rule-(\d+)">', with_title, inline_svg(figure, name)))


def _record(model: Model) -> Iterator[tuple[str, str]]:
    origin = model.origin
    lines = {
        "Learner": origin.learner,
        "Settings": _assignments(origin.settings),
        "Seed": "" if origin.seed is None else str(origin.seed),
        "Read with": _assignments(origin.reading),
        "Versions": ", ".join(f"{name} {version}" for name, version in origin.versions.items()),
    }
    return ((name, text) for name, text in lines.items() if text)


def _assignments(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={_spelt(value)}" for name, value in values.items())


def _spelt(value: Any) -> str:
    if isinstance(value, Mapping) and set(value) == {"estimator", "settings"}:
        return f"{value['estimator']}({_assignments(value['settings'])})"
    return repr(value)


def _performance_panels(evidence: Evidence) -> list[Panel]:
    """The predictions against the labels, on the two fairest sets of cases."""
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
    caption = "The shade is the share of the actual class."
    return [
        Panel(f"confusion-{each.kind}", f"Confusion matrix, {each.kind} {units}", caption, draw, *shape)
        for each in evidence.results[:2]
        if each.confusion
        for draw in [partial(draw_confusion, each.confusion, model.classes)]
    ]


def _groups(evidence: Evidence, member: Member | NumericCardModel) -> list[Group]:
    """All that there is to draw of one class's model, or of the only one."""
    match member:
        case RuleModel():
            leading = _search_groups(evidence, member) if member.front else []
        case ScorecardModel():
            cutoffs = cutoff_table(member) if member.candidate and member is evidence.model else None
            leading = [*_size_groups(evidence, member), _scores_group(evidence, member, cutoffs)]
        case NumericCardModel():
            leading = [*_size_groups(evidence, member), Group("The columns", _listed_columns(member))]
        case ConceptModel():
            leading = [_scores_group(evidence, member)]
        case _:
            assert_never(member)
    return [group for group in leading + _spread_groups(evidence, member) if group.panels]


def _search_groups(evidence: Evidence, member: RuleModel) -> list[Group]:
    """The front with its table, and then how the search came to it."""
    caption = "No rule tried beats these on both training rates. A number is an index in the table."
    panels = [Panel("pareto", "The Pareto front", caption, partial(plot_front, member))]
    if evidence.test:
        caption = "A line joins each rule's two results. A long line marks a rule that overfits."
        draw = partial(draw_front_on_test, evidence, member)
        panels.append(Panel("front-on-test", "Training against test", caption, draw))
    panels.append(Panel("size", "Accuracy against size", _LEVELS_OFF, partial(draw_size, evidence, member)))
    if member.hypervolume:
        caption = "The area under the front, from 0 to 1. If it is still rising, more generations may help."
        progress = partial(plot_hypervolume, member)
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


def _scores_group(evidence: Evidence, member: Model, table: Table | None = None) -> Group:
    panels, place, note = [], evidence.model.classes.index(member.classes[1]), ""
    mixed = {
        kind: each.rankings[place]
        for kind, each in evidence.tallies.items()
        if isinstance(each, ClassTally) and each.rankings and each.rankings[place].has_both_classes
    }
    if mixed:
        if list(mixed) == ["training"]:
            note = "These curves are from the training data, so they are optimistic. --test gives fair ones."
        caption = "Every cutoff of the probability. An area (AUC) of 0.5 is chance, and 1 is perfect."
        panels.append(Panel("roc", "ROC curve", caption, partial(draw_roc, mixed)))
        caption = "On the diagonal, a probability means what it says. A larger marker holds more cases."
        panels.append(Panel("calibration", "Calibration", caption, partial(draw_calibration, mixed)))
    if isinstance(member, ConceptModel) and member.boosting and member.boosting.accuracy:
        caption = "Round 0 knows only the classes' shares."
        panels.append(Panel("rounds", "Accuracy by boosting round", caption, partial(plot_rounds, member)))
    return Group("Scores", [*panels, *_listed_columns(member)], note, table=table)


def _listed_columns(member: Model) -> list[Panel]:
    caption = "How many of the listed rules use each column."
    return [_columns_panel(member, caption)] if len(member.rules) > 1 and member.columns else []


def _spread_groups(evidence: Evidence, member: Model) -> list[Group]:
    """The thresholds, then the terms of the concepts; of the rules that count most, if there are too many."""
    if not evidence.scored:
        return []
    scored = evidence.scored[0]
    sample, rules = Sample.of(scored.data, member), member.rules
    whole = len(sample.bags) == len(scored.data.bags)
    source = f"the {scored.name}" if whole else f"{len(sample.bags):,} of the {scored.name}"
    share, order = len(members_of(evidence.model)), weightiest(member)
    leaves = [(place, *each) for place in order for each in placed_leaves(rules[place].condition)]
    shown = [
        leaf_spread(leaf, clause, sample, f"{place + 1}. " if len(rules) > 1 else "")
        for place, leaf, clause in sorted(leaves[: _MOST_STRIPS // share], key=lambda each: each[0])
    ]
    sides = "the two classes" if member.classes else "the high and the low labels"
    note = f"Each comparison on its own, over {sides} of {source}. Outliers are gathered at the ends."
    if len(shown) < len(leaves):
        note += f" Shown: {len(shown)} of {len(leaves)}. g3p.report.plot_thresholds draws any rule."
    groups = [Group("Where the thresholds fall", _strip_panels("thresholds", shown, sample), note)]
    nears = [(place, leaf) for place, leaf, _ in leaves if isinstance(leaf, Near)]
    noun = "Concept" if isinstance(member, ConceptModel) else "The concept in rule"
    budget = _MOST_TERMS // share
    note = f"Each term, strongest first, over {source}. Outside any one tolerance a row cannot be near."
    for number, (place, near) in enumerate(nears[:_MOST_CONCEPTS], 1):
        if budget > 0:
            which = "The concept" if len(rules) == 1 else f"{noun} {place + 1}"
            terms = [term_spread(term, sample) for term in near.terms]
            panels = _strip_panels(f"concept-{number}", terms, sample)
            groups.append(Group(f"{which} against the spread of the data", panels, note))
        budget -= len(near.terms)
    return groups


def _strip_panels(name: str, spreads: Sequence[Spread], sample: Sample) -> list[Panel]:
    """Short figures, which flow into columns on a wide screen."""
    panels, size = [], min(_STRIPS_PER_FIGURE, max(1, -(-len(spreads) // 2)))
    for number, start in enumerate(range(0, len(spreads), size), 1):
        part = spreads[start : start + size]
        draw = partial(draw_spreads, part, sample.sides)
        panels.append(Panel(f"{name}-{number}", "", "", draw, spreads_height(len(part)), _BARE_MARGINS))
    return panels


def _columns_panel(member: Model, caption: str) -> Panel:
    draw = partial(plot_columns, member)
    height = columns_height(member)
    return Panel("columns", "Columns relied on", caption, draw, height, (0.15, *_PLOT_MARGINS[1:]))
