import numpy as np
import pytest
import tifffile

from cellcue.errors import CellcueError
from cellcue.io.readers.formats import find_recordings
from cellcue.replay import ReadOptions, open_recording
from tests.replay.support import noise, pixels, read_all


@pytest.fixture
def path(tmp_path):
    return tmp_path / "Zellen é 1.TIF"


@pytest.mark.parametrize(
    "style",
    [{}, {"bigtiff": True}, {"compression": "lzw"}, {"byteorder": ">"}, {"metadata": None}],
    ids=str,
)
def test_a_plain_stack_is_a_movie_once_it_has_an_interval(path, style):
    tifffile.imwrite(path, noise(6), **style)
    frames, warnings = read_all(path, interval_s=30)
    assert np.array_equal(pixels(frames), noise(6)) and not warnings
    assert (frames[5].position, frames[5].seq, frames[5].time_s) == ("Zellen é 1", 5, 150)
    with pytest.raises(CellcueError, match=r"time points or z.*--interval.*--axes ZYX"):
        read_all(path)


def test_a_stack_appended_frame_by_frame(path):
    for plane in noise(5):
        tifffile.imwrite(path, plane, append=True)
    assert np.array_equal(pixels(read_all(path, interval_s=1)[0]), noise(5))


@pytest.mark.parametrize(
    ("unit", "seconds"), [({}, 7), ({"tunit": "min"}, 420), ({"tunit": "msec"}, 0.007)]
)
def test_imagej_interval_and_pixel_size(path, unit, seconds):
    metadata = {"axes": "TYX", "finterval": 7, "unit": "\\u00B5m", **unit}
    tifffile.imwrite(path, noise(3), imagej=True, resolution=(2, 2), metadata=metadata)
    second = read_all(path)[0][1]
    assert (second.time_s, second.pixel_size_um) == (pytest.approx(seconds), 0.5)
    assert read_all(path, interval_s=2, pixel_size_um=3)[0][1].time_s == 2


def test_a_hyperstack_needs_a_channel_and_projects_z(path):
    movie = noise(3, 4, 2)
    tifffile.imwrite(path, movie, imagej=True, metadata={"axes": "TZCYX", "finterval": 1})
    with pytest.raises(CellcueError, match=r"2 channels.*--channel"):
        read_all(path)
    assert np.array_equal(pixels(read_all(path, channels=2)[0]), movie[:, :, 1].max(axis=1))
    assert np.allclose(pixels(read_all(path, channels=1, z="mean")[0]), movie[:, :, 0].mean(axis=1))
    assert np.array_equal(pixels(read_all(path, channels=[2, 1], z=4)[0]), movie[:, 3, ::-1])
    swapped = pixels(read_all(path, channels=1, axes="ZTCYX")[0])
    assert np.array_equal(swapped, movie[:, :, 0].max(axis=0))
    with open_recording(path, ReadOptions(channels=["2"])) as recording:
        assert (
            "axes T 3, Z 4, C 2, Y 24, X 32; using channel 2; z projected" in recording.describe()
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"channels": 0}, "--channel 0 does not name"),
        ({"channels": 1, "z": 5}, "numbered 1 to 4"),
        ({"axes": "TYX"}, "too few letters"),
        ({"axes": "TTCYX"}, "once each"),
        ({"axes": "TC5YX"}, "does not fit"),
        ({"channels": 1, "positions": "B2"}, "no position 'b2'"),
        ({"interval_s": float("nan")}, "--interval is nan"),
    ],
)
def test_an_option_that_does_not_fit_is_refused(path, options, message):
    tifffile.imwrite(path, noise(3, 4, 2), imagej=True, metadata={"axes": "TZCYX", "finterval": 1})
    with pytest.raises(CellcueError, match=message):
        read_all(path, **options)


def test_time_saved_as_z(path):
    tifffile.imwrite(path, noise(6), imagej=True, metadata={"axes": "ZYX"})
    with pytest.raises(CellcueError, match="time points or z"):
        read_all(path)
    frames, warnings = read_all(path, interval_s=1)
    assert len(frames) == 6 and "--axes" in warnings[0]
    assert read_all(path, interval_s=1, axes="tyx")[1] == []
    assert np.array_equal(pixels(read_all(path, axes="ZYX")[0])[0], noise(6).max(axis=0))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("count", "style"), [(3, {}), (5, {"imagej": True}), (9, {"imagej": True})]
)
def test_time_saved_as_colours_or_channels(path, count, style):
    tifffile.imwrite(path, noise(count), **style)
    assert np.array_equal(pixels(read_all(path, interval_s=1)[0]), noise(count))
    with pytest.raises(CellcueError, match="--axes"):
        read_all(path)


def test_interleaved_channels_are_parted_by_axes(path):
    tifffile.imwrite(path, noise(10))
    frames, _ = read_all(path, interval_s=1, axes="TC2YX", channels=2)
    assert np.array_equal(pixels(frames), noise(10)[1::2])


