import numpy as np

from cellcue.tracking.lineage import record_division
from cellcue.tracking.records import TRACK


def amended(before_ids, sources, mother_id, daughters):
    """(id, parent) of each row, and the ids that wait, after a division among old tracks."""
    before = np.zeros(len(before_ids), TRACK)
    before["id"], before["divided_s"], before["age_frames"] = before_ids, np.nan, 9
    before["seen_s"] = 9000
    sources = np.array(sources)
    rows = before[sources]
    rows["id"][sources < 0] = rows["age_frames"][sources < 0] = 0
    used = np.isin(np.arange(len(before)), sources)
    record_division(before, rows, sources, used, mother_id, daughters)
    return rows[["id", "parent"]].tolist(), before["id"][~used].tolist()


def test_mother_taken_for_one_daughter():
    assert amended([1, 2], [0, -1, 1], 1, (0, 1)) == ([(0, 1), (0, 1), (2, 0)], [])


def test_mother_lost():
    assert amended([1], [-1, -1], 1, (0, 1)) == ([(0, 1), (0, 1)], [])


def test_neighbour_taken_for_a_daughter_waits():
    assert amended([1, 2], [0, 1], 1, (0, 1)) == ([(0, 1), (0, 1)], [2])


def test_mother_and_neighbour_swapped():
    assert amended([1, 2], [-1, 1, 0], 1, (0, 1)) == ([(0, 1), (0, 1), (2, 0)], [])
