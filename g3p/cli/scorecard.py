"""`g3p scorecard`: learn a short list of rules worth whole points."""

from typing import Any

import click

from g3p.cli.run_options import RunOptions, run_options


@click.command("scorecard")
@click.option("--max-rules", type=int, metavar="N", default=60, help="The most rules on the card.")
@click.option("--grammar", metavar="G", default="rich", help="A .lark file, or mi, conjunctive, dnf or rich.")
@run_options
def command(options: RunOptions, **parameters: Any) -> None:
    """Learn a list of rules worth whole points from DATA.

    Without DATA, this runs on the bundled Musk1. Ctrl-C keeps the best so far.
    """
    from g3p.cli.run import learn
    from g3p.learners.scorecard import ScorecardClassifier

    learn(ScorecardClassifier(**parameters, **options.parameters), options, "Rounds")
