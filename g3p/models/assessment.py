"""What the held-out estimate says of a model, in the sentences that every page and text shares."""

from collections.abc import Iterator
from typing import assert_never

from g3p.data.table import counted
from g3p.metrics.estimates import COVERAGE, Estimate, HeldOut, HeldOutErrors
from g3p.models.wording import fraction, percent
from g3p.rules.printing import name_text


def estimate_warning(estimate: Estimate | None) -> str | None:
    """What must be said before all else of a model that may have learnt nothing."""
    if estimate is None or estimate.better_than_guessing is not False:
        return None
    guess = "guessing" if isinstance(estimate, HeldOut) else "guessing the mean"
    return (
        f"This model does not beat guessing. On held-out data, {guess} could have done as well: either the "
        "columns say nothing about the label, or there is too little data to tell. Do not rely on it."
    )


def estimate_sentences(estimate: Estimate | None) -> list[str]:
    """A paragraph for the figures, and one for the columns that recurred."""
    return [" ".join(_figures(estimate)), *recurrence(estimate)] if estimate else []


def recurrence(estimate: Estimate) -> list[str]:
    """How often the folds, each choosing for itself, used the model's columns. One fold shows too little."""
    if estimate.folds == 1 or not estimate.columns:
        return []
    by_folds: dict[int, list[str]] = {}
    for name, folds in sorted(estimate.columns.items(), key=lambda pair: -pair[1]):
        by_folds.setdefault(folds, []).append(name_text(name))
    parts = (f"in {folds} of {estimate.folds}: {', '.join(names)}" for folds, names in by_folds.items())
    return [f"Columns that recurred in the folds' own models, {'; '.join(parts)}."]


def interval_sentence(estimate: HeldOutErrors) -> str:
    low, high = (f"{amount(end, sign='+')}" for end in estimate.interval)
    return f"The {COVERAGE:.0%} interval for a label runs from {low} to {high} around its prediction."


def amount(number: float, sign: str = "") -> str:
    """An error in the label's units: three significant digits, but no whole digit is dropped."""
    return f"{number:{sign},.0f}" if abs(number) >= 99.95 else f"{number:{sign}#.3g}"


def _figures(estimate: Estimate) -> Iterator[str]:
    how = f"on {estimate.split}" if estimate.split else f"by {estimate.folds}-fold cross-validation"
    match estimate:
        case HeldOut():
            balanced = percent(estimate.balanced_accuracy)
            yield f"Held-out accuracy, {how}: {percent(estimate.accuracy)} (balanced: {balanced})."
            if len(estimate.confusion) == 2:
                found = estimate.counts
                yield (
                    f"It found {found.tp:,} of the {found.tp + found.fn:,} positives, with "
                    f"{counted(int(found.fp), 'false alarm')} (precision: {percent(found.precision)})."
                )
            if estimate.auc is not None:
                yield f"AUC {fraction(estimate.auc)}, log loss {estimate.log_loss:.3f}."
        case HeldOutErrors():
            yield (
                f"Held out, {how}: R² {fraction(estimate.r2)} and mean absolute error "
                f"{amount(estimate.mae)}, against {amount(estimate.baseline_mae)} for always answering "
                "the mean."
            )
            yield interval_sentence(estimate)
        case _:
            assert_never(estimate)
