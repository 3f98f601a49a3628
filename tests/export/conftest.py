import pytest

from tests.export.engines import ENGINES, connected


@pytest.fixture(params=ENGINES)
def every_engine(request):
    return connected(*ENGINES[request.param])


@pytest.fixture(params=[name for name in ENGINES if name != "duckdb"])
def engine(request):
    """DuckDB's own dialect differs from the default only in its functions and times."""
    return connected(*ENGINES[request.param])


@pytest.fixture
def duckdb():
    """For tests of what comes before the dialect."""
    return connected(*ENGINES["duckdb-default"])
