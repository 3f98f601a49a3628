from contextlib import closing

import pytest

from tests.export.engines import ENGINES


@pytest.fixture(params=ENGINES)
def connection(request):
    with closing(ENGINES[request.param]()) as opened:
        yield opened
