"""The bags that a learner's command searches: all of DATA, or a sample of it."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from g3p.cli.budget_options import in_parts, is_large
from g3p.cli.data_options import Dataset, for_training, load_training
from g3p.cli.run_options import RunOptions
from g3p.records import replace

if TYPE_CHECKING:
    from g3p.large.learning import Sample


@contextmanager
def training_data(
    options: RunOptions, begun: Collection[str] = ()
) -> Iterator[tuple[Dataset, "Sample | None"]]:
    """A search that was `begun` goes on with the bags that it had, which are known by their fingerprint."""
    from g3p.large.learning import announce, sample_in_memory, sample_of_parts

    data, reading, aside = options.data, options.reading, options.splitting.aside
    if data is not None and is_large(data, reading, options.budget):
        with in_parts(data, reading, options.budget, ignore=reading.ignoring(aside)) as (parts, workers):
            with reading.watching():
                understood, sample = sample_of_parts(parts, workers, options.budget, options.seed)
            yield _weighed(for_training(data, understood, reading), sample), sample
        return
    every = load_training(data, reading, aside=aside)
    wanted = options.leaves_the_estimate_open
    drawn = sample_in_memory(every.bags, every.y, options.seed) if wanted or begun else None
    if drawn is None or (begun and every.bags[drawn[0]].fingerprint() not in begun):
        yield every, None
        return
    places, sample = drawn
    announce(len(places), len(every.bags), sample.counts, "The data is plentiful")
    weights = None if every.weights is None else every.weights[places]
    yield (
        _weighed(replace(every, bags=every.bags[places], y=every.y[places], weights=weights), sample),
        sample,
    )


def _weighed(data: Dataset, sample: "Sample") -> Dataset:
    if sample.counts is None:
        return data
    return replace(data, weights=sample.counts * (1.0 if data.weights is None else data.weights))
