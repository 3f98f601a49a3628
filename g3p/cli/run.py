"""What a learner's command does: read, fit, estimate, save and print."""

import shlex
import sys
from collections.abc import Collection
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

from g3p.cli.options import Dataset, RunOptions
from g3p.cli.progress import Interruption, interruptible, progress_bar
from g3p.cli.run_folder import FIGURES, FRONT, MODEL, PARETO, REPORT, RULES, SIZES, run_folder
from g3p.cli.terminal import print_json, print_result
from g3p.data.passwords import without_password
from g3p.errors import G3PError, notice, warn
from g3p.export.documents import to_text
from g3p.export.spreadsheet import safe_csv
from g3p.files import write_text
from g3p.models.front import front_columns, parse_pick, pick_by_text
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


class Run:
    """One command's run. `stack` closes what it opens."""

    def __init__(self, command: str, options: RunOptions, pick: str | None, stack: ExitStack) -> None:
        plot = {"evolve": PARETO, "dd": None}.get(command, SIZES)  # the figure of its front, if it has one
        self.options, self._pick, self._plot, self._stack = options, pick, plot, stack
        self._choice = None if pick is None else parse_pick(pick)
        self._sample: Any = None  # a `Sample`, if the fit is to only some of the data
        self.folder = stack.enter_context(run_folder(options.out, (FRONT, plot) if plot else ()))
        # Another core loads matplotlib while this one loads the learner, and later draws the figures.
        start = stack.enter_context(beside(options.budget.jobs))
        start(warm_up)
        self._painter = Painter(start, self.folder.work / FIGURES, options.figures)

    def read(self, learner: Any, begun: Collection[str] = ()) -> Dataset:
        """All of DATA, or a sample. A search that was `begun` keeps its cases, known by their fingerprint."""
        from g3p.large.sample import announce, sample_in_memory, sample_of_parts

        learner._check_parameters()  # before a long read
        options, source, budget = self.options, self.options.data, self.options.budget
        reading = options.reading.but(options.splitting.excluded)
        if source is not None and reading.is_large(source, budget):
            parts = self._stack.enter_context(reading.in_parts(source, budget))
            with reading.watching():
                understood, self._sample = sample_of_parts(*parts, options.seed)
            data = reading.training(source, understood)
        else:
            data = reading.training(source)
            drawn = sample_in_memory(data.bags, data.y, options.seed) if options.may_sample or begun else None
            if drawn is None or (begun and data.bags[drawn[0]].fingerprint() not in begun):
                return data
            places, self._sample = drawn
            announce(len(places), len(data.bags), self._sample.counts, "The data is plentiful")
            weights = None if data.weights is None else data.weights[places]
            data = replace(data, bags=data.bags[places], y=data.y[places], weights=weights)
        if (counts := self._sample.counts) is None:
            return data
        return replace(data, weights=counts * (1.0 if data.weights is None else data.weights))

    def learn(self, learner: Any, data: Dataset, steps: str, adjust: Any = None, **more: Any) -> None:
        """From the data to the printed result.

        `steps` names what the progress bar counts, `adjust` makes a last change to the model, and `more` goes
        to `fit`.
        """
        from g3p.evaluation.cross_validation import Examples, FoldFits

        options, test = self.options, self._test_data(data)
        usual = 0 if self._sample and options.may_sample else _USUAL_FOLDS  # the other cases then serve
        folds = usual if options.cv is None else options.cv
        examples, design = Examples(data.bags, data.y, data.weights), options.splitting.of(data.bags)
        fits = FoldFits(learner, examples, options.budget.jobs, folds, seed=options.seed, **design)
        stop = self._stack.enter_context(interruptible())
        with closing(fits), closing(self._begin_peers(learner, data, test, fits)) as peers:
            with progress_bar(steps, stop) as bar:

                def progress(done: int, planned: int) -> bool:
                    if not stop:
                        fits.begin()  # by the first step the kernels are loaded, so the folds inherit them
                    return bar(done, planned)

                fitted = learner.fit(*examples, progress=progress, **more).model_
            save_model(fitted, self.folder.work / MODEL)  # whatever happens next, the fit is kept
            results = self._assessed(self._unassessed(fitted, adjust, data, test), fits, stop)
            with stop.abandoning():
                results = results if stop else replace(results, peers=dict(peers).get(0))
        self._write(results)
        out = self.folder.publish(cut_short=bool(stop))
        if options.json:
            print_json(results, out)
        else:
            print_result(results)
        notice(f"\nSaved in {out}. Open {out / REPORT} to see more.")
        self._stack.close()  # the run has ended well, whatever its exit status
        stop.exit_if_signalled()

    def _begin_peers(self, learner: Any, data: Dataset, test: Dataset | None, fits: Any) -> Any:
        """A card's peers need no card, so they take the core that is idle until the folds begin."""
        is_number, counts = data.bags.numeric_label, self._sample and self._sample.counts
        tasks: list[Any] = []
        if self._plot == SIZES and (test or fits.splits):
            task = Numeric() if is_number else classifier_task(data.bags, data.y, learner.positive)
            training = replace(task.labelled(data.bags, data.y), weights=counts)
            tasks = [[(training, task.labelled(test.bags, test.y))] if test else fits.cases(task, counts)]
        jobs = self.options.budget.jobs
        return run_all(lambda x: peers_of(learner.grammar, x), tasks, jobs=jobs, fork=True, if_fatal=())

    def _unassessed(self, model: Any, adjust: Any, data: Dataset, test: Dataset | None) -> Results:
        """The fitted model, before any pick, with its training and test cases."""
        from g3p.large.sample import in_proportion

        counts, shown = self._sample and self._sample.counts, columns_shown(model)
        training = replace(labelled(model, data.bags, data.y, shown), weights=counts)
        tested = labelled(model, test.bags, test.y, shown) if test else None
        model = replace(model, origin=replace(model.origin, question=self.options.question or ""))
        model = in_proportion(model, training)
        warn_if_training_data(model, tested)
        return Results(adjust(model) if adjust else model, training, tested, by=self.options.by)

    def _assessed(self, results: Any, fits: Any, stop: Interruption) -> Results:
        """The results after any pick, with their estimate. A failure or a signal costs only that."""
        fitted, counts, choice, held_out = results.model, results.training.weights, self._choice, None
        if self._pick is not None:
            results = replace(results, model=pick_by_text(fitted, self._pick))
        elif getattr(fitted, "moved_cutoff", None) is not None:
            choice = fitted.constraints or {"cutoff": fitted.moved_cutoff}
        begin_figures(results, self._painter)
        try:
            with stop.abandoning():
                if fits.splits and not stop:
                    with progress_bar("Held-out folds", stop) as progress:
                        held_out = fits.wait(fitted, progress, counts)
                elif self._sample and self.options.may_sample and not stop:
                    held_out = self._sample.test(fitted, choice)
        except G3PError as error:
            what = "a fold failed" if fits.splits else "the cases outside the sample could not be scored"
            warn(f"There is no held-out estimate, since {what}. {error}")
        if held_out is None:
            return results
        model, scored = held_out.assess(fitted, choice)
        return replace(results, model=model, held_out=scored)

    def _test_data(self, data: Dataset) -> Dataset | None:
        """Any test data. An unknown label in it, or a wrong name after --by, is refused before the fit."""
        options, test = self.options, None
        if source := options.reading.test_source(options.data, options.test, options.test_rows):
            test = options.reading.test(*source, data)
            task_of_labels(data.y).labelled(test.bags, test.y)
        for name in options.by:
            for cases in filter(None, (data, test)):
                column_of(cases.bags, name)
        return test

    def _write(self, results: Results) -> None:
        model, folder, plots = results.model, self.folder.work, {}
        members = members_of(model) if self._plot else ()
        for each in members:
            title = f"{clipped(each.classes[1], 30)} against the rest" if len(members) > 1 else ""
            front = None if self._plot == PARETO else front_of(each, results.test)
            plots[title] = partial(draw_size, each, front) if front else partial(plot_front, each)
        saved = self._painter.start(save_grid, plots, folder / str(self._plot)) if plots else None
        save_model(model, folder / MODEL)
        write_text(folder / RULES, to_text(model))
        if members:
            write_text(folder / FRONT, safe_csv(front_columns(model)))
        facts = {
            "Data": visible(self.options.data or "the bundled Musk1"),
            "Command": visible(shlex.join(["g3p", *map(without_password, sys.argv[1:])])),
        }
        write_text(folder / REPORT, page_html(results, facts, self._painter))
        if saved:
            saved()
