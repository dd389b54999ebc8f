import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cellcue.core.frame import Frame
from cellcue.core.wire import BadMessage, decode_frame, encode_frame
from cellcue.errors import CellcueError
from cellcue.vision.given import nuclei_from_labels
from tests.scenes import BYSTANDERS, DIAMETER_PX, Blob, draw, new_pipeline


def own_labels(dtype=np.uint32):
    """Half of a nucleus, one pixel of background, and one label in two pieces."""
    labels = np.zeros((256, 256), dtype)
    labels[90:111, 90:100], labels[30, 40] = 7, 100
    labels[200:210, :10] = labels[200:210, 30:40] = 101
    return labels


def test_each_label_is_one_cell_as_given():
    labels = own_labels()
    labels[labels == 101] = 4_000_000_000
    frame = Frame("A1", 0, 0.0, draw([Blob(100, 100), Blob(180, 60)]), labels=labels)
    result = new_pipeline(diameter=None).process(frame, masks=True)
    assert result.cells.area_px.tolist() == [210, 1, 200]
    assert np.array_equal(result.masks, np.unique(labels, return_inverse=True)[1])
    assert (result.cells.x_px[1], result.cells.y_px[1]) == (40, 30)


def test_markers_leave_the_diameter_that_of_the_nuclei():
    labels, pipeline = np.zeros((256, 256), np.uint8), new_pipeline(diameter=None)
    for label, blob in enumerate(BYSTANDERS, 1):
        labels[blob.y - 3 : blob.y + 4, blob.x - 3 : blob.x + 4] = label
    for seq in range(5):
        result = pipeline.process(Frame("A1", seq, seq, draw(BYSTANDERS, seed=seq), labels=labels))
        assert result.diameter_px == pytest.approx(DIAMETER_PX, rel=0.15)


def test_labels_of_another_shape_are_rejected():
    frame = Frame("A1", 0, 0.0, draw([]), labels=own_labels()[:100])
    result = new_pipeline().process(frame)
    assert result.status == "rejected" and "labels" in result.reason
    with pytest.raises(CellcueError, match="labels must be"):
        encode_frame(frame)


@pytest.mark.parametrize("dtype", ["uint8", ">u2", "int16", "uint32", "int64"])
def test_labels_cross_the_wire(dtype):
    parts = [
        bytes(part)
        for part in encode_frame(Frame("A1", 0, 0.0, draw([]), labels=own_labels(dtype)))
    ]
    assert np.array_equal(decode_frame(parts).labels, own_labels())
    for faulty in (parts[:2], [*parts[:2], parts[2][:-8]]):
        with pytest.raises(BadMessage, match="labels"):
            decode_frame(faulty)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 70), st.integers(1, 70), st.floats(6, 200), st.integers(0, 99))
def test_any_label_image_is_measured_exactly(height, width, diameter_px, seed):
    random = np.random.default_rng(seed)
    labels = random.integers(-2, 1 + seed**2, (height, width))
    nuclei = nuclei_from_labels(random.integers(0, 1 + seed, labels.shape), labels, diameter_px)
    assert nuclei.area_px.tolist() == np.unique(labels[labels > 0], return_counts=True)[1].tolist()
    assert np.isfinite(nuclei.spread_px2).all() and (nuclei.intensity > 0).all()
    assert nuclei.labels.shape == nuclei.image.pixels.shape
