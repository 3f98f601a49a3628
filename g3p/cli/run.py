"""What a learner's command does: read, fit, estimate, save and print."""

import logging
import shlex
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from importlib import import_module
from operator import call
from pathlib import Path
from typing import Any

import pandas as pd

from g3p.cli.data_options import Dataset, load_test
from g3p.cli.estimating import Estimating
from g3p.cli.progress import progress_bar
from g3p.cli.run_folder import CHECKPOINT, FIGURES, FRONT, MODEL, PARETO, REPORT, RULES, SIZES, run_folder
from g3p.cli.run_options import RunOptions, test_source
from g3p.cli.signals import interruptible
from g3p.cli.terminal import print_json, print_result
from g3p.cli.training_data import training_data
from g3p.data.labels import class_counts
from g3p.export.formats import export
from g3p.export.spreadsheet import safe_csv
from g3p.files import write_text
from g3p.forking import in_order
from g3p.large.census import in_proportion
from g3p.learners.rule import RuleClassifier
from g3p.models.assessment import estimate_warning
from g3p.models.front import front_table, parse_pick, pick_by_text
from g3p.models.labelled import Labelled
from g3p.models.model import members_of
from g3p.models.storage import save_model
from g3p.records import replace
from g3p.report.scoring import Evidence, gather
from g3p.report.subject import columns_shown, labelled
from g3p.report.tables import class_weight_advice
from g3p.rules.printing import visible
from g3p.search.checkpoint import Checkpoint, data_searched

logger = logging.getLogger(__name__)


def learn(
    estimator: Any,
    options: RunOptions,
    steps: str,
    *,
    pick: str | None = None,
    for_numbers: Callable[[], Any] | None = None,
    load: Callable[[], Dataset] | None = None,
    checkpoint_every: int | None = None,
    resume: bool = False,
) -> None:
    """Run an estimator from the data to the printed result.

    `steps` names what the progress bar counts. `for_numbers` makes the estimator for a numeric label, and
    `load` reads the data if the options alone do not say how.
    """
    estimator._check_parameters()  # before a long read
    choice = None if pick is None else parse_pick(pick)
    plot = PARETO if isinstance(estimator, RuleClassifier) else SIZES
    with ExitStack() as stack:
        names = (FRONT, plot) if hasattr(type(estimator), "front_") else ()
        folder = stack.enter_context(run_folder(options.out, names))
        begun = data_searched(folder.checkpoints if resume else ())
        data, sample = (load(), None) if load else stack.enter_context(training_data(options, begun))
        if for_numbers and data.numeric:
            estimator = for_numbers()
        estimate, test = (
            stack.enter_context(closing(Estimating(estimator, data, sample, options))),
            _test_data(data, options),
        )
        saving = {}
        if checkpoint_every:
            own = folder.work / CHECKPOINT
            saving["checkpoint"] = Checkpoint(own, checkpoint_every, resume, folder.checkpoints)
        interruption = stack.enter_context(interruptible())
        with progress_bar(steps, interruption) as bar:
            estimator.fit(data.bags, data.y, data.weights, progress=estimate.beginning_with(bar), **saving)
        save_model(fitted := estimator.model_, folder.work / MODEL)  # whatever happens next, the fit is kept
        shown = columns_shown(fitted)
        training = replace(
            labelled(fitted, data.bags, data.y, shown), counts=sample.counts if sample else None
        )
        fitted = in_proportion(fitted, training)
        model, answers = fitted if pick is None else pick_by_text(fitted, pick), None
        tested = labelled(model, test.bags, test.y, shown) if test else None
        import_module("g3p.report.page")  # slow, and the folds are still at work
        if folds := estimate.folds(fitted, choice, interruption):
            model, answers = folds.assess(fitted, choice)
        evidence = replace(gather(model, training, tested), held_out=answers, weights=data.weights)
        _write(evidence, folder.work, plot, options)
        out = folder.publish_partial(resumed=resume) if interruption else folder.publish()
        _print(evidence, out, options)
    interruption.exit_if_signalled()


def _test_data(data: Dataset, options: RunOptions) -> Dataset | None:
    if (source := test_source(options.data, options.test, options.test_rows, options.reading)) is None:
        return None
    test = load_test(*source, data, options.reading)
    Labelled.of(test.bags, test.y, () if data.numeric else tuple(class_counts(data.y)))  # refuses strangers
    if source[1] and (shared := int(pd.Index(test.bags.ids).isin(data.bags.ids).sum())):
        logger.info("%d of the %d test cases have an id that is also in training.", shared, len(test.bags))
    return test


def _write(evidence: Evidence, folder: Path, plot: str, options: RunOptions) -> None:
    from g3p.report.gallery import front_figure
    from g3p.report.page import page_html
    from g3p.report.saving import house_style, save_marked

    model = evidence.model
    save_model(model, folder / MODEL)
    write_text(folder / RULES, export(model, "text"))
    has_front = all(member.candidates for member in members_of(model))
    if has_front:
        write_text(folder / FRONT, safe_csv(front_table(model, padded=True)))
    facts = {
        "Data": visible(options.data or "the bundled Musk1"),
        "Command": visible(shlex.join(["g3p", *sys.argv[1:]])),
    }

    def keep(name: str, figure: Any) -> None:
        save_marked(figure, folder / FIGURES / f"{name}.{options.figures}")

    def page() -> None:
        write_text(folder / REPORT, page_html(evidence, facts, keep if options.figures else None))

    def front() -> None:
        with house_style():
            save_marked(front_figure(evidence), folder / plot)

    in_order(call, [page, front][: 1 + has_front], options.budget.jobs)


def _print(evidence: Evidence, out: Path, options: RunOptions) -> None:
    if options.as_json:
        for notice in filter(
            None, [estimate_warning(evidence.model.origin.held_out), *class_weight_advice(evidence)]
        ):
            logger.info("%s", notice)
        print_json(evidence, out)
    else:
        print_result(evidence)
    logger.info("\nSaved in %s. Open %s to see more.", out, out / REPORT)
