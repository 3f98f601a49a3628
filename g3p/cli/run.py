"""What a learner's command does: read, fit, estimate, save and print."""

import logging
import shlex
import sys
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import product
from operator import call
from pathlib import Path
from typing import Any

from g3p.cli.data_options import Dataset, for_training, load_test, load_training
from g3p.cli.progress import Interruption, interruptible, progress_bar
from g3p.cli.run_folder import CHECKPOINT, FIGURES, FRONT, MODEL, PARETO, REPORT, RULES, SIZES, run_folder
from g3p.cli.shared_options import RunOptions, in_parts, is_large, test_source
from g3p.cli.terminal import print_json, print_result
from g3p.data.bags import Bags
from g3p.data.passwords import without_password
from g3p.errors import G3PError, G3PWarning
from g3p.evaluation.cross_validation import Examples
from g3p.evaluation.held_out import Choice, FoldFits, Folds, held_out_splits
from g3p.export.formats import export
from g3p.export.spreadsheet import safe_csv
from g3p.files import write_text
from g3p.large.sample import Sample, announce, in_proportion, sample_in_memory, sample_of_parts
from g3p.learners.rule import RuleClassifier
from g3p.models.description import warnings_of
from g3p.models.front import front_columns, parse_pick, pick_by_text
from g3p.models.model import Model, members_of
from g3p.models.storage import save_model
from g3p.parallel import in_order
from g3p.records import replace
from g3p.report.peers import peers_of
from g3p.report.results import Evidence, gather
from g3p.report.subject import columns_shown, labelled
from g3p.report.validation import column_of, leaks
from g3p.rules.printing import visible
from g3p.search.checkpoint import Checkpoint, data_searched
from g3p.tasks.lookup import task_of_labels
from g3p.tasks.task import Task

_USUAL_FOLDS = 5

logger = logging.getLogger(__name__)


def learn(
    estimator: Any,
    options: RunOptions,
    steps: str,
    *,
    pick: str | None = None,
    for_task: Callable[[Task], Any] | None = None,
    load: Callable[[], Dataset] | None = None,
    adjust: Callable[[Any, Bags], Model] | None = None,
    checkpoint_every: int | None = None,
    resume: bool = False,
) -> None:
    """Run an estimator from the data to the printed result.

    `steps` names what the progress bar counts. `for_task` gives the estimator for the data's task, and
    `load` reads the data if the options alone do not say how. `adjust` makes a last change to the model,
    given its training cases.
    """
    estimator._check_parameters()  # before a long read
    choice = None if pick is None else parse_pick(pick)
    plot = PARETO if isinstance(estimator, RuleClassifier) else SIZES
    with ExitStack() as stack:
        names = (FRONT, plot) if hasattr(type(estimator), "front_") else ()
        folder = stack.enter_context(run_folder(options.out, names))
        begun = data_searched(folder.checkpoints if resume else ())
        data, sample = (load(), None) if load else stack.enter_context(_training_data(options, begun))
        task, counts = task_of_labels(data.y), sample.counts if sample else None
        estimator = for_task(task) if for_task else estimator
        rest = sample if options.may_sample else None
        fits = None if rest else stack.enter_context(_fold_fits(estimator, data, options))
        test = _test_data(data, task, options)
        for cases, name in product(filter(None, (data, test)), options.by):
            column_of(cases.bags, name)  # a wrong name is refused before the fit
        saving = {}
        if checkpoint_every:
            own = folder.work / CHECKPOINT
            saving["checkpoint"] = Checkpoint(own, checkpoint_every, resume, folder.checkpoints)
        interruption = stack.enter_context(interruptible())
        with progress_bar(steps, interruption) as bar:

            def progress(done: int, planned: int) -> bool:
                if fits:  # by the first step the kernels are loaded, so the folds' processes inherit them
                    fits.begin()
                return bar(done, planned)

            estimator.fit(data.bags, data.y, data.weights, progress=progress, **saving)
        save_model(fitted := estimator.model_, folder.work / MODEL)  # whatever happens next, the fit is kept
        shown = columns_shown(fitted)
        training = replace(labelled(fitted, data.bags, data.y, shown), weights=counts)
        fitted = in_proportion(
            replace(fitted, origin=replace(fitted.origin, question=options.question or "")), training
        )
        fitted = adjust(fitted, data.bags) if adjust else fitted
        if choice is None and (moved := getattr(fitted, "moved_cutoff", None)) is not None:
            choice = {"cutoff": moved}
        model = fitted if pick is None else pick_by_text(fitted, pick)
        tested = labelled(model, test.bags, test.y, shown) if test else None
        evidence = gather(model, training, tested, by=options.by)
        draft = _draft(evidence, fits, folder.work, options, interruption)
        if folds := _folds(fitted, fits, rest, counts, choice, interruption):
            evidence = evidence.with_folds(*folds.assess(fitted, choice))
        _write(evidence, draft, folder.work, plot, options)
        out = folder.publish_partial(resumed=resume) if interruption else folder.publish()
        _print(evidence, out, options)
    interruption.exit_if_signalled()


