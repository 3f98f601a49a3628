"""The memory and the cores that a command may use, and whether some data fits."""

import importlib.util
import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dd import memory_limit
from g3p.errors import G3PError, G3PWarning

_UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}
_LEAST = 10_000
_WORKING_ROOM = 2  # reading and fitting take this many times the data's own size, or more
_UNPACKED = 5  # times the size of a packed text file
_PACKED = (".gz", ".bz2", ".xz", ".zip")
_PARTS_IN_MEMORY, _LARGEST_PART = 20, 2**28
_SAMPLES_IN_MEMORY = 10
_WORKER_BYTES, _PARTS_IN_HAND = 250_000_000, 5  # what a worker takes when idle, and then at work


def parse_size(text: str) -> int:
    """Bytes, from the likes of `2GB` and `500 MiB`."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?b?", text.strip().lower())
    size = found and float(found[1]) * (1024 if found[3] else 1000) ** _UNITS[found[2] or ""]
    if not size or size < _LEAST:
        raise G3PError(f"--memory takes a size such as 2GB or 500MB, not {text!r}.")
    return int(size)


@dataclass(frozen=True)
class Budget:
    given: int | None = None  # bytes
    jobs: int = -1
    scheduler: str | None = None

    @property
    def memory(self) -> int:
        return self.given or memory_limit() // 2

    @property
    def part(self) -> int:
        """The bytes that a worker takes on at a time."""
        return min(self.memory // _PARTS_IN_MEMORY, _LARGEST_PART)

    @property
    def sample(self) -> int:
        """The bytes that a search is given."""
        return self.memory // _SAMPLES_IN_MEMORY

    @property
    def workers(self) -> int:
        """As many as there are cores and memory for."""
        from joblib import effective_n_jobs

        room = self.memory // (_WORKER_BYTES + _PARTS_IN_HAND * self.part)
        return max(min(effective_n_jobs(self.jobs), room), 1)

    def is_exceeded_by(self, *sources: Any) -> bool:
        """Whether these sources, of which any may be None, must be read part by part."""
        from g3p.data.formats.folders import tables_of

        tables = [tables_of(source) for source in sources if source is not None]
        size = sum(size_of(file.path) for files in tables for file in files)
        if not all(tables) or size * _WORKING_ROOM <= self.memory:
            return False
        if importlib.util.find_spec("distributed"):
            return True
        problem = (
            f"The data takes about {size / 1e9:.2g} GB, too much to work on in {self.memory / 1e9:.2g} GB. "
            'Reading it part by part needs Dask, which is an extra: pip install "g3p[dask]"'
        )
        if self.given or size > memory_limit():
            raise G3PError(problem)
        warnings.warn(f"{problem}. Meanwhile it is read whole.", G3PWarning, stacklevel=2)
        return False


def size_of(path: Path) -> int:
    """About the bytes that a file's table takes in memory."""
    from g3p.data.formats.parquet import is_parquet, parquet_sizes
    from g3p.data.formats.source import Source

    if is_parquet(source := Source(str(path), path)):
        return sum(size for _, size in parquet_sizes(source))
    return path.stat().st_size * (_UNPACKED if path.suffix.lower() in _PACKED else 1)
