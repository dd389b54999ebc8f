"""The diameter that one position is segmented with, from frame to frame."""

import math

import numpy as np

from cellcue.core.frame import Frame
from cellcue.vision.diameter import estimate_diameter
from cellcue.vision.given import mask_diameter_px, nuclei_from_labels
from cellcue.vision.nuclei import Nuclei
from cellcue.vision.segment import Scored, Segmenter
from cellcue.vision.sizes import typical_diameter, within_limits
from cellcue.vision.working import BLOCK_PX, working_image

_EMPTY_FIELD_DIAMETER_PX = 24.0  # Gives a field without nuclei a working image all the same.
_SAME_PIXEL_SIZE = 0.02
_CHECK_EVERY_FRAMES = 4
_MANY_NUCLEI = 5
# Ratios of the nuclei's size to the estimate. In a field of few nuclei, mitosis alone goes far.
_AGREEING, _EXPLAINED_BY_MITOSIS = (0.83, 1.2), (0.45, 1.6)
_SHORT_PATIENCE_FRAMES, _LONG_PATIENCE_FRAMES = 2, 24
_SAME_OBJECTS = (0.6, 1.6)
_LIT_OF_CONTRAST = 0.3
_LOST_SHARE = 0.35
_MOST_FRAMES_BETWEEN_SEARCHES = 256


