"""A run's held-out estimate: from folds that are fitted beside it, or from the bags outside its sample."""

import warnings

from g3p.cli.data_options import Dataset
from g3p.cli.progress import progress_bar
from g3p.cli.run_options import RunOptions
from g3p.cli.signals import Interruption
from g3p.errors import G3PError, G3PWarning
from g3p.evaluation.held_out import FoldFits, held_out_splits
from g3p.evaluation.same_choice import Folds
from g3p.large.census import Choice
from g3p.large.learning import Sample
from g3p.learners.estimator import Estimator
from g3p.learners.problem import Progress
from g3p.models.model import Model

_USUAL_FOLDS = 5


class Estimating:
    def __init__(
        self, estimator: Estimator, data: Dataset, sample: Sample | None, options: RunOptions
    ) -> None:
        self._rest = sample if options.leaves_the_estimate_open else None
        folds = 0 if self._rest else _USUAL_FOLDS if options.cv is None else options.cv
        design = options.splitting.of(data.bags)
        splits = held_out_splits(
            data.bags, data.y, folds=folds, seed=options.seed, numeric=data.numeric, **design
        )
        given = data.weights, options.budget.jobs, sample.counts if sample else None
        self._fits = FoldFits(estimator, data.bags, data.y, splits, *given) if splits else None

    def beginning_with(self, progress: Progress) -> Progress:
        """For the run's own fit. By its first step the kernels are loaded, so the folds inherit them."""

        def told(done: int, planned: int) -> bool | None:
            if self._fits:
                self._fits.begin()
            return progress(done, planned)

        return told

    def folds(self, model: Model, choice: Choice, stop: Interruption) -> Folds | None:
        """A failure or a signal here costs only the estimate."""
        try:
            with stop.abandoning():
                if self._rest and not stop:
                    return self._rest.test(model, choice)
                if self._fits and not stop:
                    with progress_bar("Held-out folds", stop) as progress:
                        return self._fits.folds(model.classes, progress)
        except G3PError as error:
            what = "a fold failed" if self._fits else "the bags outside the sample could not be scored"
            warnings.warn(f"No held-out estimate, since {what}. {error}", G3PWarning, stacklevel=1)
        finally:
            self.close()
        return None

    def close(self) -> None:
        if self._fits:
            self._fits.close()
