"""The parts that one file holds: from its members and back, with their self-checks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cellcue.bundle import archive, self_check
from cellcue.bundle.classifier import Classifier
from cellcue.bundle.detector_entry import DetectorEntry
from cellcue.bundle.manifest import Manifest
from cellcue.bundle.part import Part
from cellcue.bundle.segmenter_entry import SegmenterPart
from cellcue.io.toml import check


@dataclass(frozen=True)
class Contents:
    classifier: Classifier | None
    segmenter: SegmenterPart | None
    detectors: Sequence[Part[DetectorEntry]]

    def graph_members(self) -> Iterator[tuple[str, Part]]:
        if self.classifier and self.classifier.first_stage:
            yield archive.CASCADE, self.classifier.first_stage
        if self.segmenter:
            yield archive.SEGMENTER, self.segmenter
        for index, detector in enumerate(self.detectors):
            yield archive.detector_member(index), detector


def read_contents(manifest: Manifest, members: archive.Members) -> Contents:
    """Load every part, and check that it gives the results that were stored with it."""
    classifier = None
    if entry := manifest.classifier:
        learned = [members[archive.learned_member(i)] for i in range(len(entry.learned_groups))]
        first = Part(entry.cascade, members[archive.CASCADE]) if entry.cascade else None
        classifier = Classifier(entry, members[archive.CLASSIFIER], learned, first)
        self_check.check_classifier(classifier, members)
    contents = Contents(
        classifier,
        SegmenterPart(manifest.segmenter, members[archive.SEGMENTER])
        if manifest.segmenter
        else None,
        [Part(e, members[archive.detector_member(i)]) for i, e in enumerate(manifest.detectors)],
    )
    for member, part in contents.graph_members():
        self_check.check_graph(part.graph, member, members)
    return contents


def members_of(name: str, contents: Contents) -> dict[str, bytes]:
    classifier, segmenter = contents.classifier, contents.segmenter
    entries = {
        "name": name,
        "classifier": classifier and classifier.entry,
        "segmenter": segmenter and segmenter.entry,
        "detectors": [detector.entry for detector in contents.detectors],
    }
    members = {archive.MANIFEST: check(Manifest, entries, "The new bundle").to_json().encode()}
    if classifier:
        members[archive.CLASSIFIER] = classifier.model
        members |= {archive.learned_member(i): m for i, m in enumerate(classifier.learned_models)}
        members |= self_check.expected_results(classifier)
    for member, part in contents.graph_members():
        members |= {member: part.model} | self_check.expected_graph_results(part.graph, member)
    return members
