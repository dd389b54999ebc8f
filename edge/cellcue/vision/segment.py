"""Finding the nuclei of one plane with a small network."""

import functools

import numpy as np

from cellcue.compute.graph import Graph
from cellcue.compute.jit import kernel
from cellcue.compute.pool import thread_limit
from cellcue.vision.grouping import group
from cellcue.vision.measuring import measure
from cellcue.vision.nuclei import Nuclei
from cellcue.vision.tiles import EDGE_COVER, predict_maps
from cellcue.vision.working import working_image


class Segmenter:
    """`graph` maps a compressed working image to the scores that `vision.scores` lays out."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def find_nuclei(
        self, plane: np.ndarray, diameter_px: float, threads: int | None = None
    ) -> Nuclei:
        """Segment one plane. Any number of threads may call this at once.

        Args:
            plane: `(H, W)` finite pixels of a nuclear stain, bright on dark.
            diameter_px: That of a typical nucleus.
            threads: At most this many; by default all cores. The result is the same.

        >>> from cellcue.bundle import load_bundle
        >>> from cellcue.sim import Specimen
        >>> plane = Specimen(nuclei=12, dying_share=0).frame(0).pixels
        >>> len(load_bundle().segmenter.find_nuclei(plane, 22))
        12
        """
        with thread_limit(threads):
            image = working_image(plane, diameter_px)
            maps = predict_maps(self.graph, image)
        labels, boxes, beliefs = group(maps, image.pixels.shape)
        table = measure(image.pixels, labels, boxes, image.step_px, image)
        masks = functools.partial(_enlarge, labels, maps.cover, boxes, image.step_px, plane.shape)
        return Nuclei(plane.shape, diameter_px, image, labels, masks, table, beliefs)


@kernel
def _neighbours(index_px: int, step_px: float, count: int) -> tuple[int, int, float]:
    """The two working pixels that a pixel of the plane lies between, and the second's share."""
    place = min(max((index_px + 0.5) / step_px - 0.5, 0.0), count - 1.0)
    return int(place), min(int(place) + 1, count - 1), place - int(place)


@kernel
def _enlarge(
    labels: np.ndarray, cover: np.ndarray, boxes: np.ndarray, step_px: float, shape: tuple[int, int]
) -> np.ndarray:
    """Labels at the plane's resolution, with outlines where the interpolated cover crosses over."""
    masks = np.zeros(shape, np.int32)
    columns = [_neighbours(x, step_px, labels.shape[1]) for x in range(shape[1])]
    for index in range(len(boxes)):
        top, left, bottom, right = boxes[index]
        x_range = range(
            max(int((left - 0.5) * step_px), 0), min(int((right + 1) * step_px), shape[1])
        )
        for y in range(
            max(int((top - 0.5) * step_px), 0), min(int((bottom + 1) * step_px), shape[0])
        ):
            above, below, down = _neighbours(y, step_px, labels.shape[0])
            for x in x_range:
                before, after, across = columns[x]
                level = own = other = 0.0
                for row, row_share in ((above, 1 - down), (below, down)):
                    for column, column_share in ((before, 1 - across), (after, across)):
                        at, share = (np.uint64(row), np.uint64(column)), row_share * column_share
                        level += share * cover[at]
                        own += share * (labels[at] == index + 1)
                        other += share * (labels[at] != index + 1 and labels[at] != 0)
                if level >= EDGE_COVER - 0.5 and own > 0 and own >= other:
                    masks[y, x] = index + 1
    return masks
