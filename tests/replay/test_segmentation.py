import cv2
import numpy as np
import pytest
import tifffile

from cellcue.errors import CellcueError
from cellcue.replay import replay
from tests.replay.support import invoke, rows, save_movie
from tests.scenes import BYSTANDERS, draw

MOVIE = np.stack([draw(BYSTANDERS, seed=seq) for seq in range(5)])


def label_stack():
    """Two boxes, of which one grows by a row a frame."""
    labels = np.zeros(MOVIE.shape, np.uint16)
    for seq, image in enumerate(labels):
        image[25 : 45 + seq, 25:45], image[210:230, 85:105] = 300, 9
    return labels


def save_folder(path, labels):
    path.mkdir()
    for seq, image in enumerate(labels):
        cv2.imwrite(str(path / f"t{seq + 8}_cp_masks.png"), image)


SAVERS = {
    "folder": save_folder,
    "plain.tif": tifffile.imwrite,
    "slices.tif": lambda path, labels: tifffile.imwrite(
        path, labels.astype(np.float32), imagej=True, metadata={"axes": "ZYX"}
    ),
}


def run(tmp_path, labels_path):
    movie, out = save_movie(tmp_path / "movie.tif", MOVIE), tmp_path / "out"
    return invoke(movie, "--segmentation", labels_path, "--out", out, "--workers", 1)


@pytest.mark.parametrize("name", SAVERS)
def test_the_cells_are_the_given_labels(tmp_path, name):
    SAVERS[name](tmp_path / name, label_stack())
    run(tmp_path, tmp_path / name)
    cells = rows(tmp_path / "out/cells.csv")
    assert sorted(float(cell["area_px"]) for cell in cells) == [400] * 6 + [420, 440, 460, 480]
    assert len({cell["track"] for cell in cells}) == 2


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (label_stack()[:2], "2 label images for the 5 frames"),
        (label_stack()[:, :100], "256 x 100 px, but frame 0 is 256 x 256"),
        (np.float32(label_stack() / 301), "not whole numbers"),
    ],
)
def test_labels_that_do_not_fit_are_refused(tmp_path, labels, message):
    tifffile.imwrite(tmp_path / "labels.tif", labels)
    with pytest.raises(CellcueError, match=message):
        run(tmp_path, tmp_path / "labels.tif")


def test_a_black_and_white_mask_is_pointed_out(tmp_path):
    tifffile.imwrite(tmp_path / "labels.tif", np.uint8(255 * (MOVIE > 500)))
    assert "one label in 8 pieces" in run(tmp_path, tmp_path / "labels.tif")


def test_from_python():
    results = replay(MOVIE, segmentation=label_stack(), interval_s=60)
    assert [len(result.cells.track) for result in results] == [2] * 5
