import contextlib
import threading

import pytest

from tests.bridge.boards import SimulatedUno, VirtualBoard, build_uno


@pytest.fixture(scope="session")
def uno_build(tmp_path_factory):
    return build_uno(tmp_path_factory.mktemp("uno"))


@pytest.fixture(params=["virtual", "firmware"])
def board(request):
    virtual = request.param == "virtual"
    made = VirtualBoard() if virtual else SimulatedUno(*request.getfixturevalue("uno_build"))
    with contextlib.closing(made):
        yield made


@pytest.fixture(autouse=True)
def no_leaked_threads():
    before = set(threading.enumerate())
    yield
    assert set(threading.enumerate()) <= before
