"""`cellcue classify`, `inspect` and `combine`."""

from pathlib import Path
from typing import Annotated

import typer

from cellcue.core.limits import MAX_DIAMETER_PX, MIN_DIAMETER_PX
from cellcue.core.wording import counted

app = typer.Typer()

_BUNDLE_HELP = "A .cue file, or the name of a shipped bundle. The default is hela-h2b."


@app.command()
def classify(
    vignettes: Annotated[
        Path, typer.Argument(help="A folder of images, or a CSV file with a path column.")
    ],
    out: Annotated[Path, typer.Option(dir_okay=False, help="The CSV file to write.")],
    bundle: Annotated[str | None, typer.Option(metavar="B", help=_BUNDLE_HELP)] = None,
    diameter: Annotated[
        float | None,
        typer.Option(
            metavar="PX",
            min=MIN_DIAMETER_PX,
            max=MAX_DIAMETER_PX,
            help="A typical nucleus in these images, if not on the training images' scale.",
        ),
    ] = None,
    live: Annotated[
        bool,
        typer.Option("--live", help="Expect classes as often as in a live field, not equally."),
    ] = False,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add a column for each class.")
    ] = False,
) -> None:
    """Write the class and confidence of each vignette."""
    from collections import Counter

    from rich.console import Console
    from rich.progress import Progress

    from cellcue.bundle.classify_files import classify_files
    from cellcue.bundle.loading import bundle_path, load_bundle
    from cellcue.io.outputs import check_output_file
    from cellcue.vision.vignette_files import files_read, list_vignettes

    files = list_vignettes(vignettes)
    check_output_file(
        out, b"path,label,confidence", [*files_read(vignettes, files), bundle_path(bundle)]
    )
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Vignettes", total=len(files))
        labels = classify_files(
            files,
            load_bundle(bundle),
            out,
            diameter_px=diameter,
            live=live,
            every_class=probabilities,
            advance=lambda count: progress.advance(task, count),
        )
    counts = ", ".join(f"{count} {label}" for label, count in Counter(labels).most_common())
    typer.echo(f"Wrote {counted(len(labels), 'row')} to {out}: {counts}.")
    given = [(file.label, label) for file, label in zip(files, labels, strict=True) if file.label]
    if agreeing := sum(one.casefold() == other.casefold() for one, other in given):
        typer.echo(f"{agreeing} of the {len(given)} labels given agree.")


@app.command()
def inspect(
    bundle: Annotated[str | None, typer.Argument(help=_BUNDLE_HELP)] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole manifest.")] = False,
) -> None:
    """Check a bundle and print its model card."""
    from cellcue.bundle import load_bundle
    from cellcue.bundle.card import card_text

    loaded = load_bundle(bundle)
    typer.echo(loaded.manifest.to_json() if as_json else card_text(loaded))


@app.command()
def combine(
    bundles: Annotated[list[str], typer.Argument(help="Two or more bundles.")],
    out: Annotated[Path, typer.Option(dir_okay=False, help="The bundle to write, NAME.cue.")],
) -> None:
    """Join a classifier, a segmenter and taught events from several bundles into one."""
    from cellcue.bundle import load_bundle
    from cellcue.bundle.card import card_text
    from cellcue.bundle.loading import bundle_bytes
    from cellcue.bundle.writing import combine_bundles
    from cellcue.io.files import atomic_path
    from cellcue.io.outputs import BUNDLE_START, check_output_file

    check_output_file(out, BUNDLE_START, [Path(source) for source in bundles])
    combined = combine_bundles(out.stem, [load_bundle(source) for source in bundles])
    with atomic_path(out) as scratch:
        scratch.write_bytes(bundle_bytes(combined))
    typer.echo(f"{card_text(combined)}\n\nWrote {out}.")