class AutoDiameter:
    """Finds the nuclei of one position, at a diameter that is given, or estimated and checked.

    The first frame may be blurred or hold only debris, so an estimate that the nuclei keep
    contradicting is replaced. Otherwise it stands, because a new one disturbs the tracks.
    `diameter_px` is the one in use, and None until there have been nuclei to measure.
    """

    def __init__(self) -> None:
        self.diameter_px: float | None = None
        self._given_px: float | None = None
        self._pixel_size_um: float | None = None
        self._shape: tuple[int, ...] = ()
        self._nucleus_per_mask = 1.0
        self._adopt(None)

    def score_ahead(self, segmenter: Segmenter, frame: Frame) -> Scored | None:
        """Begin to segment a frame like the last one, as that one was. This changes nothing."""
        plane = frame.planes[0]
        if self.diameter_px and plane.shape == self._shape and frame.labels is None:
            return segmenter.score(plane, self._next_px or self.diameter_px)
        return None

    def find_nuclei(
        self,
        segmenter: Segmenter,
        frame: Frame,
        given_px: float | None = None,
        ahead: Nuclei | None = None,
    ) -> Nuclei:
        """The nuclei of the frame's first plane: those of its label image, if it brings one.

        Those that were found `ahead` serve if their diameter is still the one to use.
        """
        plane, labels = frame.planes[0], frame.labels
        self._follow_camera(plane.shape, frame.pixel_size_um, given_px)
        if self._next_px:
            self._adopt(self._next_px)
        if self.diameter_px is None and labels is not None:
            self._start_from_masks(segmenter, plane, labels)
        elif self.diameter_px is None:
            self._adopt(estimate_diameter(segmenter, plane))
        elif labels is None and self._lost_frames >= self._frames_before_search:
            self._search_again(segmenter, plane)
        if self.diameter_px is None:
            image = working_image(plane, _EMPTY_FIELD_DIAMETER_PX)
            return Nuclei.none(plane.shape, _EMPTY_FIELD_DIAMETER_PX, image)
        if ahead is not None and ahead.diameter_px == self.diameter_px:
            nuclei = ahead
        elif labels is None:
            nuclei = segmenter.find_nuclei(plane, self.diameter_px)
        else:
            nuclei = nuclei_from_labels(plane, labels, self.diameter_px)
        if given_px is None:
            self._check(nuclei, segmented=labels is None)
        return nuclei

    def _adopt(self, diameter_px: float | None) -> None:
        self.diameter_px = diameter_px
        self._next_px: float | None = None
        self._usual_share: float | None = None
        self._agreeing_frames = self._doubtful_frames = self._lost_frames = 0
        self._frames_before_search = _SHORT_PATIENCE_FRAMES

    def _start_from_masks(
        self, segmenter: Segmenter, plane: np.ndarray, labels: np.ndarray
    ) -> None:
        """Masks may be whole cells, or mere markers. The networks need the size of the nuclei, so
        the segmenter's own estimate is taken if it sees about as many objects."""
        mask_px = mask_diameter_px(labels)
        self._adopt(mask_px)
        if mask_px and (own_px := estimate_diameter(segmenter, plane)):
            given = nuclei_from_labels(plane, labels, own_px)
            share = len(segmenter.find_nuclei(plane, own_px)) / len(given)
            if _SAME_OBJECTS[0] <= share <= _SAME_OBJECTS[1]:
                self._adopt(own_px)
                self._nucleus_per_mask = own_px / (typical_diameter(given) or own_px)

    def _follow_camera(
        self, shape: tuple[int, ...], pixel_size_um: float | None, given_px: float | None
    ) -> None:
        """A given diameter is in the pixels of the first frame that it is used for."""
        before_um = self._pixel_size_um
        if given_px != self._given_px:
            self._adopt(given_px)
        elif self.diameter_px and before_um and pixel_size_um:
            if not math.isclose(before_um, pixel_size_um, rel_tol=_SAME_PIXEL_SIZE):
                self._adopt(within_limits(self.diameter_px * before_um / pixel_size_um, 2))
        elif shape != self._shape and given_px is None:
            self._adopt(None)
        self._given_px, self._shape, self._pixel_size_um = (
            given_px,
            shape,
            pixel_size_um or before_um,
        )

    def _check(self, nuclei: Nuclei, segmented: bool) -> None:
        is_settled = self._agreeing_frames >= _CHECK_EVERY_FRAMES
        in_doubt = self._doubtful_frames or self._lost_frames
        if is_settled and not in_doubt and self._agreeing_frames % _CHECK_EVERY_FRAMES:
            self._agreeing_frames += 1
            return
        if segmented:
            share = _explained_share(nuclei)
            self._usual_share = min(share, 1.0) if self._usual_share is None else self._usual_share
            is_lost = share <= _LOST_SHARE * self._usual_share
            self._lost_frames = self._lost_frames + 1 if is_lost else 0
        measured_px = typical_diameter(nuclei)
        if measured_px is None:
            return
        if not segmented:
            measured_px = within_limits(measured_px * self._nucleus_per_mask, 2)
        ratio = measured_px / nuclei.diameter_px
        if _AGREEING[0] <= ratio <= _AGREEING[1]:
            self._agreeing_frames, self._doubtful_frames = self._agreeing_frames + 1, 0
            return
        self._doubtful_frames += 1
        if self._doubtful_frames >= self._patience_frames(ratio, len(nuclei)):
            self._next_px = measured_px

    def _patience_frames(self, ratio: float, count: int) -> int:
        if not _EXPLAINED_BY_MITOSIS[0] <= ratio <= _EXPLAINED_BY_MITOSIS[1]:
            return _SHORT_PATIENCE_FRAMES + (count < _MANY_NUCLEI)
        if count < _MANY_NUCLEI:
            return _LONG_PATIENCE_FRAMES
        # An embryo's nuclei all divide at once, so an estimate of long standing gives way slowly.
        return min(2 * self._agreeing_frames - 1, _LONG_PATIENCE_FRAMES)

    def _search_again(self, segmenter: Segmenter, plane: np.ndarray) -> None:
        """A search is slow, so each that finds nothing new puts off the next."""
        found_px, (least, most) = estimate_diameter(segmenter, plane), _EXPLAINED_BY_MITOSIS
        if found_px and self.diameter_px and not least <= found_px / self.diameter_px <= most:
            self._adopt(found_px)
            return
        self._lost_frames = 0
        self._frames_before_search = min(
            2 * self._frames_before_search, _MOST_FRAMES_BETWEEN_SEARCHES
        )
        if found_px:
            self._usual_share = None


def _explained_share(nuclei: Nuclei) -> float:
    """The area of believable nuclei, over that of everything bright."""
    image, belief = nuclei.image, nuclei.right_size
    lit = int(
        np.count_nonzero(image.block_means > image.background + _LIT_OF_CONTRAST * image.contrast)
    )
    return float(nuclei.area_px @ (belief * belief * belief)) / (
        max(lit, 1) * (BLOCK_PX * image.step_px) ** 2
    )
