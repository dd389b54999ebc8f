"""`cellcue replay`."""

from pathlib import Path
from typing import Annotated

import typer

from cellcue.cli.read_options import with_read_options
from cellcue.errors import import_extra
from cellcue.io.readers.options import ReadOptions

app = typer.Typer()


@app.command()
@with_read_options
def replay(
    read_options: ReadOptions,
    recordings: Annotated[
        list[Path],
        typer.Argument(
            metavar="RECORDING...",
            help="Movies, folders of planes or of movies, or a daemon's recorded run.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    bundle: Annotated[
        str | None, typer.Option(metavar="B", help="A .cue file. By default, hela-h2b.")
    ] = None,
    diameter: Annotated[
        float | None, typer.Option(metavar="PX", help="Of a typical nucleus. Else estimated.")
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The daemon's TOML file, for its rules and bundle."),
    ] = None,
    segmentation: Annotated[
        Path | None,
        typer.Option(metavar="LABELS", help="Your own masks: a folder or stack, one a frame."),
    ] = None,
    masks: Annotated[
        bool, typer.Option("--masks", help="Write Cell Tracking Challenge masks and tracks.")
    ] = False,
    video: Annotated[bool, typer.Option("--video", help="Write an annotated movie.")] = False,
    geff: Annotated[
        bool, typer.Option("--geff", help="Write the tracks for napari, TrackMate and traccuracy.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace earlier results in DIR.")
    ] = False,
    workers: Annotated[
        int | None,
        typer.Option(min=1, max=1024, metavar="N", help="Processes. By default, one a core."),
    ] = None,
    threads: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Threads of each worker.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
) -> None:
    """Show what would have happened: run recordings through the pipeline and write a report."""
    from cellcue.config import PipelineSettings
    from cellcue.replay.output.part import Extras
    from cellcue.replay.screen.jobs import Recipe, identify_bundle
    from cellcue.replay.screen.run import Workers, replay_to_folder
    from cellcue.service.config import load_config

    if geff:
        import_extra("geff", "tables")
    daemon = load_config(config, bundle=bundle, diameter=diameter)
    settings = {name: getattr(daemon, name) for name in PipelineSettings.model_fields}
    recipe = Recipe(
        *identify_bundle(daemon.bundle),
        PipelineSettings(**settings),
        read_options,
        Extras(masks, video, geff),
        as_recorded=(config, bundle, diameter) == (None, None, None),
        segmentation=segmentation and segmentation.absolute(),
    )
    replay_to_folder(recordings, out, recipe, Workers(workers, threads, scheduler), overwrite)
