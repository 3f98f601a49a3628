import pytest

from tests.export.engines import ENGINES, connected


@pytest.fixture(params=ENGINES)
def engine(request):
    return connected(*ENGINES[request.param])
