import pytest

from gazerig.implicit.config import Viewing
from gazerig.implicit.library import viewings_of


@pytest.fixture(scope="session")
def generated():
    return viewings_of(Viewing())
