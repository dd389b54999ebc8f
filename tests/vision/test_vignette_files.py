import imagecodecs
import numpy as np
import pytest
import tifffile

from cellcue.errors import CellcueError
from cellcue.vision.vignette_files import fit_images, list_vignettes, load_images, read_image

GREY = np.arange(20 * 24, dtype=np.uint16).reshape(20, 24)


def save(path, pixels=GREY):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix.lower() == ".png":
        path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels)))
    else:
        tifffile.imwrite(path, pixels)
    return path


def test_a_folder_names_classes_and_skips_what_systems_leave_behind(tmp_path):
    for name in ("b/2.TIF", "a/day 1/1.png", "a/._1.png", "__MACOSX/a/1.png", "loose.png"):
        save(tmp_path / name)
    (tmp_path / "a/Thumbs.db").touch()
    (tmp_path / "labels.csv").write_text("path,label,group\nb/2.TIF,b,movie 7\n")
    assert [(file.name, file.label, file.group) for file in list_vignettes(tmp_path)] == [
        ("a/day 1/1.png", "a", ""),
        ("b/2.TIF", "b", "movie 7"),
        ("loose.png", "", ""),
    ]


def test_a_table_saved_on_windows_keeps_its_order(tmp_path):
    for name in ("z/1.png", "a/é.tif"):
        save(tmp_path / name)
    table = tmp_path / "cells.csv"
    table.write_text("Path;Class\r\nz\\1.png;x\r\n;\r\na\\é.tif;y\r\n", encoding="utf-8-sig")
    files = list_vignettes(table)
    assert [(file.name, file.label) for file in files] == [("z\\1.png", "x"), ("a\\é.tif", "y")]
    assert all(np.array_equal(image, GREY[None]) for image in load_images(files))


def test_every_bad_row_is_listed_at_once(tmp_path):
    save(tmp_path / "nan.tif", np.full((9, 9), np.nan, np.float32))
    save(tmp_path / "movie.tif", np.zeros((40, 30, 30), np.uint8))
    (tmp_path / "cut.png").write_bytes(save(tmp_path / "good.png").read_bytes()[:50])
    table = tmp_path / "labels.csv"
    table.write_text("path,label\ngood.png,a\ngone.png,a\nnan.tif,a\ncut.png,a\n,a\nmovie.tif,a\n")
    with pytest.raises(CellcueError) as raised:
        load_images(list_vignettes(table))
    causes = ["relative to the CSV", "NaN", "cannot be read", "path is empty", "too large"]
    lines = str(raised.value).splitlines()
    for number, (line, cause) in enumerate(zip(lines, causes, strict=True), start=3):
        assert f"line {number}:" in line and cause in line


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("colour", [(1, 1, 1), (0, 1, 0), (1, 1, 1, 0)])
def test_one_channel_saved_in_colour_is_one_channel(tmp_path, suffix, colour):
    grey = GREY.astype(np.uint8)
    path = save(tmp_path / f"cell{suffix}", grey[..., None] * np.array(colour, np.uint8))
    assert np.array_equal(read_image(path), grey[None])


@pytest.mark.parametrize("axis", [0, 2])
def test_channels_may_come_first_or_last(tmp_path, axis):
    path = save(tmp_path / "cell.tif", np.stack([GREY, GREY + 1], axis))
    assert np.array_equal(read_image(path), [GREY, GREY + 1])


def test_images_of_any_size_are_centred_and_not_stretched():
    small, large = np.full((1, 10, 14), 5.0), np.full((1, 100, 60), 5.0)
    small[0, 3:7, 5:9] = large[0, 48:52, 28:32] = 9
    first, second = fit_images([small, large], 32)
    assert np.array_equal(first, second)
    assert (first[0, 14:18, 14:18] == 9).all() and (first == 9).sum() == 16


def test_a_mask_is_left_out_only_beside_its_image(tmp_path, capsys):
    for name in ("a.tif", "a_cp_masks.png", "b_img.png", "b_MSK.png", "c_mask.tif"):
        (tmp_path / name).touch()
    assert [file.name for file in list_vignettes(tmp_path)] == ["a.tif", "b_img.png", "c_mask.tif"]
    assert "left out: 2" in capsys.readouterr().err
