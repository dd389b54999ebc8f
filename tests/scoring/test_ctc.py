import numpy as np
import pytest
import tifffile

from cellcue.errors import CellcueError
from cellcue.scoring.ctc import ChallengeTruth
from cellcue.scoring.events import Event


@pytest.fixture
def folder(tmp_path):
    """Track 1 divides, and one child shows a frame late. Track 4 only has a gap."""
    tra = tmp_path / "01_GT" / "TRA"
    tra.mkdir(parents=True)
    (tra / "man_track.txt").write_text(
        "1 0 0 0\r\n2 1 2 1\r\n3 2 2 1\r\n4 0 0 0\r\n5 2 2 4\r\n\r\n"
    )
    columns = [{1: 20, 4: 50}, {2: 10}, {2: 5, 3: 34, 5: 50}]
    for seq, column_of in enumerate(columns):
        markers = np.zeros((40, 60), np.uint16)
        for label, column in column_of.items():
            markers[7:10, column] = label
        tifffile.imwrite(tra / f"man_track{seq:03}.tif", markers)
    return tra


def test_a_division_needs_two_children(folder):
    for path in (folder, folder.parent, folder / "man_track.txt"):
        truth = ChallengeTruth(path)
        assert truth.divisions("p") == [Event("p", 1, 22.0, 8.0)]
        assert truth.shape == (40, 60)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("man_track.txt", None, "has no man_track.txt"),
        ("man_track.txt", "1 0 0 0\n2 1 x 1\n", "line 2: expected four whole numbers"),
        ("man_track.txt", "8 1 2 1\n9 1 2 1\n", "has no marker 8"),
        ("man_track002.tif", None, "has no man_track002.tif"),
        ("man_track002.tif", "not a picture", "cannot be read"),
    ],
)
def test_broken_truth(folder, file, content, message):
    (folder / file).unlink()
    if content:
        (folder / file).write_text(content)
    with pytest.raises(CellcueError, match=message):
        ChallengeTruth(folder).divisions("p")


def test_hela_has_209_divisions(data):
    assert len(ChallengeTruth(data / "movies/hela/02_GT").divisions("02")) == 209
