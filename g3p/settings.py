"""Every number that changes what a learner finds, in one settings object for each learner.

reports/ablation measures what the heuristics among them are worth.
"""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from g3p.errors import G3PError

MAX_SIZE = 100
MAX_DEPTH = 64  # that of a typed rule, so that whatever is found can be loaded again
MAX_POPULATION = 20_000  # SPEA2 compares every pair


def check_range(name: str, value: Any, kind: type, least: float, most: float = np.inf) -> None:
    if not (isinstance(value, kind) and least <= value <= most):  # type: ignore[operator]
        span = f"of at least {least}" if most == np.inf else f"from {least} to {most:,}"
        raise G3PError(f"{name} must be a {'whole ' * (kind is Integral)}number {span}, not {value!r}.")


@dataclass(frozen=True)
class SearchSettings:
    """Those of one search for rules. Users set the first group; the defaults are Zafra & Ventura's."""

    population: int = 1000
    archive: int = 50
    generations: int = 100
    crossover: float = 0.95
    mutation: float = 0.15
    max_depth: int = 15
    max_size: int = MAX_SIZE
    size_objective: bool = False
    prune: bool = False
    patience: int | None = None
    time_budget: float | None = None
    min_sensitivity: float | None = None
    min_specificity: float | None = None

    # How much the data offers to the grammar. Each is a budget of time or memory.
    columns: int = 300  # for one placeholder, and for a concept; of more, those that say most alone
    cuts: int = 48  # of a value
    categories: int = 240  # of a column
    set_size: int = 4  # categories after IN, which counts as one comparison and so must stay readable
    words: int = 120  # of a text column
    phrase_length: int = 3
    word_cases: int = 3  # that must have a word
    texts: int = 50_000  # beyond which words come from an even sample of the distinct texts
    code_values: int = 30  # a word with digits, such as `status 503`, that has more is an id or a measure
    windows: int = 10
    row_windows: tuple[int, ...] = (2, 3, 5, 10, 20, 50, 100)
    filters: int = 120  # conditions for a WHERE
    values: int = 192  # of one alternative with several choices; mutation reaches the others
    ornate_values: int = 192  # the same with three choices, or for a ratio or a distinct count
    row_values: int = 64  # the same for a value of each row, whose index is far larger
    radii: int = 9  # of a concept
    concept_lengths: tuple[int, ...] = (4, 8, 12, 16)  # of the one that accounts for the whole positive class
    local_concepts: int = 2  # for parts of each class
    local_length: int = 6
    rarity: int = 4  # a category or a word is taken for an event so many times sooner than a threshold
    shortlist: int = 20  # of the best trials of a local search, those that are kept or checked
    extended: int = 3  # the best sequences that are tuned at first, and the least sizes that get `additions`
    zooms: int = 3  # each places a threshold 16 times more finely than the cuts, or than the last
    size_scale: int = 20  # to SPEA2's density, so many comparisons are as far apart as the ends of a rate

    # Heuristics. Zero turns each off.
    extreme_cuts: float = 2 / 3  # the share of cuts that come from the bags' minima and maxima
    relevance: float = 1  # the odds of a draw that favours what tells the classes apart, against a fair one
    leads: int = 4  # computed values of each alternative that are tried for the first population
    events: int = 48  # tried in every pair and in bursts, for the first population
    refinements: int = 3  # passes of local search over the best rule of each size
    additions: int = 3000  # conditions that are tried as one more part of a rule
    penalty: float = 0.16  # with `prune`, the cases that a comparison must put right for each nat of luck

    def __post_init__(self) -> None:
        check_range("population", self.population, Integral, 2, MAX_POPULATION)
        check_range("archive", self.archive, Integral, 1, MAX_POPULATION)
        check_range("generations", self.generations, Integral, 0)
        check_range("crossover", self.crossover, Real, 0, 1)
        check_range("mutation", self.mutation, Real, 0, 1)
        check_range("max_depth", self.max_depth, Integral, 1, MAX_DEPTH)
        check_range("max_size", self.max_size, Integral, 1, MAX_SIZE)
        check_range("patience", 1 if self.patience is None else self.patience, Integral, 1)
        check_range("time_budget", self.time_budget or 0, Real, 0)
        check_range("min_sensitivity", self.min_sensitivity or 0, Real, 0, 1)
        check_range("min_specificity", self.min_specificity or 0, Real, 0, 1)


