"""`cellcue-trainer anaphase`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def anaphase(
    mitocheck: Annotated[Path, typer.Argument(help="Mitocheck's crops, a folder a class.")],
    out: Annotated[Path, typer.Option(metavar="B", help="The bundle to write.")],
    steps: Annotated[int, typer.Option(min=1, metavar="N", help="Of 64 scenes each.")] = 50_000,
    seed: Annotated[int, typer.Option(min=0, metavar="N")] = 0,
) -> None:
    """Train the shipped detector of anaphase onset anew, on synthetic scenes."""
    from cellcue.bundle import build_bundle
    from cellcue.io.outputs import BUNDLE_START, check_output_file
    from cellcue_trainer.events.anaphase import anaphase_part, train_anaphase_network
    from cellcue_trainer.export import save_bundle
    from cellcue_trainer.progress import stage_progress

    check_output_file(out, BUNDLE_START)
    with stage_progress() as progress:
        network = train_anaphase_network(mitocheck, steps, seed, progress)
    save_bundle(build_bundle(out.stem, detectors=[anaphase_part(network, steps, seed)]), out)
    print(f"Wrote {out}.")
