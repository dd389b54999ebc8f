"""Synthetic inputs with their expected results, stored in a bundle and checked at each load."""

import math

import numpy as np

from cellcue.bundle.archive import Members
from cellcue.bundle.classifier import Classifier
from cellcue.compute.graph import Graph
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
_OPEN_SIDE = 32
_MAX_PROBE_VALUES = 2**22
# As a share of the largest output.
_GRAPH_TOLERANCE = 0.01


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


def expected_results(classifier: Classifier) -> dict[str, bytes]:
    """The members that `check_classifier` reads."""
    vignettes = synthetic_vignettes(classifier.channel_count, classifier.crop_px)
    features = classifier.features(vignettes)
    return {
        VIGNETTES: vignettes.tobytes(),
        FEATURES: features.astype("<f4").tobytes(),
        PROBABILITIES: classifier.probabilities(features).astype("<f4").tobytes(),
    }


def check_classifier(classifier: Classifier, members: Members) -> None:
    """The classifier is given the stored features, since a tree would magnify their rounding."""
    side = classifier.crop_px
    vignettes = _stored(members, VIGNETTES, "u1", (classifier.channel_count, side, side))
    features = _stored(members, FEATURES, "<f4", (classifier.entry.feature_count,))
    probabilities = _stored(members, PROBABILITIES, "<f4", (len(classifier.classes),))

    tolerance = _FEATURE_TOLERANCE * np.abs(features).max(axis=0) + 1e-4
    agrees = np.abs(classifier.features(vignettes) - features.astype(np.float64)) <= tolerance
    column = 0
    for group in classifier.entry.groups:
        if 1 - agrees[:, column : column + group.size].mean() > _STRAY_SHARE:
            raise CellcueError(f"its self-check fails: the group {group.name!r} gives other values")
        column += group.size
    if (
        not np.abs(classifier.probabilities(features) - probabilities).max()
        <= _PROBABILITY_TOLERANCE
    ):
        raise CellcueError("its self-check fails: the classifier gives other probabilities")


def expected_graph_results(graph: Graph, member: str) -> dict[str, bytes]:
    """The member that `check_graph` reads for the graph in `member`."""
    return {_outputs_member(member): _probe(graph).astype("<f4").tobytes()}


def check_graph(graph: Graph, member: str, members: Members) -> None:
    outputs, stored = _probe(graph).ravel(), members[_outputs_member(member)]
    if len(stored) == 4 * len(outputs) and np.isfinite(outputs).all():
        gaps = np.abs(outputs - np.frombuffer(stored, "<f4"))
        if (gaps <= _GRAPH_TOLERANCE * np.abs(outputs).max(initial=0) + 1e-4).all():
            return
    raise CellcueError(f"its self-check fails: {member} gives other values")


def _outputs_member(member: str) -> str:
    return f"check/{member.removesuffix('.onnx')}.f32"


def _probe(graph: Graph) -> np.ndarray:
    """The graph's outputs for a fixed pattern of values from 0 to 1."""
    shape = [side or (_OPEN_SIDE if axis else 1) for axis, side in enumerate(graph.input_shape)]
    if not 0 < math.prod(shape) <= _MAX_PROBE_VALUES:
        raise CellcueError(f"one of its graphs takes an input of shape {shape}")
    pattern = np.arange(math.prod(shape)) ** 2 % 251 / 250
    return graph(pattern.astype(np.float32).reshape(shape)).astype(np.float64)


def _stored(members: Members, member: str, dtype: str, row_shape: tuple[int, ...]) -> np.ndarray:
    try:
        values = np.frombuffer(members[member], dtype).reshape(len(_SHAPES), *row_shape)
    except ValueError as error:
        raise CellcueError(f"its {member} is missing or does not match its manifest") from error
    if not np.isfinite(values).all():
        raise CellcueError(f"its {member} holds values that are not finite")
    return values
