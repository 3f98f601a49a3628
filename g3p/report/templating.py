"""The templates, which escape every value that they are given."""

import re
from typing import Any

import jinja2

from g3p.metrics.estimates import amount
from g3p.models.wording import alone_notes, fraction, percent
from g3p.report.results import NAMES
from g3p.report.tables import bands
from g3p.rules.parsing import keywords
from g3p.rules.printing import rule_lines
from g3p.tasks.lookup import estimate_warning

_QUOTED_OR_CAPITALS = re.compile(r'"(?:\\.|[^"\\])*"|#.*|(?<![^\s(])([A-Z]+)(?!\S)')


def keyword_runs(text: str) -> list[tuple[str, bool]]:
    """Rule text cut into pieces, each with whether it is a keyword."""
    runs, start = [], 0
    for found in _QUOTED_OR_CAPITALS.finditer(text):
        if found[1] in keywords():
            runs += [(text[start : found.start()], False), (found[1], True)]
            start = found.end()
    return [*runs, (text[start:], False)]


_environment = jinja2.Environment(
    loader=jinja2.PackageLoader("g3p.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.filters.update(
    keyword_runs=keyword_runs, rule_lines=rule_lines, percent=percent, amount=amount, fraction=fraction
)
_environment.globals.update(
    alone_notes=alone_notes, estimate_warning=estimate_warning, names=NAMES, bands=bands
)


def render(template: str, **values: Any) -> str:
    return _environment.get_template(template).render(**values)
