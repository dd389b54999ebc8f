"""What the network should say of a scene, packed in bytes and in the order of its scores."""

import numpy as np

from cellcue.compute.jit import kernel
from cellcue.vision.scores import CELL_PX, COVER, HEAT, SQUARE_PX, TO_CENTRE_X, TO_CENTRE_Y
from cellcue_trainer.segmenting.examples import SCENE_DIAMETER_PX, SCENE_ZOOM

# After the answers for the scores: how much each square's offsets count, and if a cell counts.
OFFSET_WEIGHT, KNOWN, COUNT = 28, 32, 33
# A share is stored as 0 to 255, and an offset or a weight in sixteenths about this middle.
MIDDLE, STEPS_A_UNIT = 128, 16

_SQUARE_PX = SQUARE_PX * SCENE_ZOOM
_LEAST_VARIANCE_PX2 = 6.0  # Or the heat of a thin sister could fall between two squares.
_HEAT_WIDTH = 1.2
_LEAST_AREA_PX = 10  # A sliver of less than this is nobody's nucleus.


def mirroring(flip_y: bool, flip_x: bool, transpose: bool) -> np.ndarray:
    """The matrix that does to a cell's answers, less `MIDDLE`, what was done to its image."""
    matrix = np.zeros((COUNT, COUNT), np.float32)
    matrix[KNOWN, KNOWN] = 1
    blocks = [(COVER, COVER, CELL_PX, 1), (HEAT, HEAT, 2, 1), (OFFSET_WEIGHT, OFFSET_WEIGHT, 2, 1)]
    to_x, to_y = (TO_CENTRE_Y, TO_CENTRE_X) if transpose else (TO_CENTRE_X, TO_CENTRE_Y)
    blocks += [(TO_CENTRE_X, to_x, 2, 1 - 2 * flip_x), (TO_CENTRE_Y, to_y, 2, 1 - 2 * flip_y)]
    for source, target, side, sign in blocks:
        order = mirror(np.arange(side * side).reshape(1, side, side), flip_y, flip_x, transpose)
        matrix[source + order.ravel(), target + np.arange(side * side)] = sign
    return matrix


def mirror(images: np.ndarray, flip_y: bool, flip_x: bool, transpose: bool) -> np.ndarray:
    """For `(N, H, W, ...)`."""
    flipped = images[:, :: 1 - 2 * flip_y, :: 1 - 2 * flip_x]
    return flipped.swapaxes(1, 2) if transpose else flipped


@kernel
def _shapes(labels: np.ndarray) -> np.ndarray:
    """Each label's (area, x, y, variance in x, covariance, variance in y)."""
    sums = np.zeros((labels.max() + 1, 6))
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            if labels[y, x]:
                for column, term in enumerate((1, x, y, x * x, x * y, y * y)):
                    sums[labels[y, x], column] += term
    for row in sums:
        for column in range(1, 6):
            row[column] /= max(row[0], 1)
        row[3] += _LEAST_VARIANCE_PX2 - row[1] ** 2
        row[4] -= row[1] * row[2]
        row[5] += _LEAST_VARIANCE_PX2 - row[2] ** 2
    return sums


@kernel
def _packed(value: float) -> int:
    return min(max(round(MIDDLE + STEPS_A_UNIT * value), 1), 255)


@kernel
def answers_for(labels: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Uint8 `(cells, cells, COUNT)` for a scene's labels."""
    shapes, cell_px = _shapes(labels), CELL_PX * SCENE_ZOOM
    answers = np.zeros((len(labels) // cell_px, len(labels) // cell_px, COUNT), np.uint8)
    for top in range(0, len(labels), _SQUARE_PX):
        for left in range(0, len(labels), _SQUARE_PX):
            answer = answers[top // cell_px, left // cell_px]
            square = top // _SQUARE_PX % 2 * 2 + left // _SQUARE_PX % 2
            answer[KNOWN] = known[top + 2, left + 2] and (square == 0 or answer[KNOWN] > 0)
            answer[TO_CENTRE_X + square] = answer[TO_CENTRE_Y + square] = MIDDLE
            answer[OFFSET_WEIGHT + square] = MIDDLE
            label, own, other = labels[top + 2, left + 2], 0, 0
            for y in range(top, top + _SQUARE_PX):
                for x in range(left, left + _SQUARE_PX):
                    if labels[y, x]:
                        label = label or labels[y, x]
                        own, other = own + (labels[y, x] == label), other + (labels[y, x] != label)
                        pixel = (
                            COVER + y % cell_px // SCENE_ZOOM * CELL_PX + x % cell_px // SCENE_ZOOM
                        )
                        answer[pixel] = min(answer[pixel] + 256 // SCENE_ZOOM**2, 255)
            if not label:
                continue
            area_px, centre_x, centre_y, var_x, cov_xy, var_y = shapes[label]
            dx, dy = centre_x - left - (_SQUARE_PX - 1) / 2, centre_y - top - (_SQUARE_PX - 1) / 2
            answer[TO_CENTRE_X + square] = _packed(dx / _SQUARE_PX)
            answer[TO_CENTRE_Y + square] = _packed(dy / _SQUARE_PX)
            if area_px >= _LEAST_AREA_PX:
                form = var_y * dx * dx - 2 * cov_xy * dx * dy + var_x * dy * dy
                answer[HEAT + square] = 255 * np.exp(
                    -form / (var_x * var_y - cov_xy**2) / _HEAT_WIDTH
                )
            if own >= 3 and own > 2 * other:  # Small nuclei count for more than their area.
                weight = min(max(SCENE_DIAMETER_PX / np.sqrt(area_px), 0.7), 2.2)
                answer[OFFSET_WEIGHT + square] = _packed(weight)
    return answers
