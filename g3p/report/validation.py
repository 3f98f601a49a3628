"""What a validator asks beyond accuracy: what the data is, whether results hold steady, and any leakage."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.data.columns import ROWS
from g3p.data.drift import cells_of
from g3p.data.ids import entities, keys_of
from g3p.data.options import LABEL_END
from g3p.metrics.bootstrap import Outcomes
from g3p.metrics.counts import Counts
from g3p.metrics.histograms import Floats, Ranking
from g3p.models.base import ScoringModel
from g3p.models.card_model import CardModel, ScorecardModel
from g3p.models.model import Model, RuleModel, members_of
from g3p.models.variables import Variable
from g3p.models.wording import Table, amount, class_text, fraction, percent, unit
from g3p.report.results import Evidence, Scored, scores_of
from g3p.rules.printing import name_text, visible

_MOST_GROUPS, _RANGES = 12, 5  # a column with more values than the first is cut into so many ranges
_MOST_MISSING = 12  # columns whose missing values are listed
_SHIFTS = {0.25: "large", 0.1: "moderate", 0: "small"}  # the usual readings of a PSI
# The shares of the label's variance beyond which one variable, or the mere lack of a value, is suspect.
_TOO_GOOD, _TOO_TELLING, _FEWEST_CASES = 0.8, 0.5, 40


class Cases(NamedTuple):
    name: str
    bags: Bags
    actual: NDArray[Any] | None = None
    weights: NDArray[Any] | None = None


def samples(evidence: Evidence) -> list[Cases]:
    """The training cases, and then any others on which this very model is used."""
    estimate, held_out = evidence.model.origin.held_out, evidence.held_out
    apart = held_out if held_out and held_out.outcomes and estimate and estimate.very_model else None
    labelled = filter(None, (evidence.training, evidence.test or apart))
    found = [
        Cases(each.kind.capitalize(), each.data.bags, each.data.actual, each.data.weights)
        for each in labelled
    ]
    return found if evidence.new is None else [*found, Cases("New", evidence.new)]


def data_table(evidence: Evidence) -> Table | None:
    if not (found := samples(evidence)):
        return None
    facts = [dict(_facts(evidence.model, each)) for each in found]
    rows = [
        (name, *(each.get(name, "0.0%" * name.startswith("Missing in")) for each in facts))
        for name in {n: 0 for each in facts for n in each}
    ]
    lacking = [row for row in rows if row[0].startswith("Missing in")]
    rows = [row for row in rows if row not in lacking[_MOST_MISSING:]]
    notes = [] if lacking else ["No value is missing in the columns that the model reads."]
    notes += [f"{len(lacking) - _MOST_MISSING} more columns have missing values."] * (
        len(lacking) > _MOST_MISSING
    )
    if evidence.training and (evidence.training.sampled_from or found[0].weights is not None):
        notes.append("The training cases are a sample.")
    notes += _overlap(found[0].bags, found[1].bags) if evidence.test and evidence.training else []
    return Table("", ("", *(each.name for each in found)), rows, " ".join(notes), texts=1)


def _facts(model: Model, cases: Cases) -> Iterator[tuple[str, str]]:
    bags = cases.bags
    yield f"{unit(model).title()}s", f"{len(bags):,}"
    if not bags.tabular:
        yield "Entities (distinct ids)", f"{len(set(entities(bags.ids).tolist())):,}"
        yield from (
            (f"Rows in {visible(each)}".removesuffix(" in rows"), f"{bags.on(each).n_rows:,}")
            for each in bags.tables
        )
    if bags.time and len(times := bags.times if bags.as_of is None else bags.as_of):
        ends = dict.fromkeys(bags.time.clock.shown(end) for end in (times.min(), times.max()))
        yield "Times of the rows" if bags.as_of is None else "As of", " to ".join(ends)
    if LABEL_END in bags.excluded_features:
        yield "Labels known by", visible(str(bags.excluded_features[LABEL_END].dropna().astype(str).max()))
    if cases.actual is not None and not model.classes:
        yield "Mean label", amount(np.average(cases.actual, weights=cases.weights))
    for place, label in (
        [*enumerate(model.classes)][len(model.classes) == 2 :] if cases.actual is not None else ()
    ):
        yield (
            f"Share that are {class_text(label)}",
            percent(np.average(cases.actual == place, weights=cases.weights)),
        )
    for column in map(bags.column, model.columns):
        if (missing := column.is_missing(cells_of(column, bags)[0])).any():
            yield f"Missing in {name_text(column.name)}", percent(missing.mean())


def _overlap(training: Bags, test: Bags) -> Iterator[str]:
    if training.tabular and test.tabular:
        names = sorted({each.name for each in training.columns} & {each.name for each in test.columns})
        seen, now = (each.to_frame(names).astype(object) for each in (training, test))
        same = len(now.merge(seen.drop_duplicates())) if names else 0
        yield f"{same:,} of the {len(test):,} test rows have all the same values as a training row."
    if training.tabular or not training.reading.get("bag"):  # the ids are then only places
        return
    seen, now = (
        pd.DataFrame({"id": keys_of(entities(each.ids)), "as_of": each.as_of}) for each in (training, test)
    )
    shared = now["id"].isin(seen["id"]).sum()
    yield f"{shared:,} of the {len(test):,} test cases have an id that is also in training."
    if training.as_of is None or test.as_of is None:
        return
    if same := len(now.merge(seen.drop_duplicates())):
        yield f"{same:,} have the same as-of too, which makes the test results optimistic."
    if np.ptp([*training.as_of, *test.as_of]):
        yield f"{(test.as_of > training.as_of.max()).sum():,} come after the last training case."


def variables_of(model: Model) -> list[Variable]:
    """A card's variables; or else each rule or concept as one, with its training cases if they are known."""
    if isinstance(members_of(model)[0], CardModel):
        return [each for card in members_of(model) for each in card.variables]
    rules = [Variable.rule(rule.condition, 1) for rule in model.rules[:_MOST_GROUPS]]
    if isinstance(model, RuleModel) and (counts := model.training):
        return [Variable(model.rule.condition, (0, 1), cases=(counts.tn + counts.fn, counts.tp + counts.fp))]
    return rules


