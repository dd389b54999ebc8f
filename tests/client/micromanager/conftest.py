import threading

import pytest

from cellcue.client import Client
from cellcue.client.micromanager import Experiment
from tests.client.micromanager.support import STACK, SURVEY, ScriptedDaemon, new_microscope


@pytest.fixture
def daemon():
    before = set(threading.enumerate())
    scripted = ScriptedDaemon()
    scripted.start()
    yield scripted
    scripted.stopping.set()
    scripted.join()
    assert not [t for t in set(threading.enumerate()) - before if t.name.startswith("cellcue")]


@pytest.fixture
def microscope():
    return new_microscope()


@pytest.fixture
def prepare(microscope, daemon):
    with Client(*daemon.addresses) as client:
        client.wait_until_ready(60)
        yield lambda survey=SURVEY, follow_up=STACK, folder=None, **options: Experiment(
            microscope.core, client, survey, follow_up, folder, clock=microscope.clock, **options
        )
