"""Masks and names, from tracks made by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellcue.core.results import Cells
from cellcue.replay.output.masks import MaskWriter
from cellcue.replay.output.publish import file_name
from cellcue.replay.recording import distinct

CLASSES = ("interphase", "metaphase", "anaphase")


def cells(*rows):
    """Each row is (track, parent, the first letter of its class)."""
    track, parent, letters = (np.array(column) for column in zip(*rows, strict=True))
    probabilities = np.eye(3)[["ima".index(letter) for letter in letters]]
    return Cells(CLASSES, track, parent, *np.ones((4, len(rows))), probabilities, track < 0)


def test_a_track_with_a_gap_is_split_and_linked_so_that_traccuracy_loads_it(tmp_path):
    from traccuracy.loaders import load_ctc_data

    frames = {
        0: [(7, 0, "i"), (9, 0, "i")],
        1: [(9, 0, "m")],
        2: [(7, 0, "i"), (10, 9, "a"), (11, 9, "a")],
        4: [(10, 9, "i"), (12, 10, "i")],  # Frame 3 is missing, and 12's mother lives on.
    }
    writer = MaskWriter(tmp_path / "m", frame_count=6)
    for seq, rows in frames.items():
        masks = np.kron(np.arange(4) * (np.arange(4) <= len(rows)), np.ones((3, 3), int))
        writer.add(seq, cells(*rows), masks)
    writer.close()
    assert (tmp_path / "m/res_track.txt").read_text().splitlines() == [
        *("1 0 0 0", "2 0 1 0", "3 2 2 1", "4 2 2 2", "5 2 2 2", "6 4 4 4", "7 4 4 0")
    ]
    loaded = load_ctc_data(str(tmp_path / "m"))
    assert loaded.segmentation.shape == (6, 3, 12) and loaded.get_divisions() == ["2_1"]


@pytest.mark.parametrize("name", ["../up", "..", "a/b", "C:\\x", "NUL", "end.", "é" * 190])
def test_a_positions_name_cannot_lead_out_of_its_folder(tmp_path, name):
    (tmp_path / file_name(name)).mkdir()
    assert [path.name for path in tmp_path.iterdir()] == [file_name(name)] != [name]
    assert file_name("B03 é") == "B03 é"


@given(st.lists(st.text("aA_12", min_size=1, max_size=3), max_size=8))
def test_positions_always_get_distinct_names(names):
    assert len({name.casefold() for name in distinct(names)}) == len(names)