@dataclass(frozen=True)
class CardSettings:
    """Those of a scorecard. A loss or a gain is in nats."""

    max_size: int = 32
    max_variables: int = 500
    max_rules: int = 1000

    # Budgets of time.
    cases: int = 30_000  # learnt from at most; more would refine the figures, but not change the variables
    simplest: int = 4000  # rules of one comparison that each search tries
    leads: int = 30  # the best of those, which become candidates and start the evolution
    set_starts: int = 3  # leads on one category that are grown into sets of categories
    row_starts: int = 3  # leads' filters that the first search tries to extend as SOME row HAS; later, one
    main_effects: int = 12  # on a plain table, the best conditions, to which every search tries to add
    longest: int = 4  # comparisons in an evolved rule
    search: SearchSettings = SearchSettings(
        population=120,
        archive=20,
        generations=30,
        mutation=0.6,
        size_objective=True,
        patience=3,
        additions=1500,
        windows=6,
        ornate_values=64,
        events=24,
    )
    search_every: int = 4  # variables, since one search brings several rules
    persistence: int = 10  # the evolution's patience, once one of its rules is on the card
    shortlist: int = 150  # candidates that are tried between searches
    early: int = 4  # variables that are each chosen from all, since the first ones change the ranking most
    proposals: int = 8  # the best by their histograms, which are compared with all coefficients refitted
    concept_lengths: tuple[int, ...] = (3, 5, 8, 12, 16)
    concept_rows: int = 7000  # that a concept is fitted to, since its cost grows with them

    # What a reviewer asks of a card.
    bands: int = 5  # ranges or groups of categories in a variable
    categories: int = 40  # the commonest of a column, which can be told from the others
    support: int = 10  # cases in a band
    least_band: float = 0.02  # the same, as a share of the rarer class
    evidence: float = 1.0  # the standard errors by which neighbouring bands' own rates must differ
    likeness: float = 0.85  # the rank correlation above which two variables repeat each other
    cancelling: float = 0.6  # the negative correlation of their points, beyond which they cancel each other
    synergy: float = 1.2  # times what its clauses gain apart, that a conjunction must gain
    disguise: float = 0.95  # the correlation with a count, above which an aggregate is one
    drift: float = 2.0  # of its gain, what a variable loses for each share of the as-of's variance
    calendar: float = 0.8  # the share of the as-of's variance that marks a column as a calendar
    tail: float = 0.01  # of numeric labels at each end, which are drawn in if they lie far beyond the others
    wild: float = 10  # times the others' range, beyond which a label is taken for an error and left out

    # The price of a cut is a share of what the latest variable gained, within bounds.
    latest_share: float = 0.2
    cut_luck: tuple[float, float] = (0.8, 3.5)
    discount: float = 0.3  # of that price, what a further cut must seem to gain before the card is refitted
    digit: float = 0.1  # of that price, for an edge that is ten times less round

    # The price of a detail is a share of all the loss and of luck.
    least_share: float = 0.0007
    luck: float = 0.33  # of what the best plain condition may gain by chance
    # These are in such prices.
    turn: float = 3.0  # for bands that are not monotonic
    condition: float = 2.0  # for each comparison of a rule or a filter, which is picked from thousands
    term: float = 0.15  # for each further term of a concept
    ornament: float = 0.8  # for each window, filter, denial, further category or operand
    category: float = 0.25  # for each category that is sorted into groups
    coarseness: float = 0.3  # that it is worth to have points e times smaller
    ornament_share: float = 0.03  # of its gain that a variable also loses for each ornament
    operand_share: float = 0.4  # and for each further operand, as of a ratio

    least_gain: float = 0.1  # of a new variable, which validation then judges
    regret: float = 0.1  # the share of that gain that may be given up to drop older steps
    prior: float = 14  # the ridge on a step, in cases at even odds
    refit_prior: float = 2  # the same where nothing was selected
    degrees: float = 8  # of freedom in that prior

    folds: int = 5
    held_out: int = 300  # cases of the rarer class, beyond which no further fold is run
    patience: tuple[int, int] = (3, 8)  # variables tried beyond the chosen, if clearly worse and if not
    smoothing: float = 0.45  # of the losses, in the logarithm of the number of variables
    doubling: float = 0.05  # the share of what the best card gains, that doubling the variables must add
    negligible: float = 0.05  # the share of the loss, below which a smaller one hardly counts as better
    least_slope: float = 0.1


@dataclass(frozen=True)
class ConceptSettings:
    """How a Diverse Density concept is rounded to a NEAR condition. `dd.settings` has those of the fit."""

    digits: tuple[int, ...] = (2, 3, 4, 6)  # tried in turn, until rounding does no harm
    nudges: tuple[float, ...] = (1.0, 1.03, 0.97, 1.07, 0.93)  # of the radius, to round widths other ways
    harmless: float = 0.005  # the share of the cases' weight that rounding may put in the wrong
