"""The price of readability: how one variable, and gradient boosting, do with a card's own candidates."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array
from threadpoolctl import threadpool_limits

from g3p.errors import G3PError
from g3p.metrics.estimates import Errors
from g3p.metrics.histograms import Floats, Ranking
from g3p.metrics.tallies import upper_half
from g3p.models.card_model import AnyCard
from g3p.models.model import Model
from g3p.models.variables import Variable
from g3p.models.wording import NAMES, Table, figure_text, unit
from g3p.report.results import Scored
from g3p.runtime import muted, pd
from g3p.tasks.task import Labelled

ENOUGH_CASES, MOST_CASES = 500, 10_000  # to test on, beyond which no further fold is used; and to use at all
_BINS, _ROUNDS, _SCREENED = 16, 30, 90
_BOOSTING = {"max_iter": 80, "learning_rate": 0.1, "max_leaf_nodes": 8, "l2_regularization": 10.0}


class Peers(NamedTuple):
    """Their predictions for the first of the fairest cases."""

    candidates: int
    variable: str  # the best one, in the first split
    single: Floats
    boosted: Floats


def peers_of(model: Model, splits: Iterable[tuple[Labelled, Labelled]]) -> Peers | None:
    """Fit them to each split's training cases, in turn, until enough cases have been tested."""
    found = list[Peers]()
    with suppress(G3PError), muted(), threadpool_limits(1):  # the grammar's file may be gone
        for training, test in splits if isinstance(model, AnyCard) else ():
            if sum(len(each.single) for each in found) < ENOUGH_CASES:
                found.append(_fitted(model, training, test))
    if not found:
        return None
    single, boosted = (np.concatenate(each) for each in [*zip(*found, strict=True)][2:])
    return found[0]._replace(single=single, boosted=boosted)


def _fitted(model: Model, training: Labelled, test: Labelled) -> Peers:
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    from g3p.cards.fitting import candidate_values, fair_shares
    from g3p.grammar.productions import load_grammar

    guide = training.actual == 1 if model.classes else upper_half(training.actual)
    shares = fair_shares(guide, MOST_CASES, np.random.default_rng(0))
    kept, tested = np.flatnonzero(shares), test.bags[:MOST_CASES]
    bags, y = training.bags[kept], training.actual[kept]
    weights = (shares if training.weights is None else shares * training.weights)[kept]
    columns = {}
    for value in candidate_values(
        bags, guide[kept], load_grammar(model.origin.settings.get("grammar", "rich"))
    ):
        variable, column = Variable(value, ()), value.result(bags.column)
        with suppress(G3PError):  # the test data needs only the columns that the model reads
            before, after = variable.values(bags), variable.values(tested)
            if column.categories is not None:  # the commonest get a bin each, and are matched by name
                common = pd.Series(column.decoded(before)).value_counts().index[: _BINS - 1].astype(object)
                names = column.decoded(before), value.result(tested.column).decoded(after)
                columns[variable.name] = [(common.get_indexer(each) + 2) * ~each.isna() for each in names]
                continue
            columns[variable.name] = _binned(before, after)
    if not columns:
        raise G3PError("The grammar has no values.")
    X, new = (np.column_stack(each).astype(np.uint8) for each in zip(*columns.values(), strict=True))
    best, *_ = useful = _screened(X, y, weights)
    sums, sizes = (np.bincount(X[:, best], each, _BINS + 1) for each in (weights * y, weights))
    single = ((sums + np.average(y, weights=weights)) / (sizes + 1))[new[:, best]]
    X, new = X[:, useful], new[:, useful]
    learner = HistGradientBoostingClassifier if model.classes else HistGradientBoostingRegressor
    trees = learner(
        **_BOOSTING, min_samples_leaf=min(20, 1 + len(y) // 20), early_stopping=False, random_state=0
    )
    trees.fit(X, y, sample_weight=weights if np.ptp(weights) else None)
    boosted = trees.predict_proba(new)[:, 1] if model.classes else trees.predict(new)
    return Peers(len(columns), [*columns][best], single, boosted)


def _screened(X: NDArray[np.uint8], y: Floats, weights: Floats) -> list[int]:
    """The columns worth growing trees on, the best one first. Trees on all would take many times as long.

    Each round boosts by one column's bins, and keeps those that best explain what is left of the label.
    """
    width, kept = _BINS + 1, list[int]()
    bins = (X + width * np.arange(X.shape[1])).ravel()
    members = csc_array(
        (np.ones(X.size, np.float32), bins, np.arange(0, X.size + 1, X.shape[1])),
        (width * X.shape[1], len(y)),
    )
    weights = (weights / weights.mean()).astype(np.float32)
    sizes, left = (members @ weights).reshape(-1, width), y - np.average(y, weights=weights)
    for _ in range(_ROUNDS):
        sums = (members @ (weights * left / (left.std() or 1)).astype(np.float32)).reshape(-1, width)
        gains = (sums**2 / (sizes + 1) - 2 * (sizes > 0)).sum(
            axis=1
        )  # each bin pays as in Akaike's criterion
        best, *_ = order = np.argsort(-gains, kind="stable").tolist()
        kept += [each for each in order if each not in kept][: _SCREENED // _ROUNDS]
        left = left - 0.5 * left.std() * (sums[best] / (sizes[best] + 1))[X[:, best]]
    return kept


def _binned(before: Floats, after: Floats) -> list[NDArray[Any]]:
    """Both as bins of the first, from 1. A missing value is 0."""
    known = np.sort(before[~np.isnan(before)])
    edges = np.unique(known[np.arange(1, _BINS) * len(known) // _BINS]) if len(known) else known
    return [
        np.where(np.isnan(each), 0, 1 + np.searchsorted(edges, each)).astype(np.uint8)
        for each in (before, after)
    ]


def peers_table(peers: Peers, scored: Scored) -> Table:
    assert scored.outcomes is not None
    model, cases = scored.models[0], scored.outcomes.among(slice(len(peers.single)))
    names = ("auc", "brier") if model.classes else ("r2", "mae")

    def row(name: str, scores: Floats) -> tuple[str, ...]:
        if model.classes:
            found = Ranking.by(scores, cases.actual == 1, cases.weights).figures
        else:
            found = dict(Errors.of(scores, cases.actual, cases.weights).metrics.figures)
        return name, *(figure_text(each, found) for each in names)

    rows = [
        row(f"The best single variable: {peers.variable}", peers.single),
        row("This card" if scored.kind == "test" else "The card", cases.scores),
        row(f"Gradient boosting on the {peers.candidates:,} candidates", peers.boosted),
    ]
    note = (
        f"All three are scored on the same {len(cases.actual):,} {scored.kind} {unit(model)}s, which they "
        "never saw. The candidates are the values that the grammar lists, without the rules of a search. "
        f"Boosting has {_BOOSTING['max_iter']} small trees on the best {_SCREENED} at most, and is not tuned."
    )
    return Table("", ("", *(NAMES[name][0] for name in names)), rows, note, texts=1)
