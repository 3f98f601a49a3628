"""Phrases and columns of text that explanations, scores and exports share."""

import math
from collections.abc import Mapping, Sequence

from g3p.data.bags import Label
from g3p.errors import counted
from g3p.models.model import Model, RuleModel
from g3p.records import Record
from g3p.rules.printing import label_text

# Each metric's name in full, and at the head of a narrow column.
NAMES = {
    "auc": ("AUC", "AUC"),
    "gini": ("Gini", "Gini"),
    "ks": ("KS", "KS"),
    "top": ("Positives in the top 10%", "Top"),
    "brier": ("Brier score", "Brier"),
    "log_loss": ("Log loss", "Loss"),
    "r2": ("R²", "R²"),
    "mae": ("Mean absolute error", "Error"),
    "baseline_mae": ("Error of predicting the mean", "Mean's error"),
    "coverage": ("Labels within the 90% interval", "Covered"),
    "slope": ("Calibration slope", "Slope"),
    "flagged": ("Flagged", "Flagged"),
    "sensitivity": ("Sensitivity", "Sens."),
    "specificity": ("Specificity", "Spec."),
    "precision": ("Precision", "Prec."),
    "accuracy": ("Accuracy", "Acc."),
    "balanced_accuracy": ("Balanced accuracy", "Balanced"),
}
MAIN = ("auc", "accuracy", "flagged", "sensitivity", "specificity", "precision", "r2", "mae", "baseline_mae")


class Table(Record):
    title: str
    header: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]
    note: str = ""
    has_rules: bool = False  # whether the last column holds rule text
    marked: int | None = None  # the row of the chosen rule
    texts: int = 0  # the leading columns that hold words, and are set to the left
    bars: tuple[int, ...] = ()  # the columns of numbers that a page also draws


def class_text(label: Label) -> str:
    """A label for a sentence, in which a bare number would read as a quantity."""
    return label_text(label) if isinstance(label, str) else f"class {label}"


def figure_text(name: str, figures: Mapping[str, float]) -> str:
    """One of the metrics, or nothing if it is not among them."""
    if name not in figures or math.isnan(figure := figures[name]):
        return "n/a" * (name in figures)
    if name in ("auc", "gini", "ks", "brier", "log_loss", "r2"):
        return fraction(figure)
    return f"{figure:z.2f}" if name == "slope" else (amount if name.endswith("mae") else percent)(figure)


def figures_text(figures: Mapping[str, float]) -> str:
    """The main metrics, for a sentence."""
    names = {name: NAMES[name][0] if name in ("auc", "r2") else NAMES[name][0].lower() for name in MAIN}
    return ", ".join(f"{names[name]} {figure_text(name, figures)}" for name in MAIN if name in figures)


def amount(number: float, sign: str = "") -> str:
    """An error in the label's units, to three significant digits or else to a whole number."""
    return f"{number:{sign},.0f}" if abs(number) >= 99.95 else f"{number:{sign}#.3g}"


def percent(share: float) -> str:
    return fraction(share, 1, "%")


def fraction(share: float, places: int = 3, form: str = "f") -> str:
    """A share, with more places wherever it would otherwise be rounded to none or all."""
    while 0 < share < 1 and f"{share:.{places}{form}}" in (f"{0:.{places}{form}}", f"{1:.{places}{form}}"):
        places += 1
    return "n/a" if math.isnan(share) else f"{share:z.{places}{form}}"


def unit(model: Model) -> str:
    """What the model makes one prediction for."""
    return "row" if model.tabular else "case"


def alone_notes(model: Model) -> list[str]:
    """For each alternative of a fitted rule, what it alone catches."""
    counts = model.candidate.alone if isinstance(model, RuleModel) and model.candidate else ()
    return [f"alone catches {counted(count, f'training {unit(model)}')}" for count in counts]


def aligned(rows: Sequence[Sequence[str]], *, ragged: bool, texts: int = 0) -> list[str]:
    """Lines with each column set to the right, except the leading `texts`, and the last if it is `ragged`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    if ragged:
        widths[-1] = 0
    padded = ([*map(str.ljust, row[:texts], widths), *row[texts:]] for row in rows)
    return ["  ".join(map(str.rjust, row, widths)).rstrip() for row in padded]
