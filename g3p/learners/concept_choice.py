"""The options of `g3p dd` and of `g3p cv --learner dd`, turned into an estimator."""

from typing import Any

import dd
from g3p.errors import G3PError, suggestion
from g3p.learners.concept import ConceptClassifier

METHODS = {"quickdd": dd.QuickDD, "maxdd": dd.MaxDD, "emdd": dd.EMDD, "pwdd": dd.PWDD}


def concept_learner(
    *,
    method: str = "quickdd",
    scaling: str | None = None,
    rounds: int | None = None,
    shrinkage: float | None = None,
    initial_scale: float | str | None = None,
    min_max: bool = False,
    max_terms: int = 16,
    as_rule: bool = False,
    **shared: Any,
) -> ConceptClassifier:
    """None leaves an option at its default, and `rounds` asks for boosting.

    `shared` holds the parameters that every learner has. Options that do not go together are refused.
    """
    if method not in METHODS:
        raise G3PError(
            f"The method is one of {', '.join(METHODS)}, not {method!r}.{suggestion(method, METHODS)}"
        )
    if rounds is None:
        if shrinkage is not None:
            raise G3PError("Shrinkage applies to boosting: give the number of rounds too.")
        if method == "maxdd" and scaling is not None:
            raise G3PError("maxdd takes no scaling: it always fits the point and the scale together.")
        estimator = METHODS[method](**_given(scaling=scaling))
    elif method != "quickdd" or scaling not in (None, "once"):
        raise G3PError("Boosting uses QuickDD Scaling Once: leave out the method and scaling, or the rounds.")
    else:
        estimator = dd.BoostedDD(rounds, **_given(shrinkage=shrinkage))
    estimator.set_params(initial_scale=_scale(initial_scale), normalize=min_max or "robust")
    learner = ConceptClassifier(estimator, max_terms, as_rule=as_rule, **shared)
    learner._check_parameters()
    return learner


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _scale(given: float | str | None) -> float | str:
    if given is None or given == "auto":
        return "auto"
    try:
        return float(given)
    except ValueError:
        raise G3PError(f"The initial scale is a number or auto, not {given!r}.") from None
