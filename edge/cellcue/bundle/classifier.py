"""A bundle's classifier: from pixels to calibrated probabilities."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from cellcue.bundle.cascade import PATCH_SIZE, glance_patches
from cellcue.bundle.classifier_entry import CascadeEntry, ClassifierEntry, LearnedEntry
from cellcue.bundle.part import OtherVersionError, Part
from cellcue.bundle.roles import ClassRoles
from cellcue.bundle.upright import upright_views
from cellcue.compute.graph import RowGraph
from cellcue.compute.jit import brief_kernel
from cellcue.compute.pool import even_chunk, run_in_chunks, thread_count
from cellcue.errors import CellcueError
from cellcue.features import Extractor, Group
from cellcue.features.group import ALL_CHANNELS, numbered
from cellcue.vision.vignettes import cut_vignettes, cuttable, normalise_vignettes
from cellcue.vision.working import WorkingImage

_ROWS_PER_DECISION = 256
# Fewer cells than these are done before another thread has woken.
_LEAST_ROWS_A_THREAD, _LEAST_GLANCES_A_THREAD = 4, 48
_GLANCES_AT_ONCE = 512


# Gives new float32 vignettes for some rows.
Cut = Callable[[slice], np.ndarray]


def learned_group(entry: LearnedEntry, model: bytes) -> Group:
    graph = RowGraph(model, entry.size)

    def kernel(vignettes: np.ndarray) -> np.ndarray:
        return graph(upright_views(vignettes))

    description = "Pseudo-features of a small convolutional network."
    return Group(entry.name, (ALL_CHANNELS,), numbered(entry.size), kernel, description)


class Classifier:
    """`model` is the ONNX graph that scores features, and `learned_models` those that learn them.

    The `first_stage` of a cascade maps glances to probabilities for a live field.
    It never changes, so any number of threads may use it.
    """

    def __init__(
        self,
        entry: ClassifierEntry,
        model: bytes,
        learned_models: Sequence[bytes] = (),
        first_stage: Part[CascadeEntry] | None = None,
    ) -> None:
        self.entry = entry
        self.model = model
        self.learned_models = tuple(learned_models)
        self.classes = entry.classes
        self.roles = ClassRoles(entry.classes, entry.roles)
        self.channel_count = entry.channel_count
        self.crop_px = entry.crop_px
        self.diameter_px = entry.diameter_px
        self.learned_groups = tuple(map(learned_group, entry.learned_groups, learned_models))
        self._extractor = _extractor_as_trained(entry, self.learned_groups)
        self._classifier = RowGraph(model, len(self.classes))
        self._log_field_shares = np.log(entry.field_shares)
        self._common = int(np.argmax(entry.field_shares))
        self.first_stage = first_stage
        self._glance = first_stage and RowGraph(first_stage.model, len(self.classes))
        if self._glance:
            self._glance(np.zeros((1, PATCH_SIZE), np.float32))

    def classify_nuclei(
        self,
        planes: np.ndarray,
        image: WorkingImage,
        x_px: np.ndarray,
        y_px: np.ndarray,
        diameter_px: float,
    ) -> np.ndarray:
        """Like `classify_at`, but a cascade settles what it can from the working `image`."""
        if self.first_stage is None:
            return self.classify_at(planes, x_px, y_px, diameter_px)
        self._check_channels(len(planes))
        pixels, count, step_px = cuttable(planes[: self.channel_count]), len(x_px), image.step_px
        probabilities = np.empty((count, len(self.classes)), np.float32)

        def decide(start: int, stop: int) -> None:
            xs, ys, own = x_px[start:stop], y_px[start:stop], probabilities[start:stop]
            places = (xs + 0.5) / step_px - 0.5, (ys + 0.5) / step_px - 0.5
            own[:], doubtful = self.glance(
                glance_patches(image.pixels, *places, diameter_px / step_px)
            )
            if len(doubtful):
                cut = self._cutter(pixels, xs[doubtful], ys[doubtful], diameter_px)
                own[doubtful] = self._decide(cut, 0, len(doubtful), live=True)

        threads = max(thread_count() // 2, 1)  # The others are tracking and measuring.
        chunk = max(even_chunk(count, _GLANCES_AT_ONCE, threads), _LEAST_GLANCES_A_THREAD)
        run_in_chunks(decide, count, chunk)
        return probabilities

    def glance(self, patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first stage's probabilities, and the rows that it leaves in doubt."""
        assert self.first_stage and self._glance
        probabilities = self._glance(patches)
        settled = probabilities[:, self._common] > self.first_stage.entry.settles_above
        return probabilities, np.flatnonzero(~settled)

    def classify_at(
        self,
        planes: np.ndarray,
        x_px: ArrayLike,
        y_px: ArrayLike,
        diameter_px: float,
        threads: int | None = None,
    ) -> np.ndarray:
        """Float32 `(N, classes)` probabilities for points of `(C, H, W)` planes of a live field.

        `diameter_px` is that of a typical nucleus in the planes.
        """
        self._check_channels(len(planes))
        pixels = cuttable(planes[: self.channel_count])
        xs, ys = np.asarray(x_px), np.asarray(y_px)
        return self._classify(
            self._cutter(pixels, xs, ys, diameter_px), len(xs), threads, live=True
        )

    def classify(
        self, vignettes: ArrayLike, threads: int | None = None, *, live: bool = False
    ) -> np.ndarray:
        """Float32 `(N, classes)` probabilities for `(N, [C,] crop_px, crop_px)` raw vignettes.

        Every class is taken to be equally common, unless they are `live`: a fair sample of a field.
        """
        stack = np.asarray(vignettes)
        stack = stack[:, None] if stack.ndim == 3 else stack
        if stack.shape[2:] != (self.crop_px, self.crop_px):
            raise CellcueError(
                f"The bundle's classifier takes vignettes of {self.crop_px} x {self.crop_px} px, "
                f"not an array of shape {stack.shape}."
            )
        self._check_channels(stack.shape[1])
        stack = stack[:, : self.channel_count]
        return self._classify(
            lambda rows: np.array(stack[rows], np.float32, order="C"), len(stack), threads, live
        )

    def features(self, vignettes: np.ndarray) -> np.ndarray:
        """What the classifier sees of raw `(N, C, crop_px, crop_px)` vignettes, as float32."""
        return self._extractor(normalise_vignettes(vignettes)).astype(np.float32)

    def probabilities(self, features: np.ndarray, live: bool = False) -> np.ndarray:
        # A forest would answer NaN with a class, and no error.
        if not np.isfinite(features).all():
            raise CellcueError("A vignette gives features that are not finite numbers.")
        scores = self._classifier(features).astype(np.float64)
        priors = self._log_field_shares * live
        if not _soften(scores, self.entry.temperature, priors):
            raise CellcueError("The classifier gives scores that are not finite numbers.")
        return scores.astype(np.float32)

    def _cutter(
        self, pixels: np.ndarray, x_px: np.ndarray, y_px: np.ndarray, diameter_px: float
    ) -> Cut:
        step_px = diameter_px / self.diameter_px
        return lambda rows: cut_vignettes(pixels, x_px[rows], y_px[rows], self.crop_px, step_px)

    def _classify(self, cut: Cut, count: int, threads: int | None, live: bool) -> np.ndarray:
        probabilities = np.empty((count, len(self.classes)), np.float32)

        def decide(start: int, stop: int) -> None:
            probabilities[start:stop] = self._decide(cut, start, stop, live)

        chunk = max(even_chunk(count, _ROWS_PER_DECISION, threads), _LEAST_ROWS_A_THREAD)
        run_in_chunks(decide, count, chunk, threads)
        return probabilities

    def _decide(self, cut: Cut, start: int, stop: int, live: bool) -> np.ndarray:
        # All features come first, as a forest and their kernels drive each other out of the cache.
        extractor = self._extractor
        features = np.empty((stop - start, len(extractor.names)), np.float32)
        size = even_chunk(stop - start, extractor.chunk_size(self.crop_px, self.crop_px), threads=1)
        for first in range(start, stop, size):
            vignettes = normalise_vignettes(
                cut(slice(first, min(first + size, stop))), in_place=True
            )
            extractor.fill(features[first - start :][:size], vignettes)
        return self.probabilities(features, live)

    def _check_channels(self, channel_count: int) -> None:
        if channel_count < self.channel_count:
            raise CellcueError(
                f"The bundle's classifier needs {self.channel_count} channels, but the image has "
                f"{channel_count}: send them all, or train a bundle on fewer."
            )


