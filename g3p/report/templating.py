"""The templates, which escape every value that they are given."""

from typing import Any

import jinja2

from g3p.metrics.estimates import amount
from g3p.models.wording import alone_notes, fraction, percent
from g3p.report.results import NAMES
from g3p.report.tables import bands
from g3p.rules.layout import keyword_runs, rule_lines
from g3p.tasks.lookup import estimate_warning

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
