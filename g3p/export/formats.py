"""The export targets, by name."""

import json
from collections.abc import Callable
from typing import Any

from g3p.errors import G3PError, suggestion
from g3p.export.documents import latex, markdown, to_text
from g3p.export.inputs import Inputs
from g3p.export.python import to_python
from g3p.export.sql import to_sql
from g3p.export.sql_bags import Tables
from g3p.models.model import Model
from g3p.models.storage import model_json, model_schema

FORMATS: dict[str, Callable[..., str]] = {
    "text": to_text,
    "json": model_json,
    "schema": lambda _: json.dumps(model_schema(), indent=1) + "\n",
    "python": to_python,
    "sql": to_sql,
    "latex": latex.document,
    "markdown": markdown.document,
}


def export(
    model: Model,
    format: str = "text",
    *,
    table: str | None = None,
    bag: str | None = None,
    bag_table: str | None = None,
    as_of: Any = None,
    order: str | None = None,
    scores: bool = False,
) -> str:
    """The model in one of `FORMATS`. `as_of` is for Python and SQL, and the other options for SQL alone."""
    if format not in FORMATS:
        raise G3PError(
            f"There is no format {format!r}, only {', '.join(FORMATS)}.{suggestion(format, FORMATS)}"
        )
    if format not in ("python", "sql"):
        return FORMATS[format](model)
    inputs = Inputs.of(model, bag, None if as_of is None else str(as_of))
    if format == "python":
        return to_python(model, inputs)
    cases = "cases" if bag_table is None and inputs.bag_table else bag_table
    return to_sql(model, inputs, Tables("data" if table is None else table, cases, order), scores=scores)