@pytest.mark.parametrize("tint", [(1, 1, 1), (0, 1, 0), (0, 1, 1)])
def test_a_grey_or_tinted_movie_saved_as_rgb(path, tint):
    grey = noise(5).astype(np.uint8)
    tifffile.imwrite(path, grey[..., None] * np.array(tint, np.uint8), photometric="rgb")
    assert np.array_equal(pixels(read_all(path, interval_s=1)[0]), grey)


def test_a_coloured_movie_needs_a_channel(path):
    movie = np.moveaxis(noise(5, 3), 1, -1).astype(np.uint8)
    tifffile.imwrite(path, movie, photometric="rgb")
    with pytest.raises(CellcueError, match=r"2 \(green\)"):
        read_all(path, interval_s=1)
    assert np.array_equal(pixels(read_all(path, interval_s=1, channels="Green")[0]), movie[..., 1])


@pytest.mark.parametrize(
    "style",
    [
        {"imagej": True, "metadata": {"axes": "TYX"}},
        {"imagej": True, "metadata": {"axes": "TYX"}, "compression": "zlib"},
        {},
        {"metadata": None},
        {"compression": "zlib"},
        {"metadata": None, "compression": "zlib"},
        {"ome": True, "metadata": {"axes": "TYX"}},
    ],
    ids=str,
)
@pytest.mark.parametrize(("kept_share", "least_kept"), [(0.65, 5), (0.97, 9)])
def test_a_cut_file_keeps_the_frames_before_the_cut(path, style, kept_share, least_kept):
    tifffile.imwrite(path, noise(10), **style)
    path.write_bytes(path.read_bytes()[: int(kept_share * path.stat().st_size)])
    frames, warnings = read_all(path, interval_s=1)
    assert len(frames) >= least_kept and (warnings or len(frames) == 10)
    assert np.array_equal(pixels(frames), noise(10)[: len(frames)])


def test_ome_positions_keep_names_times_channels_and_stage(tmp_path):
    movie = noise(2, 3, 2)
    with tifffile.TiffWriter(tmp_path / "plate.ome.tif") as writer:
        for k, name in enumerate(["B02", "B03"]):
            planes = {
                "DeltaT": [5, 6, 65, 66, 185, 186],
                "PositionX": [k] * 6,
                "PositionY": [2] * 6,
            }
            planes |= {"PositionXUnit": ["mm"] * 6}
            metadata = {"axes": "TCYX", "Name": name, "PhysicalSizeX": 0.65, "Plane": planes}
            writer.write(movie[k], metadata=metadata | {"Channel": {"Name": ["Tub", "H2B-GFP"]}})
    frames, _ = read_all(tmp_path / "plate.ome.tif", channels="h2b")
    assert [(f.position, f.time_s) for f in frames[3:]] == [("B03", 60), ("B02", 180), ("B03", 180)]
    assert np.array_equal(pixels(frames, "B03"), movie[1, :, 1])
    last = frames[-1]
    assert (last.channels, last.pixel_size_um, last.stage_um) == (("H2B-GFP",), 0.65, (1000, 2))
    assert len(read_all(tmp_path / "plate.ome.tif", channels=1, positions="b03")[0]) == 3


def test_an_ome_recording_in_several_files_is_one_recording(tmp_path):
    links = "".join(
        f'<TiffData FirstT="{t}" IFD="0" PlaneCount="1"><UUID FileName="m_t{t}.ome.tif">'
        f"urn:uuid:{t}</UUID></TiffData>"
        for t in range(4)
    )
    for t in (0, 1, 3):
        xml = (
            '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{t}"><Image ID="Image:0"><Pixels DimensionOrder="XYZCT" Type="uint16" '
            f'SizeX="32" SizeY="24" SizeZ="1" SizeC="1" SizeT="4" TimeIncrement="9">{links}'
            "</Pixels></Image></OME>"
        )
        tifffile.imwrite(
            tmp_path / f"m_t{t}.ome.tif", noise(4)[t], description=xml, metadata=None, ome=False
        )
    assert len(find_recordings(sorted(tmp_path.iterdir()), None)) == 1
    frames, warnings = read_all(tmp_path)
    assert np.array_equal(pixels(frames), noise(4)[[0, 1, 3]]) and frames[-1].time_s == 27
    assert "Frame 2 is missing" in warnings[0]


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.nd2", "a.czi", "a.lif", "a.avi"])
@pytest.mark.parametrize("content", [b"", b"II*\0" + b"\xff" * 300])
def test_a_file_that_is_no_recording_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(CellcueError, match=name):
        read_all(tmp_path / name, interval_s=1)


def test_frames_beyond_the_size_limit_are_refused_unread():
    with pytest.raises(CellcueError, match="limit is 16384"):
        open_recording(np.broadcast_to(0, (50_000, 50_000)))


def test_ome_units_may_be_spelt_as_scripts_do(tmp_path):
    units = {"PhysicalSizeXUnit": "um", "TimeIncrementUnit": "sec"}
    metadata = {"axes": "TYX", "PhysicalSizeX": 0.5, "TimeIncrement": 2} | units
    tifffile.imwrite(tmp_path / "a.ome.tif", noise(2), metadata=metadata)
    last = read_all(tmp_path / "a.ome.tif")[0][-1]
    assert (last.time_s, last.pixel_size_um) == (2, 0.5)
