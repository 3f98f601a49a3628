"""`g3p refit`: new points and probabilities for a card's lines."""

import logging
import warnings
from typing import Any

import click

from g3p.cli.data_options import load_for_model
from g3p.cli.evolve import trend_options
from g3p.cli.model_options import open_model, pick_option
from g3p.cli.run_options import RunOptions, run_options
from g3p.cli.scorecard import regressor
from g3p.errors import ModelError
from g3p.records import replace


@click.command("refit", short_help="Fit new points and probabilities to the lines of a card.")
@click.argument("card")
@trend_options
@pick_option
@run_options
def command(options: RunOptions, card: str, pick: str | None, **trends: Any) -> None:
    """Keep the lines of CARD as they are written, and fit their points and the probabilities to DATA.

    CARD is a card's text, which may have been edited, or a scorecard's run. DATA is read as the card's own
    data was. There is a held-out estimate only if --cv is given, since DATA may have chosen the lines.
    """
    from g3p.cli.run import learn
    from g3p.learners.scorecard import ScorecardClassifier
    from g3p.models.card_model import CardModel
    from g3p.models.model import members_of

    if (data := options.data) is None:
        raise click.UsageError("Missing argument 'DATA'.")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This card has been edited")
        model = open_model(card, None)
    cards = members_of(model)
    if not isinstance(cards[0], CardModel):
        raise ModelError(f"{card} is no scorecard, so it has no points to fit.")
    named = len(cards) > 1  # each line is then for one class's card
    lines = [replace(r, then=c.classes[1] if named else None, otherwise=None) for c in cards for r in c.rules]
    settings = {"keep": lines, "only_keep": True, **trends}
    positive = model.classes[1] if len(model.classes) == 2 else None
    learn(
        ScorecardClassifier(positive=positive, **settings, **options.parameters),
        _with_honest_estimate(options),
        "Points",
        pick=pick,
        for_numbers=lambda: regressor(options, **settings),
        load=lambda: load_for_model(data, model, options.reading, need_labels=True),
    )


def _with_honest_estimate(options: RunOptions) -> RunOptions:
    if options.cv is None:
        return replace(options, cv=0)
    if options.cv:
        message = "The folds refit only the points. If this data chose the lines, the estimate is too high."
        logging.getLogger(__name__).info(message)
    return options
