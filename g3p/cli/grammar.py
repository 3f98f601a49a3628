"""`g3p grammar`: check a grammar and show what it makes."""

import click

from g3p.cli.options import Reading, data_options


@click.command("grammar")
@click.argument("grammar", metavar="G")
@click.argument("data", required=False)
@click.option("--samples", type=click.IntRange(0, 10_000), default=10, help="How many rules to print.")
@click.option("--seed", type=click.IntRange(0), default=0, help="The seed of the samples.")
@data_options
def command(grammar: str, data: str | None, samples: int, seed: int, reading: Reading) -> None:
    """Check the grammar G, a path or a shipped name, and print sample rules.

    With DATA the grammar is checked against its columns too. Without, the samples speak of synthetic ones.
    """
    from g3p.grammar.productions import load_grammar
    from g3p.learners.samples import sample_rules

    loaded = load_grammar(grammar)
    dataset = None if data is None else reading.training(data)
    rules = sample_rules(loaded, None if dataset is None else (dataset.bags, dataset.y), samples, seed)
    where = "synthetic columns" if dataset is None else dataset.name
    click.echo(f"{grammar} is a valid grammar. Random rules on {where}:", err=True)
    for rule in rules:
        click.echo(str(rule))
