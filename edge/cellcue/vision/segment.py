"""Finding the nuclei of one plane with a small network."""

import functools
from typing import NamedTuple

import numpy as np

from cellcue.compute.graph import Graph
from cellcue.compute.pool import thread_limit
from cellcue.vision.grouping import group
from cellcue.vision.measuring import measure
from cellcue.vision.nuclei import Nuclei
from cellcue.vision.outlines import trace_runs
from cellcue.vision.tiles import EDGE_COVER, Maps, predict_maps
from cellcue.vision.working import WorkingImage, working_image


class Scored(NamedTuple):
    """A plane of `shape` that the network has seen."""

    shape: tuple[int, ...]
    diameter_px: float
    image: WorkingImage
    maps: Maps

    def nuclei(self) -> Nuclei:
        shape, diameter_px, image, maps = self
        labels, boxes, beliefs = group(maps, image)
        table = measure(image.pixels, labels, boxes, image.step_px, image)
        runs = functools.partial(
            trace_runs, labels, maps.cover, EDGE_COVER - 0.5, boxes, image.step_px, shape
        )
        return Nuclei(shape, diameter_px, image, labels, boxes, runs, table, beliefs)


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
            return self.score(plane, diameter_px).nuclei()

    def score(self, plane: np.ndarray, diameter_px: float) -> Scored:
        """The part of `find_nuclei` that keeps all cores busy."""
        image = working_image(plane, diameter_px)
        return Scored(plane.shape, diameter_px, image, predict_maps(self.graph, image))
