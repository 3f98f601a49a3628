"""What a learner's command does: read, fit, estimate, save and print."""

import logging
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from g3p.cli.data_options import load_for_model, load_training
from g3p.cli.estimate import planned, with_estimate
from g3p.cli.picking_learner import apply_pick
from g3p.cli.progress import progress_bar
from g3p.cli.run_folder import CHECKPOINT, FIGURES, FRONT, MODEL, PARETO, REPORT, RULES, run_folder
from g3p.cli.run_options import RunOptions
from g3p.cli.signals import interruptible
from g3p.cli.terminal import print_json, print_result
from g3p.export.formats import export
from g3p.export.spreadsheet import safe_csv
from g3p.files import write_text
from g3p.models.front_table import front_table
from g3p.models.model import Model
from g3p.models.one_vs_rest import members_of
from g3p.models.picking import parse_pick
from g3p.models.rule import RuleModel
from g3p.models.storage import save_model
from g3p.report.gallery import pareto_figure
from g3p.report.page import page_html
from g3p.report.saving import house_style, save_marked
from g3p.report.scoring import Evidence, gather
from g3p.report.subject import Labelled, columns_shown, labelled
from g3p.rules.printing import visible
from g3p.search.checkpoint import Checkpoint

logger = logging.getLogger(__name__)


def learn(
    estimator: Any,
    options: RunOptions,
    steps: str,
    *,
    pick: str | None = None,
    checkpoint_every: int | None = None,
    resume: bool = False,
) -> None:
    """Run an estimator from the data to the printed result. `steps` names what the progress bar counts."""
    estimator._check_parameters()  # before a long read
    choice = None if pick is None else parse_pick(pick)
    with run_folder(options.out, (FRONT, PARETO) if checkpoint_every else ()) as folder:
        data = load_training(options.data, options.reading, aside=[options.group, options.fold_column])
        plan = planned(data, options)
        saving = {}
        if checkpoint_every:
            own = folder.work / CHECKPOINT
            saving["checkpoint"] = Checkpoint(own, checkpoint_every, resume, folder.checkpoints)
        with interruptible() as interruption:
            with progress_bar(steps, interruption) as progress:
                estimator.fit(data.bags, data.y, data.weights, progress=progress, **saving)
            save_model(estimator.model_, folder.work / MODEL)  # whatever happens next, the fit is kept
            assessed = estimator if choice is None else apply_pick(choice, estimator)
            training = labelled(estimator, data.bags, data.y)
            evidence = gather(estimator.model_, training, _test_data(options, estimator.model_))
            if plan and assessed is not None and not interruption:
                evidence = with_estimate(evidence, assessed, plan, training.actual, interruption)
            _write(evidence, folder.work, options)
            out = folder.publish_partial(resumed=resume) if interruption else folder.publish()
            _print(evidence, out, options)
    interruption.exit_if_signalled()


def _test_data(options: RunOptions, model: Model) -> Labelled | None:
    if options.test is None:
        return None
    needed, reading = columns_shown(model), replace(options.reading, weights=False)  # figures count bags
    test = load_for_model(options.test, model, reading, need_labels=True, needed=needed)
    return labelled(model, test.bags, test.y, needed)


def _write(evidence: Evidence, folder: Path, options: RunOptions) -> None:
    model = evidence.model
    save_model(model, folder / MODEL)
    write_text(folder / RULES, export(model, "text"))
    if all(isinstance(member, RuleModel) and member.front for member in members_of(model)):
        write_text(folder / FRONT, safe_csv(front_table(model, padded=True)))
        with house_style():
            save_marked(pareto_figure(model), folder / PARETO)
    facts = {
        "Data": visible(options.data or "the bundled Musk1"),
        "Command": visible(shlex.join(["g3p", *sys.argv[1:]])),
    }

    def keep(name: str, figure: Any) -> None:
        save_marked(figure, folder / FIGURES / f"{name}.{options.figures}")

    write_text(folder / REPORT, page_html(evidence, facts, keep if options.figures else None))


def _print(evidence: Evidence, out: Path, options: RunOptions) -> None:
    if options.as_json:
        print_json(evidence, out)
    else:
        print_result(evidence)
    logger.info("\nSaved in %s. Open %s to see more.", out, out / REPORT)
