import pytest

from tests.replay.support import dividing_movie


@pytest.fixture(scope="session")
def movie():
    return dividing_movie()
