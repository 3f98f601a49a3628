"""The constants that change a fitted model and are neither parameters nor the kernels' numerical limits."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DensitySettings:
    iteration_tolerance: float = 1e-6  # a turn of an iterative search that gains less, relatively, is noise

    # Budgets of L-BFGS steps, where no `max_steps` applies.
    full_steps: int = 200  # for the concept of a whole class, as is QuickDD's default
    brief_steps: int = 30  # for a pilot fit, a local concept or a pruned one, as is BoostedDD's default
    refit_steps: int = 8  # after one column is dropped, when the scales are already near their optimum

    # Outliers, which would otherwise squeeze the rest of their column into a point.
    usual_values: float = 0.8  # the usual reach covers this share of distinct values, so 99999 counts once
    usual_bags: float = 0.75  # and this share of each class's bags, since a far value may mark a class
    outlier_reaches: float = 4  # an outlier is more than this many usual reaches from the median
    outlier_leap: float = 2  # and this many times as far as the next nearer value, which spares a long tail

    # Budgets for large data.
    scan_pairs: int = 2**28  # of a candidate and a row in one scan, so that time grows linearly beyond that
    kept_scan_entries: int = 2**26  # 256 MB for each scan that boosting keeps
    finder_scan_values: int = 2**30  # read by a scan of `ConceptFinder`, in about a tenth of a second
    pilot_scan_values: int = 2**28  # a quarter of that, since there are four pilot fits
    row_cost: int = 32  # a row's probability takes as long as reading this many values
    min_candidates: int = 1024  # however many rows there are, so that a large bag can be tried whole
    min_brief_candidates: int = 256  # the same for the finder's and the pilots' scans, if bags are small
    sample_rows: int = 25_000  # of each class, for the steps that need not see all the data
    min_sample_bags: int = 100  # of each class however large they are, since only bags have labels

    # The automatic initial scale. These were developed on the eight public sets of the accuracy report.
    probe_rows: int = 64  # a budget of evenly spaced rows from which distances are measured
    probe_distances: int = 2000  # and of each one's distances, for their median
    distance_cap: float = 100  # times the median distance, so that an outlier cannot dominate the mean
    row_distance: float = 2.0  # of a typical row at the broadest scale, where most rows still count
    bag_distance: float = 5.0  # of a typical bag at the most local scale, where its probability is under 1%
    pilot_scales: int = 3  # a budget of scales to try besides the paper's 1
    pilot_margin: float = 1.5  # times less loss than at 1; a smaller gain seldom holds on new bags

    # Short concepts.
    finder_shrinkage: float = 0.5  # the paper's for 100 rounds of boosting, and BoostedDD's default
    pruning_pool: int = 2  # a budget: this many columns for each term are ranked by their likelihood
    pruning_kept: float = 0.75  # a budget: the share of those that is kept from one refit to the next
    term_penalty: float = 0.5  # the log-likelihood that a column of noise gains on average
    term_penalty_share: float = 0.003  # of the loss, for large data, where a trivial gain is significant


SETTINGS = DensitySettings()
