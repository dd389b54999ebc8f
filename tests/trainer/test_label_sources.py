import shutil

import numpy as np
import pytest
import tifffile

from cellcue.bundle.loading import shipped_segmenter
from cellcue.errors import CellcueError
from cellcue.io.readers.options import ReadOptions
from cellcue.sim import Specimen
from cellcue.vision.vignettes import cut_vignettes
from cellcue_trainer.data.cells import label_warnings
from cellcue_trainer.data.points.markers import read_markers
from cellcue_trainer.label_sources import load_cells
from tests.trainer.shapes import write_folder


def test_crops_of_any_size_come_to_one_scale(tmp_path):
    cells = load_cells([write_folder(tmp_path, sides=(50, 71, 96))])
    assert cells.vignettes.shape == (36, 1, 64, 64) and cells.step_px == 1.5
    assert cells.diameter_px * cells.step_px == pytest.approx(22, rel=0.15)
    assert load_cells([tmp_path], diameter_px=30).diameter_px == 20


def test_duplicates_and_spellings_are_mended_and_reported(tmp_path):
    write_folder(tmp_path)
    shutil.copy(tmp_path / "speck/0.tif", tmp_path / "metaphase/copy.tif")
    (tmp_path / "more.csv").write_text("path,label,group\nspeck/0.tif, SPECK,other\n")
    cells = load_cells([tmp_path, tmp_path / "more.csv"])
    assert cells.classes == ("interphase", "metaphase", "speck")
    (copies,) = cells.duplicates
    assert len(copies) == 3 and len(set(cells.group_numbers[copies])) == 1
    text = " ".join(label_warnings(cells))
    assert "one class, 'speck'" in text and "different labels" in text


def test_faults_of_every_source_are_listed_at_once(tmp_path):
    write_folder(tmp_path)
    tifffile.imwrite(tmp_path / "speck/two.tif", np.ones((2, 64, 64), np.uint16))
    (tmp_path / "more.csv").write_text("path,label\nspeck/0.tif,\ngone.tif,speck\n")
    with pytest.raises(CellcueError) as raised:
        load_cells([tmp_path, tmp_path / "more.csv", tmp_path / "nothing"])
    causes = [
        "line 2: label is empty",
        "line 3: gone.tif",
        "nothing does not",
        "two.tif has 2 chan",
    ]
    assert all(c in line for c, line in zip(causes, str(raised.value).splitlines(), strict=True))


@pytest.fixture(scope="module")
def movie(tmp_path_factory):
    """A two-channel movie, a careless click on a nucleus of frame 2, and its live vignette."""
    specimen = Specimen(shape=(200, 260), nuclei=8, diameter_px=32, channels=2, interval_s=1800)
    pixels = np.array([frame.pixels for frame in specimen.frames(3)])
    path = tmp_path_factory.mktemp("points") / "movie.tif"
    tifffile.imwrite(path, pixels, imagej=True, metadata={"axes": "TCYX"})
    nuclei = shipped_segmenter().find_nuclei(pixels[2, 0], 32)
    live = cut_vignettes(pixels[2], nuclei.x_px[3:4], nuclei.y_px[3:4], 64, 32 / 25)
    return path, int(nuclei.x_px[3]) + 4, int(nuclei.y_px[3]) - 3, live


def marker_xml(x, y, z, head="", name=""):
    return (
        f'<?xml version="1.0" encoding="utf8"?><CellCounter_Marker_File>{head}<Marker_Data>'
        f"<Marker_Type><Type>2</Type>{name}<Marker><MarkerX>{x}</MarkerX><MarkerY>{y}</MarkerY>"
        f"<MarkerZ>{z}</MarkerZ></Marker></Marker_Type></Marker_Data></CellCounter_Marker_File>"
    )


FIJI_HEAD = "<Image_Properties><Image_Filename>movie.tif</Image_Filename></Image_Properties>"


@pytest.mark.parametrize(
    ("name", "text", "names_recording"),
    [
        ("points.csv", "recording,frame,x,y,label\nmovie.tif,2,{x},{y},round", True),
        ("cells.csv", "position;seq;x_px;y_px;label\nmovie;2;{x},5;{y},5;round", False),
        ("round.csv", "index,axis-0,axis-1,axis-2\n0.0,2.0,{y}.0,{x}.0", False),
        ("fiji.xml", marker_xml("{x}", "{y}", 5, FIJI_HEAD, "<Name>round</Name>"), True),
        ("PLplate___Pmovie___T00001.xml", marker_xml("{x}", "{y}", 3), False),
    ],
)
def test_points_are_cut_as_the_live_pipeline_cuts(movie, name, text, names_recording):
    path, x, y, live = movie
    path.with_name(name).write_text(text.format(x=x, y=y))
    if name.startswith("PL"):
        path.with_name("class_definition.txt").write_text("2\tround\t#00FF00\n")
    cells = load_cells(
        [path.with_name(name)],
        diameter_px=32,
        recording=None if names_recording else path,
        read_options=ReadOptions(channels=("1", "2")),
    )
    assert cells.labels == ["round"] and np.array_equal(cells.vignettes, live)


def test_bad_points_are_listed_at_once(movie):
    table = movie[0].with_name("bad.csv")
    table.write_text("frame,x,y,label\n0,left,5,a\n0,5,5,\n,5,5,a\n0,900,5,a\n7,5,5,a\n")
    with pytest.raises(CellcueError) as raised:
        load_cells([table], recording=movie[0], read_options=ReadOptions(channels=("1",)))
    causes = ["must be a number", "label is empty", "is a movie", "outside the frame", "no frame 7"]
    lines = str(raised.value).splitlines()
    for number, (line, cause) in enumerate(zip(lines, causes, strict=True), start=2):
        assert f"line {number}:" in line and cause in line
    with pytest.raises(CellcueError, match="give --recording"):
        load_cells([table])


def test_real_cellcognition_markers_are_read(data):
    path = next((data / "formats/cellcognition-annotations").glob("*P00252_01*.xml"))
    faults = []
    first, *others = read_markers(path, faults)
    assert (first.label, first.x_px, first.y_px, first.index) == ("Shape3", 319, 700, 82)
    assert first.position == "00252_01" and not faults
    assert len(others) + 1 == path.read_text().count("<Marker>")


def test_cellcognitions_masks_are_not_cells(data):
    cells = load_cells([data / "formats/cellcognition-samples"], diameter_px=40)
    assert len(cells) == 24 and not any("msk" in name for name in cells.names)
    assert "left out: 24" in cells.warnings[0]
