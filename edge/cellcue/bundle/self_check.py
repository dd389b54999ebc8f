"""Synthetic vignettes with their expected results, stored in a bundle and checked at each load."""

import numpy as np

from cellcue.bundle.classifier import Bundle
from cellcue.errors import CellcueError

VIGNETTES, FEATURES, PROBABILITIES = (
    "check/vignettes.u8",
    "check/features.f32",
    "check/probabilities.f32",
)
# Of each synthetic nucleus, as shares of the crop: half length, half width, offset of a neighbour.
_SHAPES = ((0.22, 0.16, 0.45), (0.2, 0.05, 2.0), (0.13, 0.06, 0.3), (0.3, 0.2, 2.0))
_FEATURE_TOLERANCE = 0.01
# Another processor rounds otherwise, which can move a pixel across the edge of a histogram's bin.
_STRAY_SHARE = 0.25
_PROBABILITY_TOLERANCE = 1e-3


def synthetic_vignettes(channel_count: int, crop_px: int) -> np.ndarray:
    """Uint8 `(4, C, crop, crop)` textured ellipses, so that no real data travels with a bundle."""
    random = np.random.default_rng(0)
    y, x = np.mgrid[:crop_px, :crop_px] / crop_px - 0.5
    along, across = 0.8 * x + 0.6 * y, 0.8 * y - 0.6 * x
    vignettes = []
    for length, width, offset in _SHAPES:
        radii = [np.hypot(along / length, (across - shift) / width) for shift in (0, offset)]
        nuclei = np.exp(-(np.minimum(*radii) ** 4))
        texture = random.uniform(0.8, 1.2, (channel_count, crop_px, crop_px))
        vignettes.append((20 + 170 * nuclei) * texture)
    return np.array(vignettes).astype(np.uint8)


def expected_results(bundle: Bundle) -> dict[str, bytes]:
    """The members that `run_self_check` reads."""
    vignettes = synthetic_vignettes(bundle.channel_count, bundle.crop_px)
    features = bundle.features(vignettes)
    return {
        VIGNETTES: vignettes.tobytes(),
        FEATURES: features.astype("<f4").tobytes(),
        PROBABILITIES: bundle.probabilities(features).astype("<f4").tobytes(),
    }


def run_self_check(bundle: Bundle) -> None:
    """The classifier is given the stored features, since a tree would magnify their rounding."""
    side = bundle.crop_px
    vignettes = _stored(bundle, VIGNETTES, "u1", (bundle.channel_count, side, side))
    features = _stored(bundle, FEATURES, "<f4", (bundle.manifest.feature_count,))
    probabilities = _stored(bundle, PROBABILITIES, "<f4", (len(bundle.classes),))

    tolerance = _FEATURE_TOLERANCE * np.abs(features).max(axis=0) + 1e-4
    agrees = np.abs(bundle.features(vignettes) - features.astype(np.float64)) <= tolerance
    column = 0
    for group in bundle.manifest.groups:
        if 1 - agrees[:, column : column + group.size].mean() > _STRAY_SHARE:
            raise CellcueError(f"its self-check fails: the group {group.name!r} gives other values")
        column += group.size
    if not np.abs(bundle.probabilities(features) - probabilities).max() <= _PROBABILITY_TOLERANCE:
        raise CellcueError("its self-check fails: the classifier gives other probabilities")


def _stored(bundle: Bundle, member: str, dtype: str, row_shape: tuple[int, ...]) -> np.ndarray:
    try:
        values = np.frombuffer(bundle.members[member], dtype).reshape(len(_SHAPES), *row_shape)
    except ValueError as error:
        raise CellcueError(f"its {member} is missing or does not match its manifest") from error
    if not np.isfinite(values).all():
        raise CellcueError(f"its {member} holds values that are not finite")
    return values
