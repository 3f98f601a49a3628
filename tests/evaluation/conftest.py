import pytest

from tests.evaluation.toys import Spy


@pytest.fixture
def fits():
    """The spies fitted in this process during the test."""
    Spy.fits.clear()
    return Spy.fits
