"""Each reader against its library's own reading of the whole file."""

import shutil
import struct
import sys

import liffile
import nd2
import ndstorage
import numpy as np
import pytest
import tifffile
import zarr
from pylibCZIrw import czi

from cellcue.errors import CellcueError
from cellcue.io.readers.formats import find_recordings
from tests.replay.support import noise, pixels, read_all

MICRO_MANAGER = "formats/181003_multi_pos_time_course_1_MMStack.ome.tif"


def test_micro_manager_stack(data):
    frames, _ = read_all(data / MICRO_MANAGER)
    assert np.array_equal(pixels(frames, "Pos1"), tifffile.imread(data / MICRO_MANAGER)[:, 1])
    assert [frame.time_s for frame in frames[:6:2]] == [0, 3.916, 8.909]
    assert frames[1].stage_um == pytest.approx((-58698.95, -33984.16), abs=0.2)
    assert frames[1].pixel_size_um == 5.2304


def test_a_micro_manager_stack_cut_short(data, tmp_path):
    whole = data / MICRO_MANAGER
    (tmp_path / whole.name).write_bytes(whole.read_bytes()[:2_400_000])
    frames, warnings = read_all(tmp_path / whole.name, interval_s=5)
    assert np.array_equal(pixels(frames, "Pos1"), tifffile.imread(whole)[:5, 1]) and warnings


def test_renamed_micro_manager_files_are_each_replayed(data, tmp_path):
    for position in ("Pos0", "Pos1"):
        shutil.copy(data / MICRO_MANAGER, tmp_path / f"renamed_MMStack_{position}.ome.tif")
    assert len(find_recordings([tmp_path], None)) == 2


def test_ndtiff(data, capsys):
    folder = data / "formats/12_bit_pycromanager_mda"
    frames, _ = read_all(folder, channels="fitc")
    assert np.array_equal(pixels(frames), tifffile.imread(next(folder.glob("*.tif")))[:, 1])
    assert frames[3].time_s == 0.076 and not capsys.readouterr().out


def test_nd2(data):
    frames, _ = read_all(data / "formats/cluster.nd2", channels="FM 4")
    assert np.array_equal(pixels(frames), nd2.imread(data / "formats/cluster.nd2")[:, :, 1].max(1))
    assert frames[1].time_s == pytest.approx(10.6, abs=0.1)
    assert frames[1].pixel_size_um == pytest.approx(0.1678, abs=1e-4)
    assert frames[1].stage_um == pytest.approx((-26056.95, -4155.46))


def test_czi(data):
    path = data / "formats/CellDivision_T3_Z5_CH2_X240_Y170.czi"
    frames, _ = read_all(path, channels="LED470", z=3)
    with czi.open_czi(str(path)) as file:
        assert np.array_equal(frames[2].pixels, file.read(plane={"T": 2, "C": 1, "Z": 2})[..., 0])
    assert [frame.time_s for frame in frames] == [0, 60.075, 120.15]
    assert frames[0].pixel_size_um == pytest.approx(0.0906, abs=1e-4)


def test_czi_scenes_are_positions_and_may_lack_a_frame(tmp_path):
    movie = noise(2, 3)
    with czi.create_czi(str(tmp_path / "two.czi")) as file:
        for scene, t in sorted(set(np.ndindex(2, 3)) - {(0, 1)}):
            file.write(movie[scene, t, ..., None], (100 * scene, 0), {"T": t}, scene=scene)
    frames, warnings = read_all(tmp_path / "two.czi", interval_s=1)
    assert warnings == ["Pos0: Frame 1 is missing: skipped."]
    assert np.array_equal(pixels(frames, "Pos1"), movie[1])


def test_lif(data):
    path = data / "formats/LeicaLASX_wavelength-sweep_example.lif"
    with pytest.raises(CellcueError, match=r"550nm.*--channel"):
        read_all(path)
    frames, _ = read_all(path, positions="x_y_z_t_lambdaEmi", channels="555nm")
    assert np.array_equal(pixels(frames), liffile.imread(path, image=2)[:, 1].max(axis=1))
    assert frames[1].time_s == pytest.approx(80.9, abs=0.1)


def test_scanr_folder_and_signed_bytes(data):
    frames, _ = read_all(data / "formats/scanr-folder", interval_s=1)
    assert (len(frames), frames[0].position) == (30, "W0002_P001")
    path = data / "formats/time-series.ome.tif"
    assert np.array_equal(pixels(read_all(path, interval_s=1)[0]), tifffile.imread(path))


def describe(group, version, metadata):
    group.attrs.update({"ome": {"version": "0.5", **metadata}} if version == 3 else metadata)


