"""Minima, maxima and ranks for kernels, in forms that vectorise and compile quickly."""

import numpy as np

from cellcue.compute.jit import kernel, kernel_with


@kernel_with(inline="always")
def larger(a: float, b: float) -> float:
    """`max` without its care for NaN, which keeps a loop from vectorising."""
    return a if a > b else b


@kernel_with(inline="always")
def smaller(a: float, b: float) -> float:
    return a if a < b else b


@kernel
def within(value: float, least: float, most: float) -> float:
    """A NaN becomes `least`, so that no graph can lead to an index out of bounds."""
    return smaller(larger(value, least), most)


@kernel
def ranked(values: np.ndarray, rank: int) -> float:
    """The value of this rank from 0, by Hoare's selection, which reorders `values`."""
    low, high = 0, len(values) - 1
    while low < high:
        pivot, up, down = values[rank], low, high
        while up <= down:
            while values[up] < pivot:
                up += 1
            while pivot < values[down]:
                down -= 1
            if up <= down:
                values[up], values[down] = values[down], values[up]
                up, down = up + 1, down - 1
        low, high = (up if down < rank else low), (down if rank < up else high)
    return np.float64(values[rank])
