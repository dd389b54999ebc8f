"""Groups that are centred on the cell and blind to its orientation, brightness and background.

A quarter turn or a flip changes them by rounding alone, and any other rotation by little.
"""

from cellcue.features.invariant import rings, shape, texture

GROUPS = (*rings.GROUPS, *shape.GROUPS, *texture.GROUPS)
