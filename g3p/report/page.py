"""A model as HTML: report.html, for whoever must sign it off, and the view in a notebook."""

import operator
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup, escape
from matplotlib.figure import Figure

from g3p.data.options import LABEL_NAMES
from g3p.data.reading import conform
from g3p.files import write_text
from g3p.metrics.tallies import NumberTally
from g3p.models.card_model import CardModel, NumericCardModel, ScorecardModel
from g3p.models.concept_model import ConceptModel
from g3p.models.description import describe, front_listing, recurrence, warnings_of
from g3p.models.model import Model, OneVsRestModel, RuleModel, members_of
from g3p.models.wording import Table, alone_notes, class_text, percent, unit
from g3p.records import replace
from g3p.report import tables, validation
from g3p.report.front_plots import draw_front_on_test, draw_size, plot_front, plot_hypervolume
from g3p.report.peers import Peers, peers_of, peers_table
from g3p.report.results import Evidence, gather, is_training_data
from g3p.report.score_plots import draw_calibration, draw_predictions, draw_roc, plot_rounds
from g3p.report.style import LITERAL, POINTS, SIZE, clipped, house_style, inline_svg
from g3p.report.subject import columns_shown, labelled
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
from g3p.rules.printing import name_text, rule_lines

_MOST_STRIPS = 24  # of thresholds, on one page
_MOST_CONCEPTS, _MOST_TERMS = 2, 16  # that are drawn term by term
_STRIPS_PER_FIGURE = 4
_PLOT_MARGINS = (0.62, 0.48, 0.1, 0.08)  # inches: left, bottom, right, top
_BARE_MARGINS = (0.05, 0.02, 0.05, 0.02)
_QUOTED_OR_CAPITALS = re.compile(r'"(?:\\.|[^"\\])*"|#.*|(?<![^\s(])([A-Z]+)(?![^\s,)])')

Keep = Callable[[str, Figure], None]  # is given each figure of the page, with a name that suits a file


@dataclass(frozen=True)
class Panel:
    name: str  # of its file
    title: str
    caption: str
    draw: Callable[..., object]  # is given `ax`
    height: float = SIZE[1]
    margins: tuple[float, float, float, float] = _PLOT_MARGINS
    links: Sequence[str] = ()  # the rule that each of its markers stands for

    def figure(self) -> Figure:
        figure = Figure(figsize=(SIZE[0], self.height))
        left, bottom, right, top = np.divide(self.margins, (SIZE[0], self.height) * 2)
        figure.subplots_adjust(left, bottom, 1 - right, 1 - top)
        self.draw(ax=figure.add_subplot())
        return figure


@dataclass(frozen=True)
class Section:
    title: str
    texts: Sequence[str] = ()
    tables: Sequence[Table] = ()
    panels: Sequence[Panel] = ()
    front: Table | None = None  # it comes after the figures that refer to it


@dataclass
class Draft:
    """The parts of a page that need no folds, which a run makes while it waits for those."""

    keep: Keep | None = None
    peers: Peers | None = None
    _training: dict[str, list[Section]] = field(default_factory=dict)
    _drawn: dict[str, Markup] = field(default_factory=dict)

    def draw(self, evidence: Evidence) -> None:
        with house_style():
            for prefix, member in _members(evidence.model):
                for panel in (each for own in self.sections(evidence, member, prefix) for each in own.panels):
                    self.svg(panel, prefix)

    def sections(self, evidence: Evidence, member: Model, prefix: str) -> list[Section]:
        if prefix not in self._training:
            self._training[prefix] = [*_spread_sections(evidence, member), *_search_sections(member)]
        return self._training[prefix]

    def svg(self, panel: Panel, prefix: str) -> Markup:
        """The figure, in which each rule's marker shows its text when pointed at and leads to its row."""

        def with_title(link: re.Match[str]) -> str:
            return f"{link[0]}<title>{link[1]}: {escape(panel.links[int(link[1])])}</title>"

        if (name := prefix + panel.name) not in self._drawn:
            figure = panel.figure()
            if self.keep:
                self.keep(name, figure)
            for markers in (each for each in figure.axes[0].collections if each.get_label() == POINTS):
                markers.set_urls([f"#{prefix}rule-{index}" for index in range(len(panel.links))])
            linked = re.sub(r'<a href="#[\w-]*rule-(\d+)">', with_title, inline_svg(figure, name))
            self._drawn[name] = Markup(linked)
        return self._drawn[name]


