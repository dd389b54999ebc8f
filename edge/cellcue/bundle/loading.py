"""Finding and loading a bundle, with the shipped part for each that it lacks."""

import functools
import hashlib
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

import cellcue_zoo
from cellcue.bundle import archive
from cellcue.bundle.classifier import Classifier
from cellcue.bundle.contents import Contents, read_contents
from cellcue.bundle.detector_entry import DetectorEntry
from cellcue.bundle.manifest import parse_manifest
from cellcue.bundle.part import OtherVersionError, Part
from cellcue.bundle.segmenter_entry import SegmenterPart
from cellcue.core.limits import MAX_BUNDLE_BYTES
from cellcue.errors import CellcueError

DEFAULT_BUNDLE, _SHIPPED_SEGMENTER, _SHIPPED_DETECTOR = "hela-h2b", "nuclei", "anaphase"
SUFFIX = ".cue"
_SHIPPED_EVENT = "anaphase_onset"
_ZOO = Path(cellcue_zoo.__file__).parent


class Bundle:
    """Made by `load_bundle`. It never changes, so any number of threads may use it.

    Attributes:
        own: The parts that its file holds, which `manifest` describes.
        classifier, segmenter, detectors: The parts in use: its own, or else the shipped ones.
        needs_nuclei: False if it holds only detectors that work from pixels alone. The segmenter
            and the classifier are then not run.
        events: The names of all events that it can find.
        default_events: Those that trigger when no rule is given.
        classes, roles, crop_px, diameter_px, groups: Those of the classifier.
    """

    def __init__(self, members: archive.Members, sha256: str) -> None:
        self.members = members
        self.sha256 = sha256
        self.manifest = parse_manifest(members[archive.MANIFEST])
        self.name = self.manifest.name
        self.own = own = read_contents(self.manifest, members)
        self.needs_nuclei = bool(own.classifier or own.segmenter) or any(
            detector.entry.needs_nuclei for detector in own.detectors
        )
        self.default_events = tuple(d.entry.event for d in own.detectors) or (_SHIPPED_EVENT,)
        classifier = own.classifier or _shipped(DEFAULT_BUNDLE).classifier
        assert classifier
        self.classifier: Classifier = classifier
        self.classes = classifier.classes
        self.roles = classifier.roles
        self.crop_px = classifier.crop_px
        self.diameter_px = classifier.diameter_px
        self.groups = tuple(group.name for group in classifier.entry.groups)
        self.learned_groups = classifier.learned_groups

    # On first use, so that each shipped file can be loaded and rebuilt without the others.
    @functools.cached_property
    def segmenter(self) -> SegmenterPart:
        return self.own.segmenter or shipped_segmenter()

    @functools.cached_property
    def detectors(self) -> tuple[Part[DetectorEntry], ...]:
        own = tuple(self.own.detectors)
        if not self.needs_nuclei or any(part.entry.event == _SHIPPED_EVENT for part in own):
            return own
        return (*own, *_shipped(_SHIPPED_DETECTOR).detectors)

    @functools.cached_property
    def sees_cells_as_shipped(self) -> bool:
        """Whether its segmenter and classifier are the shipped ones, or copies of them."""
        parts = {archive.SEGMENTER: _SHIPPED_SEGMENTER, archive.CLASSIFIER: DEFAULT_BUNDLE}
        return all(
            self.members[member] == archive.unpack(bundle_path(name).read_bytes())[member]
            for member, name in parts.items()
            if member in self.members
        )

    @functools.cached_property
    def events(self) -> tuple[str, ...]:
        of_nuclei = self.roles.events if self.needs_nuclei else ()
        return tuple(dict.fromkeys([*(part.entry.event for part in self.detectors), *of_nuclei]))

    @functools.cached_property
    def channel_count(self) -> int:
        """How many planes of a frame, from the first, its parts read."""
        of_nuclei = (self.classifier, self.segmenter) if self.needs_nuclei else ()
        return max(part.entry.channel_count for part in (*of_nuclei, *self.detectors))

    def classify(
        self, vignettes: ArrayLike, threads: int | None = None, *, live: bool = False
    ) -> np.ndarray:
        """Float32 `(N, classes)` probabilities for raw vignettes.

        Args:
            vignettes: `(N, [C,] crop_px, crop_px)`, each centred on one nucleus.
            threads: At most this many; by default all cores.
            live: The vignettes are a fair sample of a field. Otherwise every class is taken to be
                equally common.

        >>> load_bundle().classify(np.zeros((3, 64, 64))).shape
        (3, 11)
        """
        return self.classifier.classify(vignettes, threads, live=live)

    def classify_at(
        self,
        planes: np.ndarray,
        x_px: ArrayLike,
        y_px: ArrayLike,
        diameter_px: float,
        threads: int | None = None,
    ) -> np.ndarray:
        """Float32 `(N, classes)` probabilities for points of a live field.

        Args:
            planes: The frame, `(C, H, W)`.
            x_px, y_px: The centres of N nuclei.
            diameter_px: That of a typical nucleus in the planes.
            threads: At most this many; by default all cores.

        >>> load_bundle().classify_at(np.zeros((1, 200, 300)), [40, 90], [50, 50], 31.0).shape
        (2, 11)
        """
        return self.classifier.classify_at(planes, x_px, y_px, diameter_px, threads)

    def features(self, vignettes: np.ndarray) -> np.ndarray:
        """What the classifier sees of raw `(N, C, crop_px, crop_px)` vignettes, as float32."""
        return self.classifier.features(vignettes)


def load_bundle(source: Path | str | None = None) -> Bundle:
    """Load and check a bundle.

    Args:
        source: A `.cue` file, or the name of a shipped bundle. None is `hela-h2b`.

    >>> "metaphase" in load_bundle().classes
    True
    """
    path = bundle_path(source)
    if path.stat().st_size > MAX_BUNDLE_BYTES:
        raise CellcueError(f"{path} is larger than a bundle may be: {MAX_BUNDLE_BYTES >> 20} MB.")
    return parse_bundle(path.read_bytes(), path)


def shipped_segmenter() -> SegmenterPart:
    segmenter = _shipped(_SHIPPED_SEGMENTER).segmenter
    assert segmenter
    return segmenter


def bundle_path(source: Path | str | None) -> Path:
    shipped = {path.stem: path for path in sorted(_ZOO.glob(f"*{SUFFIX}"))}
    name = DEFAULT_BUNDLE if source is None else str(source)
    path = shipped.get(name) or Path(name).expanduser()
    if not path.is_file():
        raise CellcueError(
            f"The bundle {name} {'is not a file' if path.exists() else 'does not exist'}: "
            f"give the path of a {SUFFIX} file, or a shipped bundle ({', '.join(shipped)})."
        )
    return path


def parse_bundle(packed: bytes, source: object) -> Bundle:
    try:
        members = archive.unpack(packed)
        return Bundle(members, hashlib.sha256(packed).hexdigest())
    except OtherVersionError as error:
        raise CellcueError(f"{source} was made for another cellcue: {error}.") from error
    except CellcueError as error:
        raise CellcueError(
            f"{source} is damaged or is not a bundle: {str(error).rstrip('.')}. "
            "Copy it again, or train it again."
        ) from error


def bundle_bytes(bundle: Bundle) -> bytes:
    return archive.pack(bundle.members)


@functools.cache
def _shipped(name: str) -> Contents:
    return load_bundle(name).own
