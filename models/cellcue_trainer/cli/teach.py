"""`teach`."""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from cellcue.cli.read_options import with_read_options
from cellcue.errors import CellcueError, import_extra
from cellcue.io.readers.options import ReadOptions
from cellcue_trainer.cli.train import check_destination

app = typer.Typer()


@app.command()
@with_read_options
def teach(
    read_options: ReadOptions,
    recording: Annotated[
        Path, typer.Argument(metavar="RECORDING", help="A movie; or a label project, alone.")
    ],
    event: Annotated[str, typer.Option(metavar="NAME", help="What rules will call the event.")],
    out: Annotated[Path, typer.Option(metavar="FILE.cue", help="The bundle to write.")],
    events: Annotated[
        Path | None,
        typer.Argument(
            metavar="EVENTS.csv",
            help="Some of its events: a table of seq, x and y, or points from Fiji or napari.",
        ),
    ] = None,
    diameter: Annotated[
        float | None, typer.Option(metavar="PX", help="Of a cell at the event. Else estimated.")
    ] = None,
    first_frame: Annotated[
        int | None, typer.Option(min=0, max=1, help="What a frame column calls the first frame.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Of all random choices.")] = 0,
) -> None:
    """Teach a new event from a few dozen marks, in any kind of image, and write a bundle."""
    report_file = check_destination(out, [recording, *filter(None, [events])])
    course = import_extra("cellcue_trainer.teaching.course", "trainer")
    from cellcue.replay import open_recording
    from cellcue_trainer.export import save_bundle
    from cellcue_trainer.labelling.events.opening import open_material
    from cellcue_trainer.labelling.project import is_project
    from cellcue_trainer.labelling.sources import SourceSettings
    from cellcue_trainer.progress import stage_progress
    from cellcue_trainer.teaching.mark_files import read_marks
    from cellcue_trainer.teaching.material import movies_of
    from cellcue_trainer.teaching.report import summary, write_report

    def warn(text: str) -> None:
        typer.echo(f"Warning: {text}", err=True)

    course.check_request(event, diameter)
    if is_project(recording) == bool(events):
        raise CellcueError(
            "Give a recording and a file of its events, or a label project alone. "
            "`cellcue-trainer label RECORDING --event NAME` lets you mark events."
        )
    with contextlib.ExitStack() as stack:
        if events:
            opened = stack.enter_context(open_recording(recording, read_options))
            typer.echo(opened.describe(), err=True)
            movies = movies_of(opened, str(recording))
            marks = read_marks(events, opened, str(recording), event, first_frame, warn)
        else:
            settings = SourceSettings(diameter, read_options)
            material = stack.enter_context(open_material(recording, event, settings, tell=warn))
            movies, diameter = material.movies, material.diameter_px
            marks = list(material.store.marks().values())
        with stage_progress() as progress:
            taught = course.teach(
                movies,
                marks,
                event,
                name=out.stem,
                diameter_px=diameter,
                seed=seed,
                progress=progress,
            )
        save_bundle(taught.bundle, out)
        write_report(taught, report_file)
    typer.echo("\n".join(summary(taught)))
    for warning in taught.warnings:
        warn(warning)
    typer.echo(f"Wrote {out} and {report_file}.")