@contextmanager
def _training_data(
    options: RunOptions, begun: Collection[str] = ()
) -> Iterator[tuple[Dataset, Sample | None]]:
    """All of DATA, or a sample. A search that was `begun` keeps its cases, known by their fingerprint."""
    data, reading, excluded = options.data, options.reading, options.splitting.excluded
    if data is not None and is_large(data, reading, options.budget):
        with in_parts(data, reading, options.budget, ignore=reading.ignoring(excluded)) as (parts, workers):
            with reading.watching():
                understood, sample = sample_of_parts(parts, workers, options.budget, options.seed)
            yield _weighted(for_training(data, understood, reading), sample), sample
        return
    every = load_training(data, reading, aside=excluded)
    drawn = sample_in_memory(every.bags, every.y, options.seed) if options.may_sample or begun else None
    if drawn is None or (begun and every.bags[drawn[0]].fingerprint() not in begun):
        yield every, None
        return
    places, sample = drawn
    announce(len(places), len(every.bags), sample.counts, "The data is plentiful")
    weights = None if every.weights is None else every.weights[places]
    sampled = replace(every, bags=every.bags[places], y=every.y[places], weights=weights)
    yield _weighted(sampled, sample), sample


def _weighted(data: Dataset, sample: Sample) -> Dataset:
    if sample.counts is None:
        return data
    return replace(data, weights=sample.counts * (1.0 if data.weights is None else data.weights))


@contextmanager
def _fold_fits(estimator: Any, data: Dataset, options: RunOptions) -> Iterator[FoldFits | None]:
    folds, design = _USUAL_FOLDS if options.cv is None else options.cv, options.splitting.of(data.bags)
    splits = held_out_splits(data.bags, data.y, folds=folds, seed=options.seed, **design)
    with closing(
        FoldFits(estimator, Examples(data.bags, data.y, data.weights), splits, options.budget.jobs)
    ) as fits:
        yield fits if splits else None


def _folds(
    model: Model, fits: FoldFits | None, rest: Sample | None, counts: Any, choice: Choice, stop: Interruption
) -> Folds | None:
    """The fitted folds, or the cases outside the sample. A failure or a signal costs only the estimate."""
    try:
        with stop.abandoning():
            if rest and not stop:
                return rest.test(model, choice)
            if fits and not stop:
                with progress_bar("Held-out folds", stop) as progress:
                    return fits.folds(model, progress, counts)
    except G3PError as error:
        what = "a fold failed" if fits else "the cases outside the sample could not be scored"
        warnings.warn(f"There is no held-out estimate, since {what}. {error}", G3PWarning, stacklevel=1)
    finally:
        if fits:
            fits.close()
    return None


def _test_data(data: Dataset, task: Task, options: RunOptions) -> Dataset | None:
    if (source := test_source(options.data, options.test, options.test_rows, options.reading)) is None:
        return None
    test = load_test(*source, data, options.reading)
    task.labelled(test.bags, test.y)  # an unknown label is refused before the fit
    return test


def _draft(
    evidence: Evidence, fits: FoldFits | None, folder: Path, options: RunOptions, stop: Interruption
) -> Any:
    """Load matplotlib and begin the report, while the folds are still at work."""
    from g3p.report.page import Draft
    from g3p.report.style import save_marked

    def keep(name: str, figure: Any) -> None:
        save_marked(figure, folder / FIGURES / f"{name}.{options.figures}")

    draft, model, (training, test) = (
        Draft(keep if options.figures else None),
        evidence.model,
        (evidence.training, evidence.test),
    )
    draft.draw(evidence)
    if training and not stop:
        splits = (
            [(training.data, test.data)] if test else fits.cases(model, training.data.weights) if fits else []
        )
        draft.peers = peers_of(model, splits)
    return draft


def _write(evidence: Evidence, draft: Any, folder: Path, plot: str, options: RunOptions) -> None:
    from g3p.report.page import front_figure, page_html
    from g3p.report.style import house_style, save_marked

    model = evidence.model
    save_model(model, folder / MODEL)
    write_text(folder / RULES, export(model, "text"))
    has_front = all(member.candidates for member in members_of(model))
    if has_front:
        write_text(folder / FRONT, safe_csv(front_columns(model)))
    facts = {
        "Data": visible(options.data or "the bundled Musk1"),
        "Command": visible(shlex.join(["g3p", *map(without_password, sys.argv[1:])])),
    }

    def page() -> None:
        write_text(folder / REPORT, page_html(evidence, facts, draft))

    def front() -> None:
        with house_style():
            save_marked(front_figure(evidence), folder / plot)

    in_order(call, [page, front][: 1 + has_front], options.budget.jobs)


def _print(evidence: Evidence, out: Path, options: RunOptions) -> None:
    if options.as_json:
        for notice in *warnings_of(evidence.model), *leaks(evidence):
            logger.info("%s", notice)
        print_json(evidence, out)
    else:
        print_result(evidence)
    logger.info("\nSaved in %s. Open %s to see more.", out, out / REPORT)
