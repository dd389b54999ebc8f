"""Rebuilding the shipped classifier: `python -m cellcue_trainer.hela_recipe DATA hela-h2b.cue`."""

import sys
from pathlib import Path

from cellcue.bundle.card import card_text
from cellcue_trainer.data.cells import DIAMETER_PX
from cellcue_trainer.data.extra_cells import extra_cells
from cellcue_trainer.export import save_bundle
from cellcue_trainer.label_sources import load_cells
from cellcue_trainer.settings import LEARNED, TrainingSettings, Variation
from cellcue_trainer.training import train

SETTINGS = TrainingSettings(
    name="hela-h2b",
    budget_us=1000 * 1.3 / 350,
    groups=(LEARNED,),
    max_networks=1,
    steps=2500,
    variation=Variation().times(1.5),
    notes=(
        "HeLa cells with H2B-GFP at 10x, from the Mitocheck screen: Neumann et al., Nature "
        "464:721 (2010). Only these cells are counted and scored.",
        "The images are CC0 (IDR idr0013). The labels, by B. Neumann and T. Walter, state no "
        "licence. BBBC039 and the 2018 Data Science Bowl are CC0.",
    ),
)


def rebuild(data: Path, out: Path) -> None:
    cells = load_cells([data / "vignettes/mitocheck/labels.csv"], diameter_px=DIAMETER_PX)
    extra = extra_cells([data / "nuclei/bbbc039", data / "nuclei/dsb2018"])
    bundle = train(cells, SETTINGS, extra=extra).bundle
    save_bundle(bundle, out)
    print(card_text(bundle))


if __name__ == "__main__":
    rebuild(*map(Path, sys.argv[1:]))
