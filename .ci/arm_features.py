"""Fail unless the Python given as the argument computes the paper's features as this one does."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.charm_reference import agreement, mitocheck_vignettes
from benchmarks.figures import data_folder
from cellcue.features import PAPER_GROUPS, extract

EXTRACT_IN_PLACE = """
import sys, numpy
from cellcue.features import PAPER_GROUPS, extract
numpy.save(sys.argv[1], extract(numpy.load(sys.argv[1]), PAPER_GROUPS))
"""


def main():
    real = mitocheck_vignettes(data_folder(), 40)
    # ARM turns NaN into another integer than x86 does, which a flat picture could bring out.
    flat = np.stack([np.zeros_like(real[0]), np.full_like(real[0], 255)])
    vignettes = np.concatenate([real, flat])
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "values.npy"
        np.save(file, vignettes)
        subprocess.run([sys.argv[1], "-c", EXTRACT_IN_PLACE, file], check=True)
        there = np.load(file)
    share = agreement(there[: len(real)], extract(real, PAPER_GROUPS), PAPER_GROUPS).mean()
    print(f"{share:.2%} of the feature values of {len(real)} cells agree.")
    if share < 0.999 or not np.isfinite(there).all():
        sys.exit("The features differ, or are not finite.")


if __name__ == "__main__":
    main()
