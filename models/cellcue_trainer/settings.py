"""What can be asked of a training. The defaults need no tuning."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from cellcue.bundle import Bundle
    from cellcue.features.costs import Costs

Model = Literal["auto", "linear", "mlp", "forest"]

LEARNED = "Learned"
BUDGET_MS, CELLS_A_FRAME = 30.0, 300
COMMON_SHARE = 0.85
NO_ROLE = "none"


@dataclass(frozen=True)
class Variation:
    """How far cells are varied. Lengths are shares of the vignette's side.

    `zoom`, `stretch`, `gain` and `gamma` are standard deviations of a logarithm, and `axis` that of
    an elongation. The rest are the shares of cells that get each flaw, and its greatest strength.
    """

    shift: float = 0.025
    zoom: float = 0.08
    stretch: float = 0.05
    axis: float = 0.15
    gain: float = 0.12
    gamma: float = 0.15
    flawed_share: float = 0.2
    noise: float = 0.15
    blur: float = 0.016
    crowded_share: float = 0.2
    cut_share: float = 0.03

    def times(self, factor: float) -> "Variation":
        return Variation(*(factor * value for value in astuple(self)))


@dataclass(frozen=True)
class TrainingSettings:
    """`budget_us` is for the groups and the classifier of one cell, on one core that has `costs`.

    The trainer chooses among `candidates`, unless `groups` are given: those are all used, whatever
    they cost. Both take names of groups and of sets of groups. `steps` is for each network, and
    follows the number of labels if it is None. `common_class` makes up `common_share` of a live
    field; if it is None, it is the class called interphase, if there is one. `roles` gives classes
    a role, or `NO_ROLE`, in place of the one that their names suggest. If a field has a common
    class, a `cascade` may spare most cells the classifier, and the budget is for the mean cell.
    """

    name: str = "bundle"
    seed: int = 0
    budget_us: float = 1000 * BUDGET_MS / CELLS_A_FRAME
    costs: "Costs | None" = None
    candidates: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    model: Model = "auto"
    hidden_layers: tuple[int, ...] = (64,)
    paper_preset: bool = False
    max_networks: int = 3
    steps: int | None = None
    start_from: "Bundle | None" = None
    variation: Variation = Variation()
    common_class: str | None = None
    common_share: float = COMMON_SHARE
    cascade: bool = True
    roles: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    cache_folder: Path | None = None

    @property
    def offered(self) -> tuple[str, ...]:
        usual = ("wndcharm",) if self.paper_preset else ("invariant", LEARNED)
        return self.groups or self.candidates or usual

    @property
    def first_model(self) -> str:
        """The model that must fit the budget, and that others have to beat."""
        return "linear" if self.model == "auto" else self.model
