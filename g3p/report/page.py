"""A model as HTML: report.html, for whoever must sign it off, and the view in a notebook."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from itertools import chain, islice
from typing import Any, get_args

import jinja2
import numpy as np
from markupsafe import Markup

from g3p.data.options import LABEL_NAMES
from g3p.models.card_model import CardModel, NumericCardModel
from g3p.models.description import describe, front_listing, recurrence, warnings_of
from g3p.models.model import Model, OneVsRestModel, RuleModel, members_of
from g3p.models.wording import Table, alone_notes, class_text, percent, unit
from g3p.records import Record, replace
from g3p.report import plots, tables, validation
from g3p.report.figures import HEIGHT, Draw, Painter
from g3p.report.peers import peers_of, peers_table
from g3p.report.results import Kind, Results, front_of
from g3p.report.threshold_plots import STRIP_INCHES, Sample, draw_strips, term_strips, threshold_strips
from g3p.rules.parsing import keywords
from g3p.rules.printing import name_text, rule_lines

_MOST_STRIPS, _STRIPS_PER_FIGURE = 24, 4  # in a section, over all classes; short figures flow into columns
_QUOTED_OR_CAPITALS = re.compile(r'("(?:\\.|[^"\\])*"|#.*|(?<![^\s(])[A-Z]+(?![^\s,)]))')
_NO_LEAKS = "No short variable or missing value nearly decides the label. Other leakage may go unseen."
_CAPTIONS = {
    "pareto": "Sensitivity against specificity. A larger marker is a longer rule, and a number is its index. "
    "Grey dots are other rules tried.",
    "front-on-test": "Training against test. A line joins a rule's two results, and is long if it overfits.",
    "size": "What length buys. Where the held-out line levels off, more comparisons add little.",
    "roc": "ROC curve. An area (AUC) of 0.5 is chance, and 1 is perfect.",
    "calibration": "Calibration. Each point is a band of cases. On the diagonal, a probability is right.",
    **{f"predictions-{x}": f"Predicted against actual, {x}. Each dot is a case." for x in get_args(Kind)},
    "hypervolume": "Progress. If the area under the front is still rising, more generations may help.",
    "rounds": "Accuracy by boosting round. Round 0 knows only the classes' shares.",
}


Panel = tuple[str, Callable[[], str]]  # a caption, and what gives the figure as SVG
Section = tuple[str, list[Any]]  # a title, and its paragraphs, tables and lists of panels; any may be empty


def page_html(results: Results, facts: Mapping[str, str] = {}, painter: Painter | None = None) -> str:
    """`facts` are further lines for the record of the run, such as its data file and its command."""
    model, painter = results.model, painter or Painter()
    whole, classes = _Part(results, model, painter), _classes(results, painter)
    if results.new is not None:
        parts = [whole.data, whole.drift]
    elif isinstance(model, RuleModel):
        parts = [whole.front, whole.data, whole.performance, whole.checks, whole.distributions, whole.search]
    else:
        parts = [whole.data, whole.performance, whole.checks, whole.front, whole.distributions, whole.search]
    sections = [section for part in parts for section in part()]
    members = [(each.member, [*each.front(), *each.distributions(), *each.search()]) for each in classes]
    values = {"sections": sections, "members": members, "record": {**facts, **_record(model)}}
    return _render("page.html", results, question=_question(model), **values)


def begin_figures(results: Results, painter: Painter) -> None:
    """Set the painter to work on the figures that need no folds."""
    for part in _classes(results, painter) or [_Part(results, results.model, painter)]:
        list(chain(part.distributions(), part.search()))


def model_html(model: Model) -> str:
    """An HTML fragment with the model in words and its stored results. Its style stays inside it."""
    results, front = Results(model), front_listing(model) if getattr(model, "front", ()) else None
    return _render("notebook.html", results, front=front, performance=tables.performance_table(results))


def _classes(results: Results, painter: Painter) -> list["_Part"]:
    members = results.model.standing_alone if isinstance(results.model, OneVsRestModel) else ()
    return [_Part(results, each, painter, f"class-{place}-") for place, each in enumerate(members, 1)]


class _Part(Record):
    """The sections about the whole model, or about the member for one of its classes."""

    results: Results
    member: Any
    painter: Painter
    prefix: str = ""  # of the names of its figures

    def panel(self, name: str, draw: Draw, *given: Any, height: float = HEIGHT) -> Panel:
        return _CAPTIONS.get(name, ""), self.painter.svg(self.prefix + name, partial(draw, *given), height)

    def data(self) -> Iterator[Section]:
        reading = self.member.origin.reading
        label = f"The label is the column {reading['label']!r}." if reading.get("label") else ""
        if reading.get("bag_label") == "any":
            label += " A case is positive if any of its rows is."
        if table := validation.data_table(self.results):
            yield "The data", [label, table]

    def drift(self) -> Iterator[Section]:
        found: list[Any] = validation.stability_tables(self.results)
        yield "Drift", found or ["The model keeps no training figures to compare with."]

    def performance(self) -> Iterator[Section]:
        results, model, panels = self.results, self.member, []
        fairest = results.scored.get(next(iter(results.metrics), "test"))  # none if it has only figures
        if results.fair and isinstance(model, NumericCardModel):
            name, tally = f"predictions-{results.fair[0].kind}", results.fair[0].tally
            panels.append(self.panel(name, plots.draw_predictions, tally, model.interval))
        if rankings := {x.kind: x.ranking for x in results.fair if x.ranking and len(x.ranking.values) > 1}:
            panels.append(self.panel("roc", plots.draw_roc, rankings))
        if banded := {kind: each for kind, each in rankings.items() if len(each.band_starts()) > 1}:
            panels.append(self.panel("calibration", plots.draw_calibration, banded))
        found = [tables.metrics_table(results), tables.confusion_table(results)]
        yield "Results", [*found, fairest and tables.gains_table(fairest), tables.cutoff_table(model), panels]
        peers, grammar = results.peers, model.origin.settings.get("grammar", "rich")
        if not peers and isinstance(model, CardModel) and results.training and results.apart:
            peers = peers_of(grammar, [(results.training, results.apart.data)])
        if peers and fairest and fairest.kind != "training":
            yield "The price of readability", [peers_table(peers, fairest)]

    def checks(self) -> Iterator[Section]:
        results = self.results
        shifts: list[Any] = validation.stability_tables(results)
        hint = "To measure the shift to later cases (PSI), give them with --test." if results.scored else ""
        yield "Stability", [*recurrence(self.member), *(shifts or [hint]), *validation.group_tables(results)]
        if results.scored:
            yield "Suspected leakage", validation.leaks(results) or [_NO_LEAKS]

    def front(self) -> Iterator[Section]:
        member, panels, of_rules = self.member, [], isinstance(self.member, RuleModel)
        if len(getattr(member, "front", ())) < (1 if of_rules else 2):
            return
        front = front_of(member, self.results.test)
        if of_rules:
            panels.append(self.panel("pareto", plots.plot_front, member))
        if of_rules and "test" in front:
            panels.append(self.panel("front-on-test", plots.draw_front_on_test, member, front))
        if len({each.size for each in member.candidates} - {0}) > 2:
            panels.append(self.panel("size", plots.draw_size, member, front))
        table = replace(front_listing(member, front), title="")
        yield "The Pareto front" if of_rules else "Shorter and longer cards", [panels, table]

    def distributions(self) -> Iterator[Section]:
        """The thresholds, then the terms of the concepts. A card's bands say as much by themselves."""
        scored = self.results.scored.get("test") or self.results.scored.get("training")
        if not scored or isinstance(self.member, CardModel | OneVsRestModel):
            return
        sample, rules = Sample.of(scored.data, self.member), self.member.rules
        most = max(_MOST_STRIPS // len(members_of(self.results.model)), 1)
        for name, title, strips_of, note in (
            ("thresholds", "Where the thresholds fall", threshold_strips, "Each comparison on its own"),
            ("concept", "Concepts against the spread of the data", term_strips, "The strongest terms"),
        ):
            found = (
                strip._replace(title=f"{number}. {strip.title}") if len(rules) > 1 else strip
                for number, rule in enumerate(rules, 1)
                for strip in strips_of(rule.condition, sample)
            )
            strips, panels = list(islice(found, most)), list[Panel]()
            for start in range(0, len(strips), size := min(_STRIPS_PER_FIGURE, len(strips) // 2 + 1)):
                own, number = strips[start : start + size], len(panels) + 1
                height = STRIP_INCHES * len(own)
                panels.append(self.panel(f"{name}-{number}", draw_strips, own, sample.sides, height=height))
            note += f", over {len(sample.bags):,} {scored.name}. Outliers are gathered at the ends."
            if next(found, None):
                note += f" These are the first {most}; the functions in g3p.report draw any rule."
            yield title, [note, panels] if panels else []

    def search(self) -> Iterator[Section]:
        if len(set(getattr(self.member, "hypervolume", ()))) > 1 and self.member.front:
            yield "The search", [[self.panel("hypervolume", plots.plot_hypervolume, self.member)]]
        if (boosting := getattr(self.member, "boosting", None)) and len(set(boosting.accuracy)) > 1:
            yield "The search", [[self.panel("rounds", plots.plot_rounds, self.member)]]


def _question(model: Model) -> str:
    label = model.origin.reading.get("label")
    if len(model.classes) != 2:
        return model.origin.question or f"What is each {unit(model)}'s {name_text(label or 'label')}?"
    which = "are" if label in (None, *LABEL_NAMES) else f"have {name_text(label)} ="
    return model.origin.question or f"Which {unit(model)}s {which} {class_text(model.classes[1])}?"


def _drift_headline(results: Results, new: Any) -> str:
    """What there is to say of cases without labels, in place of the results."""
    model = results.model
    said = f"These {len(new):,} new {unit(model)}s have no labels."
    if len(model.classes) == 2:
        before = f", against {percent(model.training.flagged)} in training" if model.training else ""
        said += f" It flags {percent(model.decide(new).mean())} of them{before}."
    for shifts in validation.stability_tables(results)[:1]:
        name, psi, shift = max(shifts.rows, key=lambda row: float(row[1]))
        said += f" The greatest shift is a {shift} one (PSI {psi}): {name}."
    return said


def _record(model: Model) -> dict[str, str]:
    origin = model.origin
    return {
        "Learner": origin.learner,
        "Settings": _assignments(origin.settings),
        "Seed": "" if origin.seed is None else str(origin.seed),
        "Read with": _assignments(origin.reading),
        "Versions": ", ".join(f"{name} {version}" for name, version in origin.versions.items()),
    }


def _assignments(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={x!r}" for name, x in values.items() if x is not None and name != "database")


def with_keywords(text: str) -> Markup:
    """Rule text as HTML, with its keywords in bold."""
    pieces = _QUOTED_OR_CAPITALS.split(text)
    return Markup().join(Markup("<b>%s</b>") % each if each in keywords() else each for each in pieces)


def bar_lengths(table: Table) -> dict[int, list[int]]:
    """For each column that is drawn, its numbers in percent of the width. All have one scale."""
    texts = [[row[place].rstrip("%").replace(",", "") or "nan" for row in table.rows] for place in table.bars]
    numbers = np.array(texts, float)
    low, high = np.nanmin(numbers, initial=0), np.nanmax(numbers, initial=0)
    lengths = np.nan_to_num(100 * (numbers - low) / (high - low or 1)).round().astype(int)
    return dict(zip(table.bars, lengths.tolist(), strict=True))


def _render(template: str, results: Results, **values: Any) -> str:
    headline = tables.headline(results) if results.new is None else _drift_headline(results, results.new)
    return _templates().get_template(template).render(values, model=results.model, headline=headline)


@cache
def _templates() -> jinja2.Environment:
    """They escape every value that they are given."""
    loader, undefined = jinja2.PackageLoader("g3p.report"), jinja2.StrictUndefined
    found = jinja2.Environment(loader=loader, undefined=undefined, autoescape=True, trim_blocks=True)
    functions = alone_notes, bar_lengths, describe, with_keywords, rule_lines, warnings_of
    found.globals |= {each.__name__: each for each in functions}
    return found
