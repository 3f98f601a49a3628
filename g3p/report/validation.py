"""What a validator asks beyond accuracy: what the data is, whether results hold steady, and any leakage."""

from bisect import bisect
from collections.abc import Iterator
from typing import Any

import numpy as np

from g3p.arrays import Floats, pd
from g3p.data.bags import Bags
from g3p.data.drift import cells_of
from g3p.data.ids import entities, keys_of
from g3p.data.options import LABEL_END
from g3p.metrics.bootstrap import Outcomes
from g3p.metrics.counts import Confusion
from g3p.metrics.histograms import Ranking
from g3p.metrics.tallies import NumberTally
from g3p.models.base import ScoringModel
from g3p.models.card_model import CardModel, ScorecardModel
from g3p.models.model import Model, RuleModel, members_of
from g3p.models.variables import Variable
from g3p.models.wording import MAIN, NAMES, Table, amount, class_text, figure_text, percent, unit
from g3p.report.results import Results, outcomes_of
from g3p.report.tables import units
from g3p.rules.printing import name_text, visible
from g3p.tasks import task_of
from g3p.tasks.task import Labelled

_MOST_LISTED = 12  # of columns with missing values, of concepts, and of the groups of one column
_RANGES = 5  # into which a column with more values than that is cut
_SHIFTS = (0.1, 0.25)  # the usual limits of a small and of a moderate PSI
# The shares of the label's variance beyond which one variable, or the mere lack of a value, is suspect.
_TOO_GOOD, _TOO_TELLING, _FEWEST_CASES = 0.8, 0.5, 40


def _samples(results: Results) -> dict[str, Labelled]:
    """The training cases, and then any others on which this very model is used. New ones have NaN labels."""
    found = {x.kind.capitalize(): x.data for x in (results.scored.get("training"), results.apart) if x}
    if results.new is not None:
        found["New"] = Labelled(results.new, np.full(len(results.new), np.nan), task_of(results.model))
    return found


def data_table(results: Results) -> Table | None:
    if not (samples := _samples(results)):
        return None
    model, notes = results.model, []
    facts = {name: dict(_facts(model, cases, name != "New")) for name, cases in samples.items()}
    missing = {name: [_missing(x.bags, name).mean() for x in samples.values()] for name in model.columns}
    lacking = [name for name, shares in missing.items() if np.nansum(shares)]
    names = dict.fromkeys(name for each in facts.values() for name in each)
    rows = [(name, *(each.get(name, "") for each in facts.values())) for name in names]
    rows += [(f"Missing in {name_text(x)}", *map(percent, missing[x])) for x in lacking[:_MOST_LISTED]]
    if not lacking:
        notes.append("No value is missing in the columns that the model reads.")
    if len(lacking) > _MOST_LISTED:
        notes.append(f"{len(lacking) - _MOST_LISTED} more columns have missing values.")
    if results.training and results.test:
        notes += _overlap(results.training.bags, results.test.bags)
    return Table("", ("", *samples), rows, " ".join(notes), texts=1)


def _missing(bags: Bags, name: str) -> Any:
    """For each row or case, whether it lacks a value in the column."""
    return bags.column(name).is_missing(cells_of(bags.column(name), bags))


def _facts(model: Model, cases: Labelled, has_labels: bool) -> Iterator[tuple[str, str]]:
    bags = cases.bags
    yield units(model), f"{len(bags):,}" + ("" if cases.weights is None else ", a weighted sample")
    if not bags.tabular:
        yield "Entities (distinct ids)", f"{len(set(entities(bags.ids).tolist())):,}"
        for table in bags.tables:
            yield f"Rows in {visible(table)}".removesuffix(" in rows"), f"{bags.on(table).n_rows:,}"
    if bags.time and len(times := bags.times if bags.as_of is None else bags.as_of):
        ends = dict.fromkeys(bags.time.clock.shown(end) for end in (times.min(), times.max()))
        yield "Times of the rows" if bags.as_of is None else "As of", " to ".join(ends)
    if any(each.name == LABEL_END and each.scope == "bag" for each in bags.exclusions):
        yield "Labels known by", visible(str(column_of(bags, LABEL_END).dropna().astype(str).max()))
    if has_labels and not model.classes:
        yield "Mean label", amount(np.average(cases.actual, weights=cases.weights))
    for place, label in enumerate(model.classes if has_labels else ()):
        if place or len(model.classes) > 2:
            share = np.average(cases.actual == place, weights=cases.weights)
            yield f"Share that are {class_text(label)}", percent(share)


