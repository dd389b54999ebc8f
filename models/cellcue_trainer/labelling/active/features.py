"""How cells are described for labelling. Nothing here was trained on anything."""

import numpy as np

from cellcue.features import INVARIANT_GROUPS, extract, on_channel
from cellcue.vision.vignettes import normalise_vignettes


def describe(vignettes: np.ndarray) -> np.ndarray:
    """The float32 features of every channel of `(N, C, H, W)` vignettes, raw or normalised."""
    channels = range(vignettes.shape[1])
    groups = [on_channel(group, channel) for channel in channels for group in INVARIANT_GROUPS]
    return extract(normalise_vignettes(vignettes), groups).astype(np.float32)