@pytest.mark.parametrize("version", [2, 3])
def test_ome_zarr_plate(tmp_path, version):
    movie = noise(2, 3, 2)
    plate = zarr.open_group(tmp_path / "plate.zarr", mode="w", zarr_format=version)
    describe(plate, version, {"plate": {"wells": [{"path": "B/2"}, {"path": "B/3"}]}})
    axes = [{"name": "t", "type": "time", "unit": "minute"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "yx"]
    steps = [{"type": "scale", "scale": [2, 1, 0.5, 0.5]}]
    pyramid = {"axes": axes, "datasets": [{"path": "0", "coordinateTransformations": steps}]}
    for k, path in enumerate(["B/2", "B/3"]):
        describe(plate.create_group(path), version, {"well": {"images": [{"path": "0"}]}})
        image = plate.create_group(f"{path}/0")
        image.create_array("0", data=movie[k], chunks=(1, 1, 24, 32))
        channels = [{"label": "Tubulin"}, {"label": "H2B"}]
        describe(image, version, {"multiscales": [pyramid], "omero": {"channels": channels}})
    frames, _ = read_all(tmp_path / "plate.zarr", channels="H2B")
    assert np.array_equal(pixels(frames, "B3"), movie[1, :, 1])
    assert (frames[-1].time_s, frames[-1].pixel_size_um) == (240, 0.5)


def test_a_missing_library_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "nd2", None)
    (tmp_path / "a.nd2").touch()
    with pytest.raises(CellcueError, match=r"nd2 is not installed.*formats"):
        read_all(tmp_path / "a.nd2")


@pytest.mark.parametrize(
    ("name", "channels", "seqs", "warning"),
    [
        ("cancelled.ome.zarr", (), [0, 1, 2], "Frames 3-7 are missing"),
        ("missing-frames.nd2", 1, [0, 1], "Frame 2 is missing"),
    ],
)
def test_frames_that_were_never_written_leave_a_gap(data, name, channels, seqs, warning):
    frames, warnings = read_all(data / "formats" / name, channels=channels)
    assert [frame.seq for frame in frames] == seqs and warning in warnings[0]


def test_a_blank_slice_of_a_zarr_is_padding_unless_the_run_ended_there(tmp_path):
    movie = noise(5, 3)
    movie[0, 0] = movie[2, 2] = movie[3:] = 0
    image = zarr.open_group(tmp_path / "a.zarr", mode="w")
    image.create_array("0", data=movie, chunks=(2, 3, 24, 32))
    describe(image, 3, {"multiscales": [{"axes": list("tzyx"), "datasets": [{"path": "0"}]}]})
    frames, warnings = read_all(tmp_path / "a.zarr", interval_s=1)
    assert np.array_equal(pixels(frames), movie[:2].max(axis=1)) and "2-4" in warnings[0]


@pytest.mark.parametrize("inner", ["", "Full resolution", "Full resolution/NDTiff.index"])
def test_ndtiff_2(data, inner):
    folder = data / "formats/ndtiff-v2"
    frames, warnings = read_all(folder / inner, channels="FITC", interval_s=1)
    stored = ndstorage.Dataset(str(folder))
    expected = [stored.read_image(channel_name="FITC", time=frame.seq) for frame in frames]
    stored.close()
    assert np.array_equal(pixels(frames), expected) and len(frames) == 5 and not warnings


def test_ndtiff_3_with_tiles_in_a_full_resolution_folder(tmp_path):
    movie, full = noise(3, 2), tmp_path / "Full resolution"
    full.mkdir()
    written = ndstorage.NDTiffDataset(str(full), summary_metadata={}, writable=True)
    for tile, t in np.ndindex(3, 2):
        written.put_image({"row": tile // 2, "column": tile % 2, "time": t}, movie[tile, t], {})
    written.finish()
    written.close()
    frames, warnings = read_all(tmp_path, interval_s=1)
    assert np.array_equal(pixels(frames, "r1_c0"), movie[2]) and len(frames) == 6 and not warnings


def test_an_ndtiff_channel_of_one_slice(data):
    frames, warnings = read_all(data / "formats/ndtiff-one-slice-channel", channels="H2B")
    assert len(frames) == 3 and not warnings


def test_a_micro_manager_stack_in_several_files_under_a_name_with_brackets(data, tmp_path):
    whole, prefix = (data / MICRO_MANAGER).read_bytes(), b"181003_multi_pos_time_course_1"
    name = "drug [10uM]".ljust(len(prefix), "_")
    (folder := tmp_path / name).mkdir()
    start = struct.unpack_from("<I", whole, 12)[0] + 4
    index = np.frombuffer(whole, "<u4", 5 * 20, start + 4).reshape(20, 5)
    for position in (0, 1):
        own = struct.pack("<I", 10) + index[index[:, 3] == position].tobytes()
        part = (whole[:start] + own + whole[start + len(own) :]).replace(prefix, name.encode())
        (folder / f"{name}_MMStack_Pos{position}.ome.tif").write_bytes(part)
    frames, warnings = read_all(folder)
    assert np.array_equal(pixels(frames), pixels(read_all(data / MICRO_MANAGER)[0]))
    assert not warnings


def test_xz_scans_are_named_as_such(data):
    with pytest.raises(CellcueError, match="only XZ scans"):
        read_all(data / "formats/xz-example.lif")
