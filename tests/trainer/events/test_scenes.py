import itertools

import numpy as np
import pytest

from cellcue.bundle import load_bundle
from cellcue.events import patches as net
from cellcue_trainer.events.anaphase import synthetic_batches
from cellcue_trainer.events.shapes import Shapes
from tests.support import run


@pytest.fixture(scope="module")
def scenes():
    """Every eighth batch, so that the turned copies are among them."""
    random = np.random.default_rng(5)
    batches = list(itertools.islice(synthetic_batches(Shapes(random, None), random), 0, 144, 8))
    patches = np.concatenate([patches for patches, _ in batches])
    return patches, *(np.concatenate(part) for part in zip(*(a for _, a in batches), strict=True))


def test_the_shipped_network_reads_new_scenes_as_they_are_labelled(scenes):
    """It fails if the generator or the normalisation has changed without a new training."""
    patches, happened, geometry = scenes
    scores = load_bundle().detectors[0].graph(patches)[:, :, 0, 0]
    onset = happened[:, net.ONSET]
    assert np.mean(scores[onset == 1, net.ONSET] > 0) > 0.6
    assert np.mean(scores[onset == 0, net.ONSET] > 0) < 0.05
    assert np.nanmedian(abs(scores[:, net.DX :] - geometry), axis=0).max() < 0.15


def test_the_command_makes_a_bundle_that_detects_anaphase(data, tmp_path):
    out = tmp_path / "mine.cue"
    done = run(
        "cellcue-trainer", "anaphase", data / "vignettes/mitocheck", "--out", out, "--steps", 2
    )
    assert done.returncode == 0, done.stderr
    bundle = load_bundle(out)
    assert [part.entry.event for part in bundle.own.detectors] == ["anaphase_onset"]
    assert bundle.needs_nuclei
