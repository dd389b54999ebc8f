import msgpack
import numpy as np
import pytest

from cellcue.core.packing import pack_result
from cellcue.core.results import Cells, FrameResult


@pytest.mark.parametrize("count", [None, 0, 1, 16, 70_000])
def test_packed_cells_are_the_columns_with_their_types(count):
    cells, random = None, np.random.default_rng(0)
    if count is not None:
        values, tracks = random.normal(0, 900, (6, count)), np.arange(count)
        values[4:, ::3] = np.nan
        chances = random.random((count, 2), np.float32)
        measured = {"mean_µ": values[4], "ratio_µ": values[5]}
        cells = Cells(
            ("a", "é" * 40), tracks + 1, tracks, *values[:4], chances, tracks < 0, measured
        )
    result = FrameResult("Zelle µ", 2**40, 1.5, cells=cells)
    unpacked = msgpack.unpackb(pack_result({"v": 1, "triggers": [{"id": 3}]}, result))
    expected = {"v": 1, "triggers": [{"id": 3}], "cells": result.cell_columns()}
    assert unpacked == expected
    assert [repr(column[:2]) for column in unpacked["cells"].values()] == [
        repr(column[:2]) for column in expected["cells"].values()
    ]
    assert not count or unpacked["cells"]["mean_µ"][0] is None
