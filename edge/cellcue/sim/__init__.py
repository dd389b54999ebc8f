"""A simulated specimen of dividing cells, with known ground truth."""

from cellcue.sim.cycle import PHASES
from cellcue.sim.specimen import Division, Specimen, TrueCells

__all__ = ["PHASES", "Division", "Specimen", "TrueCells"]
