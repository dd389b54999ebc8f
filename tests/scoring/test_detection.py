import numpy as np
import pytest

from cellcue.scoring.counts import Counts
from cellcue.scoring.detection import match_markers, match_masks


def bars(*spans):
    """A label image with one bar over each span of columns."""
    labels = np.zeros((100, 200), np.uint16)
    for label, (left, right) in enumerate(spans, 1):
        labels[45:55, left:right] = 3 * label
    return labels


@pytest.mark.parametrize(
    ("markers", "objects", "counts"),
    [
        pytest.param([(50, 54)], [(40, 53)], Counts(1, 0, 0), id="mostly_covered"),
        pytest.param([(50, 54)], [(40, 52)], Counts(0, 1, 1), id="half_covered"),
        pytest.param([(50, 54), (60, 64)], [(40, 70)], Counts(1, 1, 0), id="merged"),
        pytest.param([(50, 54)], [(40, 53), (53, 70)], Counts(1, 0, 1), id="split"),
        pytest.param([(10, 14)], [(180, 195)], Counts(0, 0, 0), id="edge_strip"),
        pytest.param([], [], Counts(0, 0, 0), id="empty"),
    ],
)
def test_markers(markers, objects, counts):
    assert match_markers(bars(*markers), bars(*objects)) == counts


def test_masks_need_more_than_half_of_their_union():
    true = bars((0, 20), (50, 70), (100, 120))
    assert match_masks(true, bars((0, 11), (50, 60))) == Counts(1, 2, 1)