def write_report(
    model: Model, X: Any, y: Any, path: str | os.PathLike[str], *, test: Any = None, **more: Any
) -> None:
    write_text(path, page_html(evidence_from(model, (X, y), test, **more)))


def evidence_from(
    model: Model,
    data: tuple[Any, Any] | None,
    test: tuple[Any, Any] | None,
    by: Any = (),
    question: str | None = None,
) -> Evidence:
    """From pairs of cases and labels. Where the last has no labels, its cases are new ones.

    Without `test`, the data is shown as test data unless it proves to be the model's training data.
    """
    model = replace(model, origin=replace(model.origin, question=question or model.origin.question))
    pairs = [each for each in (data, test) if each]
    more: dict[str, Any] = {"by": [by] if isinstance(by, str) else list(by)}
    if pairs and pairs[-1][1] is None:
        more["new"] = conform(pairs.pop()[0], model.schema, model.columns)
    first, second = [*(labelled(model, *pair, columns_shown(model)) for pair in pairs), None, None][:2]
    if first and not test and not is_training_data(model, first):
        return gather(model, None, first, **more)
    return gather(model, first, second, **more)


def page_html(evidence: Evidence, facts: Mapping[str, str] | None = None, draft: Draft | None = None) -> str:
    """`facts` are further lines for the record of the run, such as its data file and its command."""
    model, draft = evidence.model, draft or Draft()
    own = {
        prefix: [*_front_sections(evidence, member), *draft.sections(evidence, member, prefix)]
        for prefix, member in _members(model)
    }
    last = own.pop("", [])
    first = [last.pop(0)] if isinstance(model, RuleModel) and model.front and evidence.new is None else []
    members = [
        (prefix, each, describe(each, member=True), own[prefix]) for prefix, each in _members(model) if prefix
    ]
    sections = [*first, *_sections(evidence, draft.peers), *last * (evidence.new is None)]
    with house_style():
        return _render(
            "page.html",
            evidence,
            question=_question(model),
            overall=[each for each in sections if each.texts or each.tables or each.panels],
            members=members,
            svg=draft.svg,
            record=[*(facts or {}).items(), *_record(model)],
        )


def model_html(model: Model) -> str:
    """An HTML fragment with the model in words and its stored results. Its style stays inside it."""
    evidence, front = Evidence(model), front_listing(model) if model.candidates else None
    return _render("notebook.html", evidence, front=front, performance=tables.performance_table(evidence))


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
    model, headline = evidence.model, tables.headline(evidence) if evidence.new is None else _drift(evidence)
    values |= {"statement": describe(model), "headline": headline, "warnings": warnings_of(model)}
    return _templates().get_template(template).render(values, model=model)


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
    environment.filters |= {each.__name__: each for each in (keyword_runs, rule_lines, operator.truth)}
    environment.globals |= {each.__name__: each for each in (alone_notes, tables.bar_lengths)}
    return environment


def _members(model: Model) -> list[tuple[str, Any]]:
    """Each class's model or the only one, after the prefix of its anchors and the names of its figures."""
    if isinstance(model, OneVsRestModel):
        return [(f"class-{place}-", each) for place, each in enumerate(model.standing_alone, 1)]
    return [("", model)]


def _question(model: Model) -> str:
    label = model.origin.reading.get("label")
    if len(model.classes) != 2:
        return model.origin.question or f"What is each {unit(model)}'s {name_text(label or 'label')}?"
    which = "are" if label in (None, *LABEL_NAMES) else f"have {name_text(label)} ="
    return model.origin.question or f"Which {unit(model)}s {which} {class_text(model.classes[1])}?"


