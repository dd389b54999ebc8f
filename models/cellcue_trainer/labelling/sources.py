"""Where the cells to label come from: recordings, vignette files and journals."""

import contextlib
import dataclasses
import hashlib
import itertools
import statistics
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from cellcue.bundle.loading import shipped_segmenter
from cellcue.core import limits
from cellcue.core.wording import counted
from cellcue.errors import CellcueError
from cellcue.features.central import central_masks
from cellcue.io.readers.options import ReadOptions
from cellcue.vision.diameter import estimate_diameter
from cellcue.vision.vignette_files import IMAGE_SUFFIXES, LABELS_FILE, list_vignettes, read_image
from cellcue.vision.vignettes import cut_vignettes
from cellcue_trainer.data.cells import CROP_PX, DIAMETER_PX, stack_images

_FRAMES_FOR_DIAMETER = 5
_FRAMES_TRIED_FOR_DIAMETER = 40
_OTHER_SCALE_RATIO = 1.3
_FILM_STEPS = (-2, -1, 1, 2)
_CROPS_FOR_SCALE = 50
_LARGEST_LIKELY_VIGNETTE_PX = 200
# With fewer positions than this, each is cut into tiles to give cross-validation its groups.
_ENOUGH_POSITIONS = 5
_TILES_A_SIDE = 3


class NoNucleiError(CellcueError):
    """None of the frames tried shows a nucleus."""


class ImageName(NamedTuple):
    """A position and a frame number, or a vignette's name and 0."""

    image: str
    seq: int


@dataclasses.dataclass(frozen=True)
class SourceSettings:
    """`as_vignettes` is None to tell vignettes from frames by the look of the folder."""

    diameter_px: float | None = None
    read_options: ReadOptions = dataclasses.field(default_factory=ReadOptions)
    as_vignettes: bool | None = None

    def __post_init__(self) -> None:
        low, high = limits.MIN_DIAMETER_PX, limits.MAX_DIAMETER_PX
        if self.diameter_px is not None and not low <= self.diameter_px <= high:
            raise CellcueError(f"--diameter is {self.diameter_px:g}, not {low:g} to {high:g} px.")

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        options: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in stored["read_options"].items()
        }
        return dataclasses.replace(cls(**stored), read_options=ReadOptions(**options))

    def over(self, earlier: Self) -> Self:
        """These settings, with those left at their defaults taken from `earlier`."""
        options = dataclasses.replace(earlier.read_options, **_given(self.read_options))
        return dataclasses.replace(
            dataclasses.replace(earlier, **_given(self)), read_options=options
        )

    def shared(self) -> "SourceSettings":
        """What holds for another day's recording too: not its layout, nor its positions."""
        options = ReadOptions(channels=self.read_options.channels, z=self.read_options.z)
        return SourceSettings(self.diameter_px, options)


def _given(settings: SourceSettings | ReadOptions) -> dict[str, Any]:
    defaults = vars(type(settings)())
    return {name: value for name, value in vars(settings).items() if value != defaults[name]}