def _overlap(training: Bags, test: Bags) -> Iterator[str]:
    if training.tabular and test.tabular:
        names = sorted({each.name for each in training.columns} & {each.name for each in test.columns})
        old, new = (each.to_frame(names).astype(object) for each in (training, test))
        same = len(new.merge(old.drop_duplicates())) if names else 0
        yield f"{same:,} of the {len(test):,} test rows have all the same values as a training row."
    if training.tabular or not training.reading.get("bag"):  # the ids are then only places
        return
    before, after = (keys_of(entities(each.ids)) for each in (training, test))
    shared = sum(map(set(before).__contains__, after))
    yield f"{shared:,} of the {len(test):,} test cases have an id that is also in training."
    if training.as_of is not None and test.as_of is not None:
        if same := len({*zip(before, training.as_of, strict=True)} & {*zip(after, test.as_of, strict=True)}):
            yield f"{same:,} have the same as-of too, which makes the test results optimistic."
        if np.ptp(np.append(training.as_of, test.as_of)):
            yield f"{(test.as_of > training.as_of.max()).sum():,} come after the last training case."


def _variables(model: Model) -> list[Variable]:
    """A card's variables; or else each rule or concept as one, with its training cases if they are known."""
    if isinstance(members_of(model)[0], CardModel):
        return [each for card in members_of(model) for each in card.variables]
    if isinstance(model, RuleModel) and (counts := model.training):
        return [Variable(model.rule.condition, (0, 1), cases=(counts.tn + counts.fn, counts.tp + counts.fp))]
    return [Variable.rule(rule.condition, 1) for rule in model.rules[:_MOST_LISTED]]


def stability_tables(results: Results) -> list[Table]:
    """The shift from training to the later cases, or else from the earlier training cases to the latest."""
    model, samples, before, first = results.model, _samples(results), results.training, "Training"
    if not samples:
        return []
    second, after = samples.popitem()
    if after is before:
        if (as_of := after.bags.as_of) is None or not np.ptp(as_of):
            return []
        late = as_of >= max(np.quantile(as_of, 0.8, method="lower"), as_of.min() + 1)
        first, before = "Earlier", after.subset(np.flatnonzero(~late))
        second, after = "Latest", after.subset(np.flatnonzero(late))
    shifts, bands = _score_shift(model, before, after), []
    for variable in _variables(model):
        (earlier, rates), (later, now) = (_band_figures(variable, each) for each in (before, after))
        if earlier is not None:
            shifts.append((variable.name, _psi(earlier, later)))
            texts = variable.band_texts()
            for place, band in enumerate(texts.index(each.band) for each in variable.listing()):
                shares = (percent(each[band] / each.sum()) for each in (earlier, later))
                means = (_label_mean(model, each[band]) for each in (rates, now))
                bands.append(("" if place else variable.name, texts[band], *shares, *means))
    if not shifts:
        return []
    rows = [(name, f"{x:.3f}", ("small", "moderate", "large")[bisect(_SHIFTS, x)]) for name, x in shifts]
    title = f"Shift from the {first.lower()} to the {second.lower()} {unit(model)}s"
    note = "PSI is the population stability index. From 0.1 a shift is moderate, and from 0.25 it is large."
    rated = len(model.classes) <= 2 and second != "New"
    figures = ["share", "rate" if model.classes else "mean"] if rated else ["share"]
    header = ("Variable", "Band", *(f"{side} {figure}" for figure in figures for side in (first, second)))
    width = len(header)
    by_band = Table("Band by band", header, [x[:width] for x in bands], texts=2, bars=(width - 2, width - 1))
    return [Table(title, ("", "PSI", "Shift"), rows, note, texts=1), by_band]


def _psi(before: Any, after: Any) -> float:
    """The population stability index between two sets of counts. Half a case keeps an empty band finite."""
    first, second = (np.where(each > 0, each, 0.5) / each.sum() for each in (before, after))
    return float((second - first) @ np.log(second / first))


def _label_mean(model: Any, mean: float) -> str:
    return "" if np.isnan(mean) else percent(mean) if model.classes else amount(mean)


def _band_figures(variable: Variable, cases: Labelled | None) -> tuple[Any, Floats]:
    """Each band's cases and mean label. Without `cases`, they are those that the variable stores."""
    size = len(variable.points)
    if cases is None:
        known = variable.cases and None not in variable.cases
        return np.array(variable.cases) if known else None, np.array(variable.rates or [None] * size, float)
    bands, weights = variable.bands(cases.bags), 1 if cases.weights is None else cases.weights
    counts, sums = (np.bincount(bands, each, size) for each in (cases.weights, weights * cases.actual))
    return counts, sums / np.where(counts > 0, counts, np.nan)


def _score_shift(model: Model, before: Labelled | None, after: Labelled) -> list[tuple[str, float]]:
    """Over the tenths of the earlier scores. A card keeps its training cases at each total."""
    if before and not isinstance(model, RuleModel):
        scores, weights = outcomes_of(model, before).scores, before.weights
    elif isinstance(model, ScorecardModel) and model.candidate:
        cutoffs = model.candidate.cutoffs
        scores = model.probability_at([each.total for each in cutoffs])
        weights = -np.diff([each.counts.tp + each.counts.fp for each in cutoffs], append=0)
    else:
        return []
    tenths = np.quantile(scores, np.arange(1, 10) / 10, weights=weights, method="inverted_cdf")
    edges, later = np.setdiff1d(tenths, scores.max()), outcomes_of(model, after)
    old = np.bincount(np.searchsorted(edges, scores), weights, len(edges) + 1)
    new = np.bincount(np.searchsorted(edges, later.scores), later.weights, len(edges) + 1)
    return [("The score", _psi(old, new))]


