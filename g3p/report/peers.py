"""The price of readability: how one variable, and gradient boosting, do with a card's own candidates."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import scipy
from threadpoolctl import threadpool_limits

from g3p.arrays import Floats, pd
from g3p.data.bags import Bags
from g3p.errors import G3PError, muted
from g3p.metrics.tallies import upper_half
from g3p.models.variables import Variable
from g3p.models.wording import NAMES, Table, figure_text
from g3p.report.tables import table_of
from g3p.report.validation import figures_of
from g3p.tasks.task import Labelled

_ENOUGH_CASES = 500  # to test on, beyond which no further fold is used
_MOST_CASES = 10_000  # on each side
_BINS, _ROUNDS, _SCREENED = 16, 30, 90
_BOOSTING = {"max_iter": 80, "max_leaf_nodes": 8, "l2_regularization": 10.0, "early_stopping": False}


class Peers(NamedTuple):
    """Their predictions for the first of the fairest cases."""

    candidates: int
    variable: str  # the best one, in the first split
    single: Floats
    boosted: Floats


def peers_of(grammar: str, splits: Iterable[tuple[Labelled, Labelled]]) -> Peers | None:
    """Fit them to each split's training cases, in turn, until enough cases have been tested."""
    found = list[Peers]()
    with suppress(G3PError), muted():  # the grammar's file may be gone
        for training, test in splits:
            if sum(len(each.single) for each in found) < _ENOUGH_CASES and len(training.task.classes) <= 2:
                found.append(_fitted(grammar, training, test.bags[:_MOST_CASES]))
    if not found:
        return None
    *_, single, boosted = zip(*found, strict=True)
    return found[0]._replace(single=np.concatenate(single), boosted=np.concatenate(boosted))


def peers_table(peers: Peers, scored: Any) -> Table:
    model, cases = scored.models[0], scored.outcomes.among(slice(len(peers.single)))
    scores = {
        f"The best single variable: {peers.variable}": peers.single,
        "This card" if scored.kind == "test" else "The card": cases.scores,
        f"Gradient boosting on the {peers.candidates:,} candidates": peers.boosted,
    }
    figures, columns = [figures_of(model, cases._replace(scores=x)) for x in scores.values()], {"": [*scores]}
    for name in ("auc", "brier") if model.classes else ("r2", "mae"):
        columns[NAMES[name][0]] = [figure_text(name, each) for each in figures]
    note = (
        f"All three are scored on the same {len(cases.actual):,} {scored.name}, which they never saw. The "
        "candidates are the values that the grammar lists, without the rules of a search. Boosting has "
        f"{_BOOSTING['max_iter']} small trees on the best {_SCREENED} at most, and is not tuned."
    )
    return table_of("", columns, note, texts=1)


def _fitted(grammar: str, training: Labelled, test: Bags) -> Peers:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    from g3p.cards.generator import candidate_values
    from g3p.cards.validation import fair_shares
    from g3p.grammar.productions import load_grammar

    classes = training.task.classes
    high = training.actual == 1 if classes else upper_half(training.actual)
    kept = np.flatnonzero(shares := fair_shares(high, _MOST_CASES, np.random.default_rng(0)))
    bags, y, binned = training.bags[kept], training.actual[kept], dict[Any, Any]()
    weights = (shares if training.weights is None else shares * training.weights)[kept]

    def note(value: Any, results: Any) -> Any:
        """Bin a value while it is at hand, since working them all out again would double the time."""
        variable = _in_even_bands(value, results, bags)
        return binned.setdefault(value, (variable, variable.bands(bags, results).astype(np.uint8)))

    known = {column.name for column in test.columns}  # the test data needs only those that the model reads
    values = candidate_values(bags, high[kept], load_grammar(grammar), note)
    found = [binned.get(x) or note(x, Variable(x, ()).values(bags)) for x in values if known >= {*x.columns}]
    usable = []
    for place in _screened(np.column_stack([bands for _, bands in found]), y, weights) if found else ():
        variable, bands = found[place]
        with suppress(G3PError):
            usable.append((variable.name, bands, variable.bands(test)))
    if not usable:
        raise G3PError("The grammar has no values.")
    names, X, new = map(np.transpose, zip(*usable, strict=True))
    sums, sizes = (np.bincount(X[:, 0], each, _BINS + 1) for each in (weights * y, weights))
    single = ((sums + np.average(y, weights=weights)) / (sizes + 1))[new[:, 0]]
    learner = HistGradientBoostingClassifier if classes else HistGradientBoostingRegressor
    trees = learner(**_BOOSTING, min_samples_leaf=min(20, 1 + len(y) // 20), random_state=0)
    with threadpool_limits(1):  # the fit has the other cores
        trees.fit(X, y, sample_weight=weights if np.ptp(weights) else None)
        boosted = trees.predict_proba(new)[:, 1] if classes else trees.predict(new)
    return Peers(len(found), str(names[0]), single, boosted)


def _in_even_bands(value: Any, results: Any, bags: Bags) -> Variable:
    """With a band for each of the commonest categories, or for each of some ranges with as many cases."""
    if (column := value.result(bags.column)).categories is not None:
        commonest = pd.Series(column.decoded(results)).value_counts().index[: _BINS - 1]
        return Variable(value, (), listed=tuple(zip(commonest, count(1))), missing=_BINS)
    known = np.sort(results[~np.isnan(results)])
    edges = np.unique(known[np.arange(1, _BINS) * len(known) // _BINS]) if len(known) else ()
    return Variable(value, (), tuple(edges), missing=_BINS)


def _screened(X: Any, y: Floats, weights: Floats) -> list[int]:
    """The columns worth growing trees on, the best one first. Trees on all would take many times as long.

    Each round boosts by one column's bins, and keeps the columns that best explain what is left of the label.
    """
    (cases, columns), width, kept = X.shape, _BINS + 1, list[int]()
    bins, starts = (X + width * np.arange(columns)).ravel(), np.arange(cases + 1) * columns
    in_bin = scipy.sparse.csc_array((np.ones(X.size, np.float32), bins, starts), (width * columns, cases))
    weights = (weights / weights.mean()).astype(np.float32)
    sizes, left = (in_bin @ weights).reshape(-1, width), y - np.average(y, weights=weights)
    for _ in range(_ROUNDS):
        sums = (in_bin @ (weights * left / (left.std() or 1)).astype(np.float32)).reshape(-1, width)
        gains = (sums**2 / (sizes + 1) - 2 * (sizes > 0)).sum(axis=1)  # each bin pays Akaike's penalty
        best, *_ = order = np.argsort(-gains, kind="stable").tolist()
        kept += [each for each in order[: _SCREENED + 1] if each not in kept][: _SCREENED // _ROUNDS]
        left = left - 0.5 * left.std() * (sums[best] / (sizes[best] + 1))[X[:, best]]
    return kept
