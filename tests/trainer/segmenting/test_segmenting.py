import itertools

import cv2
import numpy as np
import pytest
import tifffile
from typer.testing import CliRunner

from cellcue.bundle import load_bundle
from cellcue.errors import CellcueError
from cellcue_trainer.cli.segmenter import app
from cellcue_trainer.segmenting.answers import MIDDLE, answers_for, mirror, mirroring
from cellcue_trainer.segmenting.pairs import read_pairs, split
from tests.scenes import BYSTANDERS, draw


def masks(radius_px=12):
    labels = np.zeros((256, 256), np.uint16)
    for label, blob in enumerate(BYSTANDERS, 1):
        cv2.circle(labels, (blob.x, blob.y), radius_px, 7 * label, cv2.FILLED)
    return labels


def save_pairs(folder, count=2, labels=None, mask_name="{}.png"):
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True)
    for k in range(count):
        tifffile.imwrite(folder / f"images/{k}.tif", draw(BYSTANDERS, seed=k))
        cv2.imwrite(
            str(folder / "masks" / mask_name.format(k)), masks() if labels is None else labels
        )
    return folder


def test_tuning_learns_what_a_lab_calls_a_nucleus(tmp_path):
    """Its masks are so much smaller than the nuclei that none matches before."""
    folder, out = save_pairs(tmp_path / "lab", 3, masks(radius_px=8)), tmp_path / "lab.cue"
    done = CliRunner().invoke(app, [str(folder), "--out", str(out), "--steps", "150"])
    assert done.exit_code == 0, done.output
    bundle = load_bundle(out)
    figures = bundle.segmenter.entry.card.figures
    assert figures["F1"] > 0.8 > figures["F1 before tuning"]
    assert bundle.own.classifier is None and bundle.classes == load_bundle().classes
    assert (tmp_path / "lab.report.html").read_text("utf-8").count("<img") == 2


@pytest.mark.parametrize("ways", list(itertools.product((False, True), repeat=3)))
def test_mirrored_answers_are_those_of_the_mirrored_scene(ways):
    labels, known = np.zeros((64, 64), np.uint16), np.ones((64, 64), bool)
    cv2.ellipse(labels, (22, 37), (16, 8), 30, 0, 360, 3, cv2.FILLED)
    turned = (mirror(answers_for(labels, known)[None], *ways) - np.float32(MIDDLE)) @ mirroring(
        *ways
    )
    expected = answers_for(mirror(labels[None], *ways)[0].copy(), known) - np.float32(MIDDLE)
    assert turned[0] == pytest.approx(expected, abs=1)


@pytest.mark.parametrize(
    "options",
    [{"mask_name": "{}_cp_masks.PNG"}, {"labels": np.uint8(255 * (masks() > 0))}],
    ids=["cellpose_names", "black_and_white"],
)
def test_masks_as_other_programs_save_them(tmp_path, options):
    assert [pair.labels.max() for pair in read_pairs(save_pairs(tmp_path, **options))] == [8, 8]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mask_name": "other{}.png"}, "0.tif has no mask"),
        ({"labels": masks()[:100]}, "256 x 100 px, but its image is 256 x 256"),
        ({"labels": np.uint8(masks() == 0)}, "no brighter than the rest"),
        ({"labels": np.dstack([masks(), masks() // 2, masks()])}, "not a label image"),
        ({"count": 0}, "holds no images"),
        ({"count": 1}, "mark at least 10"),
    ],
)
def test_faulty_folders_are_explained(tmp_path, options, message):
    with pytest.raises(CellcueError, match=message):
        split(read_pairs(save_pairs(tmp_path, **options)), np.random.default_rng(0))


def test_a_lone_image_is_cut_in_two(tmp_path):
    (pair,) = read_pairs(save_pairs(tmp_path, 1))
    wide = pair._replace(
        plane=np.tile(pair.plane, 2),
        labels=np.hstack([pair.labels, (pair.labels + 8) * (pair.labels > 0)]),
    )
    (learnt,), (held_out,) = split([wide], np.random.default_rng(0))
    assert learnt.plane.shape[1] + held_out.plane.shape[1] == 512
    assert learnt.labels.max() > held_out.labels.max() > 0
