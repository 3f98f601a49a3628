"""`g3p dd`: learn Diverse Density concepts, and show them as rules."""

from typing import Any

import click

from g3p.cli.run_options import RunOptions, run_options


@click.command("dd")
@click.option(
    "--method",
    type=click.Choice(["quickdd", "maxdd", "emdd", "pwdd"]),
    default="quickdd",
    help="The algorithm.",
)
@click.option(
    "--scaling",
    metavar="S",
    help="How the scales are fitted; the first is the default. quickdd: once, none, iterative, only. "
    "pwdd: last, none, iterative, first. emdd: joint, only.",
)
@click.option(
    "--rounds", type=int, metavar="N", help="Boost QuickDD for N rounds, instead of fitting one concept."
)
@click.option(
    "--shrinkage", type=float, metavar="X", show_default="0.5", help="The weight of each boosting round."
)
@click.option(
    "--initial-scale",
    metavar="X|auto",
    show_default="auto",
    help="The scale that the optimiser starts from; auto chooses it from the training data.",
)
@click.option(
    "--min-max", is_flag=True, help="Scale each column by its whole range, outliers too, as the papers do."
)
@click.option(
    "--max-terms", type=int, metavar="N", default=16, help="The most terms in a concept's short rule."
)
@click.option(
    "--as-rule", is_flag=True, help="Save and assess the short NEAR rule instead of the full concept."
)
@run_options
def command(options: RunOptions, **parameters: Any) -> None:
    """Learn a Diverse Density concept from DATA, or boost many.

    Without DATA, this runs on the bundled Musk1. Ctrl-C keeps the best so far.
    """
    from g3p.cli.run import learn
    from g3p.learners.concept import concept_learner

    steps = "Concept" if parameters["rounds"] is None else "Rounds"
    learn(concept_learner(**parameters, **options.parameters), options, steps)
