"""charmfeatures, the peer of the WND-CHARM groups, and the real vignettes that both are run on."""

import contextlib
import io
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
import tifffile
from scipy import ndimage

from cellcue.features import feature_names

TOLERANCE = 1e-4
HARALICK_TOLERANCE = 2e-3
# Values that are zero but for rounding have no relative error.
ROUNDING_NOISE = 1e-12


def charm_extractor(groups: Sequence[str]) -> Callable[[Sequence[np.ndarray]], np.ndarray]:
    """A function from 2-D vignettes to charmfeatures' `(N, F)` values, in cellcue's order."""
    with contextlib.redirect_stdout(io.StringIO()):  # It announces where its library is.
        from CharmFeatures import CharmFeatures

    peer = CharmFeatures(
        f_names=list(groups),
        forking_executor=False,
        forking_gabor=False,
        forking_haralick=False,
        verbosity=0,
    )
    order = [peer.feature_names.index(name) for name in feature_names(groups)]

    def extract_each(vignettes: Sequence[np.ndarray]) -> np.ndarray:
        features = np.empty((len(vignettes), len(order)))
        for row, vignette in zip(features, vignettes, strict=True):
            # It aborts on unaligned slices, and reads a shape as (width, height).
            own_copy = np.array(vignette, np.float64, order="C").reshape(vignette.shape[::-1])
            row[:] = peer.get_features(own_copy)[order]
        return features

    return extract_each


def agreement(ours: np.ndarray, theirs: np.ndarray, groups: Sequence[str]) -> np.ndarray:
    """Which of the `(N, F)` values are within the relative tolerance of their family."""
    is_haralick = np.array([name.startswith("Haralick") for name in feature_names(groups)])
    tolerance = np.where(is_haralick, HARALICK_TOLERANCE, TOLERANCE)
    return np.abs(ours - theirs) <= tolerance * np.abs(theirs) + ROUNDING_NOISE


def mitocheck_vignettes(data: Path, count: int) -> np.ndarray:
    """8-bit, 64 px, spread over all classes."""
    paths = sorted((data / "vignettes/mitocheck").glob("*/*.png"))
    chosen = paths[:: len(paths) // count][:count]
    return np.stack([cv2.imread(str(path), cv2.IMREAD_UNCHANGED) for path in chosen])


def movie_vignettes(data: Path, count: int, shape: tuple[int, int], bits: int = 16) -> np.ndarray:
    """Crops around the nuclei of a dense HeLa frame, as recorded or stretched to 8 bits."""
    frame = tifffile.imread(data / "movies/hela/02/t085.tif")
    if bits == 8:
        frame = cv2.normalize(frame, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    markers = tifffile.imread(data / "movies/hela/02_GT/TRA/man_track085.tif")
    corners = [
        (box[0].start - shape[0] // 2, box[1].start - shape[1] // 2)
        for box in ndimage.find_objects(markers)
        if box
    ]
    crops = [frame[y : y + shape[0], x : x + shape[1]] for y, x in corners if min(y, x) >= 0]
    return np.stack([crop for crop in crops if crop.shape == shape][:count])
