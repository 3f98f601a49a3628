"""How much input is too much. Past these limits comes a refusal, before memory or disk runs out."""

from g3p.errors import DataError

MAX_CELLS = 2_000_000_000
MAX_COLUMNS = 100_000
MAX_LINE = 2**27  # characters; a relational ARFF file keeps a whole bag on one line
MAX_UNPACKED = 32 * 2**30
ALWAYS_UNPACKED = 256 * 2**20  # mostly-zero tables pack far better than MAX_EXPANSION
MAX_EXPANSION = 100


def check_shape(source: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise DataError(f"{source} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}.")
    if rows * columns > MAX_CELLS:
        raise DataError(f"{source} has {rows:,} × {columns:,} cells, and the limit is {MAX_CELLS:,}.")


def check_unpacked(source: str, packed: int, unpacked: int) -> None:
    """Refuse compressed input that grows out of all proportion. Sizes are in bytes."""
    limit = min(max(ALWAYS_UNPACKED, MAX_EXPANSION * packed), MAX_UNPACKED)
    if unpacked > limit:
        raise DataError(
            f"{source} unpacks to more than {limit // 2**20:,} MB, the limit for a file of its size. "
            "If that is expected, unpack it first."
        )
