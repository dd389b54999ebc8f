"""What a bundle says about itself."""

import json
from typing import Annotated, Self

from pydantic import Field, model_validator

from cellcue.core.limits import MAX_CHANNELS, MAX_DIAMETER_PX
from cellcue.errors import CellcueError
from cellcue.io.toml import Settings, check

# Raise it when the manifest, the normalisation or the upright view changes.
FORMAT_VERSION = 1
MIN_CROP_PX, MAX_CROP_PX = 16, 256
MAX_CLASSES = 256
MAX_CLASS_NAME_LENGTH = 100
MAX_GROUPS = 1024
MAX_FEATURES = 100_000

# No control characters: these texts are printed to terminals and logs.
Text = Annotated[str, Field(max_length=2000, pattern=r"^[^\x00-\x1f\x7f-\x9f]*$")]
Name = Annotated[Text, Field(min_length=1)]
Share = Annotated[float, Field(ge=0, le=1)]


class GroupEntry(Settings):
    """A feature group, with the version of its definition that the classifier was trained on."""

    name: Name
    version: int
    size: int = Field(ge=1, le=MAX_FEATURES)


class LearnedEntry(Settings):
    """A group that an ONNX graph computes from the upright view."""

    name: Name
    size: int = Field(ge=1, le=MAX_FEATURES)


class Card(Settings):
    """Where the bundle comes from and how good it is. None of it affects a result.

    `label_counts` and `recalls` follow the classes. A figure is None if it was not measured.
    """

    model: Text = ""
    trained_on: tuple[Text, ...] = ()
    pretrained_on: tuple[Text, ...] = ()
    label_counts: tuple[int, ...] = ()
    recalls: tuple[Share | None, ...] = ()
    balanced_accuracy: Share | None = None
    validation: Text = ""
    cost_us: float | None = None
    seed: int | None = None
    notes: tuple[Text, ...] = ()


class Manifest(Settings):
    """`diameter_px` is a typical nucleus in a vignette, and one vignette pixel spanned
    `label_step_px` pixels of the labelled images.

    The classifier's scores, divided by `temperature`, are log probabilities for equally common
    classes. `field_shares` says how common each class is in a live field.
    """

    format: int = Field(FORMAT_VERSION, ge=1)
    name: Name
    classes: tuple[Name, ...] = Field(min_length=2, max_length=MAX_CLASSES)
    channel_count: int = Field(ge=1, le=MAX_CHANNELS)
    crop_px: int = Field(ge=MIN_CROP_PX, le=MAX_CROP_PX)
    diameter_px: float = Field(ge=1, le=MAX_DIAMETER_PX)
    label_step_px: float = Field(1.0, ge=0.01, le=1000)
    groups: tuple[GroupEntry, ...] = Field(min_length=1, max_length=MAX_GROUPS)
    learned_groups: tuple[LearnedEntry, ...] = Field((), max_length=16)
    temperature: float = Field(1.0, ge=1e-3, le=1e3)
    field_shares: tuple[Annotated[float, Field(gt=0, le=1)], ...]
    card: Card = Card()

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if len(set(self.classes)) < len(self.classes):
            raise ValueError("a class is listed twice")
        if len(self.field_shares) != len(self.classes):
            raise ValueError("field_shares needs one value a class")
        if self.feature_count > MAX_FEATURES:
            raise ValueError(f"the groups have more than {MAX_FEATURES:,} features")
        return self

    @property
    def feature_count(self) -> int:
        return sum(group.size for group in self.groups)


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
    return check(Manifest, values, "manifest")


class OtherVersionError(CellcueError):
    """The bundle is sound, but made for another version of cellcue."""
