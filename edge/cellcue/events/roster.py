"""The detectors that a bundle asks for, as one position has them."""

import functools
from collections.abc import Callable, Iterator, Sequence

from cellcue.bundle import Bundle
from cellcue.core.results import EventClip, Trigger
from cellcue.events.anaphase import AnaphaseDetector
from cellcue.events.detector import Detector
from cellcue.events.fates import FateDetector
from cellcue.events.taught.detector import TaughtDetector


class Roster:
    """Through a change of bundle, a detector that stays the same keeps its memory."""

    def __init__(self) -> None:
        self._bundle: Bundle | None = None
        self._detectors: dict[object, Detector] = {}

    def of(self, bundle: Bundle, needs_classes: bool) -> list[Detector]:
        if bundle is not self._bundle:
            known = self._detectors
            self._detectors = {key: known.get(key) or make() for key, make in _wanted(bundle)}
            self._bundle = bundle
        return [each for each in self._detectors.values() if each.needs_classes == needs_classes]

    def clips(self, triggers: Sequence[Trigger]) -> dict[tuple[float, float], EventClip]:
        """For those of the last frame's triggers that a taught detector caused."""
        places = {(trigger.x_px, trigger.y_px) for trigger in triggers}
        taught = (each for each in self._detectors.values() if isinstance(each, TaughtDetector))
        return {place: clip for each in taught for place, clip in each.clips(places)}

    def forget(self) -> None:
        """The next frame has nothing to do with the earlier ones."""
        for detector in self._detectors.values():
            detector.forget()


def _wanted(bundle: Bundle) -> Iterator[tuple[object, Callable[[], Detector]]]:
    for part in bundle.detectors:
        if part.entry.needs_nuclei:
            yield part.model, functools.partial(AnaphaseDetector, part.graph)
        else:
            own_scale = bundle.needs_nuclei
            yield (part.model, own_scale), functools.partial(TaughtDetector, part, own_scale)
    if bundle.needs_nuclei:
        roles = bundle.roles
        yield (bundle.classes, *roles.by_class.items()), functools.partial(FateDetector, roles)
