import numpy as np
import pytest

from cellcue.errors import CellcueError
from cellcue.io.readers.options import ReadOptions
from cellcue.replay import open_recording
from cellcue_trainer.teaching.mark_files import read_marks

MARKER = "<Marker><MarkerX>{}</MarkerX><MarkerY>{}</MarkerY><MarkerZ>{}</MarkerZ></Marker>"
KIND = "<Marker_Type><Type>1</Type><Name>{}</Name>{}</Marker_Type>"
COUNTER = "<CellCounter_Marker_File>{}</CellCounter_Marker_File>"
MITOSES = KIND.format("Mitosis", MARKER.format(20, 10, 4))


def read(folder, text, **options):
    path = folder / ("marks.xml" if text.startswith("<") else "marks.csv")
    path.write_text(text)
    with open_recording(np.zeros((6, 30, 40), np.uint8), ReadOptions(60)) as recording:
        marks = read_marks(path, recording, "movie", "mitosis", **options)
    return [(mark.seq, mark.x_px, mark.y_px) for mark in marks]


@pytest.mark.parametrize(
    "text",
    [
        "seq,x,y\n3,20,10\n",
        "Events\n\nSeq;X (px);Y (px)\r\n3;20,0;10,0\r\n;;\r\n",
        "time_s,x_px,y_px\n170,20,10\n",
        "frame,x,y\n3,20,10\n",
        " ,Area,Mean,Min,Max,X,Y,Slice\n1,0,5,5,5,20,10,4\n",
        " ,Area,Mean,X,Y,Ch,Slice,Frame\n1,0,5,20,10,1,1,4\n",
        "index,axis-0,axis-1,axis-2\n0,3.0,10.0,20.0\n",
        COUNTER.format(MITOSES),
        COUNTER.format(KIND.format("Death", MARKER.format(1, 1, 1)) + MITOSES),
    ],
)
def test_each_tool_gives_the_same_mark(tmp_path, text):
    assert read(tmp_path, text) == [(3, 20, 10)]


def test_a_guess_at_the_first_frame_is_told_and_can_be_overruled(tmp_path):
    told = []
    read(tmp_path, "frame,x,y\n3,20,10\n", tell=told.append)
    assert "count from 0" in told[0]
    assert read(tmp_path, "frame,x,y\n4,20,10\n", first_frame=1) == [(3, 20, 10)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y\n1,1\n", "needs a column seq"),
        ("seq,x,y\n6,1,1\n", "line 2: seq is 6, but the recording runs from 0 to 5"),
        ("seq,x,y\n1,10,35\n", "outside the frame of 40 x 30"),
        ("position,seq,x,y\nB2,1,1,1\n", "no position 'B2'"),
        ("index,axis-0,axis-1,axis-2\n0,9,1,1\n", "frame 9"),
        (COUNTER.format("".join(KIND.format(n, MARKER.format(1, 1, 1)) for n in "ab")), "kinds"),
    ],
)
def test_a_fault_is_named(tmp_path, text, cause):
    with pytest.raises(CellcueError, match=cause):
        read(tmp_path, text)
