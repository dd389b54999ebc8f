"""What a bundle says about its classifier."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from cellcue.bundle.part import Card, Name, Share
from cellcue.bundle.roles import Role
from cellcue.core.limits import MAX_CHANNELS, MAX_DIAMETER_PX
from cellcue.io.toml import Settings

MIN_CROP_PX, MAX_CROP_PX = 16, 256
MAX_CLASSES = 256
MAX_GROUPS = 1024
MAX_FEATURES = 100_000


class GroupEntry(Settings):
    """A feature group, with the version of its definition that the classifier was trained on."""

    name: Name
    version: int
    size: int = Field(ge=1, le=MAX_FEATURES)


class LearnedEntry(Settings):
    """A group that an ONNX graph computes from the upright view."""

    name: Name
    size: int = Field(ge=1, le=MAX_FEATURES)


class CascadeEntry(Settings):
    """The first stage settles a cell if the common class has a probability above `settles_above`.

    On held-out cells, it passed on `doubtful_share` of a field with the classifier's
    `field_shares`, and `rare_kept` of the cells that the classifier put in another class.
    """

    settles_above: Share
    doubtful_share: Share
    rare_kept: Share


class ClassifierEntry(Settings):
    """`diameter_px` is a typical nucleus in a vignette, and one vignette pixel spanned
    `label_step_px` pixels of the labelled images.

    The classifier's scores, divided by `temperature`, are log probabilities for equally common
    classes. `field_shares` says how common each class is in a live field. `roles` gives the
    classes that have one their role; if it is None, as in format 1, their names decide.
    """

    classes: tuple[Name, ...] = Field(min_length=2, max_length=MAX_CLASSES)
    channel_count: int = Field(ge=1, le=MAX_CHANNELS)
    crop_px: int = Field(ge=MIN_CROP_PX, le=MAX_CROP_PX)
    diameter_px: float = Field(ge=1, le=MAX_DIAMETER_PX)
    label_step_px: float = Field(1.0, ge=0.01, le=1000)
    groups: tuple[GroupEntry, ...] = Field(min_length=1, max_length=MAX_GROUPS)
    learned_groups: tuple[LearnedEntry, ...] = Field((), max_length=16)
    temperature: float = Field(1.0, ge=1e-3, le=1e3)
    field_shares: tuple[Annotated[float, Field(gt=0, le=1)], ...]
    roles: dict[Name, Role] | None = None
    cascade: CascadeEntry | None = None
    card: Card = Card()

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if len(set(self.classes)) < len(self.classes):
            raise ValueError("a class is listed twice")
        if len(self.field_shares) != len(self.classes):
            raise ValueError("field_shares needs one value a class")
        if not set(self.roles or ()) <= set(self.classes):
            raise ValueError("roles names a class that is not listed")
        if self.feature_count > MAX_FEATURES:
            raise ValueError(f"the groups have more than {MAX_FEATURES:,} features")
        return self

    @property
    def feature_count(self) -> int:
        return sum(group.size for group in self.groups)
