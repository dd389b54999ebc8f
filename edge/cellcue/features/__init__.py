"""Named groups of features, computed from vignettes."""

from cellcue.features.catalogue import (
    INVARIANT_GROUPS,
    PAPER_GROUPS,
    PROFILING_GROUPS,
    TABLE,
    WNDCHARM_GROUPS,
    find_groups,
    on_channel,
    split_channel,
)
from cellcue.features.extractor import Extractor, extract, feature_names
from cellcue.features.group import Group, Precursor

__all__ = [
    "INVARIANT_GROUPS",
    "PAPER_GROUPS",
    "PROFILING_GROUPS",
    "TABLE",
    "WNDCHARM_GROUPS",
    "Extractor",
    "Group",
    "Precursor",
    "extract",
    "feature_names",
    "find_groups",
    "on_channel",
    "split_channel",
]
