import gc

import pytest
from numba.core.errors import TypingError

from cellcue.compute.jit import kernel


def test_the_collector_runs_again_after_a_failed_compilation():
    with pytest.raises(TypingError):
        kernel(lambda number: number.missing)(1)
    assert gc.isenabled()
