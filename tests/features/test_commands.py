import csv

import numpy as np
import pytest
import tifffile

from cellcue.errors import CellcueError
from cellcue.features import PAPER_GROUPS, PROFILING_GROUPS, TABLE, extract, feature_names
from cellcue.features.costs import load_costs
from cellcue.features.csv_export import write_feature_table
from cellcue.vision.vignette_files import list_vignettes
from tests.support import run


def save(folder, images):
    for name, image in images.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(folder / name, image)
    return list_vignettes(folder)


def noise(*shape):
    return np.random.default_rng(sum(shape)).integers(0, 4096, shape, np.uint16)


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    return header, [row[:2] for row in rows], np.array([row[3:] for row in rows], float)


def test_features_of_assorted_sizes_keep_their_order_and_values(tmp_path):
    images = {"a/1.tif": noise(64, 64), "a/2.tif": noise(40, 50), "b/3.tif": noise(64, 64).T}
    save(tmp_path / "cells", images)
    out = tmp_path / "features.csv"
    done = run("cellcue", "features", tmp_path / "cells", "--out", out, "--groups", "paper")
    assert "262 features of 3 vignettes" in done.stdout
    header, names, values = read(out)
    assert header == ["path", "label", "group", *feature_names(PAPER_GROUPS)]
    assert names == [[name, name[0]] for name in images]
    expected = [extract(image[None], PAPER_GROUPS)[0] for image in images.values()]
    np.testing.assert_array_equal(values, expected)


def test_a_set_covers_every_channel_and_uses_the_masks(tmp_path):
    image, mask = noise(2, 48, 48), np.pad(np.ones((20, 20), np.uint8), 14)
    files = save(tmp_path / "cells", {"1.tif": image})
    save(tmp_path / "masks", {"1.tif": mask})
    write_feature_table(files, ["profiling"], tmp_path / "out.csv", tmp_path / "masks")
    expected = [extract(plane[None], PROFILING_GROUPS, masks=mask[None]) for plane in image]
    np.testing.assert_array_equal(read(tmp_path / "out.csv")[2], np.hstack(expected))


def test_every_bad_file_is_listed_and_the_old_table_is_kept(tmp_path):
    images = {"1.tif": noise(40, 40), "2.tif": noise(20, 20), "3.tif": noise(2, 40, 40)}
    files = save(tmp_path / "cells", images | {"4.tif": noise(40, 40)})
    files[3].path.write_text("not an image")
    out = tmp_path / "out.csv"
    out.write_text("old")
    causes = r"(?s)2\.tif.*too small.*3\.tif.*2 channel.*4\.tif cannot be read"
    with pytest.raises(CellcueError, match=causes):
        write_feature_table(files, ["paper"], out)
    assert out.read_text() == "old"


def test_the_list_of_labels_is_never_overwritten(tmp_path):
    save(tmp_path, {"1.tif": noise(40, 40)})
    labels = tmp_path / "labels.csv"
    labels.write_text("path,label\n1.tif,a\n")
    done = run("cellcue", "features", labels, "--out", labels)
    assert done.returncode and "one of the inputs" in done.stderr
    assert labels.read_text() == "path,label\n1.tif,a\n"


def test_the_groups_are_listed():
    lines = run("cellcue", "features", "--list").stdout.splitlines()
    assert all(line.startswith(name) for line, name in zip(lines, TABLE, strict=True))


def test_profile_measures_the_whole_table(tmp_path):
    done = run("cellcue", "profile", "--out", tmp_path / "costs.json")
    assert done.returncode == 0
    costs = load_costs(tmp_path / "costs.json")
    assert costs.group_us.keys() >= TABLE.keys()
    assert costs.total_us(TABLE) > sum(costs.group_us[name] for name in TABLE) > 0


@pytest.mark.parametrize("command", ["features", "classify", "profile"])
def test_an_unrelated_file_is_not_replaced(tmp_path, command):
    tifffile.imwrite(tmp_path / "a.tif", np.ones((64, 64), np.uint8))
    (out := tmp_path / "mine.csv").write_text("path,label,group,note")
    vignettes = [] if command == "profile" else [tmp_path]
    assert "not what this command" in run("cellcue", command, *vignettes, "--out", out).stderr
    assert out.read_text() == "path,label,group,note"