def _drift(evidence: Evidence) -> str:
    """What there is to say of cases without labels, in place of the results."""
    model, new = evidence.model, evidence.new
    assert new is not None
    said = f"These {len(new):,} new {unit(model)}s have no labels."
    if len(model.classes) == 2:
        before = f", against {percent(model.training.flagged)} in training" if model.training else ""
        said += f" It flags {percent(model.decide(new).mean())} of them{before}."
    if shifts := next(iter(validation.stability_tables(evidence)), None):
        name, psi, shift = max(shifts.rows, key=lambda row: float(row[1]))
        said += (
            f" The greatest shift is a {shift} one (PSI {psi}), in {name.replace('The score', 'the score')}."
        )
    return said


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
    shown = {name: value for name, value in values.items() if value is not None and name != "database"}
    return ", ".join(f"{name}={_spelt(value)}" for name, value in shown.items())


def _spelt(value: Any) -> str:
    if isinstance(value, Mapping) and set(value) == {"estimator", "settings"}:
        return f"{value['estimator']}({_assignments(value['settings'])})"
    return repr(value)


def _sections(evidence: Evidence, peers: Peers | None) -> Iterator[Section]:
    """Those that every kind of model has."""
    model, fairest, reading = evidence.model, evidence.fairest, evidence.model.origin.reading
    if data := validation.data_table(evidence):
        label = f"The label is the column {reading['label']!r}." if reading.get("label") else ""
        any_row = " A case is positive if any of its rows is." * (reading.get("bag_label") == "any")
        asked = f" It answers the question: {model.origin.question}" * bool(model.origin.question)
        yield Section("The data", [label + any_row + asked] * bool(label), [data])
    stability = validation.stability_tables(evidence)
    if evidence.new is not None:
        yield Section(
            "Drift", ["The model keeps no training figures to compare with."] * (not stability), stability
        )
        return
    found = [
        tables.metrics_table(evidence),
        tables.confusion_table(evidence),
        tables.gains_table(fairest) if fairest else None,
    ]
    if isinstance(model, ScorecardModel) and model.variables and model.candidate:
        found.append(tables.cutoff_table(model))
    yield Section("Results", tables=list(filter(None, found)), panels=[*_result_panels(evidence)])
    if fairest and fairest.kind != "training" and fairest.outcomes and evidence.training:
        alone = [(evidence.training.data, fairest.data)] * (len(fairest.parts) == 1)
        if peers := peers or peers_of(model, alone):
            yield Section("The price of readability", tables=[peers_table(peers, fairest)])
    hint = ["To measure the shift to later cases (PSI), give them with --test."] * bool(
        data and not stability
    )
    yield Section("Stability", [*recurrence(model), *hint], [*stability, *validation.group_tables(evidence)])
    if data:
        clear = "No short variable of the model, and no missing value, nearly decides the label by itself."
        caution = "These checks cannot detect every kind of leakage."
        yield Section("Suspected leakage", [*validation.leaks(evidence)] or [f"{clear} {caution}"])


def _result_panels(evidence: Evidence) -> Iterator[Panel]:
    """On the cases that had no part in the fit, if there are any."""
    model, scored = evidence.model, evidence.scored
    fair = {kind: each for kind, each in scored.items() if kind != "training"} or scored
    for each in fair.values():
        if isinstance(model, NumericCardModel) and isinstance(each.tally, NumberTally):
            draw, caption = partial(draw_predictions, each.tally, model.interval), "Each dot is a case."
            yield Panel(f"predictions-{each.kind}", f"Predicted against actual, {each.name}", caption, draw)
    rankings = {
        kind: each.ranking for kind, each in fair.items() if each.ranking and len(each.ranking.values) > 1
    }
    if rankings:
        yield Panel(
            "roc",
            "ROC curve",
            "An area (AUC) of 0.5 is chance, and 1 is perfect.",
            partial(draw_roc, rankings),
        )
    if banded := {kind: each for kind, each in rankings.items() if len(each.band_starts()) > 1}:
        caption = "Each point is a band of cases. On the diagonal, a probability means what it says."
        yield Panel("calibration", "Calibration", caption, partial(draw_calibration, banded))


