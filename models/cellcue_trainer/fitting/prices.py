"""Which groups are on offer, and what a choice of them costs on the target device."""

from collections.abc import Sequence
from pathlib import Path

from cellcue.features.catalogue import expand_sets
from cellcue.features.costs import Costs, load_costs
from cellcue_trainer.settings import LEARNED

# Costs measured at each training would vary, and with them the model that a seed gives.
REFERENCE_COSTS = Path(__file__).with_name("reference_costs.json")
# On the reference machine.
_MODEL_US = {"linear": 0.5, "mlp": 1.0, "forest": 20.0}
_FIRST_STAGE_US = 1.0
_LEARNED_SHARE_A_CHANNEL = 0.2
# Groups are timed one by one; together they push each other's data out of the processor's cache.
_SLOWER_TOGETHER = 1.25


def expand_groups(names: Sequence[str], channel_count: int) -> tuple[list[str], bool]:
    """The table's groups that `names` stand for, and whether the learned group is among them."""
    others = [name for name in names if name.strip().casefold() != LEARNED.casefold()]
    return expand_sets(others, channel_count), len(others) < len(names)


class Prices:
    """Microseconds a cell, for vignettes of `crop_px` with `channel_count` channels."""

    def __init__(self, costs: Costs | None, crop_px: int, channel_count: int) -> None:
        reference = load_costs(REFERENCE_COSTS)
        self.costs = costs or reference
        self._area_ratio = max(1.0, (crop_px / self.costs.side_px) ** 2)
        # What a costs file does not hold is as much slower there as what it does.
        shared = sorted(self.costs.group_us.keys() & reference.group_us.keys())
        there, here = (sum(c.group_us[name] for name in shared) for c in (self.costs, reference))
        self._slowness = there / here if here else 1.0
        self.first_stage_us = self._slowness * _FIRST_STAGE_US
        network_us = self.costs.group_us.get(LEARNED, self._slowness * reference.group_us[LEARNED])
        self.network_us = network_us * (1 + _LEARNED_SHARE_A_CHANNEL * (channel_count - 1))

    def groups_us(self, groups: Sequence[str]) -> float:
        return self.costs.total_us(groups) * self._area_ratio * _SLOWER_TOGETHER

    def total_us(self, groups: Sequence[str], network_count: int, model: str) -> float:
        model_us = self._slowness * _MODEL_US[model]
        return self.groups_us(groups) + network_count * self.network_us + model_us