def psi(before: Any, after: Any) -> float:
    """The population stability index between two sets of counts. Half a case keeps an empty band finite."""
    first, second = (np.where(each > 0, each, 0.5) / each.sum() for each in map(np.asarray, (before, after)))
    return float((second - first) @ np.log(second / first))


def stability_tables(evidence: Evidence) -> list[Table]:
    """The shift from training to the later cases, or else from the earlier training cases to the latest."""
    model, found = evidence.model, samples(evidence)
    before, after = found[0] if evidence.training else None, found[-1] if found else None
    if before and before is after:
        as_of, (_, bags, actual, weights) = before.bags.as_of, before
        if as_of is None or not np.ptp(as_of):
            return []
        late = as_of >= max(np.quantile(as_of, 0.8, method="lower"), as_of.min() + 1)
        before, after = (
            Cases(
                name,
                bags[side],
                None if actual is None else actual[side],
                None if weights is None else weights[side],
            )
            for name, side in (("Earlier", ~late), ("Latest", late))
        )
    if after is None:
        return []
    shifts, bands = [*_score_shift(model, before, after)], []
    rated = len(model.classes) <= 2
    for variable in variables_of(model):
        (earlier, rates), (later, now) = (_band_figures(variable, each) for each in (before, after))
        if earlier is not None:
            shifts.append((variable.name, psi(earlier, later)))
            texts, form = variable.band_texts(), percent if model.classes else amount
            for place, band in enumerate(texts.index(each.band) for each in variable.listing()):
                shares = (percent(each[band] / each.sum()) for each in (earlier, later))
                means = ("" if np.isnan(each[band]) else form(each[band]) for each in (rates, now))
                bands.append(("" if place else variable.name, texts[band], *shares, *means))
    first, second = (before.name if before else "Training"), after.name
    rows = [
        (name, f"{shift:.3f}", next(word for least, word in _SHIFTS.items() if shift >= least))
        for name, shift in shifts
    ]
    title = f"Shift from the {first.lower()} to the {second.lower()} {unit(model)}s"
    note = "PSI is the population stability index. From 0.1 a shift is moderate, and from 0.25 it is large."
    rate, width = "rate" if model.classes else "mean", 6 if rated and after.actual is not None else 4
    header = ("Variable", "Band", f"{first} share", f"{second} share", f"{first} {rate}", f"{second} {rate}")
    return [
        Table(title, ("", "PSI", "Shift"), rows, note, texts=1),
        Table(
            "Band by band",
            header[:width],
            [row[:width] for row in bands],
            texts=2,
            bars=(width - 2, width - 1),
        ),
    ] * bool(rows)


