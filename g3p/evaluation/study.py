"""Running every learner on every fold of one data set, and saving each fold as it finishes."""

import logging
import warnings
from collections import Counter
from collections.abc import Mapping
from contextlib import closing, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from g3p.errors import G3PError, G3PWarning
from g3p.evaluation import keys
from g3p.evaluation.fold import FOLD_COLUMNS, Examples, Outcome, Scorer, run_fold
from g3p.evaluation.saved_folds import SavedFolds
from g3p.evaluation.splits import Split
from g3p.learners.problem import Progress
from g3p.notices import muted
from g3p.parallel import run_all

logger = logging.getLogger(__name__)


@dataclass
class _Trial:
    learner: str
    split: Split
    key: str | None = None  # None for one that is not to be saved
    outcome: Outcome | None = None


class Study:
    def __init__(
        self,
        name: str,
        examples: Examples,
        estimators: Mapping[str, Any],
        splits: list[Split],
        scorers: Mapping[str, Scorer],
    ) -> None:
        self._name, self._examples, self._estimators, self._scorers = name, examples, estimators, scorers
        # Fold by fold, so that the learners of an unfinished study can still be paired.
        self._trials = [_Trial(learner, split) for split in splits for learner in estimators]
        self._saved: SavedFolds | None = None
        self._learner_keys: dict[str, str] = {}

    def resume(self, saved: SavedFolds) -> None:
        """Take the folds that are saved, and save the others there."""
        self._saved, data = saved, keys.data_key(self._examples)
        for learner in self._estimators:
            if key := self._learner_key(learner):
                self._learner_keys[learner] = key
            else:
                logger.info(
                    "The folds of %s are not saved, as a change to its code could not be seen.", learner
                )
        for trial in self._trials:
            if trial.learner in self._learner_keys:
                trial.key = keys.fold_key(data, self._learner_keys[trial.learner], trial.split)
                trial.outcome = saved.get(trial.key, self._examples.measures)
        if found := len(self._finished()):
            logger.info("%s: %d of the %d folds were saved earlier.", self._name, found, len(self._trials))

    def run(self, jobs: int, scheduler: str | None, progress: Progress | None) -> None:
        waiting = [trial for trial in self._trials if trial.outcome is None]
        tasks = [(self._estimators[trial.learner], trial.split) for trial in waiting]
        work, planned = partial(run_fold, self._examples, self._scorers), len(self._trials)
        with closing(run_all(work, tasks, jobs=jobs, scheduler=scheduler, if_fatal=_fatal)) as finished:
            for count in range(len(waiting) + 1):
                if (progress and progress(planned - len(waiting) + count, planned)) or count == len(waiting):
                    break
                with muted() if count >= len(self._estimators) else nullcontext():
                    index, outcome = next(finished)
                self._record(waiting[index], outcome)

    def warn_of_troubles(self) -> None:
        """Warn once of each failure and warning, with the number of folds that had it."""
        troubles: Counter[tuple[str, str, str]] = Counter()
        for trial, outcome in self._finished():
            troubles.update((trial.learner, "warned", text) for text in outcome.warnings)
            if outcome.error is not None:
                troubles[trial.learner, "failed", outcome.error] += 1
        planned = len(self._trials) // len(self._estimators)
        for (learner, verb, text), count in troubles.items():
            message = f"{self._name}: {learner} {verb} on {count} of {planned} folds. {text}"
            warnings.warn(message, G3PWarning, stacklevel=3)

    def table(self) -> pd.DataFrame:
        """A row for each fold that was run, learner by learner."""
        order = list(self._estimators)
        rows = [
            self._place(trial)
            | {"train_bags": len(trial.split.train), "test_bags": len(trial.split.test)}
            | {**outcome.measures, "error": outcome.error or ""}
            for trial, outcome in sorted(self._finished(), key=lambda pair: order.index(pair[0].learner))
        ]
        measures = [*self._examples.measures, *self._scorers]
        table = pd.DataFrame(rows, columns=[*FOLD_COLUMNS[:-1], *measures, FOLD_COLUMNS[-1]])
        return table.astype(dict.fromkeys(measures, float))

    def _record(self, trial: _Trial, outcome: Outcome) -> None:
        """A failed fold is not saved, so that the next run tries it again."""
        trial.outcome = outcome
        if self._saved is None or trial.key is None or outcome.error is not None:
            return
        if self._learner_key(trial.learner) != self._learner_keys[trial.learner]:  # a fit reads its grammar
            raise G3PError(f"The grammar or code of {trial.learner} changed during the study. Run it again.")
        self._saved.put(trial.key, outcome, self._place(trial))

    def _learner_key(self, learner: str) -> str | None:
        return keys.learner_key(self._estimators[learner], self._scorers)

    def _finished(self) -> list[tuple[_Trial, Outcome]]:
        return [(trial, trial.outcome) for trial in self._trials if trial.outcome is not None]

    def _place(self, trial: _Trial) -> dict[str, Any]:
        split = trial.split
        return {
            "data": self._name,
            "learner": trial.learner,
            "repeat": split.repeat + 1,
            "fold": split.fold + 1,
        }


def _fatal(task: object) -> Outcome:
    return Outcome(error="Its worker process died every time; it may be out of memory.")
