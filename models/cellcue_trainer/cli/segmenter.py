"""`cellcue-trainer segmenter`."""

from pathlib import Path
from typing import Annotated

import typer

from cellcue.core.wording import printable

app = typer.Typer()


@app.command()
def segmenter(
    folder: Annotated[
        Path,
        typer.Argument(help="Holds the folders images and masks, with files of the same names."),
    ],
    out: Annotated[Path, typer.Option(metavar="B", help="The bundle to write, a .cue file.")],
    seed: Annotated[int, typer.Option(min=0, metavar="N")] = 0,
    steps: Annotated[
        int, typer.Option(min=1, max=50_000, metavar="N", help="More take longer, and fit closer.")
    ] = 1600,
) -> None:
    """Fine-tune the segmenter on your own images and masks, and report how good it is."""
    from cellcue.bundle import build_bundle
    from cellcue.io.outputs import BUNDLE_START, PAGE_START, check_output_file
    from cellcue_trainer.export import save_bundle
    from cellcue_trainer.progress import stage_progress
    from cellcue_trainer.segmenting.pairs import read_pairs

    report_file = out.with_name(f"{out.stem}.report.html")
    check_output_file(out, BUNDLE_START)
    check_output_file(report_file, PAGE_START)
    pairs = read_pairs(folder)
    from cellcue_trainer.segmenting.report import write_report
    from cellcue_trainer.segmenting.tuning import fine_tune, total

    name, source = (printable(text) for text in (out.stem, folder.resolve().name))
    with stage_progress() as progress:
        tuning = fine_tune(pairs, source, steps, seed, progress)
    save_bundle(build_bundle(name, segmenter=tuning.segmenter), out)
    write_report(tuning, name, report_file)
    before, after = total(tuning.before).f1, total(tuning.after).f1
    typer.echo(f"Held-out F1 {after:.3f} (shipped segmenter: {before:.3f}) on {tuning.validation}.")
    if after <= before:
        typer.echo(
            "Warning: tuning did not help. Keep the shipped one, or mark more images.", err=True
        )
    typer.echo(f"Wrote {out} and {report_file}.")
