"""The export formats, by name."""

import json
from collections.abc import Callable
from typing import Any

from g3p.errors import G3PError, suggestion
from g3p.export.documents import latex, markdown, to_text
from g3p.export.inputs import Inputs
from g3p.export.python import to_python
from g3p.models.model import Model
from g3p.models.storage import model_json, model_schema

_DOCUMENTS: dict[str, Callable[[Model], str]] = {
    "text": to_text,
    "json": model_json,
    "schema": lambda _: json.dumps(model_schema(), indent=1) + "\n",
    "latex": latex.document,
    "markdown": markdown.document,
}
FORMATS = (*_DOCUMENTS, "python", "sql")


def export(
    model: Model, format: str = "text", *, bag: str | None = None, as_of: Any = None, **options: Any
) -> str:
    """Return the model in one of `FORMATS`.

    `bag` and `as_of` are for Python and SQL. The other options are for SQL alone, and `to_sql` lists them.
    """
    if format not in FORMATS:
        known = ", ".join(FORMATS)
        raise G3PError(f"There is no format {format!r}, only {known}.{suggestion(format, FORMATS)}")
    if format in _DOCUMENTS:
        return _DOCUMENTS[format](model)
    inputs = Inputs(model, bag, None if as_of is None else str(as_of))
    if format == "python":
        return to_python(model, inputs)
    from g3p.export.sql import to_sql  # no other format waits for sqlglot to load

    return to_sql(model, inputs, **options)