class Source(ABC):
    """Images with cells in them. One vignette pixel spans `step_px` of theirs."""

    path: Path
    description: str
    names: list[ImageName]
    step_px: float
    is_to_scale: bool
    # Whether an image is a whole field of view, rather than the surroundings of one cell.
    has_fields: bool

    @abstractmethod
    def read(self, name: ImageName) -> np.ndarray:
        """The finite `(C, H, W)` pixels, or a CellcueError if they are missing or damaged."""

    @abstractmethod
    def group(self, name: ImageName, across: float, down: float) -> str:
        """The fold group of the cell at these shares of the image's width and height."""

    def caption(self, name: ImageName) -> str:
        return f"{name.image}, frame {name.seq}"

    def film(self, name: ImageName, planes: np.ndarray) -> list[tuple[str, np.ndarray | None]]:
        """This image between those before and after it, each with a caption; None for a gap."""
        others = {
            step: self.read_if_there(name._replace(seq=name.seq + step)) for step in _FILM_STEPS
        }
        if all(other is None for other in others.values()):
            return []
        frames = sorted((others | {0: planes}).items())
        return [(f"{step:+d}" if step else "now", frame) for step, frame in frames]

    def files(self) -> list[Path]:
        """The files that the images are read from, and perhaps others."""
        return sorted(filter(Path.is_file, [self.path, *self.path.rglob("*")]))

    def centres(self, planes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The x and y of each cell. A nucleus cut by the edge looks odd, but teaches nothing."""
        if self.has_fields:
            nuclei = shipped_segmenter().find_nuclei(planes[0], self.step_px * DIAMETER_PX)
            is_whole = ~nuclei.on_edge
            return nuclei.x_px[is_whole].round(2), nuclei.y_px[is_whole].round(2)
        y_px, x_px = (np.array(planes.shape[1:])[:, np.newaxis] - 1) / 2
        return x_px, y_px

    def masks(self, planes: np.ndarray) -> np.ndarray:
        if self.has_fields:
            return shipped_segmenter().find_nuclei(planes[0], self.step_px * DIAMETER_PX).masks()
        return central_masks(planes[:1].astype(np.float32))[0]

    def cut(self, planes: np.ndarray, x_px: Any, y_px: Any) -> np.ndarray:
        return cut_vignettes(
            planes, np.atleast_1d(x_px), np.atleast_1d(y_px), CROP_PX, self.step_px
        )

    def read_if_there(self, name: ImageName) -> np.ndarray | None:
        with contextlib.suppress(CellcueError):
            return self.read(name)
        return None


class FieldSource(Source):
    """Whole frames, which `read_planes(position, seq)` gives.

    `is_borrowed` says that the diameter is another recording's.
    """

    is_to_scale = has_fields = True

    def __init__(
        self,
        path: Path,
        names: Iterable[tuple[str, int]],
        read_planes: Callable[[str, int], np.ndarray],
        diameter_px: float | None,
        is_borrowed: bool = False,
    ) -> None:
        self.path, self._read_planes = path, read_planes
        self.names = [ImageName(*name) for name in names]
        self._is_tiled = len({name.image for name in self.names}) < _ENOUGH_POSITIONS
        how = "" if diameter_px else " (estimated; --diameter sets it)"
        diameter_px = diameter_px or self._estimate_diameter()
        self.diameter_px, self.step_px = diameter_px, diameter_px / DIAMETER_PX
        how = self._compare_with_own() if is_borrowed else how
        self.description = f"{path}: {len(self.names):,} frames, nuclei of {diameter_px:g} px{how}"

    def read(self, name: ImageName) -> np.ndarray:
        planes = self._read_planes(*name)
        if planes.dtype.kind == "f" and not (finite := np.isfinite(planes)).all():
            return np.where(finite, planes, np.median(planes[finite]) if finite.any() else 0)
        return planes

    def group(self, name: ImageName, across: float, down: float) -> str:
        """Cells move slowly, so a place holds the same cells for longer than a stretch of time."""
        tile = f"/tile-{int(down * _TILES_A_SIDE)}-{int(across * _TILES_A_SIDE)}"
        return f"{self.path.resolve().name}/{name.image}{tile if self._is_tiled else ''}"

    def _compare_with_own(self) -> str:
        with contextlib.suppress(NoNucleiError):
            own_px = self._estimate_diameter()
            if max(own_px / self.diameter_px, self.diameter_px / own_px) > _OTHER_SCALE_RATIO:
                return f" (the project's, but these look like {own_px:g} px; --diameter sets it)"
        return " (the project's)"

    def _estimate_diameter(self) -> float:
        estimates: list[float] = []
        for name in shuffled(self.names)[:_FRAMES_TRIED_FOR_DIAMETER]:
            planes = self.read_if_there(name)
            if planes is not None and (
                estimate := estimate_diameter(shipped_segmenter(), planes[0])
            ):
                estimates.append(estimate)
            if len(estimates) == _FRAMES_FOR_DIAMETER:
                break
        if not estimates:
            raise NoNucleiError(
                f"{self.path}: no nuclei found. Check --channel, or give --diameter."
            )
        return round(statistics.median(estimates), 1)


class VignetteSource(Source):
    has_fields = False

    def __init__(self, path: Path, settings: SourceSettings) -> None:
        self.path = path
        self.listed = {ImageName(file.name, 0): file for file in list_vignettes(path)}
        self.names = list(self.listed)
        self.description = f"{path}: {counted(len(self.names), 'vignette')}"
        self.is_to_scale = settings.diameter_px is not None
        if settings.diameter_px is not None:
            self.step_px = settings.diameter_px / DIAMETER_PX
        else:
            crops = map(self.read_if_there, shuffled(self.names)[:_CROPS_FOR_SCALE])
            readable = [crop for crop in crops if crop is not None] or [self.read(self.names[0])]
            _, self.step_px = stack_images([crop[:1] for crop in readable], CROP_PX)

    def read(self, name: ImageName) -> np.ndarray:
        if name not in self.listed:
            raise CellcueError(f"{self.path} has no vignette {name.image}.")
        return read_image(self.listed[name].path)

    def group(self, name: ImageName, across: float, down: float) -> str:
        return self.listed[name].group or name.image

    def caption(self, name: ImageName) -> str:
        return name.image

    def files(self) -> list[Path]:
        return [file.path for file in self.listed.values()]


def holds_vignettes(path: Path, settings: SourceSettings) -> bool:
    """A CSV file, a folder that has the list of labels, or a folder of small images."""
    if settings.as_vignettes is not None:
        return settings.as_vignettes
    if not path.is_dir():
        return path.suffix.lower() in (".csv", ".tsv", ".txt")
    if (path / LABELS_FILE).is_file():
        return True
    if settings.read_options != ReadOptions():
        return False
    images = (file for file in path.rglob("[!.]*") if file.suffix.lower() in IMAGE_SUFFIXES)
    for file in itertools.islice(images, _CROPS_FOR_SCALE):
        with contextlib.suppress(CellcueError):
            return max(read_image(file).shape) <= _LARGEST_LIKELY_VIGNETTE_PX
    return False


def digest_of(planes: np.ndarray) -> str:
    """Names an image by its nuclear plane."""
    return hashlib.sha256(planes[0].tobytes()).hexdigest()[:24]


def shuffled(names: list[ImageName]) -> list[ImageName]:
    """In one fixed order, any start of which is a fair sample."""
    return [names[index] for index in np.random.default_rng(0).permutation(len(names))]
