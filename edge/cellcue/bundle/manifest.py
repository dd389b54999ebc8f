"""What a bundle's file says about itself."""

import json
from typing import Any, Self

from pydantic import Field, model_validator

from cellcue.bundle.classifier_entry import ClassifierEntry
from cellcue.bundle.detector_entry import DetectorEntry
from cellcue.bundle.part import Name, OtherVersionError
from cellcue.bundle.segmenter_entry import SegmenterEntry
from cellcue.errors import CellcueError
from cellcue.io.toml import Settings, check

# Raise it when the manifest, the normalisation or the upright view changes.
FORMAT_VERSION = 2
MAX_CLASS_NAME_LENGTH = 100
MAX_DETECTORS = 8


class Manifest(Settings):
    """The parts that the file itself holds.

    In JSON, the classifier's keys stand at the top level, as they have since format 1.
    """

    format: int = Field(FORMAT_VERSION, ge=1)
    name: Name
    classifier: ClassifierEntry | None = None
    segmenter: SegmenterEntry | None = None
    detectors: tuple[DetectorEntry, ...] = Field((), max_length=MAX_DETECTORS)

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        if not (self.classifier or self.segmenter or self.detectors):
            raise ValueError("there is no classifier, segmenter or detector")
        if len({entry.event.casefold() for entry in self.detectors}) < len(self.detectors):
            raise ValueError("two detectors find the same event")
        return self

    def to_json(self) -> str:
        values = self.model_dump(mode="json")
        classifier = values.pop("classifier") or {}
        return json.dumps(values | classifier, indent=1, ensure_ascii=False)


def parse_manifest(text: bytes) -> Manifest:
    try:
        values = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise CellcueError(f"its manifest is not valid JSON ({error})") from error
    version = values.get("format") if isinstance(values, dict) else None
    if not isinstance(version, int):
        raise CellcueError("its manifest states no format")
    if version > FORMAT_VERSION:
        raise OtherVersionError(
            f"it has format {version}, and this cellcue reads up to {FORMAT_VERSION}: "
            "upgrade cellcue"
        )
    outer: dict[str, Any] = {key: values.pop(key) for key in Manifest.model_fields if key in values}
    return check(Manifest, outer | {"classifier": values or None}, "manifest")
