import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from cellcue.errors import CellcueError
from cellcue.io.readers.formats import find_recordings
from cellcue.io.readers.names import place_files
from tests.replay.support import noise, pixels, read_all, save_movie


def save(folder, name, plane):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if name.lower().endswith("png"):
        path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(plane)))
    else:
        tifffile.imwrite(path, plane)


@pytest.mark.parametrize(
    "name",
    [
        lambda t: f"t{t}.tif",
        lambda t: f"{t + 1}.PNG",
        lambda t: f"HeLa H2B 20x é {t}.tiff",
        lambda t: f"Frame_{t}.TIF" if t % 2 else f"frame_{t}.tif",
        lambda t: f"f{t:03}.tif",
        lambda t: f"movie{5 * t:04}.tif",
        lambda t: f"exp2_2024-03-09_{t + 9:02}-{7 * t % 60:02}-00.tif",
        lambda t: f"VID7_B2_1_00d{t // 2:02}h{t % 2 * 30:02}m.tif",
        lambda t: f"img_{t:09}_GFP_000.tif",
        lambda t: f"TimePoint_{t + 1}/plate_B02_s1.tif",
    ],
)
def test_frames_come_in_numeric_order_whatever_lies_beside_them(tmp_path, name):
    for t, plane in enumerate(noise(12)):
        save(tmp_path, name(t), plane)
    for stray in ("Thumbs.db", "._t3.tif", ".DS_Store", "notes.txt"):
        (tmp_path / stray).write_bytes(b"\0\5\26\7")
    frames, warnings = read_all(tmp_path, interval_s=60)
    assert np.array_equal(pixels(frames), noise(12)) and not warnings
    assert [frame.time_s for frame in frames] == list(range(0, 720, 60))


@pytest.mark.parametrize(
    ("template", "channel", "second_position"),
    [
        ("Pos{p}_t{t}_{dye}_z{z}.tif", "dapi", "Pos2"),
        ("exp_xy{p:02}t{t:03}z{z}c{c}.tif", "2", "xy02"),
        ("exp_w{c}{dye}_s{p}_t{t}_z{z}.TIF", "w2", "s2"),
        ("img_channel{c:03}_position{p:03}_time{t:09}_z{z:03}.tif", "2", "position002"),
        ("plate_{row}03_T{t:04}F001L01A01Z{z:02}C{c:02}.tif", "2", "C03_F001"),
        ("r02c0{p}f01p0{z}-ch{c}sk{t}fk1fl1.tiff", "2", "r02c02f01"),
        ("tubulin_P004{p}_T{t:05}_C{dye}_Z{z}_S1.png", "DAPI", "P0042_S1"),
        ("{word}_t{t}_ch{c:02}_z{z}.tif", "ch02", "drug"),
    ],
)
def test_names_carry_position_time_channel_and_z(tmp_path, template, channel, second_position):
    movie = noise(2, 3, 2, 2)
    for p, t, c, z in np.ndindex(movie.shape[:4]):
        words = {"dye": ("Cy5", "DAPI")[c], "row": "BC"[p], "word": ("control", "drug")[p]}
        name = template.format(p=p + 1, t=t + 9, c=c + 1, z=z + 1, **words)
        save(tmp_path, name, movie[p, t, c, z])
    frames, _ = read_all(tmp_path, interval_s=1, channels=channel)
    assert np.array_equal(pixels(frames, second_position), movie[1, :, 1].max(axis=1))
    with pytest.raises(CellcueError, match="--channel"):
        read_all(tmp_path, interval_s=1)


def test_unclear_names_are_settled_by_a_template(tmp_path):
    movie = noise(2, 3)
    for p, t in np.ndindex(2, 3):
        save(tmp_path, f"scan_{p}_{t}.tif", movie[p, t])
    with pytest.raises(CellcueError, match="--names"):
        read_all(tmp_path, interval_s=1)
    frames, _ = read_all(tmp_path, interval_s=1, names="*_{position}_{time}.tif")
    assert np.array_equal(pixels(frames, "1"), movie[1])


def test_missing_and_truncated_frames_are_reported_and_the_rest_keep_their_times(tmp_path):
    for t in (0, 1, 2, 5, 6, 7):
        save(tmp_path, f"t{t}.tif", noise(8)[t])
    (tmp_path / "t0.tif").write_bytes(b"")
    (tmp_path / "t6.tif").write_bytes((tmp_path / "t6.tif").read_bytes()[:900])
    frames, warnings = read_all(tmp_path, interval_s=10)
    assert [(frame.seq, frame.time_s) for frame in frames] == [(1, 10), (2, 20), (5, 50), (7, 70)]
    assert "Frames 3-4 are missing" in warnings[0]
    assert "Frames 0, 6 are truncated or damaged (t0.tif" in warnings[1]


@pytest.mark.parametrize("stray", ["overview.png", "t3 copy.tif", "MAX_stack.tif", "dish 2.tif"])
@pytest.mark.parametrize("stem", ["t", "img"])
def test_a_stray_picture_is_left_out_by_name(tmp_path, stem, stray):
    for t, plane in enumerate(noise(5)):
        save(tmp_path, f"{stem}{t}.tif", plane)
    save(tmp_path, stray, np.zeros((9, 9), np.uint8) if "png" in stray else noise(5))
    frames, warnings = read_all(tmp_path, interval_s=1)
    assert np.array_equal(pixels(frames), noise(5)) and stray in warnings[0]


def test_grey_frames_saved_as_rgba(tmp_path):
    grey = noise(3).astype(np.uint8)
    for t, plane in enumerate(grey):
        save(tmp_path, f"{t}.png", np.dstack([plane] * 3 + [np.full_like(plane, 255)]))
    assert np.array_equal(pixels(read_all(tmp_path, interval_s=1)[0]), grey)


def test_one_z_stack_a_time_point(tmp_path):
    for t, stack in enumerate(noise(3, 5)):
        tifffile.imwrite(tmp_path / f"t{t}.tif", stack, imagej=True, metadata={"axes": "ZYX"})
    assert np.array_equal(pixels(read_all(tmp_path, interval_s=1)[0]), noise(3, 5).max(axis=1))


def test_a_folder_of_movies_is_a_screen(tmp_path):
    movies = [save_movie(tmp_path / f"well{k}.tif", noise(3)) for k in (2, 10)]
    for t in range(2):
        save(tmp_path, f"x/deep/t{t}.tif", noise())
    (tmp_path / "x/loop").symlink_to(tmp_path)
    assert find_recordings([tmp_path, movies[0]], None) == [*movies, tmp_path / "x/deep"]
    with pytest.raises(CellcueError, match="3 recordings"):
        read_all(tmp_path)


@given(st.sets(st.text("tzcpA01_- é²٣", min_size=1, max_size=8), min_size=1, max_size=6))
def test_no_two_files_ever_share_a_place(stems):
    try:
        places = place_files([f"{stem}.tif" for stem in sorted(stems)], None)
    except CellcueError as error:
        assert "--names" in str(error)
    else:
        assert len({place.key for place in places.values()}) == len(places) > 0
