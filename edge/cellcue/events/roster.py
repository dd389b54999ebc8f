"""The detectors that a bundle asks for, as one position has them."""

import functools
from collections.abc import Callable, Iterator

from cellcue.bundle import Bundle
from cellcue.events.anaphase import AnaphaseDetector
from cellcue.events.detector import Detector
from cellcue.events.fates import FateDetector


class Roster:
    """Through a change of bundle, a detector that stays the same keeps its memory."""

    def __init__(self) -> None:
        self._bundle: Bundle | None = None
        self._detectors: dict[object, Detector] = {}

    def of(self, bundle: Bundle) -> list[Detector]:
        """In the order in which they run: those that change lineages come first."""
        if bundle is not self._bundle:
            known = self._detectors
            self._detectors = {key: known.get(key) or make() for key, make in _wanted(bundle)}
            self._bundle = bundle
        return list(self._detectors.values())

    def forget(self) -> None:
        """The next frame has nothing to do with the earlier ones."""
        for detector in self._detectors.values():
            detector.forget()


def _wanted(bundle: Bundle) -> Iterator[tuple[object, Callable[[], Detector]]]:
    for part in bundle.detectors:
        if part.entry.needs_nuclei:
            yield part.model, functools.partial(AnaphaseDetector, part.graph)
    if bundle.needs_nuclei:
        roles = bundle.roles
        yield (bundle.classes, *roles.by_class.items()), functools.partial(FateDetector, roles)
