import collections

import numpy as np
import pytest
import tifffile

from cellcue.compute.jit import kernel
from tests.pipeline import fuzzing
from tests.scenes import play
from tests.support import unavailable


@kernel
def _element(values, index):
    return values[index]


def test_kernels_check_their_bounds_here():
    from numba import config

    if not config.BOUNDSCHECK:
        unavailable("needs NUMBA_BOUNDSCHECK=1, as make test sets it")
    with pytest.raises(IndexError):
        _element(np.zeros(3), 3)


def test_tiny_odd_empty_and_crowded_movies():
    tally = sum(map(fuzzing.play, range(120)), collections.Counter())
    assert tally["cells"] > 1000
    assert tally["flawed"] > 20
    assert tally["onset"] > 0


def test_a_crop_in_which_every_nucleus_breaks_up(data):
    clip = tifffile.imread(data / "movies/clips/N_160930_PC3_0Gy_p1_322_333.tif")
    for planes in (clip, clip[::-1]):
        assert all(len(result.cells) for result in play(planes, 900, diameter=None))
