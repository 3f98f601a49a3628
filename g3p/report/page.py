"""report.html: one file that holds the model, how well it does, its figures and how to repeat the run."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup, escape
from matplotlib.figure import Figure

from g3p.files import write_text
from g3p.models.description import Description, describe
from g3p.models.model import Model, OneVsRestModel
from g3p.models.wording import Table, unit
from g3p.report import gallery
from g3p.report.results import Evidence, gather, is_training_data
from g3p.report.saving import house_style, inline_svg
from g3p.report.style import POINTS
from g3p.report.subject import columns_shown, labelled
from g3p.report.tables import advice, performance_table
from g3p.report.templating import render

Keep = Callable[[str, Figure], None]
"""Given each figure of the page, with a name that suits a file."""


@dataclass(frozen=True)
class _Drawn:
    title: str
    caption: str
    svg: Markup


@dataclass(frozen=True)
class _Section:
    title: str
    note: str
    figures: list[_Drawn]
    table: Table | None


@dataclass(frozen=True)
class _Part:
    """All on one two-class model. Its `prefix` starts its anchors and the names of its figures."""

    prefix: str
    member: Model
    statement: Description
    sections: list[_Section]


def write_report(
    model: Model, bags: Any, y: Any, path: str | os.PathLike[str], *, test: tuple[Any, Any] | None = None
) -> None:
    """Write the page for labelled bags, and for `test`, a further pair of bags and labels.

    Without `test`, the bags are shown as test data unless they prove to be the model's training bags.
    """
    write_text(path, page_html(evidence_from(model, (bags, y), test)))


def evidence_from(model: Model, data: tuple[Any, Any] | None, test: tuple[Any, Any] | None) -> Evidence:
    first, second = (pair and labelled(model, *pair, columns_shown(model)) for pair in (data, test))
    if first and not second and not is_training_data(model, first):
        return gather(model, None, first)
    return gather(model, first, second)


def page_html(evidence: Evidence, facts: Mapping[str, str] | None = None, keep: Keep | None = None) -> str:
    """`facts` are further lines for the record of the run, such as its data file and its command."""
    model, found = evidence.model, evidence.results
    members = model.standing_alone if isinstance(model, OneVsRestModel) else [model]
    with house_style():
        answers = _section(gallery.Group("", gallery.performance_panels(evidence)), "", keep)
        parts = [_part(evidence, member, place, keep) for place, member in enumerate(members, 1)]
    return render(
        "page.html",
        model=model,
        unit=unit(model),
        statement=describe(model),
        evidence=evidence,
        headline=found[0] if found else None,
        performance=performance_table(evidence),
        advice=advice(evidence),
        answers=answers,
        parts=parts,
        record=[*(facts or {}).items(), *_record(model)],
    )


def _part(evidence: Evidence, member: Any, place: int, keep: Keep | None) -> _Part:
    alone = member is evidence.model
    prefix = "" if alone else f"class-{place}-"
    sections = [_section(group, prefix, keep) for group in gallery.groups(evidence, member)]
    return _Part(prefix, member, describe(member, member=not alone), sections)


def _section(group: gallery.Group, prefix: str, keep: Keep | None) -> _Section:
    drawn = []
    for panel in group.panels:
        figure, name = panel.figure(), prefix + panel.name
        if keep:
            keep(name, figure)
        drawn.append(_Drawn(panel.title, panel.caption, _linked_svg(figure, name, prefix, group.links)))
    return _Section(group.title, group.note, drawn, group.table)


def _linked_svg(figure: Figure, name: str, prefix: str, rules: Mapping[int, str]) -> Markup:
    """The figure, in which each rule's marker shows its text when pointed at and leads to its table row."""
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
