"""What a learner's command does: read, fit, estimate, save and print."""

import shlex
import sys
from collections.abc import Collection
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import click

from g3p.cli.options import Reading, Splitting
from g3p.cli.progress import Interruption, interruptible, progress_bar
from g3p.cli.run_folder import FIGURES, FRONT, MODEL, PARETO, REPORT, SIZES, run_folder, texts_of
from g3p.cli.terminal import print_json, print_result
from g3p.data.bags import Examples
from g3p.data.passwords import without_password
from g3p.errors import G3PError, notice, warn
from g3p.evaluation.cross_validation import FoldFits
from g3p.files import write_text
from g3p.large.budget import Budget
from g3p.large.sample import announce, in_proportion, sample_in_memory, sample_of_parts
from g3p.models.front import parse_pick, pick_by_text
from g3p.models.model import members_of
from g3p.models.storage import save_model
from g3p.parallel import beside, run_all
from g3p.records import replace
from g3p.report.figures import Painter, clipped, save_grid, warm_up
from g3p.report.page import begin_figures, page_html
from g3p.report.peers import peers_of
from g3p.report.plots import draw_size, plot_front
from g3p.report.results import Results, columns_shown, front_of, labelled, warn_if_training_data
from g3p.report.validation import column_of
from g3p.rules.printing import visible
from g3p.tasks import classifier_task, task_of_labels
from g3p.tasks.numeric import Numeric

_USUAL_FOLDS = 5


