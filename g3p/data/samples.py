"""The data that ships with g3p. `bundled/README.md` gives its credit."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from g3p.data.bags import Bags
from g3p.data.reading import read

MUSK1 = Path(__file__).with_name("bundled") / "musk1.csv.gz"


def musk1() -> tuple[Bags, NDArray[Any]]:
    """92 molecules, each a bag of its conformations with 166 shape features, labelled musk or non-musk."""
    return read(MUSK1)