def _band_figures(variable: Variable, cases: Cases | None) -> tuple[Any, Floats]:
    """Each band's cases and mean label. Without `cases`, they are those of its training."""
    size = len(variable.points)
    if cases is None:
        known = variable.cases and None not in variable.cases
        return np.array(variable.cases) if known else None, np.array(variable.rates or [None] * size, float)
    bands, weights = (
        variable.bands(cases.bags),
        np.ones(len(cases.bags)) if cases.weights is None else cases.weights,
    )
    counts = np.bincount(bands, weights, size)
    sums = np.nan if cases.actual is None else np.bincount(bands, weights * cases.actual, size)
    return counts, sums / np.where(counts > 0, counts, np.nan)


def _score_shift(model: Model, before: Cases | None, after: Cases) -> Iterator[tuple[str, float]]:
    """Over the tenths of the earlier scores. A card keeps its training cases at each total."""
    if before and not isinstance(model, RuleModel):
        scores, weights = scores_of(model, before.bags), before.weights
    elif isinstance(model, ScorecardModel) and model.candidate:
        cutoffs = model.candidate.cutoffs
        scores = model.probability_at([each.total for each in cutoffs])
        weights = -np.diff([each.counts.tp + each.counts.fp for each in cutoffs], append=0)
    else:
        return
    tenths = np.quantile(scores, np.arange(1, 10) / 10, weights=weights, method="inverted_cdf")
    edges = np.setdiff1d(tenths, scores.max())
    pairs = (scores, weights), (scores_of(model, after.bags), after.weights)
    yield "The score", psi(*(np.bincount(np.searchsorted(edges, a), b, len(edges) + 1) for a, b in pairs))


def column_of(bags: Bags, name: str) -> pd.Series:
    """Each case's value in a column, whether it is learnt from or excluded."""
    if name in bags.excluded_features:
        return bags.excluded_features[name]
    if name in {each.name for each in bags.of_kind("number", "level", "text", "date")}:
        return pd.Series(np.asarray(bags.column(name).decoded(bags.feature(name))))
    return pd.Series(bags.per_bag(name))


def group_tables(evidence: Evidence) -> Iterator[Table]:
    """The results by period, and by each column that the user named."""
    fair = [each for kind, each in evidence.scored.items() if kind != "training"] or [
        *evidence.scored.values()
    ]
    for scored in (each for each in fair if each.outcomes):
        parts = [each.bags for each in scored.parts]
        columns = {name: pd.concat([column_of(each, name) for each in parts]) for name in evidence.by}
        if (time := parts[0].time) and np.ptp(ends := np.concatenate([each.ends for each in parts])):
            columns = {"period": pd.Series(time.clock.decoded(ends))} | columns
        for name, values in columns.items():
            yield _group_table(scored, name, values.reset_index(drop=True))


