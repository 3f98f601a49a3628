"""The export targets, by name."""

import json
from collections.abc import Callable

from g3p.errors import G3PError, suggestion
from g3p.export.latex import to_latex
from g3p.export.markdown import to_markdown
from g3p.export.python import to_python
from g3p.export.sql import to_sql
from g3p.export.text import to_text
from g3p.models.model import Model
from g3p.models.storage import model_json, model_schema

FORMATS: dict[str, Callable[..., str]] = {
    "text": to_text,
    "json": model_json,
    "schema": lambda _: json.dumps(model_schema(), indent=1) + "\n",
    "python": to_python,
    "sql": to_sql,
    "latex": to_latex,
    "markdown": to_markdown,
}


def export(model: Model, format: str = "text", *, table: str | None = None, bag: str | None = None) -> str:
    """The model in one of `FORMATS`. `table` and `bag` name the table and its id column, for SQL alone."""
    if format not in FORMATS:
        raise G3PError(
            f"There is no format {format!r}, only {', '.join(FORMATS)}.{suggestion(format, FORMATS)}"
        )
    return to_sql(model, table, bag) if format == "sql" else FORMATS[format](model)
