"""A fitted model as a notebook shows it."""

from g3p.models.description import describe
from g3p.models.model import Model
from g3p.report.results import Evidence
from g3p.report.tables import advice, front_table, performance_table
from g3p.report.templating import render


def model_html(model: Model) -> str:
    """An HTML fragment with the model in words and its stored figures. Its style stays inside it."""
    evidence = Evidence(model)
    return render(
        "notebook.html",
        model=model,
        statement=describe(model),
        performance=performance_table(evidence),
        advice=advice(evidence),
        front=front_table(evidence, model) if model.candidates else None,
    )
