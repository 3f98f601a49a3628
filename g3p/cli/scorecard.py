"""`g3p scorecard`: learn a short list of rules worth points."""

from typing import Any

import click

from g3p.cli.evolve import trend_options
from g3p.cli.model_options import pick_option
from g3p.cli.run_options import RunOptions, run_options


@click.command("scorecard")
@click.option(
    "--max-size",
    type=int,
    metavar="N",
    help="The most comparisons on the card, for each class: 32, unless --max-rules alone is given.",
)
@click.option("--max-rules", type=int, metavar="N", help="The most rules on the card.")
@click.option("--grammar", metavar="G", default="rich", help="A .lark file, or the name of a shipped one.")
@trend_options
@click.option(
    "--keep", metavar="RULE", multiple=True, help="A line that the card must have. May be repeated."
)
@pick_option
@run_options
def command(options: RunOptions, pick: str | None, keep: tuple[str, ...], **parameters: Any) -> None:
    """Learn a short list of rules worth points from DATA, for classes or for a number.

    Without DATA, this runs on the bundled Musk1. Ctrl-C keeps the best so far.
    """
    from g3p.cli.run import learn
    from g3p.learners.scorecard import ScorecardClassifier

    parameters["keep"] = list(keep) or None
    classifier = ScorecardClassifier(**parameters, **options.parameters)
    learn(classifier, options, "Cards", pick=pick, for_numbers=lambda: regressor(options, **parameters))


def regressor(options: RunOptions, **parameters: Any) -> Any:
    from g3p.learners.scorecard import ScorecardRegressor

    shared = options.parameters
    if shared.pop("class_weight") is not None:
        raise click.UsageError("--class-weight needs classes, and the label is a number. See --positive.")
    return ScorecardRegressor(**parameters, **shared)
