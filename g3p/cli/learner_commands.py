"""The commands that fit a model: `evolve`, `dd`, `scorecard` and `refit`. `grammar` tries out a grammar."""

import functools
import gc
from contextlib import ExitStack
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import click

from g3p.cli import options as shared
from g3p.cli.options import Command, open_model, option, stacked
from g3p.errors import DataError, ModelError, holding, notice
from g3p.records import replace

if TYPE_CHECKING:
    from g3p.cli.run import Run
    from g3p.data.bags import Examples


def _running(command: Command) -> Command:
    """Add the shared options, and give the command a `Run` of them."""

    @functools.wraps(command)
    def started(**given: Any) -> None:
        gc.disable()  # the libraries make many objects and no garbage
        from g3p.cli.run import Run

        gc.freeze()
        gc.enable()
        with ExitStack() as stack:
            given |= {"command": command.__name__, "stack": stack}
            command(Run(**{each.name: given.pop(each.name, None) for each in fields(Run)}), **given)

    return shared.run_options(started)


def _repeatable(spelling: str, text: str) -> Any:
    """An option whose values arrive as a list, or as None."""
    return option(spelling, text, multiple=True, callback=lambda _, __, given: list(given) or None)


def _by_name(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> Any:
    """Texts such as `age: 40, 60`, as lists by name. Where an option allows it, a bare list stays one."""
    parts = (each.rpartition(":") for each in given)
    found = {name.strip(): numbers.replace(",", " ").split() for name, _, numbers in parts}
    if "" in found and (parameter.name == "edges" or len(given) > 1):
        raise click.BadParameter("Put a name before the numbers, as in 'age: 40, 60'.")
    return found.get("", found or None)


monotonic_options = stacked(
    _repeatable("--increasing COLUMNS", "Monotonic: higher values of these make positive more likely."),
    _repeatable("--decreasing COLUMNS", "Monotonic: higher values of these make positive less likely."),
)
_special_option = option(
    "--special '[COLUMN:] A, B'",
    "Codes that are not quantities, in one column or in all. By default they are recognised.",
    multiple=True,
    callback=_by_name,
)


@click.command("evolve")
@option("--grammar G", "A .lark file, or mi, conjunctive, dnf, rich or alert.", "mi")
@option("--population N", "Rules bred in each generation.", 1000)
@option("--archive N", "Best rules kept to breed from.", 50)
@option("--generations N", "Generations to run.", 100)
@option("--crossover X", "The probability of crossover.", 0.95)
@option("--mutation X", "The probability of mutation.", 0.15)
@option("--max-depth N", "The deepest derivation from the grammar.", 15)
@option("--max-size N", "The most comparisons in a rule. The grammar sets this default and the next two.")
@click.option("--size-objective/--no-size-objective", default=None, help="Make size a third objective.")
@click.option("--prune/--no-prune", default=None, help="Make each condition pay for its complexity.")
@option("--patience N", "Stop when the hypervolume has stalled for N generations.")
@option("--time-budget SECONDS", "Stop each search after this long.")
@_repeatable("--seed-rule RULE", "Start from this rule too. Repeatable.")
@option("--min-sensitivity X", "Search for rules at least this sensitive, from 0 to 1.")
@option("--min-specificity X", "Search for rules at least this specific, from 0 to 1.")
@monotonic_options
@_special_option
@option("--restarts N", "Independent searches, whose fronts are merged.", 1)
@shared.pick_option
@option("--checkpoint-every N", "Save the search every N generations.", 10, type=click.IntRange(min=1))
@option("--resume", "Continue the run in --out. More --generations extend a finished one.")
@_running
def evolve(run: "Run", seed_rule: Any, checkpoint_every: int, resume: bool, **parameters: Any) -> None:
    """Mine a Pareto front of rules from DATA, and choose one.

    Without DATA, this runs on the bundled Musk1. Ctrl-C keeps the best so far.
    """
    from g3p.learners.rule import RuleSearch
    from g3p.search.checkpoint import Checkpoint, data_searched

    own, earlier = run.folder.checkpoints(resume=resume)
    scheduler = run.budget.scheduler if parameters["restarts"] > 1 else None  # one search gains nothing
    search = RuleSearch(seed_rules=seed_rule, scheduler=scheduler, **parameters, **run.parameters)
    data = run.read(search, data_searched(earlier))
    run.learn(search, data, "Generations", checkpoint=Checkpoint(own, checkpoint_every, resume, earlier))


@click.command("dd")
@option("--method", "The algorithm.", "quickdd", type=click.Choice(["quickdd", "maxdd", "emdd", "pwdd"]))
@option(
    "--scaling S",
    "How the scales are fitted; the first is the default. quickdd: once, none, iterative, only. "
    "pwdd: last, none, iterative, first. emdd: joint, only.",
)
@option("--rounds N", "Boost QuickDD for N rounds, instead of fitting one concept.")
@option("--shrinkage X", "The weight of each boosting round.", show_default="0.5")
@option("--initial-scale X|auto", "The scale that the optimiser starts from. By default, the data decides.")
@option("--min-max", "Scale each column by its whole range, outliers too, as the papers do.")
@option("--max-terms N", "The most terms in a concept's short rule.", 16)
@option("--as-rule", "Save and assess the short NEAR rule instead of the full concept.")
@option("--concept-table NAME", "With --schema, the one table to learn from.")
@_special_option
@_running
def dd(run: "Run", concept_table: str | None, **parameters: Any) -> None:
    """Learn a Diverse Density concept from DATA, or boost many.

    Without DATA, this runs on the bundled Musk1. Ctrl-C keeps the best so far.
    """
    from g3p.learners.estimators import concept_learner

    learner = concept_learner(table=concept_table, **parameters, **run.parameters)
    run.learn(learner, run.read(learner), "Concept" if parameters["rounds"] is None else "Rounds")


@click.command("scorecard")
@option("--max-variables N", "The most variables on the card.")
@option("--max-size N", "The most comparisons on each class's card: 32, unless another limit is given.")
@option("--max-rules N", "The most rules: each true-or-false variable, and each cut.")
@option("--grammar G", "A .lark file, or the name of a shipped one.", "rich")
@monotonic_options
@_repeatable("--keep RULE", "A rule or a value that the card must have. Repeatable.")
@option("--edges 'VALUE: A, B'", "A value to keep, with its bands' edges.", multiple=True, callback=_by_name)
@_special_option
@shared.pick_option
@shared.scale_option
@_running
def scorecard(run: "Run", scale: tuple[float, ...] | None, **parameters: Any) -> None:
    """Learn a scorecard of a few variables in bands from DATA, for classes or for a number.

    Without DATA, this runs on the bundled Musk1. Ctrl-C keeps the best so far.
    """
    from g3p.learners.scorecard import ClassCardSearch
    from g3p.models.front import scaled

    settings = parameters | run.parameters
    data = run.read(ClassCardSearch(**settings))
    adjust = (lambda card: scaled(card, *scale)) if scale else None
    run.learn(_card_learner(data, **settings), data, "Cards", adjust)


def _card_learner(data: "Examples", class_weight: Any = None, positive: Any = None, **settings: Any) -> Any:
    from g3p.learners.scorecard import ClassCardSearch, NumberCardSearch

    if not data.bags.numeric_label:
        return ClassCardSearch(class_weight=class_weight, positive=positive, **settings)
    if class_weight is not None:
        raise click.UsageError("--class-weight needs classes, and the label is a number. See --positive.")
    return NumberCardSearch(**settings)


@click.command("refit", short_help="Fit new points and probabilities to the bands of a card.")
@click.argument("card")
@monotonic_options
@shared.pick_option
@_running
def refit(run: "Run", card: str, **monotonic: Any) -> None:
    """Keep the bands of CARD as they are written, and fit their points and the probabilities to DATA.

    CARD is a card's text, which may have been edited, or a scorecard's run. DATA is read as the card's own
    data was, and its monotonic constraints, class weights and cut-off are kept. There is a
    held-out estimate only if --cv is given, since DATA may have chosen the bands.
    """
    from g3p.models.card_model import CardModel
    from g3p.models.front import deciding_like
    from g3p.models.model import members_of

    if run.data is None:
        raise click.UsageError("Missing argument 'DATA'.")
    with holding():  # stale figures, and points that break a constraint, are about to be replaced
        cards = members_of(model := open_model(card, None))
    if not isinstance(cards[0], CardModel):
        raise ModelError(f"{card} is not a scorecard, so it has no points to fit.")
    if run.cv:
        notice("The folds refit only the points. If this data chose the bands, they are optimistic.")
        if not (run.splitting.group or run.splitting.fold_column or run.splitting.split_by_time):
            run.splitting = replace(run.splitting, group=model.origin.reading.get("group"))
    run.cv, run.question = run.cv or 0, run.question or model.origin.question
    keep = [(own.classes[1] if len(cards) > 1 else None, each) for own in cards for each in own.variables]
    data = run.reading.for_model(run.data, model, need_labels=True, whole=True)
    learner = _card_learner(data, keep=keep, only_keep=True, **_respected(model, data, run, monotonic))
    run.learn(learner, data, "Points", functools.partial(deciding_like, model, data.bags))


def _respected(model: Any, data: "Examples", run: "Run", monotonic: dict[str, Any]) -> dict[str, Any]:
    """What the card's fit was asked to respect, and then what is asked now."""
    from g3p.rules.monotonic import constraints_of

    settings = model.origin.respected | {name: x for name, x in run.parameters.items() if x is not None}
    weights = model.origin.reading.get("weight_column")
    if weights and data.weights is None and run.reading.options.weight_column is None:
        raise DataError(f"The card was weighted by {weights!r}. Add that column, or --weight-column none.")
    if getattr(model, "weighted", False) and "class_weight" not in settings:
        notice("The card does not record its class weights, so they are 'balanced'.")
        settings["class_weight"] = "balanced"
    before = constraints_of(settings.get("increasing"), settings.get("decreasing"), model.schema)
    now = constraints_of(monotonic["increasing"], monotonic["decreasing"], data.bags.columns)
    for setting, way in ("increasing", "up"), ("decreasing", "down"):
        names = [each.name for each in data.bags.columns if (before | now).get(each.name) == way]
        if kept := [name for name in names if name not in now]:
            notice(f"The card keeps its constraint {setting}={kept}.")
        settings[setting] = names or None
    return settings | {"positive": model.classes[1] if len(model.classes) == 2 else None}


@click.command("grammar")
@click.argument("grammar", metavar="G")
@click.argument("data", required=False)
@click.option("--samples", type=click.IntRange(0, 10_000), default=10, help="How many rules to print.")
@click.option("--seed", type=click.IntRange(0), default=0, help="The seed of the samples.")
@shared.data_options
def grammar(grammar: str, data: str | None, samples: int, seed: int, reading: shared.Reading) -> None:
    """Check the grammar G, a path or a shipped name, and print sample rules.

    With DATA the grammar is checked against its columns too. Without, the samples speak of synthetic ones.
    """
    from g3p.grammar.productions import load_grammar
    from g3p.learners.samples import sample_rules

    loaded = load_grammar(grammar)
    rules = sample_rules(loaded, None if data is None else reading.training(data)[:2], samples, seed)
    click.echo(f"{grammar} is a valid grammar. Random rules on {data or 'synthetic columns'}:", err=True)
    for rule in rules:
        click.echo(str(rule))
