"""A bundle's classifier: from pixels to calibrated probabilities."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from cellcue.bundle.classifier_entry import ClassifierEntry, LearnedEntry
from cellcue.bundle.part import OtherVersionError
from cellcue.bundle.roles import ClassRoles
from cellcue.bundle.upright import upright_views
from cellcue.compute.graph import RowGraph
from cellcue.compute.pool import even_chunk, run_in_chunks
from cellcue.errors import CellcueError
from cellcue.features import Extractor, Group
from cellcue.features.extractor import chunk_size_for
from cellcue.features.group import ALL_CHANNELS, numbered
from cellcue.vision.vignettes import cut_vignettes, cuttable, normalise_vignettes

_ROWS_PER_DECISION = 256


def learned_group(entry: LearnedEntry, model: bytes) -> Group:
    graph = RowGraph(model, entry.size)

    def kernel(vignettes: np.ndarray) -> np.ndarray:
        return graph(upright_views(vignettes))

    description = "Pseudo-features of a small convolutional network."
    return Group(entry.name, (ALL_CHANNELS,), numbered(entry.size), kernel, description)


class Classifier:
    """`model` is the ONNX graph that scores features, and `learned_models` those that learn them.

    It never changes, so any number of threads may use it.
    """

    def __init__(
        self, entry: ClassifierEntry, model: bytes, learned_models: Sequence[bytes] = ()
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
        step_px = diameter_px / self.diameter_px

        def cut(chunk: slice) -> np.ndarray:
            return cut_vignettes(pixels, xs[chunk], ys[chunk], self.crop_px, step_px)

        return self._classify(cut, len(xs), threads, live=True)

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
        return self._classify(stack.__getitem__, len(stack), threads, live)

    def features(self, vignettes: np.ndarray) -> np.ndarray:
        """What the classifier sees of raw `(N, C, crop_px, crop_px)` vignettes, as float32."""
        return self._extractor(normalise_vignettes(vignettes)).astype(np.float32)

    def probabilities(self, features: np.ndarray, live: bool = False) -> np.ndarray:
        # A forest would answer NaN with a class, and no error.
        if not np.isfinite(features).all():
            raise CellcueError("A vignette gives features that are not finite numbers.")
        scores = self._classifier(features).astype(np.float64) / self.entry.temperature
        if not np.isfinite(scores).all():
            raise CellcueError("The classifier gives scores that are not finite numbers.")
        if live:
            scores += self._log_field_shares
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return (odds / odds.sum(axis=1, keepdims=True)).astype(np.float32)

    def _classify(
        self, cut: Callable[[slice], np.ndarray], count: int, threads: int | None, live: bool
    ) -> np.ndarray:
        features = np.empty((count, len(self._extractor.names)), np.float32)
        probabilities = np.empty((count, len(self.classes)), np.float32)

        def describe(start: int, stop: int) -> None:
            features[start:stop] = self.features(cut(slice(start, stop)))

        def decide(start: int, stop: int) -> None:
            probabilities[start:stop] = self.probabilities(features[start:stop], live)

        # In turn, because a forest and the feature kernels drive each other out of the cache.
        most = chunk_size_for(self.crop_px, self.crop_px)
        run_in_chunks(describe, count, even_chunk(count, most, threads), threads)
        run_in_chunks(decide, count, even_chunk(count, _ROWS_PER_DECISION, threads), threads)
        return probabilities

    def _check_channels(self, channel_count: int) -> None:
        if channel_count < self.channel_count:
            raise CellcueError(
                f"The bundle's classifier needs {self.channel_count} channels, but the image has "
                f"{channel_count}: send them all, or train a bundle on fewer."
            )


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