@brief_kernel
def _soften(scores: np.ndarray, temperature: float, log_priors: np.ndarray) -> bool:
    """Turn `(N, classes)` scores into probabilities; False if one is not finite."""
    for row in scores:
        top, total = -np.inf, 0.0
        for label in range(len(row)):
            row[label] = row[label] / temperature + log_priors[label]
            if not np.isfinite(row[label]):
                return False
            top = max(top, row[label])
        for label in range(len(row)):
            row[label] = np.exp(row[label] - top)
            total += row[label]
        for label in range(len(row)):
            row[label] /= total
    return True


def _extractor_as_trained(trained: ClassifierEntry, learned: tuple[Group, ...]) -> Extractor:
    try:
        extractor = Extractor([entry.name for entry in trained.groups], learned)
    except CellcueError as error:
        raise OtherVersionError(f"{error} If the group is new, upgrade cellcue") from error
    for entry, (group, _) in zip(trained.groups, extractor.groups, strict=True):
        if (entry.version, entry.size) != (group.version, group.size):
            raise OtherVersionError(
                f"it was trained on version {entry.version} of the group {entry.name!r} "
                f"({entry.size} values), and this cellcue computes version {group.version} "
                f"({group.size} values): train it again, or install the cellcue that trained it"
            )
    return extractor
