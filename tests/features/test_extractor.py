from types import SimpleNamespace

import numpy as np
import pytest

from cellcue.errors import CellcueError
from cellcue.features import PAPER_GROUPS, Extractor, Group, Precursor, extract, feature_names
from cellcue.features.group import ALL_CHANNELS, IMAGE_32, MASK

EDGES = "Edge Features ()"
PIXELS = np.random.default_rng(0).integers(0, 256, (5, 2, 40, 40))


def test_a_group_is_named_on_a_channel():
    both = extract(PIXELS, [EDGES, f"{EDGES} @1"])
    np.testing.assert_array_equal(both[:, :28], extract(PIXELS[:, 0], [EDGES]))
    np.testing.assert_array_equal(both[:, 28:], extract(PIXELS[:, 1], [EDGES]))
    assert feature_names([EDGES, f"{EDGES} @1"])[27:29] == [f"{EDGES} [27]", f"{EDGES} @1 [0]"]


@pytest.mark.parametrize("dtype", ["uint8", ">u2", "int16", "float16", "float32", "float64"])
def test_dtype_and_layout_make_no_difference(dtype):
    pixels = np.asfortranarray(PIXELS.astype(dtype))
    pixels.flags.writeable = False
    np.testing.assert_array_equal(extract(pixels, PAPER_GROUPS), extract(PIXELS, PAPER_GROUPS))


def test_no_vignettes_give_no_rows():
    assert extract(np.empty((0, 64, 64)), PAPER_GROUPS).shape == (0, 262)


def test_a_shared_precursor_is_computed_once_a_channel():
    calls = []
    shared = Precursor("means", (IMAGE_32,), lambda images: calls.append(1) or images.mean((1, 2)))
    groups = [Group(name, (shared,), ("x",), lambda means: means[:, None], "") for name in "ab"]
    features = Extractor(["a", "b", "a @1"], groups)(PIXELS)
    assert len(calls) == 2
    np.testing.assert_allclose(features, PIXELS.mean((2, 3))[:, [0, 0, 1]], rtol=1e-6)


def test_each_chunk_gets_its_own_masks():
    area = Group("area", (MASK,), ("px",), lambda masks: masks.sum((1, 2))[:, None], "")
    masks = 7 * (np.arange(64 * 64) < np.arange(100)[:, None]).reshape(100, 64, 64)
    features = Extractor(["area"], [area])(np.zeros(masks.shape), masks=masks)
    np.testing.assert_array_equal(features[:, 0], np.arange(100))


def test_a_bundle_supplies_its_own_groups():
    peaks = Group("peaks", (ALL_CHANNELS,), ("a", "b"), lambda stack: stack.max((2, 3)), "")
    bundle = SimpleNamespace(learned_groups=(peaks,))
    assert feature_names(["peaks"], bundle=bundle) == ["peaks [a]", "peaks [b]"]
    np.testing.assert_array_equal(extract(PIXELS, ["peaks"], bundle=bundle), PIXELS.max((2, 3)))
    with pytest.raises(CellcueError, match="No feature group is called 'peaks'"):
        extract(PIXELS, ["peaks"])


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e30])
def test_an_unusable_pixel_names_its_vignette(value):
    vignettes = np.zeros((80, 64, 64), np.float32)
    vignettes[57, 3, 4] = value
    with pytest.raises(CellcueError, match="Vignette 57 holds NaN"):
        extract(vignettes, [EDGES])


@pytest.mark.parametrize(
    ("vignettes", "group", "cause"),
    [
        (np.zeros((1, 31, 64)), EDGES, "too small.*at least 32 px"),
        (np.zeros((1, 301, 300)), EDGES, "too large.*90,000 pixels"),
        (np.zeros((1, 32, 600)), EDGES, "too large.*512 px a side"),
        (np.zeros((64, 64)), EDGES, r"pass image\[None\]"),
        (np.zeros((1, 64, 64), complex), EDGES, "real numbers"),
        ([np.zeros((64, 64)), np.zeros((40, 40))], EDGES, "differ in size"),
        (PIXELS, f"{EDGES} @2", "channel 2, but the vignettes have 2"),
        (PIXELS, "edge features", r"Did you mean 'Edge Features \(\)'"),
    ],
)
def test_bad_input_names_the_cause(vignettes, group, cause):
    with pytest.raises(CellcueError, match=cause):
        extract(vignettes, [group])


def test_masks_of_another_shape_are_refused():
    with pytest.raises(CellcueError, match="masks have shape"):
        extract(PIXELS, [EDGES], masks=np.ones((4, 40, 40)))