def _front_sections(evidence: Evidence, member: Model) -> Iterator[Section]:
    if len(getattr(member, "front", ())) < (2 if isinstance(member, CardModel) else 1):
        return
    table, panels = front_listing(member, evidence.front(member)), []
    if isinstance(member, RuleModel):
        links = [str(each.rule) for each in member.candidates]
        caption = (
            "A larger marker is a longer rule, and a number is its index. Grey dots are other rules tried."
        )
        panels.append(
            Panel(
                "pareto", "Sensitivity against specificity", caption, partial(plot_front, member), links=links
            )
        )
        if evidence.test:
            caption = "A line joins each rule's two results. A long line marks a rule that overfits."
            draw = partial(draw_front_on_test, evidence, member)
            panels.append(Panel("front-on-test", "Training against test", caption, draw, links=links))
    if len({each.size for each in member.candidates} - {0}) > 2:
        caption = "Where the held-out line levels off, more comparisons add little."
        panels.append(Panel("size", "What length buys", caption, partial(draw_size, evidence, member)))
    title = "The Pareto front" if isinstance(member, RuleModel) else "Shorter and longer cards"
    yield Section(title, panels=panels, front=table)


def _search_sections(member: Model) -> Iterator[Section]:
    if isinstance(member, RuleModel) and member.front and len(set(member.hypervolume)) > 1:
        caption = "The area under the front, from 0 to 1. If it is still rising, more generations may help."
        yield Section(
            "The search",
            panels=[Panel("hypervolume", "Progress", caption, partial(plot_hypervolume, member))],
        )
    if isinstance(member, ConceptModel) and member.boosting and len(set(member.boosting.accuracy)) > 1:
        title, caption = "Accuracy by boosting round", "Round 0 knows only the classes' shares."
        yield Section("The search", panels=[Panel("rounds", title, caption, partial(plot_rounds, member))])


def _spread_sections(evidence: Evidence, member: Model) -> Iterator[Section]:
    """The thresholds, then the terms of the concepts. A card's bands say as much by themselves."""
    if not (scored := evidence.test or evidence.training) or isinstance(member, CardModel):
        return
    sample, rules = Sample.of(scored.data, member), member.rules
    whole = len(sample.bags) == len(scored.data.bags)
    source = f"the {scored.name}" if whole else f"{len(sample.bags):,} of the {scored.name}"
    share = len(members_of(evidence.model))
    leaves = [(place, *each) for place, rule in enumerate(rules) for each in placed_leaves(rule.condition)]
    shown = [
        leaf_spread(leaf, clause, sample, f"{place + 1}. " if len(rules) > 1 else "")
        for place, leaf, clause in leaves[: _MOST_STRIPS // share]
    ]
    note = f"Each comparison on its own, over the two classes of {source}. Outliers are gathered at the ends."
    if len(shown) < len(leaves):
        note += f" Shown: {len(shown)} of {len(leaves)}. g3p.report.plot_thresholds draws any rule."
    if shown:
        yield Section("Where the thresholds fall", [note], panels=_strip_panels("thresholds", shown, sample))
    nears = [(place, leaf) for place, leaf, _ in leaves if isinstance(leaf, Near)]
    note = f"The strongest terms, over {source}. Outside any one tolerance a row cannot be near."
    for number, (place, near) in enumerate(nears[: _MOST_CONCEPTS // share], 1):
        which = "The concept" if len(rules) == 1 else f"Concept {place + 1}"
        panels = _strip_panels(
            f"concept-{number}", [term_spread(each, sample) for each in near.terms[:_MOST_TERMS]], sample
        )
        yield Section(f"{which} against the spread of the data", [note], panels=panels)


def _strip_panels(name: str, spreads: Sequence[Spread], sample: Sample) -> list[Panel]:
    """Short figures, which flow into columns on a wide screen."""
    panels, size = [], min(_STRIPS_PER_FIGURE, max(1, -(-len(spreads) // 2)))
    for number, start in enumerate(range(0, len(spreads), size), 1):
        part = spreads[start : start + size]
        draw = partial(draw_spreads, part, sample.sides)
        panels.append(Panel(f"{name}-{number}", "", "", draw, spreads_height(len(part)), _BARE_MARGINS))
    return panels
