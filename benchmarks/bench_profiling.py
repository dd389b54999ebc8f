"""The cell-profiling groups beside nyxus and cp_measure, and the cost of the invariant groups.

All three get the same frame of `hela/02` and its published masks, on one core, and measure texture
on 8 grey levels. cellcue's time includes cutting the crops.

cellcue gives 66 values, and leaves out positions and orientation. nyxus 0.12 gives 209: it adds
positions, higher moments, more percentiles, robust means and a few shape ratios, and has 30 texture
measures by direction at one distance. cp_measure 0.5 gives 96: it adds positions, orientation,
compactness and radii, lacks the Feret diameter, and has our 13 texture measures by direction at one
distance.
"""

import importlib.util
import time
from collections.abc import Callable, Iterator

import numpy as np
import tifffile
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from benchmarks.figures import Figure, data_folder, median_seconds
from cellcue.features import INVARIANT_GROUPS, PROFILING_GROUPS, extract
from cellcue.features.profiling.haralick import DISTANCES_PX, GREY_LEVELS

FRAME = 79
CROP_PX = 64
CAMERA_OFFSET = 32768
CORE_GROUPS = ("Nucleus Intensity", "Nucleus Shape", "Nucleus Texture")
# Its three families, and by name what cellcue measures beyond them.
NYXUS_FEATURES = [
    *("*ALL_INTENSITY*", "*BASIC_MORPHOLOGY*", "*ALL_GLCM*", "EDGE_MEAN_INTENSITY", "PERIMETER"),
    *("MAJOR_AXIS_LENGTH", "MINOR_AXIS_LENGTH", "ECCENTRICITY", "EULER_NUMBER"),
    *("CONVEX_HULL_AREA", "SOLIDITY", "STAT_FERET_DIAM_MAX"),
]


def nyxus_call(image: np.ndarray, labels: np.ndarray) -> Callable[[], object]:
    from nyxus import Nyxus

    peer = Nyxus(NYXUS_FEATURES, n_feature_calc_threads=1, coarse_gray_depth=GREY_LEVELS)
    return lambda: peer.featurize(image, labels)


def cp_measure_call(image: np.ndarray, labels: np.ndarray) -> Callable[[], object]:
    from cp_measure.core.measureobjectintensity import get_intensity
    from cp_measure.core.measureobjectsizeshape import get_sizeshape
    from cp_measure.core.measuretexture import get_texture

    scaled = image / image.max()
    return lambda: (
        get_intensity(labels, scaled),
        get_sizeshape(labels, scaled, calculate_advanced=False, new_features=False),
        get_texture(labels, scaled, scale=DISTANCES_PX[0], gray_levels=GREY_LEVELS),
    )


def measure() -> Iterator[Figure]:
    movie = data_folder() / "movies" / "hela"
    image = tifffile.imread(movie / "02" / f"t{FRAME:03}.tif") - CAMERA_OFFSET
    published = tifffile.imread(movie / "02_GT" / "SEG" / f"man_seg{FRAME:03}.tif")
    labels = np.unique(published, return_inverse=True)[1].reshape(image.shape).astype(np.uint16)
    numbers = np.arange(1, labels.max() + 1, dtype=np.uint16)
    y_px, x_px = np.ceil(ndimage.center_of_mass(labels > 0, labels, numbers)).astype(int).T

    def us_a_cell(call: Callable[[], object]) -> float:
        return median_seconds(call, clock=time.process_time) / len(numbers) * 1e6

    def cut(plane: np.ndarray) -> np.ndarray:
        return sliding_window_view(np.pad(plane, CROP_PX // 2), (CROP_PX, CROP_PX))[y_px, x_px]

    def with_masks(groups: tuple[str, ...]) -> np.ndarray:
        return extract(cut(image), groups, 1, masks=cut(labels) == numbers[:, None, None])

    own_us = us_a_cell(lambda: with_masks(CORE_GROUPS))
    yield Figure("nucleus intensity, shape and texture", own_us, "us/cell")
    for name, prepare in (("nyxus", nyxus_call), ("cp_measure", cp_measure_call)):
        if importlib.util.find_spec(name) is None:
            print(f"{name} is not installed: run pip install '.[peers]' to compare with it.")
            continue
        peer_us = us_a_cell(prepare(image, labels))
        yield Figure(f"{name}, the same families", peer_us, "us/cell")
        yield Figure(f"speed-up over {name}", peer_us / own_us, "x", at_least=10)
    yield Figure("all profiling groups", us_a_cell(lambda: with_masks(PROFILING_GROUPS)), "us/cell")

    crops = cut(image)
    unmasked_us = us_a_cell(lambda: extract(crops, CORE_GROUPS, 1))
    yield Figure(
        "nucleus intensity, shape and texture, segmenting each crop", unmasked_us, "us/cell"
    )
    invariant_us = us_a_cell(lambda: extract(crops, INVARIANT_GROUPS, 1))
    yield Figure("all rotation-invariant groups", invariant_us, "us/cell", at_most=40)
