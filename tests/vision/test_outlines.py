import numpy as np

from cellcue.vision.outlines import trace_runs


def test_a_faint_speck_keeps_a_pixel():
    labels, cover = np.zeros((8, 8), np.int32), np.zeros((8, 8), np.uint8)
    labels[3, 4], cover[3, 4] = 1, 128
    runs = trace_runs(labels, cover, 127.5, np.array([[3, 4, 4, 5]]), 2.0, (16, 16))
    assert np.argwhere(runs.paint((16, 16))).tolist() == [[7, 9]]