@dataclass
class Run:
    """One run of a `command`, with the options that all learners share. `stack` closes what it opens."""

    command: str
    stack: ExitStack
    data: str | None
    reading: Reading
    budget: Budget
    splitting: Splitting
    class_weight: str | dict[str, float] | None
    seed: int
    cv: int | None
    test: str | None
    test_rows: str | None
    pick: str | None
    out: Path
    question: str | None
    by: tuple[str, ...]
    figures: str | None
    json: bool

    def __post_init__(self) -> None:
        if self.cv is not None and (self.cv < 0 or self.cv == 1):
            raise click.BadParameter("give 2 folds or more, or 0 for no estimate.", param_hint="'--cv'")
        self._choice = None if self.pick is None else parse_pick(self.pick)
        self._plot = {"evolve": PARETO, "dd": None}.get(self.command, SIZES)  # the figure of its front
        # If no option asks for folds, the cases outside a sample can give the estimate.
        self._may_sample = self.cv is None and self.splitting == Splitting(None, None, False)
        self._sample: Any = None  # a `Sample`, if the fit is to only some of the data
        self._counts: Any = None  # how many cases each one stands for, if that sample is uneven
        self.folder = self.stack.enter_context(
            run_folder(self.out, (FRONT, self._plot) if self._plot else ())
        )
        # Another core loads matplotlib while this one loads the learner, and later draws the figures.
        start = self.stack.enter_context(beside(self.budget.jobs))
        start(warm_up)
        self._painter = Painter(start, self.folder.work / FIGURES, self.figures)

    @property
    def parameters(self) -> dict[str, Any]:
        """Those that every learner takes."""
        return {"class_weight": self.class_weight, "random_state": self.seed, "n_jobs": self.budget.jobs}

    def read(self, learner: Any, begun: Collection[str] = ()) -> Examples:
        """All of DATA, or a sample. A search that was `begun` keeps its cases, known by their fingerprint."""
        learner._check_parameters()  # before a long read
        reading = self.reading.but(self.splitting.excluded)
        if self.data is not None and reading.is_large(self.data, self.budget):
            parts = self.stack.enter_context(reading.in_parts(self.data, self.budget))
            with reading.watching():
                understood, self._sample = sample_of_parts(*parts, self.seed)
            data = reading.training(self.data, understood)
        else:
            data = reading.training(self.data)
            drawn = sample_in_memory(data.bags, data.y, self.seed) if self._may_sample or begun else None
            if drawn is None or (begun and data.bags[drawn[0]].fingerprint() not in begun):
                return data
            places, self._sample = drawn
            announce(len(places), len(data.bags), self._sample.counts, "The data is plentiful")
            data = Examples(bags := data.bags[places], data.y[places], bags.weights)
        self._counts = counts = self._sample.counts
        if counts is None:
            return data
        return data._replace(weights=counts * (1.0 if data.weights is None else data.weights))

    def learn(self, learner: Any, data: Examples, steps: str, adjust: Any = None, **more: Any) -> None:
        """From the data to the printed result.

        `steps` names what the progress bar counts, `adjust` makes a last change to the model, and `more` goes
        to `fit`.
        """
        usual = 0 if self._sample and self._may_sample else _USUAL_FOLDS
        test, folds = self._test_data(data), usual if self.cv is None else self.cv
        design = {"seed": self.seed, **self.splitting.of(data.bags)}
        fits = FoldFits(learner, data, self.budget.jobs, folds, **design)
        stop = self.stack.enter_context(interruptible())
        with closing(fits), closing(self._begin_peers(learner, data, test, fits)) as peers:
            with progress_bar(steps, stop) as bar:

                def progress(done: int, planned: int) -> bool:
                    if not stop:
                        fits.begin()  # by the first step the kernels are loaded, so the folds inherit them
                    return bar(done, planned)

                fitted = learner.fit(*data, progress=progress, **more).model_
            save_model(fitted, self.folder.work / MODEL)  # whatever happens next, the fit is kept
            results = self._assessed(self._unassessed(fitted, adjust, data, test), fits, peers, stop)
        self._write(results)
        out = self.folder.publish(cut_short=bool(stop))
        if self.json:
            print_json(results, out)
        else:
            print_result(results)
        notice(f"\nSaved in {out}. Open {out / REPORT} to see more.")
        self.stack.close()  # the run has ended well, whatever its exit status
        stop.exit_if_signalled()

    def _test_data(self, data: Examples) -> Examples | None:
        """Any test data. An unknown label in it, or a wrong name after --by, is refused before the fit."""
        source = self.reading.test_source(self.data, self.test, self.test_rows)
        if test := self.reading.test(*source, data) if source else None:
            task_of_labels(data.y).labelled(test.bags, test.y)
        for cases, name in product(filter(None, (data, test)), self.by):
            column_of(cases.bags, name)
        return test

    def _begin_peers(self, learner: Any, data: Examples, test: Examples | None, fits: FoldFits) -> Any:
        """A card's peers need no card, so they take the core that is idle until the folds begin."""
        work, tasks = lambda splits: peers_of(learner.grammar, splits), list[Any]()
        if self._plot == SIZES and (test or fits.splits):
            task = Numeric() if data.bags.numeric_label else classifier_task(*data[:2], learner.positive)
            training = replace(task.labelled(data.bags, data.y), weights=self._counts)
            tasks = [
                [(training, task.labelled(test.bags, test.y))] if test else fits.cases(task, self._counts)
            ]
        return run_all(work, tasks, jobs=self.budget.jobs, fork=True, if_fatal=())

    def _unassessed(self, model: Any, adjust: Any, data: Examples, test: Examples | None) -> Results:
        """The fitted model, before any pick, with its training and test cases."""
        training = replace(labelled(model, data.bags, data.y, columns_shown(model)), weights=self._counts)
        tested = labelled(model, test.bags, test.y, columns_shown(model)) if test else None
        group = {"group": self.splitting.group} if self.splitting.group else {}
        origin = replace(model.origin, question=self.question or "", reading=model.origin.reading | group)
        model = in_proportion(replace(model, origin=origin), training)
        warn_if_training_data(model, tested)
        return Results(adjust(model) if adjust else model, training, tested, by=self.by)

    def _assessed(self, results: Results, fits: FoldFits, peers: Any, stop: Interruption) -> Results:
        """The results after any pick, with their estimate. A failure or a signal costs only that."""
        fitted: Any = results.model
        choice, held_out = self._choice, None
        if self.pick is not None:
            results = replace(results, model=pick_by_text(fitted, self.pick))
        elif getattr(fitted, "moved_cutoff", None) is not None:
            choice = fitted.constraints or {"cutoff": fitted.moved_cutoff}
        begin_figures(results, self._painter)
        if stop:
            return results
        try:
            with stop.abandoning():
                results = replace(results, peers=dict(peers).get(0))
                if fits.splits:
                    with progress_bar("Held-out folds", stop) as progress:
                        held_out = fits.wait(fitted, progress, self._counts)
                elif self._sample and self._may_sample:
                    held_out = self._sample.test(fitted, choice)
        except G3PError as error:
            what = "a fold failed" if fits.splits else "the cases outside the sample could not be scored"
            warn(f"There is no held-out estimate, since {what}. {error}")
        if held_out is None:
            return results
        model, scored = held_out.assess(fitted, choice)
        return replace(results, model=model, held_out=scored)

    def _write(self, results: Results) -> None:
        model, folder, plots = results.model, self.folder.work, {}
        members = members_of(model) if self._plot else ()
        for each in members:
            title = f"{clipped(each.classes[1], 30)} against the rest" if len(members) > 1 else ""
            front = None if self._plot == PARETO else front_of(each, results.test)
            plots[title] = partial(draw_size, each, front) if front else partial(plot_front, each)
        saved = self._painter.start(save_grid, plots, folder / str(self._plot)) if plots else None
        save_model(model, folder / MODEL)
        for name, text in texts_of(model).items():
            write_text(folder / name, text)
        command = shlex.join(["g3p", *map(without_password, sys.argv[1:])])
        facts = {"Data": visible(self.data or "the bundled Musk1"), "Command": visible(command)}
        write_text(folder / REPORT, page_html(results, facts, self._painter))
        if saved:
            saved()
