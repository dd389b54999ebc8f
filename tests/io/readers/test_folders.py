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


def save_list(data, folder, listing, *depth):
    """A different picture under each name of one of the lists of vendors' names."""
    names = (data / "formats/names" / listing).read_text().split()
    planes = dict(zip(names, noise(len(names), *depth), strict=True))
    for name, plane in planes.items():
        save(folder, name, plane)
    assert find_recordings([folder], None) == [folder]
    return planes


@pytest.mark.parametrize(
    ("listing", "channel", "positions", "last"),
    [
        ("metamorph-488.txt", "561", ["s1", "s2"], "w2561_s2"),
        ("metamorph-488.txt", "1", ["s1", "s2"], "w1488_s2"),
        ("imagexpress-guid.txt", "2", ["B02_s1", "B03_s1"], "B03_s1_w2"),
        ("metamorph-stk.txt", "GFP", ["s1"], "s1"),
    ],
)
def test_vendors_names(data, tmp_path, listing, channel, positions, last):
    planes = save_list(data, tmp_path, listing)
    frames, warnings = read_all(tmp_path, interval_s=1, channels=channel)
    assert [frame.position for frame in frames] == 4 * positions and not warnings
    expected = [plane for name, plane in planes.items() if last in name]
    assert np.array_equal(pixels(frames, positions[-1]), expected)


def test_harmony_planes_are_slices(data, tmp_path):
    planes = np.reshape(list(save_list(data, tmp_path, "harmony5.txt").values()), (3, 4, 24, 32))
    assert np.array_equal(pixels(read_all(tmp_path, interval_s=1)[0]), planes.max(axis=0))


@pytest.mark.parametrize(
    ("listing", "sites", "interval_h"),
    [("date", ["B2_1"], 6), ("elapsed-2sites", ["B2_1", "B2_2", "B3_1", "B3_2"], 1)],
)
def test_incucyte_gives_a_movie_a_site_with_its_times(data, tmp_path, listing, sites, interval_h):
    planes = list(save_list(data, tmp_path, f"incucyte-{listing}.txt").values())
    frames, warnings = read_all(tmp_path)
    assert np.array_equal(np.concatenate([pixels(frames, site) for site in sites]), planes)
    assert all(frame.time_s == 3600 * interval_h * frame.seq for frame in frames) and not warnings


@pytest.mark.parametrize("z", ["max", "mean", 4])
def test_metamorph_stacks_beside_a_channel_of_one_plane(tmp_path, z):
    stacks, flat = noise(3, 5), noise(3) + 1
    for t in range(3):
        save(tmp_path, f"exp_w1GFP_t{t + 1}.stk", stacks[t])
        save(tmp_path, f"exp_w2H2B_t{t + 1}.TIF", flat[t])
    frames, warnings = read_all(tmp_path, interval_s=1, channels=["H2B", "GFP"], z=z)
    projected = stacks[:, 3] if z == 4 else getattr(stacks, z)(axis=1)
    assert np.allclose(pixels(frames), np.stack([flat, projected], axis=1)) and not warnings


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        (lambda a, b: f"B02_f01_p0{a}_t{b}", "position or a z plane"),
        (lambda a, b: f"dish_{a}_{3 * b + a}", "do not say whether"),
        (lambda a, b: f"{('ctrl', 'drug')[a]}_{5 * a + b}", "do not say whether"),
        (lambda a, b: f"{('t', 'mask')[a]}{b}", "named in several ways"),
        (lambda a, b: f"t{b}_ch1_{7 + a}", "do not say whether"),
    ],
)
def test_ambiguous_names_are_refused_with_their_cause(name, cause):
    with pytest.raises(CellcueError, match=f"{cause}.*--names"):
        place_files([f"{name(a, b)}.tif" for a, b in np.ndindex(2, 5)], None)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        (lambda a, b: f"c{a}_{('DAPI', 'GFP')[a]}_{b:03}", (1, 5, 2)),
        (lambda a, b: f"t{b}_B0{a}_s1_w1", (2, 5, 1)),
        (lambda a, b: f"exp{a}_w1488_t{b}", (2, 5, 1)),
        (lambda a, b: f"{('Red', 'Green')[a]}_B2_1_00d0{b}h00m", (1, 5, 2)),
        (lambda a, b: f"Pos{a}_{b}_{1000 * b + 7 * a}", (2, 5, 1)),
        (lambda a, b: f"Pos{a}_20240309_09{b}{a}", (2, 10, 1)),
    ],
)
def test_free_text_is_not_taken_for_an_axis(name, shape):
    places = place_files([f"{name(a, b)}.tif" for a, b in np.ndindex(2, 5)], None).values()
    assert tuple(len({place.key[axis] for place in places}) for axis in range(3)) == shape


def test_a_reporter_that_one_position_lacks_is_left_out_there(tmp_path):
    for name in ("Pos1_c1", "Pos1_c2", "Pos1_c3", "Pos2_c1", "Pos2_c3"):
        save(tmp_path, f"{name}.tif", noise())
    frames, warnings = read_all(tmp_path, channels=[1, 2, 3])
    assert [frame.channels for frame in frames] == [("1", "2", "3"), ("1", "3")]
    assert "Channel 2 is not in Pos2" in warnings[0]
    with pytest.raises(CellcueError, match="--channel 4 does not name"):
        read_all(tmp_path, channels=[1, 4])


def test_a_replays_own_results_are_not_taken_for_recordings(tmp_path):
    movie = save_movie(tmp_path / "a.tif", noise(3))
    for folder in ("masks", "earlier-results-2/masks"):
        save(tmp_path / "out", f"{folder}/a/mask000.tif", noise())
    (tmp_path / "out/replay.json").touch()
    assert find_recordings([tmp_path], None) == [movie]
