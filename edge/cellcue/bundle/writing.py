"""Making a bundle from parts."""

from collections.abc import Sequence

from cellcue.bundle import archive
from cellcue.bundle.classifier import Classifier
from cellcue.bundle.contents import Contents, members_of
from cellcue.bundle.detector_entry import DetectorEntry
from cellcue.bundle.loading import Bundle, parse_bundle
from cellcue.bundle.part import Part
from cellcue.bundle.segmenter_entry import SegmenterPart
from cellcue.errors import CellcueError


def build_bundle(
    name: str,
    classifier: Classifier | None = None,
    segmenter: SegmenterPart | None = None,
    detectors: Sequence[Part[DetectorEntry]] = (),
) -> Bundle:
    """A bundle of just these parts, read back from the bytes that its file will have.

    Args:
        name: What logs, reports and the card call it.
        classifier, segmenter, detectors: New parts, or those of other bundles.

    >>> from cellcue.bundle import load_bundle
    >>> build_bundle("copy", classifier=load_bundle().classifier).name
    'copy'
    """
    members = members_of(name, Contents(classifier, segmenter, detectors))
    return parse_bundle(archive.pack(members), f"The new bundle {name}")


def combine_bundles(name: str, bundles: Sequence[Bundle]) -> Bundle:
    """One bundle with the own parts of all of `bundles`."""
    holders: dict[str, str] = {}
    for bundle in bundles:
        own = bundle.own
        kinds = [f"a {kind}" for kind in ("classifier", "segmenter") if getattr(own, kind)]
        for kind in (*kinds, *(f"a detector of {part.entry.event}" for part in own.detectors)):
            if kind in holders:
                raise CellcueError(
                    f"{holders[kind]} and {bundle.name} both hold {kind}: leave one of them out."
                )
            holders[kind] = bundle.name
    return build_bundle(
        name,
        next((bundle.own.classifier for bundle in bundles if bundle.own.classifier), None),
        next((bundle.own.segmenter for bundle in bundles if bundle.own.segmenter), None),
        [detector for bundle in bundles for detector in bundle.own.detectors],
    )
