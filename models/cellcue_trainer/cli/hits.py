"""`cellcue-trainer hits`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def hits(
    replay: Annotated[Path, typer.Argument(help="The --out folder of cellcue replay.")],
    plate_map: Annotated[
        Path, typer.Argument(help="A CSV with the columns well, treatment, role.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    classes: Annotated[
        list[str] | None,
        typer.Option("--class", metavar="NAME", help="Look only for this class. May be repeated."),
    ] = None,
    measures: Annotated[
        list[str] | None,
        typer.Option(
            "--measure",
            metavar="NAME",
            help="Compare duration_s (of mitosis), cycle_s, or a column of cells.csv such as "
            "mean_geminin, instead of the classes. May be repeated.",
        ),
    ] = None,
    negative: Annotated[
        list[str] | None, typer.Option(metavar="TREATMENT", help="A negative control.")
    ] = None,
    positive: Annotated[
        list[str] | None, typer.Option(metavar="TREATMENT", help="A positive control.")
    ] = None,
    threshold: Annotated[
        float, typer.Option(min=0, metavar="Z", help="The robust z-score that a hit must reach.")
    ] = 3.0,
    min_nuclei: Annotated[
        int, typer.Option(min=1, metavar="N", help="A well with fewer is not scored.")
    ] = 20,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace earlier results in DIR.")
    ] = False,
) -> None:
    """Rank the wells of a replayed screen against its controls, and draw the plate."""
    from cellcue_trainer.assess.hits import report
    from cellcue_trainer.assess.hits.screen import HitOptions, score_screen

    results = report.results_folder(out, overwrite, plate_map)
    options = HitOptions(
        classes or (), negative or (), positive or (), threshold, min_nuclei, measures or ()
    )
    screen = score_screen(replay, plate_map, options)
    report.write_results(screen, results)
    for text in screen.warnings:
        print(f"Warning: {text}", file=sys.stderr)
    print(
        *report.summary_lines(screen), f"Open {out / report.PAGE_FILE} to see the plate.", sep="\n"
    )
