"""What the parts of a bundle have in common."""

from typing import Annotated, Generic, TypeVar

from pydantic import Field

from cellcue.compute.graph import Graph
from cellcue.errors import CellcueError
from cellcue.io.toml import Settings

# No control characters: these texts are printed to terminals and logs.
Text = Annotated[str, Field(max_length=2000, pattern=r"^[^\x00-\x1f\x7f-\x9f]*$")]
Name = Annotated[Text, Field(min_length=1)]
Share = Annotated[float, Field(ge=0, le=1)]


class Card(Settings):
    """Where a part comes from and how good it is. None of it affects a result.

    `label_counts` and `recalls` follow the classes. A figure is None if it was not measured.
    `figures` are further scores by `validation`, under the names that the card shows.
    """

    model: Text = ""
    trained_on: tuple[Text, ...] = ()
    pretrained_on: tuple[Text, ...] = ()
    label_counts: tuple[int, ...] = ()
    recalls: tuple[Share | None, ...] = ()
    balanced_accuracy: Share | None = None
    figures: dict[Name, float] = Field({}, max_length=64)
    validation: Text = ""
    cost_us: float | None = None
    seed: int | None = None
    notes: tuple[Text, ...] = ()


Entry = TypeVar("Entry", bound=Settings)


class Part(Generic[Entry]):
    """A segmenter or an event detector: its manifest `entry`, ONNX `model` and loaded `graph`.

    The graph takes one float32 array. A side that it leaves open must accept a length of 32.
    """

    def __init__(self, entry: Entry, model: bytes) -> None:
        self.entry = entry
        self.model = model
        self.graph = Graph(model)


class OtherVersionError(CellcueError):
    """The bundle is sound, but made for another version of cellcue."""
