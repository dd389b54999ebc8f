"""The classic cell-profiling measurements, on the nucleus and on a ring of cytoplasm around it."""

from cellcue.features.profiling import haralick, intensity, shape, spots

GROUPS = (*intensity.GROUPS, *shape.GROUPS, *haralick.GROUPS, *spots.GROUPS)