def _group_table(scored: Scored, name: str, values: pd.Series) -> Table:
    model, outcomes = scored.models[0], scored.outcomes
    assert outcomes is not None
    if values.dtype.kind not in "iufM" and pd.to_numeric(values, errors="coerce").count() == values.count():
        values = (
            pd.to_numeric(values) if values.nunique() > _MOST_GROUPS else values
        )  # an excluded column is text
    if values.nunique() <= _MOST_GROUPS:
        groups = values
    elif values.dtype.kind in "iufM":
        groups = (values.rank(method="min", pct=True) * _RANGES).map(np.ceil)
    else:
        common = values.isin(values.value_counts().index[: _MOST_GROUPS - 1])
        groups = values = values.where(common | values.isna(), "(others)")
    rows, figures = [], {}
    for _, own in values.groupby(groups, dropna=False):
        ends = ["(missing)"] if own.isna().all() else map(_value_text, (own.min(), own.max()))
        figures = _group_figures(model, outcomes.among(own.index))
        rows.append((" to ".join(dict.fromkeys(ends)), f"{len(own):,}", *figures.values()))
    header = (visible(name), f"{unit(model).title()}s", *figures)
    return Table(f"The {scored.name} by {visible(name)}", header, rows, texts=1)


def _value_text(value: Any) -> str:
    return visible(f"{value:.10g}" if isinstance(value, float) else str(value).removesuffix(" 00:00:00"))


def _group_figures(model: Model, cases: Outcomes) -> dict[str, str]:
    actual, predicted, scores, weights, _ = cases

    def mean(values: Any) -> float:
        return float(np.average(values, weights=weights))

    if not model.classes:
        found = {"Mean": actual, "Predicted": predicted, "Error": np.abs(actual - predicted)}
        return {name: amount(mean(values)) for name, values in found.items()}
    if len(model.classes) > 2:
        return {"Accuracy": percent(mean(actual == predicted))}
    counts, figures = Counts.of(predicted, actual, weights), {"Rate": percent(mean(actual))}
    if isinstance(model, ScoringModel):
        figures |= {
            "Predicted": percent(mean(scores)),
            "AUC": fraction(Ranking.by(scores, actual == 1, weights).auc),
        }
    return figures | {
        name.title(): percent(getattr(counts, name)) for name in ("flagged", "sensitivity", "precision")
    }


def leaks(evidence: Evidence) -> list[str]:
    """What nearly decides the label by itself, on the first labelled cases. Classes count equally."""
    cases = next(iter(samples(evidence)), None)
    if cases is None or cases.actual is None or len(cases.bags) < _FEWEST_CASES:
        return []
    bags, model, found = cases.bags, evidence.model, {}
    labels = np.eye(len(model.classes))[cases.actual] if model.classes else cases.actual[:, None]
    weights = 1 / np.bincount(cases.actual)[cases.actual] if model.classes else np.ones(len(bags))
    for variable in (each for each in variables_of(model) if each.condition.size <= 2):
        found[variable.name] = variable.bands(bags), _TOO_GOOD
    for column in bags.columns:
        own = bags.on(column.table) if column.scope == "row" else None
        if (missing := column.is_missing(cells_of(column, bags)[0])).any():
            lacking = own.reduce(np.logical_or, missing, empty=False) if own else missing
            found[f"Whether {name_text(column.name)} is missing"] = lacking * 1, _TOO_TELLING
    for table in bags.tables:
        name = "rows" if table == ROWS else name_text(table)
        found[f"Whether a case has any {name}"] = (bags.on(table).sizes > 0) * 1, _TOO_TELLING
    shares = {name: explained(groups, labels, weights) for name, (groups, _) in found.items()}
    return [
        f"{name} nearly decides the label by itself (R² {share:.2f}). Check that it is known in time."
        for name, share in sorted(shares.items(), key=lambda pair: -pair[1])
        if share >= found[name][1]
    ]


def explained(groups: NDArray[Any], labels: Floats, weights: Floats) -> float:
    """The share of the variance in some columns of labels that lies between groups."""
    centred, sizes = labels - np.average(labels, 0, weights), np.bincount(groups, weights)
    between = sum(
        np.bincount(groups, weights * each)[sizes > 0] ** 2 / sizes[sizes > 0] for each in centred.T
    )
    return float(np.sum(between) / ((weights @ centred**2).sum() or 1))
