from dataclasses import replace

import numpy as np
import pytest

from cellcue.bundle.card import card_text
from cellcue.bundle.cascade import glance_patches
from cellcue.compute.pool import thread_limit
from cellcue.vision.working import working_image
from cellcue_trainer.fitting.learned.soft_labels import smoothed_labels
from cellcue_trainer.settings import TrainingSettings
from cellcue_trainer.training import train
from tests.trainer.shapes import shape_cells

FOREST = TrainingSettings(
    groups=("Ring Profile", "Cell Outline"), model="forest", common_class=shape_cells().classes[0]
)


@pytest.fixture(scope="module")
def classifier():
    bundle = train(shape_cells(), replace(FOREST, budget_us=9)).bundle
    assert "Cascade" in card_text(bundle)
    return bundle.classifier


@pytest.fixture(scope="module")
def field(classifier):
    """New cells side by side: the planes, working image, places and diameter."""
    vignettes = shape_cells(seed=1).vignettes
    planes, side_px = np.concatenate(vignettes, axis=-1), vignettes.shape[-1]
    x_px = side_px * (np.arange(len(vignettes)) + 0.5) - 0.5
    image = working_image(planes[0], classifier.diameter_px)
    return planes, image, x_px, np.full_like(x_px, x_px[0]), classifier.diameter_px


def test_a_cascade_spares_common_cells_and_changes_no_class(classifier, field):
    planes, _, *places = field
    quick, full = classifier.classify_nuclei(*field), classifier.classify_at(planes, *places)
    spared, common = (quick != full).any(axis=1), full.argmax(axis=1) == 0
    assert np.array_equal(quick.argmax(axis=1), full.argmax(axis=1))
    assert spared[common].mean() > 0.6 and not spared[~common].any()
    assert np.allclose(quick.sum(axis=1), 1, atol=1e-5)


def test_a_cascade_does_not_depend_on_the_batch_or_the_threads(classifier, field):
    planes, image, x_px, y_px, diameter_px = field
    whole = classifier.classify_nuclei(*field)
    for count in (0, 1, 7, len(x_px)):
        with thread_limit(1):
            part = classifier.classify_nuclei(
                planes, image, x_px[:count], y_px[:count], diameter_px
            )
        assert np.array_equal(part, whole[:count])


@pytest.mark.parametrize("change", [{"budget_us": 100}, {"budget_us": 2, "cascade": False}])
def test_there_is_no_cascade_unless_the_budget_needs_one(change):
    settings = replace(FOREST, model="linear", **change)
    assert train(shape_cells(), settings).bundle.classifier.first_stage is None


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (2, 3), (17, 16), (40, 33)])
def test_a_glance_anywhere_on_any_image_is_finite(shape):
    random = np.random.default_rng(0)
    x_px, y_px = random.uniform(-30, 70, (2, 200))
    for pixels in (random.random(shape, np.float32) * 1e12, np.zeros(shape, np.float32)):
        assert np.abs(glance_patches(pixels, x_px, y_px, 12.0)).max() < 1e3


def test_smoothing_leaves_a_rare_class_sure_in_a_live_field():
    shares = (0.85, *[0.015] * 10)
    live = smoothed_labels(shares) * shares
    assert (live.diagonal() / live.sum(axis=1)).min() > 0.89