def column_of(bags: Bags, name: str) -> Any:
    """Each case's value in a column, whether it is learnt from or excluded."""
    return pd.Series(bags.per_bag(name, complete=False))


def figures_of(model: Model, cases: Outcomes) -> dict[str, float]:
    """The metrics of some of the cases, or of other scores for them."""
    actual, predicted, scores, weights, _ = cases
    if not model.classes:
        return dict(NumberTally.of(actual, scores, weights=weights).errors.metrics.figures)
    ranked = Ranking.by(scores, actual == 1, weights).figures if isinstance(model, ScoringModel) else {}
    return Confusion.of(actual, predicted, len(model.classes), weights).figures | ranked


def group_tables(results: Results) -> Iterator[Table]:
    """The results by period, and by each column that the user named."""
    for scored in (each for each in results.fair if each.outcomes):
        parts = [each.bags for each in scored.parts]
        if (time := parts[0].time) and np.ptp(ends := np.concatenate([each.ends for each in parts])):
            yield _group_table(scored, "period", pd.Series(time.clock.decoded(ends)))
        for name in results.by:
            values = pd.concat([column_of(each, name) for each in parts], ignore_index=True)
            yield _group_table(scored, visible(name), values)


def _group_table(scored: Any, name: str, values: Any) -> Table:
    model, groups = scored.models[0], values
    if values.nunique() > _MOST_LISTED:
        if values.dtype.kind != "M" and pd.to_numeric(values, errors="coerce").count() == values.count():
            values = pd.to_numeric(values)  # an excluded column is text
        if values.dtype.kind in "iufM":
            groups = np.ceil(values.rank(method="min", pct=True) * _RANGES)
        else:
            common = values.isin(values.value_counts().index[: _MOST_LISTED - 1])
            groups = values = values.where(common | values.isna(), "(others)")
    names = [each for each in MAIN if each in scored.metrics.figures and each != "baseline_mae"]
    rows = []
    for _, own in values.groupby(groups, dropna=False):
        cases, row = scored.outcomes.among(own.index), {"": _range_text(own), units(model): f"{len(own):,}"}
        actual, predicted = np.average([cases.actual, cases.scores], axis=1, weights=cases.weights)
        if len(model.classes) <= 2:
            row["Rate" if model.classes else "Mean"] = _label_mean(model, actual)
        if isinstance(model, ScoringModel | CardModel):
            row["Predicted"] = _label_mean(model, predicted)
        figures = figures_of(model, cases)
        rows.append((*row.values(), *(figure_text(each, figures) for each in names)))
    return Table(f"The {scored.name} by {name}", (*row, *(NAMES[each][1] for each in names)), rows, texts=1)


def _range_text(values: Any) -> str:
    if values.isna().all():
        return "(missing)"
    ends = (f"{end:.10g}" if isinstance(end, float) else str(end) for end in (values.min(), values.max()))
    return " to ".join(dict.fromkeys(visible(end.removesuffix(" 00:00:00")) for end in ends))


def leaks(results: Results) -> list[str]:
    """What nearly decides the label by itself, on the first labelled cases. Classes count equally."""
    if (cases := results.training or results.test) is None or len(cases.bags) < _FEWEST_CASES:
        return []
    bags, classes, found = cases.bags, results.model.classes, []
    labels = np.eye(len(classes))[cases.actual] if classes else cases.actual[:, None]
    weights = 1 / np.bincount(cases.actual)[cases.actual] if classes else np.ones(len(bags))
    centred = labels - np.average(labels, 0, weights)
    for name, groups, limit in _suspects(results.model, bags):
        sizes = np.bincount(groups, weights).clip(np.finfo(float).tiny)
        between = sum((np.bincount(groups, weights * each) ** 2 / sizes).sum() for each in centred.T)
        if (share := between / ((weights @ centred**2).sum() or 1)) >= limit:
            found.append((share, f"{name} nearly decides the label by itself (R² {share:.2f})."))
    return [f"{text} Check that it is known in time." for _, text in sorted(set(found), reverse=True)]


def _suspects(model: Model, bags: Bags) -> Iterator[tuple[str, Any, float]]:
    """Simple ways to group the cases, each with the share of the label's variance that it may explain."""
    for variable in (each for each in _variables(model) if each.condition.size <= 2):
        yield variable.name, variable.bands(bags), _TOO_GOOD
    for column in bags.columns:
        if (missing := _missing(bags, column.name)).any():
            if column.scope == "row":
                missing = bags.on(column.table).reduce(np.logical_or, missing, empty=False)
            yield f"Whether {name_text(column.name)} is missing", missing, _TOO_TELLING
    for table in bags.tables:
        yield f"Whether a case has any {visible(table)}", bags.on(table).sizes > 0, _TOO_TELLING
