"""The cells on offer: where each one is, and its point in the space of features."""

import bisect
import collections
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cellcue.errors import CellcueError
from cellcue_trainer.data.cells import DIAMETER_PX
from cellcue_trainer.labelling.active.features import describe
from cellcue_trainer.labelling.active.space import Space, fit_space
from cellcue_trainer.labelling.records import Place
from cellcue_trainer.labelling.sources import ImageName, Source, digest_of, shuffled

# Features are several times the size of points, so only the first cells' are kept to fit a space.
_CELLS_FOR_SPACE = 20_000
_VIGNETTES_A_BATCH = 256
# A label belongs to the nearest cell whose centre is within this many nucleus diameters.
_SAME_CELL_DIAMETERS = 0.5


class PoolImage(NamedTuple):
    """An image of source number `source`, whose cells are rows `start` to `stop` of the pool."""

    digest: str
    source: int
    name: ImageName
    start: int
    stop: int


class Pool:
    """`xy_px` is `(N, 2)` and `points` is `(N, D)`. `faults` tells of images left out."""

    def __init__(
        self,
        sources: Sequence[Source],
        images: Sequence[PoolImage],
        xy_px: np.ndarray,
        points: np.ndarray,
        space: Space,
        channel_count: int,
        faults: Sequence[str],
    ) -> None:
        self.sources, self.images, self.xy_px, self.points = sources, images, xy_px, points
        self.space, self.channel_count, self.faults = space, channel_count, faults
        self._image_of = {image.digest: image for image in images}
        self._whereabouts = {image.digest: (sources[image.source], image.name) for image in images}

    def __len__(self) -> int:
        return len(self.points)

    def place(self, row: int) -> Place:
        image = self.images[bisect.bisect(self.images, row, key=lambda image: image.stop)]
        return Place(image.digest, *self.xy_px[row].tolist())

    def row_near(self, place: Place, diameters: float = _SAME_CELL_DIAMETERS) -> int | None:
        """The cell that a point falls on, if there is one."""
        image = self._image_of.get(place.digest)
        if image is None:
            return None
        distances_px = np.hypot(*(self.xy_px[image.start : image.stop] - place[1:]).T)
        reach_px = diameters * DIAMETER_PX * self.sources[image.source].step_px
        return image.start + int(distances_px.argmin()) if distances_px.min() <= reach_px else None

    def whereabouts(self, digest: str) -> tuple[Source, ImageName] | None:
        return self._whereabouts.get(digest)

    def look_for(self, digest: str, name: ImageName) -> None:
        """Learn where an image outside the pool's sample is, if a source has it under `name`."""
        for source in self.sources:
            planes = None if digest in self._whereabouts else source.read_if_there(name)
            if planes is not None and digest_of(planes) == digest:
                self._whereabouts[digest] = source, name


def gather_pool(
    sources: Sequence[Source], max_cells: int, report: Callable[[int], object] = lambda _: None
) -> Pool:
    """Find and describe the cells of images taken at random, until there are `max_cells`."""
    scan = _Scan(sources, max_cells)
    batches = _describe_in_batches(scan.vignettes(), report)
    first: list[np.ndarray] = []
    for features in batches:
        first.append(features)
        if sum(map(len, first)) >= _CELLS_FOR_SPACE:
            break
    if not first:
        cause = scan.faults[0] if scan.faults else "Check --channel and --diameter."
        raise CellcueError(f"No cells were found in {sources[0].path}. {cause}")
    space = fit_space(np.vstack(first))
    points = np.vstack([*map(space.embed, first), *map(space.embed, batches)])
    xy_px = np.vstack(scan.xy_px)
    return Pool(sources, scan.images, xy_px, points, space, scan.channel_count, scan.faults)


class _Scan:
    def __init__(self, sources: Sequence[Source], max_cells: int) -> None:
        self._sources = sources
        self._max_cells = max_cells
        self._counts = [0] * len(sources)
        self.images: list[PoolImage] = []
        self.xy_px: list[np.ndarray] = []
        self.faults: list[str] = []
        self.channel_count = 0

    def vignettes(self) -> Iterator[np.ndarray]:
        digests: set[str] = set()
        for index, name in self._turns():
            source = self._sources[index]
            try:
                planes = source.read(name)
            except CellcueError as error:
                self.faults.append(str(error))
                continue
            self._check_channels(source, name, len(planes))
            if (digest := digest_of(planes)) in digests:
                continue
            digests.add(digest)
            xy_px = np.column_stack(source.centres(planes))
            if len(xy_px):
                start = sum(self._counts)
                self.images.append(PoolImage(digest, index, name, start, start + len(xy_px)))
                self.xy_px.append(xy_px)
                self._counts[index] += len(xy_px)
            for first in range(0, len(xy_px), _VIGNETTES_A_BATCH):
                yield source.cut(planes, *xy_px[first : first + _VIGNETTES_A_BATCH].T)

    def _turns(self) -> Iterator[tuple[int, ImageName]]:
        """The source with the fewest cells goes next, so a long movie crowds out no other."""
        waiting = [collections.deque(shuffled(source.names)) for source in self._sources]
        while any(waiting) and sum(self._counts) < self._max_cells:
            unfinished = (index for index, names in enumerate(waiting) if names)
            index = min(unfinished, key=self._counts.__getitem__)
            yield index, waiting[index].popleft()

    def _check_channels(self, source: Source, name: ImageName, count: int) -> None:
        self.channel_count = self.channel_count or count
        if count != self.channel_count:
            raise CellcueError(
                f"{source.path}: {name.image} has {count} channel(s), but other images have "
                f"{self.channel_count}. Label them in separate projects, or name them all with "
                "the same --channel options."
            )


def _describe_in_batches(
    parts: Iterator[np.ndarray], report: Callable[[int], object]
) -> Iterator[np.ndarray]:
    waiting: list[np.ndarray] = []
    count = 0
    for part in parts:
        waiting.append(part)
        count += len(part)
        if count >= _VIGNETTES_A_BATCH:
            yield describe(np.concatenate(waiting))
            report(count)
            waiting, count = [], 0
    if waiting:
        yield describe(np.concatenate(waiting))
