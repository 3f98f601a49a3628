"""How a model did on one set of bags, in one form for training, held-out and test figures."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, assert_never

import numpy as np

from g3p.metrics.answers import Amounts, Answers, Decisions
from g3p.metrics.counts import Confusion, Counts
from g3p.metrics.errors import Errors
from g3p.metrics.estimates import Estimate, HeldOut, HeldOutErrors
from g3p.metrics.intervals import auc_interval, mixed_interval, wilson
from g3p.models.assessment import amount
from g3p.models.model import Model
from g3p.models.wording import fraction, percent

Kind = Literal["test", "held-out", "training"]

# Each figure's name in full, and at the head of a narrow column.
NAMES = {
    "accuracy": ("Accuracy", "Acc."),
    "balanced_accuracy": ("Balanced accuracy", "Balanced"),
    "sensitivity": ("Sensitivity", "Sens."),
    "specificity": ("Specificity", "Spec."),
    "precision": ("Precision", "Prec."),
    "tp": ("True positives", "TP"),
    "fp": ("False positives", "FP"),
    "auc": ("AUC", "AUC"),
    "log_loss": ("Log loss", "Log loss"),
    "r2": ("R²", "R²"),
    "mae": ("Mean absolute error", "Error"),
    "baseline_mae": ("Error of the mean", "Mean's error"),
    "coverage": ("Within the interval", "In interval"),
}


@dataclass(frozen=True)
class Result:
    kind: Kind
    cases: int
    figures: Mapping[str, float]  # by the keys of `NAMES`; NaN where the bags do not define one
    confusion: Confusion | None = None
    mae_margin: float = math.nan

    @staticmethod
    def of(kind: Kind, tally: Confusion | Counts | Errors, margin: float = math.nan, **more: Any) -> "Result":
        known = {name: figure for name, figure in more.items() if figure is not None}
        if isinstance(tally, Errors):
            r2 = math.nan if tally.r2 is None else tally.r2
            figures = {"r2": r2, "mae": tally.mae, "baseline_mae": tally.baseline_mae}
            return Result(kind, tally.cases, figures | known, None, margin)
        confusion = tally.confusion if isinstance(tally, Counts) else tally
        figures = {"accuracy": confusion.accuracy, "balanced_accuracy": confusion.balanced_accuracy}
        if len(confusion.cells) == 2:
            names = ("sensitivity", "specificity", "precision", "tp", "fp")
            figures |= {name: getattr(confusion.against_rest(1), name) for name in names}
        return Result(kind, round(confusion.cases), figures | known, confusion)

    @property
    def fair(self) -> bool:
        """Whether the bags had no part in the fit."""
        return self.kind != "training"

    @property
    def lead(self) -> str:
        """The figure to give first. Accuracy would flatter a model that misses most of one class."""
        if self.confusion is None:
            return "mae"
        one_sided = any(self.figures.get(rate, 1) < 0.5 for rate in ("sensitivity", "specificity"))
        return "auc" if one_sided and self.figures.get("auc", 0) > 0 else "accuracy"

    @property
    def counts(self) -> Counts:
        assert self.confusion is not None
        return self.confusion.against_rest(1)

    def interval(self, name: str) -> tuple[float, float]:
        """At 95%."""
        if self.confusion is None:
            return max(self.figures[name] - self.mae_margin, 0), self.figures[name] + self.mae_margin
        if name == "accuracy":
            return wilson(self.confusion.right, self.confusion.cases)
        if name == "auc":
            return auc_interval(self.figures[name], self.counts)
        return mixed_interval(self.counts, {"sensitivity": 1, "specificity": 0}[name])

    def text(self, name: str) -> str:
        figure = self.figures[name]
        if math.isnan(figure):
            return "n/a"
        if name in ("tp", "fp"):
            return f"{figure:,.0f}"
        if name in ("auc", "log_loss", "r2"):
            return fraction(figure).replace("-0.000", "0.000")
        return amount(figure) if name.endswith("mae") else percent(figure)


def from_answers(kind: Kind, answers: Answers, model: Model) -> Result:
    match answers:
        case Decisions():
            return Result.of(kind, answers.tally, **answers.of_scores)
        case Amounts():
            coverage, estimate = None, model.origin.held_out
            if kind == "test" and isinstance(estimate, HeldOutErrors):
                errors = answers.actual - answers.predicted
                coverage = float(np.mean(errors == errors.clip(*estimate.interval)))
            return Result.of(kind, answers.tally, answers.mae_margin, coverage=coverage)
        case _:
            assert_never(answers)


def from_estimate(estimate: Estimate) -> Result:
    match estimate:
        case HeldOut():
            return Result.of(
                "held-out", Confusion(estimate.confusion), auc=estimate.auc, log_loss=estimate.log_loss
            )
        case HeldOutErrors():
            errors = Errors(estimate.cases, estimate.r2, estimate.mae, estimate.baseline_mae)
            return Result.of("held-out", errors, estimate.mae_margin)
        case _:
            assert_never(estimate)


def from_training(entry: Any, tally: Counts | Errors) -> Result:
    """With what else a candidate stores; a card has the figures of its probabilities."""
    return Result.of(
        "training", tally, auc=getattr(entry, "auc", None), log_loss=getattr(entry, "log_loss", None)
    )
