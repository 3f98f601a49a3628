"""The price of readability: how one variable, and gradient boosting, do with a card's own candidates."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import scipy
from threadpoolctl import threadpool_limits

from g3p.data.bags import Bags
from g3p.errors import G3PError
from g3p.metrics.histograms import Floats
from g3p.metrics.tallies import upper_half
from g3p.models.card_model import AnyCard
from g3p.models.model import Model
from g3p.models.variables import Variable
from g3p.models.wording import NAMES, Table, figure_text
from g3p.report.tables import table_of
from g3p.report.validation import figures_of
from g3p.runtime import muted, pd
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


def peers_of(model: Model, splits: Iterable[tuple[Labelled, Labelled]]) -> Peers | None:
    """Fit them to each split's training cases, in turn, until enough cases have been tested."""
    found = list[Peers]()
    with suppress(G3PError), muted():  # the grammar's file may be gone
        for training, test in splits if isinstance(model, AnyCard) else ():
            if sum(len(each.single) for each in found) < _ENOUGH_CASES:
                found.append(_fitted(model, training, test.bags[:_MOST_CASES]))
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


def _fitted(model: Model, training: Labelled, test: Bags) -> Peers:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    from g3p.cards.fitting import candidate_values, fair_shares
    from g3p.grammar.productions import load_grammar

    high = training.actual == 1 if model.classes else upper_half(training.actual)
    shares = fair_shares(high, _MOST_CASES, np.random.default_rng(0))
    kept, grammar = np.flatnonzero(shares), load_grammar(model.origin.settings.get("grammar", "rich"))
    bags, y, columns = training.bags[kept], training.actual[kept], {}
    weights = (shares if training.weights is None else shares * training.weights)[kept]
    for value in candidate_values(bags, high[kept], grammar):
        with suppress(G3PError):  # the test data needs only the columns that the model reads
            columns[value] = _binned(value, bags, test)
    if not columns:
        raise G3PError("The grammar has no values.")
    X, new = (np.column_stack(each) for each in zip(*columns.values(), strict=True))
    best, *_ = useful = _screened(X, y, weights)
    sums, sizes = (np.bincount(X[:, best], each, _BINS + 1) for each in (weights * y, weights))
    single = ((sums + np.average(y, weights=weights)) / (sizes + 1))[new[:, best]]
    learner = HistGradientBoostingClassifier if model.classes else HistGradientBoostingRegressor
    trees = learner(**_BOOSTING, min_samples_leaf=min(20, 1 + len(y) // 20), random_state=0)
    X, new = X[:, useful], new[:, useful]
    with threadpool_limits(1):  # the folds have the other cores
        trees.fit(X, y, sample_weight=weights if np.ptp(weights) else None)
        boosted = trees.predict_proba(new)[:, 1] if model.classes else trees.predict(new)
    return Peers(len(columns), Variable([*columns][best], ()).name, single, boosted)


def _binned(value: Any, training: Bags, test: Bags) -> list[Any]:
    """The value on both, as bins of the training cases, from 1. A missing value is 0."""
    before, after = both = [Variable(value, ()).values(each) for each in (training, test)]
    if (column := value.result(training.column)).categories is not None:
        names = column.decoded(before), value.result(test.column).decoded(after)
        common = pd.Series(names[0]).value_counts().index[: _BINS - 1].astype(object)  # others share a bin
        return [((common.get_indexer(each) + 2) * ~each.isna()).astype(np.uint8) for each in names]
    known = np.sort(before[~np.isnan(before)])
    edges = np.unique(known[np.arange(1, _BINS) * len(known) // _BINS]) if len(known) else known
    return [np.where(np.isnan(each), 0, 1 + np.searchsorted(edges, each)).astype(np.uint8) for each in both]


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
